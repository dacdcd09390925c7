"""Keeping the memory of a process that lives long level."""

import ctypes
import gc
import platform
import sys

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
"""The C library of most Linux systems. It keeps freed memory, such as all that indexing took, until it is asked."""
_M_ARENA_MAX = -8


def collect_promptly() -> None:
    """Call it once the imports are done. A short command lets garbage pile up, which would make a server grow."""
    gc.collect()
    gc.freeze()  # What is left stays for good, so later collections need not look at it.
    gc.set_threshold(5000, 2, 2)
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)  # Or each thread has a heap of its own, and keeps the most that it ever held.


def give_memory_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
