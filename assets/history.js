// One step of Back undoes one thing that the person did. Streamlit adds a history entry for every change of the
// address, also for those with which a page only completes it, so all but the first after an action replace it.
export default function () {
  if (history.pushState.oncePerAction) return;
  const push = history.pushState.bind(history);
  let acted = false;
  for (const action of ["pointerup", "keydown", "input"]) addEventListener(action, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    if (acted) push(...entry);
    else history.replaceState(...entry);
    acted = false;
  };
  history.pushState.oncePerAction = true;
}
