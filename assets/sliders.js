// Sliders over a stored grid. All its figures arrive with the page, so a move redraws at once.
// The dashboard and the report both use this; only the dashboard passes the two setters.
function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

export default function ({ data, parentElement, setStateValue, setTriggerValue }) {
  const { axes, stages, metrics, places } = data;
  const shown = JSON.stringify([axes, stages, metrics, places]);
  const old = parentElement.querySelector(".rda-sliders");
  if (old?.shown === shown) return; // Rebuilding would take the slider out of the user's hand.
  old?.remove();

  const root = add(parentElement, "div", { className: "rda-sliders", shown });
  const panel = add(root, "div", { className: "controls" });
  const sliders = axes.map((axis, order) => {
    const stride = axes.slice(order + 1).reduce((product, later) => product * later.values.length, 1);
    const label = add(panel, "label");
    const value = add(add(label, "span", { textContent: `${axis.name}: ` }), "b");
    const input = add(label, "input", { type: "range", min: 0, max: axis.values.length - 1, ariaLabel: axis.name });
    input.value = Math.floor((data.at ?? 0) / stride) % axis.values.length;
    return { axis, stride, value, input };
  });
  const place = () => sliders.reduce((sum, { input, stride }) => sum + input.valueAsNumber * stride, 0);
  if (data.opens) {
    add(panel, "button", { textContent: "Open this run", onclick: () => setTriggerValue("open", place()) });
  }

  const cards = add(root, "div", { className: "rda-cards" });
  const rows = metrics.map((metric) => {
    const card = add(cards, "section");
    add(card, "h4", { textContent: metric.name });
    const list = add(card, "ul");
    return stages.map((stage) => {
      const row = add(list, "li");
      add(row, "span", { textContent: stage });
      const figure = add(row, "b");
      const bar = add(add(row, "i"), "i");
      bar.style.background = metric.colour;
      return { figure, bar };
    });
  });

  const draw = () => {
    for (const { axis, value, input } of sliders) value.textContent = input.ariaValueText = axis.values[input.value];
    places[place()].forEach((byStage, metric) =>
      byStage.forEach(([mean, words], stage) => {
        rows[metric][stage].figure.textContent = words;
        rows[metric][stage].bar.style.width = `${100 * (mean ?? 0)}%`;
      }),
    );
  };
  for (const { input } of sliders) {
    input.oninput = draw;
    input.onchange = () => setStateValue?.("at", place());
  }
  draw();
}
