// Two habits of Streamlit and Plotly that every page mends.

// Streamlit adds a history entry for each change of the address, also for those with which a page only completes it.
// All but the first after an action replace their entry instead, so that one step of Back undoes one action.
function oneHistoryEntryPerAction() {
  const push = history.pushState.bind(history);
  let acted = false;
  for (const action of ["pointerup", "keydown", "input"]) addEventListener(action, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    if (acted) push(...entry);
    else history.replaceState(...entry);
    acted = false;
  };
}

// Plotly selects the point that was last hovered over. A finger does not hover, so a tap would get the tap before's.
function hoverBeforeTap() {
  const hover = ({ target, touches: [{ clientX, clientY }] }) => {
    if (target.matches?.(".nsewdrag")) target.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
  };
  addEventListener("touchstart", hover, { capture: true, passive: true });
}

export default function () {
  if (window.rdaMended) return;
  window.rdaMended = true;
  oneHistoryEntryPerAction();
  hoverBeforeTap();
}
