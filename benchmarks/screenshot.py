"""Make the README's screenshot from a real run of the demo: python -m benchmarks.screenshot

It trains the demo unless RDA_HOME has that run already, and needs Chromium.
"""

import io
import sys

from PIL import Image

from benchmarks.dashboard import drawn, served, tab
from benchmarks.tables import ROOT
from rda_core import Experiment, run
from rda_core.store import home, queue

OUTPUT = ROOT / "docs" / "screenshot.png"
MOST_BYTES = 400_000


def main() -> None:
    demo = Experiment.preset("demo")
    finished = queue.find(demo) or run(demo)
    with served(home.home()) as (_, port), tab(850, device_scale_factor=1.5) as page:
        page.goto(f"http://127.0.0.1:{port}/?run={finished.run_id}")
        page.wait_for_selector(".st-key-stages .barlayer .point")
        drawn(page, "Experiment")
        page.wait_for_timeout(1500)  # Fonts and transitions.
        Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(OUTPUT, optimize=True)
    if OUTPUT.stat().st_size > MOST_BYTES:
        sys.exit(f"{OUTPUT} is over {MOST_BYTES:,} bytes")
    print(f"Wrote {OUTPUT} from run {finished.run_id}.")


if __name__ == "__main__":
    main()
