"""Starting processes that outlive their parent, and keeping one up-to-date worker."""

import hashlib
import os
import subprocess
import sys
import threading
from pathlib import Path

from rda_core import catalog
from rda_core.store import files, home
from rda_core.store.run import is_held

_ENVIRONMENT = ("RDA_DATA", "RDA_PLUGINS", "PYTHONPATH", "CUDA_VISIBLE_DEVICES")


def detached(module: str, *arguments: str) -> None:
    """Run `python -m module` out of reach of the terminal's Ctrl-C, with its output in RDA_HOME/logs."""
    flags = 0
    if sys.platform == "win32":  # A hidden console, unlike none, keeps the child's own children from opening windows.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with (home.folder("logs") / f"{module.rpartition('.')[2]}.log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {"RDA_HOME": str(home.home()), "PYTHONUTF8": "1"},
            start_new_session=True,
            creationflags=flags,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie behind a long-lived server.


def _signature() -> str:
    """What a worker started now would be like. One that is kept warm must not outlive an upgrade or a plugin's edit."""
    code = sorted(Path(__file__).parents[1].rglob("*.py"))
    for name in catalog.plugin_modules():
        if file := getattr(sys.modules.get(name), "__file__", None):
            code += sorted(Path(file).parent.glob("*.py"))  # The methods that it registers usually lie beside it.
    facts = [sys.executable, [os.environ.get(name) for name in _ENVIRONMENT], [file.stat().st_mtime for file in code]]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def presence(signature: str) -> str:
    """The name that a worker holds while it lives."""
    return f"worker-{signature}"


def is_wanted(signature: str) -> bool:
    """False once a worker of another signature has been asked for, or the home has been removed."""
    try:
        return bool(files.read_json(home.home() / "worker.json") == signature)
    except OSError, ValueError:
        return False


def ensure_worker() -> None:
    """Start the worker unless an up-to-date one lives. Calling it ahead of a run hides PyTorch's loading time."""
    signature = _signature()
    if not is_wanted(signature):
        files.write_json(home.home() / "worker.json", signature)
    if not is_held(presence(signature)):
        detached("rda_core.execution.worker", signature)
