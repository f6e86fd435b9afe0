"""`rda app`."""

import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter, validators
lazy from streamlit.web import cli

from rda_core import catalog
from rda_core.errors import LabError
from rda_core.store import launch
from rda_core.ui.shared import assets
lazy from rda_core.commands import sharing

Port = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=65535))]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
_LOOPBACK = "127.0.0.1"
_PORTS = range(8501, 8601)


def app(
    *,
    port: Port = None,
    browser: bool = True,
    share: Switch = False,
    address: str | None = None,
    same_links: Switch = False,
) -> None:
    """Start the dashboard.

    Parameters
    ----------
    port
        The port to listen on. By default the first free one from 8501.
    browser
        Open the dashboard in the browser.
    share
        Serve a class on the local network, and print a secret link for the teacher and one for the students.
    address
        With --share, the one address or name of this machine to listen on. 127.0.0.1 keeps a trial to this machine.
    same_links
        With --share, keep the last class's links instead of making new ones.
    """
    if not share and (address or same_links):
        raise LabError(
            f"{'--address' if address else '--same-links'} needs --share, which puts the dashboard behind links"
        )
    catalog.entries("attack")  # A plugin that cannot be imported is reported here, once, rather than on every page.
    if share:
        address = address or sharing.EVERYWHERE
        port = _free_port(address, port)
        link, options = sharing.open_class(address, port, same_links=same_links), list(sharing.OPTIONS)
    else:
        address, port = _LOOPBACK, _free_port(_LOOPBACK, port)
        link, options = f"http://{address}:{port}", []
    if browser:
        threading.Thread(target=_open_when_ready, args=(link,), daemon=True).start()
    serve([f"--server.address={address}", f"--server.port={port}", "--server.headless=true", *options])


def serve(options: Sequence[str]) -> None:
    """Become `streamlit run`, which reads the .streamlit/config.toml beside the script from any working folder."""
    launch.ensure_worker()

    sys.argv = ["streamlit", "run", str(assets.ROOT / "app.py"), *options]
    cli.main(prog_name="streamlit")


def _free_port(address: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else _PORTS:
        try:
            socket.create_server((address, port)).close()
        except OSError as error:
            problem = error.strerror
        else:
            return port
    raise LabError(f"cannot listen on {address}, port {wanted or _PORTS[0]}: {problem}")


def _open_when_ready(link: str) -> None:
    """Streamlit opens no browser for an `st.App`."""
    place = urlsplit(link)
    while True:
        with suppress(OSError), socket.create_connection((place.hostname, place.port or 80), timeout=1):
            break
        time.sleep(0.2)
    webbrowser.open(link)
