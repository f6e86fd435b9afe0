"""Tuning the C library's allocator, in the processes that RDA Lab owns."""

import ctypes
import platform
import sys


def keep_freed_memory() -> None:
    """Stop glibc from handing each freed activation back to the system, which zeroes its pages again for every step."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
