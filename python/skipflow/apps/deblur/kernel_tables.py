"""Extracts a kernel's taps from a text table. Drops labels, and rejects time series."""

import re
from collections.abc import Sequence

import numpy as np

from skipflow.util.tables import Row, Table

_LABEL = re.compile(r"([^\W\d][^\d]*?)?(-?\d+)(?:[.,]0*(?:e\+0+)?)?")  # 3, 3.0, V3 or Column 3
_MIN_INDEX_LENGTH = 3  # fewer consecutive integers are common among taps
_SUM_TOLERANCE = 0.01  # of a normalised kernel whose taps were rounded


def extract_taps(table: Table) -> np.ndarray:
    """Convert a table to a kernel. An empty cell is a zero.

    Args:
        table: The file's cells.

    Returns:
        The taps, at the file's scale.

    Raises:
        ValueError: If a cell is not a number, or if the table could be something other than taps.
    """
    if not table.rows:
        return np.zeros((0, 0))
    lines = [(table.delimiter or " ").join(row.cells) for row in table.rows]
    if table.delimiter == "," and all(re.fullmatch(r"0,\d*", line) for line in lines):
        raise ValueError("its commas could be decimal marks or separators")
    values = _drop_labels(table).parse_numbers()
    taps = np.array([[value or 0.0 for value in row] for row in values], ndmin=2)
    if not (taps.size and np.isfinite(taps).all()):
        return taps
    taps = _drop_indices(taps)
    for axis_name, series in (("column", taps), ("row", taps.T)):
        if (index := _find_timestamps(series)) is not None:
            raise ValueError(
                f"{axis_name} {index + 1} changes steadily from {series[0, index]:g} to "
                f"{series[-1, index]:g}, so it looks like the timestamps of a gyroscope or other "
                "sensor log (see --gyro), not like taps"
            )
    return taps


def _drop_labels(table: Table) -> Table:
    """Drop labels that cannot be taps: V1, V2, or numbers around an empty corner cell."""
    header, first_column = table.rows[0].cells, [row.cells[0] for row in table.rows]

    def parse_labels(cells: Sequence[str], needs_text: bool = False) -> np.ndarray:
        """Return each label's number, or an empty array unless all `cells` are labels."""
        matches = [_LABEL.fullmatch(cell) for cell in cells]
        numbers = [float(match[2]) for match in matches if match and (match[1] or not needs_text)]
        return np.array(numbers if len(numbers) == len(cells) else [])

    has_both = (
        not re.match(r"[-+.,\d]", header[0])
        and (max(len(header), len(first_column)) > _MIN_INDEX_LENGTH or header[1:2] == ["0"])
        and all(_is_index(parse_labels(cells[1:]), 1) for cells in (header, first_column))
    )
    has_header = has_both or _is_index(parse_labels(header, needs_text=True), 1)
    has_index = has_both or _is_index(parse_labels(first_column, needs_text=True), 2)
    rows = [Row(row.line_number, row.cells[has_index:]) for row in table.rows[has_header:]]
    return Table(rows, table.delimiter)


def _drop_indices(taps: np.ndarray) -> np.ndarray:
    """Drop column numbers in the first row, or row numbers in the first column.

    Consecutive integers could be taps too, so they are dropped only if the remainder is normalised.
    """
    if np.array_equal(taps, np.flip(taps)):  # labels on one side would break this symmetry
        return taps
    header, index = taps[0], taps[:, 0]
    candidates = (
        ("row and column look like row and column numbers", taps[1:, 1:], header[1:], index[1:]),
        ("row looks like a header of column numbers", taps[1:], header),
        ("column looks like row numbers", taps[:, 1:], index),
    )
    causes = []
    for description, remainder, *indices in candidates:
        if not (remainder.size and all(_is_index(labels, 1) for labels in indices)):
            continue
        longest = max(indices, key=len)
        is_normalised = abs(remainder.sum() - 1) < _SUM_TOLERANCE and (remainder % 1).any()
        if len(longest) >= _MIN_INDEX_LENGTH and is_normalised:
            return remainder
        if len(longest) >= _MIN_INDEX_LENGTH or (is_normalised and longest.any()):
            causes.append(f"its first {description}, {longest[0]:g} to {longest[-1]:g}")
    if causes:
        raise ValueError(f"{causes[0]}; delete them, unless they are taps")
    return taps


def _is_index(values: np.ndarray, min_length: int) -> bool:
    """Whether `values` are at least `min_length` consecutive integers, ascending or descending."""
    is_consecutive = set(np.diff(values).tolist()) in (set(), {1}, {-1})
    return len(values) >= min_length and is_consecutive and not (values % 1).any()


def _find_timestamps(values: np.ndarray) -> int | None:
    """Return the index of a column that is the time axis of the others, if there is one.

    A kernel's outer column can be a ramp too, so the other columns must also be unlike taps: far
    smaller, often negative, or far fewer than the rows.
    """
    row_count, column_count = values.shape
    if row_count < _MIN_INDEX_LENGTH or column_count < 2:
        return None
    for index, column in enumerate(values.T):
        if not np.ptp(column) or np.count_nonzero(column) < 0.75 * (row_count - 1):
            continue
        # Sorted timestamps may have gaps. Those of interleaved sensors are only nearly sorted.
        min_correlation = 0.85 if (np.diff(column) >= 0).all() else 0.98
        scaled_column = (column - column[0]) / np.ptp(column)
        if abs(np.corrcoef(scaled_column, np.arange(row_count))[0, 1]) < min_correlation:
            continue
        others = np.delete(values, index, axis=1)
        are_small = np.abs(column).max() > 10 * np.abs(others).max()
        are_signed = others.sum() < 0.8 * np.abs(others).sum()
        if others.any() and (are_small or are_signed or row_count > 2 * column_count > 4):
            return index
    return None
