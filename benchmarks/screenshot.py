"""Make the manual's screenshots from real runs: python -m benchmarks.screenshot [demo] [audit] [photos]

It trains each preset unless RDA_HOME has that run already, and needs Chromium.
"""

import io
import sys

from PIL import Image

from benchmarks.dashboard import drawn, served, tab
from benchmarks.tables import ROOT
from rda_core import Experiment, run
from rda_core.evaluation import projections
from rda_core.store import home, queue

MOST_BYTES = 400_000
# The preset, the page's path and title, what to wait for, and the file.
SHOTS = frozendict(
    demo=("demo", "", "Experiment", ".st-key-stages .barlayer .point", "screenshot.png"),
    audit=("demo", "audit", "Audit", ".rda-verdict", "audit.png"),
    photos=("photos", "features", "Features", ".js-plotly-plot", "photo-features.png"),
)


def take(shot: str) -> None:
    preset, path, title, ready, name = SHOTS[shot]
    experiment, output = Experiment.preset(preset), ROOT / "docs" / name
    finished = queue.find(experiment) or run(experiment)
    for stage in projections.stages(finished):
        projections.project(finished, stage, "tsne")
    with served(home.home()) as (_, port), tab(850) as page:
        page.goto(f"http://127.0.0.1:{port}/{path}?run={finished.run_id}")
        page.wait_for_selector(ready)
        drawn(page, title)
        page.wait_for_timeout(1500)  # Fonts and transitions.
        Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(output, optimize=True)
    if output.stat().st_size > MOST_BYTES:
        sys.exit(f"{output} is over {MOST_BYTES:,} bytes")
    print(f"Wrote {output} from run {finished.run_id}.")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or SHOTS:
        take(chosen)
