"""Finds the few points that determine a digital line: the integers ceil((a * k + b) / m)."""

from collections.abc import Iterator


def find_hull_indices(a: int, b: int, m: int, count: int) -> set[int]:
    """Return the k below `count` at the vertices of the convex hull of (k, ceil((a * k + b) / m)).

    A straight line passes within one below every point if it does so at these. There are
    O(log(count)) of them.
    """
    indices = set[int]()
    for slope, offset in ((-a, -b), (a, b - 1)) if count > 0 else ():  # lower and upper hull
        indices.update(_iter_record_minima(slope, offset, m, count))
        reversed_line = -slope, offset + slope * (count - 1)
        indices.update(count - 1 - k for k in _iter_record_minima(*reversed_line, m, count))
    return indices


def _iter_record_minima(a: int, b: int, m: int, count: int) -> Iterator[int]:
    """Yield the k at which (a * k + b) % m is lower than ever before, and the decrement changes.

    Euclid's algorithm gives the shortest stride that lowers the residue without wrapping it.
    """
    k, residue = 0, b % m
    up_stride, increment, down_stride, decrement = 1, a % m, 0, m
    yield k
    while residue:
        while decrement > residue:
            if not increment or down_stride >= count:
                return
            if decrement > increment:
                repeats = min((decrement - 1) // increment, -((residue - decrement) // increment))
                down_stride += repeats * up_stride
                decrement -= repeats * increment
            else:
                repeats, increment = divmod(increment, decrement)
                up_stride += repeats * down_stride
        if not (repeats := min(residue // decrement, (count - 1 - k) // down_stride)):
            return
        k, residue = k + repeats * down_stride, residue - repeats * decrement
        yield k
