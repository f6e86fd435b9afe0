"""A real dashboard on loopback and a real Chromium, for the tests of every page."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.dashboard import PATIENCE, served

APP = str(Path(__file__).parents[2] / "app.py")
STREAMLIT = (sys.executable, "-m", "streamlit", "run", APP, "--server.headless=true", "--server.port")


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not Path(found).exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("Chromium is not installed; `playwright install chromium` gets it")
        expect.set_options(timeout=PATIENCE * 1000)
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-software-rasterizer"])


@pytest.fixture
def visitor(browser):
    """visitor() gives a new tab with its own cookies. A Python traceback left on it fails the test."""
    tabs = []

    def arrive(**options):
        tabs.append(browser.new_page(**{"viewport": {"width": 1280, "height": 720}, **options}))
        tabs[-1].set_default_timeout(PATIENCE * 1000)
        return tabs[-1]

    yield arrive
    tracebacks = [text for tab in tabs for text in tab.get_by_test_id("stException").all_inner_texts()]
    for tab in tabs:
        tab.close()
    assert not tracebacks


@pytest.fixture
def page(visitor):
    return visitor()


@pytest.fixture
def serve(browser):
    """serve(home, **environment) starts a fresh dashboard on that RDA_HOME, and gives its address."""
    with ExitStack() as servers:

        def start(home, **environment):
            _, port = servers.enter_context(served(home, command=STREAMLIT, **environment))
            return f"http://127.0.0.1:{port}"

        yield start
