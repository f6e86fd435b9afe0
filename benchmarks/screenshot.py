"""Make the README's screenshot, docs/screenshot.png, from a real run of the demo.

    python benchmarks/screenshot.py

It trains the demo unless RDA_HOME has that run already, and needs Chromium.
"""

import io
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from rda_core import Experiment, run
from rda_core.store import queue

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "docs" / "screenshot.png"
MOST_BYTES = 400_000


def photograph(address: str) -> Image.Image:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 850}, device_scale_factor=1.5)
        page.set_default_timeout(120_000)
        page.goto(address)
        page.wait_for_selector(".st-key-stages .barlayer .point")
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.wait_for_timeout(1500)  # Fonts and transitions.
        return Image.open(io.BytesIO(page.screenshot()))


def main() -> None:
    demo = Experiment.preset("demo")
    finished = queue.find(demo) or run(demo)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={port}", "--server.headless=true"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and any(b"URL" in line for line in server.stdout), "the dashboard did not start"
            picture = photograph(f"http://127.0.0.1:{port}/?run={finished.run_id}")
        finally:
            server.kill()
    picture.convert("RGB").save(OUTPUT, optimize=True)
    if OUTPUT.stat().st_size > MOST_BYTES:
        sys.exit(f"{OUTPUT} is over {MOST_BYTES:,} bytes")
    print(f"Wrote {OUTPUT} from run {finished.run_id}.")


if __name__ == "__main__":
    main()
