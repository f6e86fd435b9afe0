// The Playground's board. Every move is numbered, and the server says which move an answer is for, so a slow answer
// never overwrites a newer one. A figure that is not ready keeps its old value, dimmed.
const SKELETON = `
  <div class="controls">
    <label class="attack"><span>Attack</span><select></select></label>
    <div class="sliders"></div>
    <div class="switches"></div>
    <div class="trigger"><div class="editor"></div><div class="poison"><p></p><div></div></div></div>
  </div>
  <div class="verdict rda-verdict neutral"><p role="status"></p></div>
  <section class="scores">
    <header><h4>Scores on the target</h4><span class="status"></span><button class="pin">Pin</button></header>
    <table></table><p class="pinned"><span></span><button>Unpin</button></p>
  </section>
  <section class="curve"><header><h4></h4><span class="legend"></span></header><svg></svg><p>Each dot is a real run; the large ones are your present setting.</p></section>
  <section class="votes"><header><h4>Each block's vote</h4><span class="legend"></span></header><svg></svg><p></p></section>
  <section class="map"><header><h4>Answers of</h4><select aria-label="The model on the map"></select></header><svg></svg><p></p></section>`;
const DRAG_PAUSE = 150; // Milliseconds that a dragged slider must rest before its value is asked for.
const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);

function legend(parent, entries) {
  parent.replaceChildren(...entries.map(([textContent, colour]) => element("span", { textContent, style: `--colour:${colour}` })));
}

class Board {
  constructor(parent) {
    this.root = parent.appendChild(element("div", { className: "rda-playground", innerHTML: SKELETON, board: this }));
    this.find = (selector) => this.root.querySelector(selector);
    Object.assign(this, { move: 0, unanswered: {}, kept: {}, metrics: {} });
    this.find(".attack select").onchange = ({ target }) => this.send({ attack: target.value, at: "", paint: "" });
    this.find(".map select").onchange = ({ target }) => this.draw((this.mapped = target.value));
    this.find(".pin").onclick = () => this.setTriggerValue("pin", "pin");
    this.find(".pinned button").onclick = () => this.setTriggerValue("pin", "unpin");
    new ResizeObserver(() => this.data && this.draw()).observe(this.root);
  }

  send(changes) {
    clearTimeout(this.pause);
    this.pause = null;
    Object.assign(this.unanswered, changes);
    this.setStateValue("view", { ...this.unanswered, move: ++this.move });
    this.root.dataset.state = "asked";
  }

  update({ data, setStateValue, setTriggerValue }) {
    Object.assign(this, { setStateValue, setTriggerValue });
    if (data.move < this.move) return;
    Object.assign(this, { data, move: data.move, unanswered: {} });
    this.root.classList.toggle("lesson", data.lesson);
    this.root.classList.toggle("projector", data.projector);
    this.root.dataset.state = data.status ? "working" : "done";
    if (!this.pause) this.showControls(data.controls);
    this.showTrigger(data.editor, data.poison);
    this.showScores(data);
    for (const name of ["curve", "votes", "map"]) {
      this.kept[name] = data[name] ?? this.kept[name];
      this.find(`.${name}`).classList.toggle("stale", !data[name]);
    }
    this.draw();
  }

  showControls({ attack, attacks, sliders, switches }) {
    const menu = this.find(".attack select");
    if (!menu.length) menu.append(...attacks.map(([name, title]) => new Option(title, name)));
    menu.value = attack;
    for (const slider of sliders) {
      const label = this.control(".sliders", slider, "range");
      const [input, output] = [label.querySelector("input"), label.querySelector("output")];
      Object.assign(input, { min: 0, max: slider.stops.length - 1, value: slider.at });
      input.ariaValueText = output.value = slider.labels[slider.at];
      input.onchange = () => this.send({ [slider.name]: slider.stops[input.value], slider: slider.name });
      input.oninput = () => {
        input.ariaValueText = output.value = slider.labels[input.value];
        clearTimeout(this.pause);
        this.pause = setTimeout(input.onchange, DRAG_PAUSE);
      };
    }
    for (const each of switches) {
      const input = this.control(".switches", each, "checkbox").querySelector("input");
      input.checked = each.on;
      input.onchange = () => this.send({ [each.name]: each.values[Number(input.checked)] });
    }
  }

  control(group, { name, title, about = "" }, type) {
    const found = this.find(`[name="${name}"]`)?.parentElement;
    if (found) return found;
    const label = this.find(group).appendChild(element("label", { title: about }));
    label.append(element("span", { textContent: title }), element("output"), element("input", { type, name, ariaLabel: title }));
    return label;
  }

  showTrigger(data, poison) {
    const parent = this.find(".editor");
    if (!data.tools.length) parent.replaceChildren(element("img", { src: data.picture, alt: "A target image as the attacker leaves it" }));
    else {
      if (!parent.firstChild?.editor) parent.replaceChildren();
      const editor = parent.firstChild?.editor ?? new ImageEditor(parent);
      editor.update({ data, setStateValue: (_, edits) => this.send(edits) });
    }
    if (!poison) return;
    this.find(".poison p").textContent = poison.count ? `${poison.count.toLocaleString("en")} poisoned images, and their labels` : "No image is poisoned";
    this.find(".poison div").replaceChildren(...poison.images.map(([src, label]) => {
      const figure = element("figure");
      figure.append(element("img", { src, alt: "A poisoned source image" }), element("figcaption", { textContent: label, title: label }));
      return figure;
    }));
  }

  showScores({ columns, scores, pinned, verdict, status }) {
    const box = this.find(".verdict");
    if (verdict || !this.judged) box.firstChild.textContent = verdict?.sentence ?? `${status}…`;
    if (verdict) [box.className, this.judged] = [`verdict rda-verdict ${verdict.tone}`, true];
    box.classList.toggle("stale", Boolean(this.judged && !verdict));
    this.find(".status").textContent = status && `${status}…`;
    this.find(".pinned").hidden = !pinned;
    this.find(".pinned span").textContent = pinned ? `In brackets, pinned: ${pinned.words}` : "";
    this.columns = columns ?? this.columns;
    if (!this.columns) return;
    const head = element("tr");
    head.append(element("th"), ...this.columns.map(({ title, about }) => element("th", { textContent: title, title: about })));
    this.find("table").replaceChildren(head, ...scores.map(({ stage, title, about, metrics }) => {
      const row = set(element("tr"), { "data-stage": stage });
      const known = (this.metrics[stage] = { ...this.metrics[stage], ...metrics });
      const before = pinned?.scores.find((each) => each.stage === stage)?.metrics ?? {};
      row.append(element("th", { textContent: title, title: about }), ...this.columns.map(({ name, colour }) => {
        const cell = element("td", { className: name in metrics ? "" : "stale", style: `--colour:${colour};--share:${known[name] ?? 0}` });
        cell.append(element("b", { textContent: name in known ? percent(known[name]) : "…" }));
        if (typeof before[name] === "number") cell.append(element("small", { textContent: ` (${Math.round(100 * before[name])})` }));
        return set(cell, { "data-metric": name });
      }));
      return row;
    }));
  }

  draw() {
    const { controls, scores, triggered, labelled, lesson } = this.data;
    const { curve, votes, map } = this.kept;
    const slider = controls.sliders.find(({ name }) => name === this.data.slider);
    const words = [labelled === false ? "Unchanged" : "Right", labelled === false ? "Changed" : "Wrong", "Hijacked"];
    if (curve && this.data.curve) {
      this.find(".curve h4").textContent = "Along the slider";
      legend(this.find(".curve .legend"), curve.lines.map(({ title, colour }) => [title, colour]));
      drawCurve(this.find(".curve svg"), curve, { ...slider, axis: slider.name === "epochs" ? `${slider.title}, in epochs` : slider.title });
    }
    if (lesson) return;
    if (votes) {
      legend(this.find(".votes .legend"), words.slice(0, triggered === false ? 2 : 3).map((word, outcome) => [word, OUTCOMES[outcome]]));
      this.find(".votes p").textContent = `Under each ${triggered === false ? "" : "triggered "}target image, a square for each block, and then the winner.`;
      drawVotes(this.find(".votes svg"), votes);
    }
    const menu = this.find(".map select");
    const offered = JSON.stringify(scores.map(({ stage, title }) => [title, stage]));
    if (offered !== this.offered) menu.replaceChildren(...JSON.parse((this.offered = offered)).map((option) => new Option(...option)));
    menu.value = scores.some(({ stage }) => stage === this.mapped) ? this.mapped : this.data.voting;
    this.find(".map p").textContent = map
      ? `Similar images lie close. ${triggered === false ? "" : "● clean, ◆ triggered; "}coloured like the votes.`
      : "The map comes in a moment.";
    if (map) drawMap(this.find(".map svg"), map, menu.value);
  }
}

export default function (component) {
  (component.parentElement.querySelector(".rda-playground")?.board ?? new Board(component.parentElement)).update(component);
}
