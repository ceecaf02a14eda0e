"""The callback by which a long call reports its progress."""

from collections.abc import Callable

#: Receives the name of the current step, its completed units of work, and its total units.
ProgressCallback = Callable[[str, int, int], None]


def ignore_progress(_step: str, _completed: int, _total: int) -> None:
    """Do nothing. This is the default `ProgressCallback`."""
