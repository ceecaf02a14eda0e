"""Refines a gyroscope's blur on the image: first a few global parameters, then local lengths."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from skipflow.apps.deblur.gyro.likelihood import Window, WindowGrid
from skipflow.apps.deblur.gyro.rotation import GyroCorrection, RotationBlur

# Regions per axis, of which each contributes one window to the scans, and to the final search.
_SCAN_REGION_COUNT, _SEARCH_REGION_COUNT = 3, 5
_FINALIST_COUNT = (
    4  # of each scan of the time offset; they are compared in the final search's windows
)
_TIME_OFFSETS = np.arange(-0.05, 0.051, 0.0025)
_GAINS = 1.06 ** np.arange(-24, 7)  # 0.25 to 1.42
_SEARCH_SCALES = (2, 0.7)  # of the pattern search's steps
_MAX_STEP_COUNT = 6  # in one direction, at one scale
# A Cauchy prior on each parameter. The spectral model is inexact, so the prior has a high weight.
_PRIOR_WEIGHT = 12.0
_MAX_EXCESS_COST = 8.0  # per window, over that of no blur; with more, the log is not this image's
_LENGTH_FACTORS = 1.04 ** np.arange(-7, 10)  # 0.76 to 1.42
_LENGTH_COST, _NEIGHBOUR_COST = 12.0, 2.0  # of a factor far from 1, and far from a neighbour's
_MIN_PARALLAX_FRACTION = 0.1  # of windows with another length; fewer are taken as outliers
_LENGTH_SCALE = 0.1  # the difference of log factors at which those costs are reached


def compute_blur_cost(
    blur: RotationBlur, windows: Sequence[Window], restart: bool = False
) -> float:
    """Return the negative log likelihood of `blur` in `windows`."""
    paths = blur.compute_paths(np.concatenate([window.positions for window in windows]))
    pairs = zip(windows, np.split(paths, len(windows)), strict=True)
    return sum(window.compute_cost(window_paths, restart) for window, window_paths in pairs)


def select_windows(grid: WindowGrid, region_count: int = _SEARCH_REGION_COUNT) -> list[Window]:
    """Divide `grid` into regions, and return the window with the strongest edges in each."""
    counts = len(grid), len(grid[0])
    regions = product(*(np.array_split(range(count), min(count, region_count)) for count in counts))
    groups = ([grid[row][column] for row, column in product(*region)] for region in regions)
    return [max(group, key=lambda window: window.energy) for group in groups]


def matches_image(blur: RotationBlur, grid: WindowGrid) -> bool:
    """Return whether `blur` explains the image at least about as well as no blur does."""
    windows = select_windows(grid)
    cost = compute_blur_cost(blur, windows, restart=True)
    sharp_cost = sum(window.compute_cost(np.zeros((4, 1, 2)), restart=True) for window in windows)
    return cost - sharp_cost <= _MAX_EXCESS_COST * len(windows)


def estimate_correction(blur: RotationBlur, grid: WindowGrid) -> GyroCorrection:
    """Return the most probable correction of `blur`, which has none, among those the log covers."""
    pixel_rate = 1 / (blur.camera.focal_length * blur.camera.exposure)  # lengthens a blur by 1
    steps = GyroCorrection(0.0007, 0.015, 0.04, 0.3 * pixel_rate, 0.3 * pixel_rate)
    deviations = GyroCorrection(0.004, 0.05, 0.05, *[max(0.02, 0.5 * pixel_rate)] * 2)

    def create_cost_function(windows: list[Window]) -> Callable[[GyroCorrection], float]:
        @cache
        def compute_cost(correction: GyroCorrection) -> float:
            candidate = replace(blur, correction=correction)
            if blur.log.describe_missing_data(*candidate.time_span):
                return np.inf
            errors = np.subtract(correction, GyroCorrection()) / deviations
            return compute_blur_cost(candidate, windows) + _PRIOR_WEIGHT * np.log1p(errors**2).sum()

        return compute_cost

    # The cost has many local minima in the gain and the time offset, so both are scanned.
    compute_cost = create_cost_function(select_windows(grid, _SCAN_REGION_COUNT))
    compute_cost(GyroCorrection())  # each window's first fit is the start of the others
    scaled = min((GyroCorrection(gain=gain) for gain in _GAINS), key=compute_cost)
    finalists = [GyroCorrection(), scaled]
    for gain in {1.0, scaled.gain}:
        shifted = sorted(
            (GyroCorrection(offset, gain) for offset in _TIME_OFFSETS), key=compute_cost
        )
        finalists += shifted[:_FINALIST_COUNT]

    compute_cost = create_cost_function(select_windows(grid))
    best = min(finalists, key=compute_cost)
    for scale, (name, step), sign in product(_SEARCH_SCALES, steps._asdict().items(), (1, -1)):
        for _ in range(_MAX_STEP_COUNT):
            candidate = best._replace(**{name: round(getattr(best, name) + sign * scale * step, 9)})
            if compute_cost(candidate) >= compute_cost(best):
                break
            best = candidate
    # A correction within the estimate's own error would make a calibrated log worse.
    tolerances = GyroCorrection(0.0016, 0.025, 0.07, *[1.5 * deviations.bias_x] * 2)
    return (
        best if (abs(np.subtract(best, GyroCorrection())) > tolerances).any() else GyroCorrection()
    )


def estimate_length_factors(blur: RotationBlur, grid: WindowGrid) -> np.ndarray:
    """Return a factor of the blur's length for each window, or a single 1 without parallax.

    A camera that turns about a point behind it also translates, which a gyroscope does not
    measure. That lengthens the blur of near objects.
    """

    def compute_costs(window: Window) -> list[float]:
        paths = blur.compute_paths(window.positions)
        window.compute_cost(paths, restart=True)
        return [window.compute_cost(paths * factor) for factor in _LENGTH_FACTORS]

    def compute_distances(factor: float) -> np.ndarray:
        return np.minimum(1, abs(np.log(_LENGTH_FACTORS / factor)) / _LENGTH_SCALE)

    costs = np.array([[compute_costs(window) for window in row] for row in grid])
    costs += _LENGTH_COST * np.sqrt(compute_distances(1))
    factors = _LENGTH_FACTORS[costs.argmin(axis=2)]
    for _, (row, column) in product(range(3), np.ndindex(factors.shape)):  # conditional modes
        block = factors[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2]
        distances = sum(map(compute_distances, block.flat)) - compute_distances(
            factors[row, column]
        )
        factors[row, column] = _LENGTH_FACTORS[
            np.argmin(costs[row, column] + _NEIGHBOUR_COST * distances)
        ]
    return factors if np.mean(factors != 1) > _MIN_PARALLAX_FRACTION else np.ones((1, 1))
