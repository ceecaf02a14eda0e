"""Prints results as a table."""

from collections.abc import Iterable
from typing import Any


def print_table(
    rows: Iterable[tuple[str, dict[str, Any]]], formats: dict[str, tuple[str, str]]
) -> None:
    """Print named rows. `formats` has each key's title and format. Empty columns are omitted."""
    names, values = zip(*rows, strict=True)
    columns = [["", *names]]
    for key, (title, spec) in formats.items():
        cells = ["" if row.get(key) is None else format(row[key], spec) for row in values]
        if any(cells):
            columns.append([title, *cells])
    widths = [max(map(len, column)) for column in columns]
    for name, *cells in zip(*columns, strict=True):
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
