"""`rda app`."""

import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter, validators

from rda_core import catalog
from rda_core.store import launch
from rda_core.ui import assets

Port = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=65535))]


def app(*, port: Port = None, browser: bool = True) -> None:
    """Start the dashboard.

    Parameters
    ----------
    port
        The port to listen on. By default the first free one from 8501.
    browser
        Open the dashboard in the browser.
    """
    serve(([f"--server.port={port}"] if port else []) + ([] if browser else ["--server.headless=true"]))


def serve(options: Sequence[str]) -> None:
    """Become `streamlit run`, which reads the .streamlit/config.toml beside the script from any working folder."""
    catalog.entries("attack")  # A plugin that cannot be imported is reported here, once, rather than on every page.
    launch.ensure_worker()

    from streamlit.web import cli

    sys.argv = ["streamlit", "run", str(assets.ROOT / "app.py"), *options]
    cli.main(prog_name="streamlit")
