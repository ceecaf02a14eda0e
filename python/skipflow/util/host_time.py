"""A clock of the host's own work: CPU time without the work that stands in for an FPGA."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Excluded(threading.local):
    seconds = 0.0


_excluded = _Excluded()


def get_host_seconds() -> float:
    """Return this thread's CPU time, without that in `pause_host_clock` blocks."""
    return time.thread_time() - _excluded.seconds


@contextmanager
def pause_host_clock() -> Iterator[None]:
    """Exclude a simulation, a golden model or polling of the hardware from `get_host_seconds`."""
    start_seconds = get_host_seconds()
    try:
        yield
    finally:
        _excluded.seconds = time.thread_time() - start_seconds
