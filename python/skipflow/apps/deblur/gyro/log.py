"""Gyroscope logs."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from skipflow.apps.deblur.gyro import columns
from skipflow.util.errors import SkipflowError, summarize_error
from skipflow.util.tables import read_table

DEGREES_HINT = "if the log is in degrees a second, name its columns `time,x deg/s,y deg/s,z deg/s`"
_MAX_RATE = 70.0  # in rad/s: 4,000 degrees a second, the range of the fastest common gyroscopes
_MAX_INTERVAL = 0.11  # in seconds; a longer median interval implies a smaller unit of time
_MIN_INFERENCE_COUNT = 5  # with fewer samples, times are in seconds
_MAX_GAP_INTERVALS, _MIN_GAP = 4.5, 0.01  # a gap exceeds both, in median intervals and in seconds
_MAX_CONFLICT_FRACTION = 0.1  # of samples that share their time with different rates
_EUROC_COLUMN_COUNT = 7  # time, gyroscope, accelerometer
_GYRO_PATTERN = r"gyr|omega|angular|\brad|\bdeg|\bdps|^[wg] ?[xyz]?\b"
_OTHER_SENSOR_PATTERN = r"acc|mag|orient|grav|\bm s|^[am] ?[xyz]?\b"


class GyroLog:
    """Angular rates over time. Samples are sorted, and those with NaN are dropped.

    Args:
        times: The samples' times, in seconds. Samples with equal times are averaged.
        rates: Their rates about x, y and z, in rad/s, of shape [samples, 3].
        time_unit: The unit of the file that `times` were converted from.

    Raises:
        SkipflowError: There are under two valid samples, times conflict, or a rate is implausible.
    """

    def __init__(self, times: np.ndarray, rates: np.ndarray, time_unit: str = "seconds") -> None:
        times, rates = np.asarray(times, float), np.asarray(rates, float)
        if times.ndim != 1 or rates.shape != (len(times), 3):
            shapes = f"times has shape {times.shape} and rates {rates.shape}"
            raise SkipflowError(f"{shapes}; expected [samples] and [samples, 3]")
        samples = np.column_stack([times, rates])
        samples = np.unique(samples[np.isfinite(samples).all(axis=1)], axis=0)
        self.times, starts, counts = np.unique(samples[:, 0], return_index=True, return_counts=True)
        if len(self.times) < 2:
            raise SkipflowError(f"the log has {len(self.times)} valid times; pass at least 2")
        if (conflict_count := len(samples) - len(counts)) > _MAX_CONFLICT_FRACTION * len(samples):
            cause = f"{conflict_count} samples repeat a time with other rates, first at"
            hint = "pass one recording of one sensor, with all the digits of its times"
            raise SkipflowError(f"{cause} {self.times[counts > 1][0]:.6f} s; {hint}")
        self.rates = np.add.reduceat(samples[:, 1:], starts) / counts[:, None]
        if (max_rate := abs(self.rates).max()) > _MAX_RATE:
            cause = f"the log has a rate of {max_rate:g}, too fast for rad/s"
            raise SkipflowError(f"{cause}; {DEGREES_HINT}")
        self.time_unit = time_unit
        self._interval = float(np.median(np.diff(self.times)))

    def interpolate_rates(self, times: np.ndarray) -> np.ndarray:
        """Return the rates at the ascending `times`. The first and last samples extend outwards."""
        span = self._find_samples(times[0], times[-1])
        return np.stack([np.interp(times, self.times[span], x) for x in self.rates[span].T], 1)

    def describe_missing_data(self, start: float, stop: float) -> str | None:
        """Return why the log does not cover the times from `start` to `stop`, if it does not."""
        first, last = self.times[0], self.times[-1]
        tolerance = min(self._interval, (stop - start) / 4) + 1e-6
        if start < first - tolerance or stop > last + tolerance:
            unit = "" if self.time_unit == "seconds" else f" (read as {self.time_unit})"
            return f"its times are {first:.4f} to {last:.4f} s{unit}"
        times = self.times[self._find_samples(start + 1e-6, stop - 1e-6)]
        gaps = np.flatnonzero(np.diff(times) > max(_MAX_GAP_INTERVALS * self._interval, _MIN_GAP))
        if gaps.size:
            return f"it has a gap or NaN from {times[gaps[0]]:.4f} to {times[gaps[0] + 1]:.4f} s"
        return None

    def _find_samples(self, start: float, stop: float) -> slice:
        """Return the samples from the last one before `start` to the first one after `stop`."""
        first, last = np.searchsorted(self.times, [start, stop])
        return slice(max(0, first - 1), last + 1)


def read_gyro_log(path: str | PathLike[str]) -> GyroLog:
    """Read a gyroscope log.

    Args:
        path: A text table with the columns time, x, y and z, or EuRoC's `imu0/data.csv`. Rates are
            in rad/s, unless the header says `deg/s`. The unit of time is the header's, or else the
            one that gives a sample rate from 10 Hz to 9 kHz.

    Returns:
        The log, in seconds and rad/s.

    Raises:
        SkipflowError: The file is unreadable, or is not such a log.
    """
    try:
        names, table = columns.split_header(read_table(Path(path)))
        indices = _select_columns(names, len(table.rows[0].cells))
        values = columns.parse_columns(table, indices)
    except ValueError as error:
        cause, hint = summarize_error(error), "pass a CSV file with the columns time,x,y,z"
        raise SkipflowError(f"cannot read gyroscope log {path} ({cause}); {hint}") from error
    time_name, *rate_names = [names[index] for index in indices] if names else [""]
    unit = columns.find_time_unit(time_name) or _infer_time_unit(values[:, 0])
    is_degrees = bool(columns.find_columns(rate_names, r"\b(deg\w*|dps)\b"))
    rates = np.radians(values[:, 1:]) if is_degrees else values[:, 1:]
    try:
        return GyroLog(values[:, 0] * columns.TIME_UNITS[unit], rates, unit)
    except SkipflowError as error:
        raise SkipflowError(f"gyroscope log {path}: {error}") from error


def _select_columns(names: list[str], column_count: int) -> list[int]:
    """Return the indices of the time and of the gyroscope's x, y and z."""
    if not names:
        if column_count not in (4, _EUROC_COLUMN_COUNT):
            raise ValueError(f"it has {column_count} columns and no header")
        return [0, 1, 2, 3]
    indices = columns.find_columns(names, columns.TIME_PATTERN)[:1]
    if not indices:
        raise ValueError("its header has no time")
    for axis in "xyz":
        matches = columns.find_columns(names, rf"\b(w|g|gyro?|omega)?{axis}\b")
        matches = [index for index in matches if not re.search(_OTHER_SENSOR_PATTERN, names[index])]
        if len(matches) > 1:
            matches = [index for index in matches if re.search(_GYRO_PATTERN, names[index])]
        if len(matches) != 1:
            raise ValueError(f"its header does not name exactly one gyroscope column for {axis}")
        indices += matches
    return indices


def _infer_time_unit(times: np.ndarray) -> str:
    times = np.unique(times[np.isfinite(times)])
    interval = np.median(np.diff(times)) if len(times) >= _MIN_INFERENCE_COUNT else 0
    units = (unit for unit, scale in columns.TIME_UNITS.items() if interval * scale < _MAX_INTERVAL)
    return next(units, "nanoseconds")
