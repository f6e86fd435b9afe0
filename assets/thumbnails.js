// Adds two things to the Plotly chart beside it: the image under the pointer, and points that glide to their new
// places when the chart is redrawn. A point's customdata is [sheet, tile]; a sheet is a square picture of tiles.
const SIDE = 96;
const lastSeen = new Map();
const met = new WeakSet();
const GLIDE = 1100; // Milliseconds.
let moving = [];
let frame = 0;
let newest = null; // Streamlit keeps the old chart on the page until the new one is drawn.

function advance(last) {
  const now = performance.now();
  const step = Math.min(now - last, 100) / GLIDE; // A busy browser slows the glide, and does not skip it.
  for (const [dot, seen] of moving) {
    seen.progress = Math.min(1, seen.progress + step);
    const share = (1 - Math.cos(Math.PI * seen.progress)) / 2;
    seen.shown = `translate(${seen.from.map((from, axis) => from + share * (seen.to[axis] - from))})`;
    dot.setAttribute("transform", seen.shown);
    if (share === 1) seen.from = null;
  }
  moving = moving.filter(([, seen]) => seen.from);
  if (moving.length) frame = requestAnimationFrame(() => advance(now));
}

export default function ({ data, parentElement }) {
  const host = parentElement.closest(`.st-key-${data.container}`);
  const card = Object.assign(document.createElement("div"), { className: "rda-thumbnail", hidden: true });
  document.body.append(card);
  let chart = null;

  const hide = () => (card.hidden = true);
  const reveal = ({ points: [point], event }) => {
    if (!point.customdata) return;
    const [sheet, tile] = point.customdata;
    const { uri, across } = data.sheets[sheet];
    Object.assign(card.style, {
      width: `${SIDE}px`,
      height: `${SIDE}px`,
      left: `${event.clientX - SIDE / 2}px`,
      top: `${event.clientY - SIDE - 42}px`,
      backgroundSize: `${across * SIDE}px`,
      backgroundPosition: `${-(tile % across) * SIDE}px ${-Math.floor(tile / across) * SIDE}px`,
    });
    if (card.dataset.sheet !== String(sheet)) card.style.backgroundImage = `url("${uri}")`;
    card.dataset.sheet = sheet;
    card.hidden = false;
  };

  // One loop moves all the dots: an animation for each gives the browser a layer for each, and takes seconds.
  const glide = () => {
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    moving = [];
    for (const dot of chart.querySelectorAll(".scatterlayer path.point")) {
      const { data: id, x, y } = dot.__data__;
      const drawn = dot.getAttribute("transform");
      if (!id || !drawn) continue;
      const before = lastSeen.get(String(id));
      const to = drawn === before?.shown ? before.to : drawn.match(/-?[\d.]+/g).map(Number);
      const moved = !still && before && (before.x !== x || before.y !== y);
      const seen = moved ? { x, y, to, from: before.to, progress: 0 } : { ...before, x, y, to };
      lastSeen.set(String(id), seen);
      if (seen.from) moving.push([dot, seen]);
    }
    cancelAnimationFrame(frame);
    advance(performance.now());
  };

  const hooks = { plotly_hover: reveal, plotly_unhover: hide, plotly_afterplot: glide };
  const detach = () => Object.entries(hooks).forEach(([name, hook]) => chart?.removeListener?.(name, hook));
  const attach = () => {
    for (const found of host.querySelectorAll(".js-plotly-plot")) {
      if (found.on && !met.has(found)) met.add((newest = found));
    }
    if (newest === chart || !newest?.on || !host.contains(newest)) return;
    detach();
    chart = newest;
    Object.entries(hooks).forEach(([name, hook]) => chart.on(name, hook));
    card.dataset.ready = true;
    hide();
    glide();
  };
  const observer = new MutationObserver(attach);
  observer.observe(host, { childList: true, subtree: true });
  attach();

  const stop = () => {
    observer.disconnect();
    card.remove();
    detach();
  };
  parentElement.stopThumbnails?.(); // New data calls this function again, without the last call's clean-up.
  parentElement.stopThumbnails = stop;
  return stop;
}
