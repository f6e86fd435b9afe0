// A canvas: draw a digit, drag the trigger, or paint one. It shows a stroke as it is made; the server
// then sends back the picture that the models really get. Strokes are written as rda_core/inference/image_edits.py reads them.
const SIZE = 512;
const TOOLS = {
  draw: { label: "Draw", edit: "ink", hint: "Draw one digit. It is centred and scaled for you." },
  move: { label: "Move", edit: "at", hint: "Drag the trigger, or use the arrow keys." },
  paint: { label: "Paint", edit: "paint", hint: "Paint a trigger of your own, in white." },
};
const hex = (share) => Math.round(255 * share).toString(16).padStart(2, "0");
const clamp = (value, high) => Math.min(Math.max(value, 0), high);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

class ImageEditor {
  constructor(parent) {
    this.root = parent.appendChild(element("div", { className: "rda-editor", editor: this }));
    this.strip = element("div", { className: "strip" });
    this.canvas = element("canvas", { width: SIZE, height: SIZE, tabIndex: 0, ariaLabel: "The image" });
    this.buttons = element("div", { className: "tools" });
    this.hint = element("p");
    this.root.append(this.strip, this.canvas, this.buttons, this.hint);
    this.picture = element("img", { onload: () => this.draw() });
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.stroke = [];
      this.extend(event);
    };
    this.canvas.onpointermove = (event) => this.stroke && this.extend(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = () => this.stroke && this.finish();
    this.canvas.onkeydown = (event) => this.nudge(event);
  }

  update({ data, setStateValue, setTriggerValue }) {
    Object.assign(this, { data, setStateValue });
    // An answer to an earlier stroke must not undo a later one, so the server's edits count only once it has caught up.
    if (!this.sent || JSON.stringify(data.edits) === this.sent) [this.edits, this.sent] = [{ ...data.edits }, null];
    if (String(data.tools) !== this.offered) [this.tool, this.offered] = [data.tools[0], String(data.tools)];
    if (!this.stroke && !this.sent) this.patch = data.patch;
    this.picture.src = data.picture;
    this.strip.replaceChildren(
      ...(data.thumbnails ?? []).map(({ index, uri }) =>
        element("input", { type: "image", src: uri, alt: `Test image ${index}`, onclick: () => setTriggerValue("pick", index) }),
      ),
    );
    this.showTools();
  }

  showTools() {
    const choose = (tool) => () => {
      this.tool = tool;
      this.showTools();
    };
    this.buttons.replaceChildren(
      ...this.data.tools.map((tool) =>
        element("button", { textContent: TOOLS[tool].label, ariaPressed: tool === this.tool, onclick: choose(tool) }),
      ),
      element("button", { textContent: this.tool === "move" ? "Put back" : "Clear", onclick: () => this.send("") }),
    );
    this.hint.textContent = TOOLS[this.tool].hint;
    this.canvas.style.cursor = this.tool === "move" ? "move" : "crosshair";
    this.draw();
  }

  extend(event) {
    const box = this.canvas.getBoundingClientRect();
    const point = [clamp((event.clientX - box.left) / box.width, 1), clamp((event.clientY - box.top) / box.height, 1)];
    const last = this.stroke.at(-1);
    if (this.tool === "move") this.movePatch(...point.map((share, axis) => share * this.data.side - this.patch[axis + 2] / 2));
    else if (!last || Math.hypot(point[0] - last[0], point[1] - last[1]) > 0.025) this.stroke.push(point);
    this.draw();
  }

  movePatch(x, y) {
    const [, , width, height] = this.patch;
    this.patch = [clamp(Math.round(x), this.data.side - width), clamp(Math.round(y), this.data.side - height), width, height];
  }

  nudge(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || this.tool !== "move") return;
    event.preventDefault();
    this.movePatch(this.patch[0] + step[0], this.patch[1] + step[1]);
    this.send(this.patch.slice(0, 2).join());
  }

  finish() {
    const earlier = this.edits[TOOLS[this.tool].edit];
    const strokes = [earlier, this.stroke.flat().map(hex).join("")].filter(Boolean).join(".");
    this.stroke = null;
    if (this.tool === "move") return this.send(this.patch.slice(0, 2).join());
    if (strokes.length <= this.data.most) return this.send(strokes);
    this.hint.textContent = "That is more than a link can hold. Clear it to start again.";
    this.draw();
  }

  send(value) {
    const name = TOOLS[this.tool].edit;
    if (this.edits[name] === value) return;
    this.edits = { ...this.edits, [name]: value };
    this.sent = JSON.stringify(this.edits);
    this.setStateValue("edits", this.edits);
    this.draw();
  }

  draw() {
    const context = this.canvas.getContext("2d");
    context.imageSmoothingEnabled = false;
    context.fillRect(0, 0, SIZE, SIZE);
    if (this.tool !== "draw" && this.picture.complete) context.drawImage(this.picture, 0, 0, SIZE, SIZE);
    if (this.tool === "move") {
      Object.assign(context, { strokeStyle: "#ff7b1c", lineWidth: 6 });
      context.strokeRect(...this.patch.map((pixels) => (pixels * SIZE) / this.data.side));
      return;
    }
    const waiting = this.tool === "draw" || this.sent ? this.edits[TOOLS[this.tool].edit] : "";
    const points = (code) => (code.match(/..../g) ?? []).map((xy) => xy.match(/../g).map((byte) => parseInt(byte, 16) / 255));
    const lineWidth = SIZE * (this.tool === "draw" ? 0.8 * this.data.pen : this.data.brush);
    Object.assign(context, { strokeStyle: "#fff", lineWidth, lineCap: "round", lineJoin: "round" });
    for (const stroke of [...waiting.split(".").map(points), this.stroke ?? []].filter((stroke) => stroke.length)) {
      context.beginPath();
      context.moveTo(stroke[0][0] * SIZE - 0.1, stroke[0][1] * SIZE);
      for (const [x, y] of stroke) context.lineTo(x * SIZE, y * SIZE);
      context.stroke();
    }
  }
}
