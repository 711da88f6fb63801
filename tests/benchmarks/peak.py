"""Peak memory of a piece of work, as Linux counts it."""

import ctypes
import gc
import re
from pathlib import Path


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def reset():
    """Hand freed memory back to the system, so that reusing it counts, and return what is still held."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return megabytes("VmRSS")


def highest():
    return megabytes("VmHWM")
