"""A progress bar for work that turns out to be slow: only in a terminal or a notebook, and only if tqdm is there."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

DELAY = 2.0  # seconds before a bar appears
_active = threading.local()


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(task: str, total: int | None = None, unit: str = "steps") -> Iterator[Callable[..., None]]:
    """Yield a function to call with each amount of work done. Only the outermost task shows a bar."""
    outermost = not getattr(_active, "busy", False)
    due, done = time.monotonic() + DELAY if outermost else float("inf"), 0
    bar: Any = None

    def advance(amount: int = 1) -> None:
        nonlocal bar, due, done
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() >= due:
            due = float("inf")
            if _watched() and find_spec("tqdm"):
                from tqdm import tqdm

                bar = tqdm(
                    desc=task, total=total, initial=done, unit=f" {unit}", leave=False, unit_scale=unit == "rows"
                )

    _active.busy = True
    try:
        yield advance
    finally:
        _active.busy = not outermost
        if bar is not None:
            bar.close()
