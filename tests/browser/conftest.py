"""A real dashboard on loopback and a real Chromium, for the tests of every page."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # Seconds; a busy machine is slow, and no test is about speed.


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not Path(found).exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("Chromium is not installed; `playwright install chromium` gets it")
        expect.set_options(timeout=PATIENCE * 1000)
        yield playwright.chromium.launch(executable_path=found)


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
        yield lambda home, **environment: servers.enter_context(_server(home, environment))


@contextmanager
def _server(home, environment):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={port}", "--server.headless=true"]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"RDA_HOME": str(home)} | environment) as process:
        try:
            while not _listening(port):
                assert process.poll() is None, "the dashboard did not start"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):  # UMAP would go on compiling.
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
