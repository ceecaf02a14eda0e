"""Column names and time units, shared by gyroscope logs and timestamp files."""

import re
from collections.abc import Sequence

import numpy as np

from skipflow.util.tables import Row, Table

#: Seconds per unit.
TIME_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_UNIT_PATTERNS = {
    "nanoseconds": r"\b(ns|nsecs?|nanos\w*)\b",
    "microseconds": r"\b([uµμ]s|usecs?|micros\w*)\b",
    "milliseconds": r"\b(ms|msecs?|millis\w*)\b",
    "seconds": r"\b(s|secs?|seconds?)\b",
}
TIME_PATTERN = r"time|stamp|^(t|ts|seconds?)\b"


def split_header(table: Table) -> tuple[list[str], Table]:
    """Return the column names as lower-case words (none without a header), and the other rows."""
    rows = [row for row in table.rows if any(row.cells)]
    has_header = bool(rows) and not any(re.match(r"[-+.,]*\d", cell) for cell in rows[0].cells)
    cells = rows.pop(0).cells if has_header else []
    if not rows:
        raise ValueError("it has no rows of numbers")
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell) for cell in cells)
    names = [re.sub(r"[\W_]+", " ", cell.replace("°", " deg ")).strip().lower() for cell in spaced]
    return names, Table(rows, table.delimiter)


def find_columns(names: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the `names` that contain the regular expression `pattern`."""
    return [index for index, name in enumerate(names) if re.search(pattern, name)]


def find_time_unit(name: str) -> str | None:
    """Return the key of `TIME_UNITS` that the column name `name` states, if any."""
    return next((unit for unit, text in _UNIT_PATTERNS.items() if re.search(text, name)), None)


def parse_columns(table: Table, indices: Sequence[int]) -> np.ndarray:
    """Return the numbers in the columns `indices`. An empty cell is NaN."""
    rows = [Row(row.line_number, [row.cells[index] for index in indices]) for row in table.rows]
    return np.array(Table(rows, table.delimiter).parse_numbers(), float)
