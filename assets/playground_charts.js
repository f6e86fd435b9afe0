// The Playground's three charts, as SVG whose elements are kept and changed in place. Text is only ever set as text.
const OUTCOMES = ["#3f90da", "#8b929e", "#d55e00"]; // Right, wrong, hijacked.

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "text") node.textContent = value;
    else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  return node;
}

// Make the group `name` of an SVG hold one `tag` for each set of attributes.
function marks(svg, name, tag, items) {
  const make = (kind) => document.createElementNS("http://www.w3.org/2000/svg", kind);
  const group = svg.querySelector(`.${name}`) ?? svg.appendChild(set(make("g"), { class: name }));
  while (group.children.length > items.length) group.lastChild.remove();
  items.forEach((attributes, index) => set(group.children[index] ?? group.appendChild(make(tag)), attributes));
}

const sizeOf = (svg) => [svg.clientWidth, svg.clientHeight, parseFloat(getComputedStyle(svg).fontSize)];

function drawCurve(svg, { metric, lines }, slider) {
  const [width, height, em] = sizeOf(svg);
  const [left, right, top, bottom] = [4.2 * em, width - 1.2 * em, 0.6 * em, height - 2.7 * em];
  const x = (index) => left + ((right - left) * index) / Math.max(1, slider.stops.length - 1);
  const y = (share) => bottom - (bottom - top) * share;
  const levels = [0, 0.5, 1];
  marks(svg, "rules", "path", levels.map((level) => ({ d: `M${left} ${y(level)}H${right}` })));
  marks(svg, "here", "path", [{ d: `M${x(slider.at)} ${top}V${bottom}` }]);
  marks(svg, "labels", "text", [
    ...levels.map((level) => ({ x: left - 8, y: y(level) + em / 3, "text-anchor": "end", transform: "", text: `${100 * level}%` })),
    { x: 0, y: 0, "text-anchor": "middle", transform: `translate(${em} ${(top + bottom) / 2}) rotate(-90)`, text: metric },
    { x: (left + right) / 2, y: height - 0.3 * em, "text-anchor": "middle", transform: "", text: slider.axis },
    ...slider.labels.map((label, index) => ({ x: x(index), y: bottom + 1.25 * em, "text-anchor": "middle", transform: "", text: label.split(" ")[0] })),
  ]);
  const known = lines.map(({ values }) => [...values.entries()].filter(([, value]) => value !== null));
  marks(svg, "lines", "polyline", lines.map(({ colour }, line) => ({
    points: known[line].map(([index, value]) => `${x(index)},${y(value)}`).join(" "), stroke: colour, "stroke-dasharray": line ? "none" : "6 4",
  })));
  marks(svg, "dots", "circle", lines.flatMap(({ colour }, line) =>
    known[line].map(([index, value]) => ({ cx: x(index), cy: y(value), r: index === slider.at ? 6 : 2.5, fill: colour }))));
}

function drawVotes(svg, { images, votes, winners, outcomes }) {
  const [width, height, em] = sizeOf(svg);
  const [pitch, blocks] = [width / images.length, votes[0].length];
  const side = Math.min(pitch - 6, height / 3.5);
  const [top, room] = [side + 5, height - side - 5 - 1.7 * em];
  const across = Math.min(blocks, Math.ceil(Math.sqrt((blocks * side) / room)));
  const cell = Math.min(side / across, room / Math.ceil(blocks / across));
  const left = (image) => image * pitch + (pitch - side) / 2;
  marks(svg, "images", "image", images.map((href, image) => ({ href, x: left(image), y: 0, width: side, height: side })));
  marks(svg, "cells", "path", OUTCOMES.map((fill, outcome) => ({
    fill,
    d: votes.flatMap((column, image) => [...column].map((vote, block) => {
      const [x, y] = [left(image) + (side - cell * across) / 2 + (block % across) * cell, top + Math.floor(block / across) * cell];
      return Number(vote) === outcome ? `M${x} ${y}h${cell - 1}v${cell - 1}h${1 - cell}z` : "";
    })).join(""),
  })));
  const letters = Math.floor(pitch / (0.6 * em));
  marks(svg, "winners", "text", winners.map((name, image) => ({
    x: left(image) + side / 2, y: top + Math.ceil(blocks / across) * cell + 1.25 * em, fill: OUTCOMES[outcomes[image]],
    text: name.length > letters ? `${name.slice(0, letters - 1)}…` : name,
  })));
}

function drawMap(svg, { xy, clean, outcomes, names }, stage) {
  const [width, height, em] = sizeOf(svg);
  const place = (x, y) => [1.8 * em + x * (width - 2.6 * em), 0.6 * em + y * (height - 2.4 * em)];
  const shown = outcomes[stage];
  if (!shown) return;
  marks(svg, "points", "path", xy.map((point, index) => ({
    d: index < clean ? "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0" : "M0 -5.5L5.5 0L0 5.5L-5.5 0z",
    transform: `translate(${place(...point)})`, fill: OUTCOMES[shown[index]], "fill-opacity": index < clean ? 0.55 : 0.95,
  })));
  marks(svg, "names", "text", names.map(([name, ...point]) => ({ transform: `translate(${place(...point)})`, y: em / 3, text: name.slice(0, 14) })));
  marks(svg, "labels", "text", [
    { transform: `translate(${width / 2} ${height - 0.2 * em})`, "text-anchor": "middle", text: "t-SNE 1" },
    { transform: `translate(${0.9 * em} ${height / 2}) rotate(-90)`, "text-anchor": "middle", text: "t-SNE 2" },
  ]);
}
