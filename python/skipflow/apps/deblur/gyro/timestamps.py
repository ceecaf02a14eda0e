"""Assigns each image file its timestamp and exposure."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from skipflow.apps.deblur.gyro import columns
from skipflow.apps.deblur.gyro.log import GyroLog
from skipflow.util.errors import SkipflowError, summarize_error
from skipflow.util.tables import read_table

_MIN_STEM_DIGITS = 16  # of a file name that is a timestamp in nanoseconds, as in EuRoC
_HINT = "pass --timestamps a CSV file with the columns image,time and optionally exposure"


class FrameTime(NamedTuple):
    """When a frame was exposed, in seconds."""

    timestamp: float
    exposure: float | None = None  # None is the camera's


def assign_frame_times(
    images: Sequence[Path], log: GyroLog, path: str | PathLike[str] | None
) -> dict[Path, FrameTime]:
    """Return each image's time: from the file `path`, else from its name, else 0 if it is alone.

    Raises:
        SkipflowError: `path` is unreadable, or an image has no timestamp.
    """
    if path is not None:
        try:
            return dict(zip(images, _read_frame_times(Path(path), images, log), strict=True))
        except ValueError as error:
            cause = summarize_error(error)
            raise SkipflowError(f"cannot use timestamps {path} ({cause}); {_HINT}") from error
    stems = [image.stem for image in images]
    are_timestamps = all(stem.isdecimal() and len(stem) >= _MIN_STEM_DIGITS for stem in stems)
    if are_timestamps and log.time_unit == "nanoseconds":
        return {image: FrameTime(float(image.stem) * 1e-9) for image in images}
    if len(images) > 1:
        raise SkipflowError(f"there are {len(images)} images, and no timestamps; {_HINT}")
    return dict.fromkeys(images, FrameTime(0.0))


def _read_frame_times(path: Path, images: Sequence[Path], log: GyroLog) -> list[FrameTime]:
    names, table = columns.split_header(read_table(path))
    if not names:  # a cell that ends with a suffix is a file name
        numeric_names = iter(("time", "exposure"))
        is_name = [Path(cell).suffix[1:2].isalpha() for cell in table.rows[0].cells]
        names = ["image" if value else next(numeric_names, "") for value in is_name]
    exposure_indices = columns.find_columns(names, "exposure")[:1]
    time_indices = columns.find_columns(names, f"^(?!.*exposure).*({columns.TIME_PATTERN})")[:1]
    if not time_indices:
        raise ValueError("it has no time column")
    indices = time_indices + exposure_indices
    time_unit = columns.find_time_unit(names[indices[0]]) or log.time_unit
    units = [columns.find_time_unit(names[index]) or time_unit for index in indices]
    values = columns.parse_columns(table, indices) * [columns.TIME_UNITS[unit] for unit in units]
    times = []
    for row, (timestamp, *exposure) in zip(table.rows, values.tolist(), strict=True):
        if not math.isfinite(timestamp):
            raise ValueError(f"line {row.line_number} has no time")
        times.append(FrameTime(timestamp, *(value for value in exposure if not math.isnan(value))))

    name_indices = set(columns.find_columns(names, "image|file|name|path")) - set(indices)
    if not name_indices:
        if len(times) != len(images):
            raise ValueError(f"it has {len(times)} rows and no names, for {len(images)} images")
        return times
    times_by_name: dict[str, FrameTime] = {}
    for row, time in zip(table.rows, times, strict=True):
        name = PureWindowsPath(row.cells[min(name_indices)]).name  # accepts both separators
        if times_by_name.setdefault(name, time) != time:
            raise ValueError(f"line {row.line_number} repeats {name} with another time")
    for image in images:
        if not {image.name, image.stem} & times_by_name.keys():
            raise ValueError(f"it has no row for {image.name}")
    return [times_by_name.get(image.name) or times_by_name[image.stem] for image in images]
