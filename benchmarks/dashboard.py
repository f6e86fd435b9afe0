"""A dashboard on loopback, and a Chromium tab to look at it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Locator, Page, sync_playwright

from app import MENUS

RDA = (sys.executable, "-c", "from rda_core.cli import main; raise SystemExit(main())")
APP = (*RDA, "app", "--no-browser", "--port")
PATIENCE = 120


def finish(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


@contextmanager
def served(
    home: Path, *options: str, command: Sequence[str] = APP, stdout: int | None = None, **environment: str
) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """Run a dashboard until the block ends. Gives its process and its port, once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    environment = os.environ | environment | {"RDA_HOME": str(home)}
    with subprocess.Popen([*command, str(port), *options], env=environment, stdout=stdout, text=True) as server:
        try:
            while True:
                assert server.poll() is None, "the dashboard did not start"
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield server, port
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(server.pid).children(recursive=True):  # The worker, and the makers of maps.
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            server.kill()


@contextmanager
def tab(height: int = 720, **options: Any) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": height}, **options)
        page.set_default_timeout(PATIENCE * 1000)
        yield page


def drawn(page: Page, title: str) -> None:
    """Wait until the page of this title has all arrived and the browser has drawn a frame of it."""
    page.wait_for_function(
        """title => document.querySelector('.rda-title h1')?.textContent === title
            && document.querySelector('[data-test-script-state=notRunning]')""",
        arg=title,
    )
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def link_to(page: Page, title: str) -> Locator:
    """The navigation's link to a page, once the menu that it is in has been opened."""
    if menu := next(menu for menu, pages in MENUS.items() if title in pages.values()):
        page.get_by_role("navigation").get_by_role("button", name=menu).click()
    return page.get_by_role("menuitem" if menu else "link", name=title, exact=True)
