"""Overlaps the production of an iterator's items with their consumption."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


def prefetch_next(items: Iterable[_T]) -> Iterator[_T]:
    """Yield each of `items` after the next one has been produced.

    If producing an item raises an exception, the previous item is still yielded first.
    """
    pending: list[_T] = []
    try:
        for item in items:
            pending.append(item)
            if len(pending) > 1:
                yield pending.pop(0)
    except Exception:
        yield from pending
        raise
    yield from pending
