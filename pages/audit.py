"""Whether the source is poisoned, the proof, the images at fault, and the set without them."""

from rda_core.ui.audit import case
from rda_core.ui.shared import monitor, picker

run = picker.page("Audit", "Is the source poisoned? A backdoor counts only once its trigger is recovered and tested.")
monitor.watch(run)
if run.status != "damaged":
    case.page(run)
