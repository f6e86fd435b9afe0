"""Who gets the processor first: pages, then training, then maps made ahead of need."""

import os
import sys
from contextlib import suppress

import psutil


def step_back(*, idle: bool = False) -> None:
    """Let pages have the processor before this process does; with `idle`, let training have it too."""
    name, niceness = ("IDLE_PRIORITY_CLASS", 19) if idle else ("BELOW_NORMAL_PRIORITY_CLASS", 8)
    with suppress(psutil.AccessDenied, OSError):  # It was started lower still, and may not rise.
        psutil.Process().nice(getattr(psutil, name, niceness))  # Windows names its levels.
        if idle and sys.platform == "linux":  # There a nice process still keeps a core from a thread that wakes.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
