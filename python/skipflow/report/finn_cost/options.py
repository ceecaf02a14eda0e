"""Tables of the ways to build one FINN unit.

Each row has the cycles for one frame, the LUTs, DSPs and BRAM36, and the MACs of a frame that are
done by LUT multipliers. The formulas of this package broadcast, so one call evaluates every
folding of a unit.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

type Options = np.ndarray  # [option, 5]
type Counts = np.ndarray | int

_CHANNEL_MULTIPLE = 8


def build_options(
    cycles: ArrayLike,
    lut: ArrayLike = 0,
    dsp: ArrayLike = 0,
    bram36: ArrayLike = 0,
    lut_macs: int = 0,
) -> Options:
    """Return one row for each element of the broadcast arguments."""
    columns = np.broadcast_arrays(cycles, lut, dsp, bram36, lut_macs)
    return np.stack(columns, axis=-1).reshape(-1, 5).astype(float)


def list_foldings(channel_count: int, tap_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the useful values of PE or SIMD for `channel_count` x `tap_count`, and their folds.

    FINN's parallelism must divide the number of elements. So that a prime channel count does not
    penalize FINN, a unit may pad its channels with zeros up to the next multiple of 8.
    """
    padded_limit = channel_count + -channel_count % _CHANNEL_MULTIPLE
    parallelism_by_folds: dict[int, int] = {}
    for padded in range(padded_limit, channel_count - 1, -1):
        total = padded * tap_count
        for divisor in range(1, math.isqrt(total) + 1):
            if total % divisor == 0:
                parallelism_by_folds[divisor] = total // divisor
                parallelism_by_folds[total // divisor] = divisor
    fold_counts, parallelisms = np.array(sorted(parallelism_by_folds.items())).T
    is_useful = np.diff(np.minimum.accumulate(parallelisms), prepend=np.inf) < 0
    return parallelisms[is_useful], fold_counts[is_useful]
