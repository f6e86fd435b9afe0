// The form's canvas for painting a trigger, one image pixel at a time. It gives a PNG as a data URI, or "" when blank.
const make = (tag, properties, css = "") => {
  const made = Object.assign(document.createElement(tag), properties);
  made.style.cssText = css;
  return made;
};

function build(parent, send) {
  const canvas = make("canvas", { ariaLabel: "The trigger" }, `width: 16rem; height: 16rem; display: block;
    background: #6b7280; border-radius: 0.3rem; cursor: crosshair; image-rendering: pixelated; touch-action: none`);
  const colour = make("input", { type: "color", value: "#ffffff", ariaLabel: "Colour" });
  const erase = make("input", { type: "checkbox" });
  const eraser = make("label");
  eraser.append(erase, " Erase");
  const clear = make("button", { textContent: "Clear", onclick: () => send("") }, "font: inherit; margin-left: auto");
  const tools = make("div", {}, "align-items: center; display: flex; gap: 0.8rem; margin-top: 0.5rem; width: 16rem");
  tools.append(colour, eraser, clear);
  parent.append(canvas, tools);

  const pen = canvas.getContext("2d", { willReadFrequently: true });
  let last = null;
  const paint = (event) => {
    const box = canvas.getBoundingClientRect();
    const at = [event.clientX - box.left, event.clientY - box.top].map((offset) => (offset / box.width) * canvas.width);
    pen.fillStyle = colour.value;
    for (let share = 0; share <= 1; share += 1 / 64) {
      const [x, y] = at.map((value, axis) => Math.floor(value + share * ((last ?? at)[axis] - value)));
      pen[erase.checked ? "clearRect" : "fillRect"](x, y, 1, 1);
    }
    last = at;
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    paint(event);
  };
  canvas.onpointermove = (event) => last && paint(event);
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (!last) return;
    last = null;
    const blank = !pen.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
    send(blank ? "" : canvas.toDataURL());
  };
  canvas.show = ({ cells, picture }) => {
    const image = make("img", { src: picture });
    const draw = () => {
      if (last) return; // A stroke is under way, and will send the newer picture.
      canvas.width = canvas.height = cells;
      const scale = Math.min(1, cells / Math.max(image.width, image.height));
      if (picture) pen.drawImage(image, 0, 0, image.width * scale, image.height * scale);
    };
    picture ? image.decode().then(draw) : draw();
  };
  return canvas;
}

export default function ({ parentElement, data, setTriggerValue }) {
  const canvas = parentElement.querySelector("canvas") ?? build(parentElement, (uri) => canvas.send(uri));
  canvas.send = (uri) => setTriggerValue("picture", uri || "none");
  canvas.show(data);
}
