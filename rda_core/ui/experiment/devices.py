"""Whether a device that a form names can train, found without loading PyTorch into the server."""

import subprocess
import sys
from functools import cache

from rda_core.errors import LabError

_TRY = """
import sys
from rda_core.errors import LabError
from rda_core.training.compute import Compute
try:
    Compute.choose(sys.argv[1], None, lambda: None)
except LabError as error:
    sys.stdout.buffer.write(str(error).encode())
"""


def check(device: str | None) -> None:
    """Raise LabError if this machine lacks the device."""
    if device not in (None, "cpu") and (problem := _problem(device)):
        raise LabError(problem)


@cache
def _problem(device: str) -> str:
    command = [sys.executable, "-P", "-c", _TRY, device]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8").stdout
