// Adds two things to the Plotly chart beside it: the image under the pointer, and points that glide to their new
// places when the chart is redrawn. A point's customdata is [sheet, tile]; a sheet is a square picture of tiles.
const SIDE = 96;
const lastSeen = new Map();
const met = new WeakSet();
let newest = null; // Streamlit keeps the old chart on the page until the new one is drawn.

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

  const glide = () => {
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    for (const dot of chart.querySelectorAll(".scatterlayer path.point")) {
      const { data: id, x, y } = dot.__data__;
      const place = dot.getAttribute("transform");
      if (!id || !place) continue;
      const before = lastSeen.get(String(id));
      lastSeen.set(String(id), { x, y, place });
      if (still || !before || (before.x === x && before.y === y)) continue;
      const frames = [before.place, place].map((at) => ({ transform: at.replace(/([,)])/g, "px$1") }));
      dot.animate(frames, { duration: 1100, easing: "ease-in-out" });
    }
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
