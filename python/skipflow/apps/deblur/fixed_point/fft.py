"""The golden model of `sf_fft`: radix-2^2 transforms of int32 arrays.

An array's shape is [2, size, count]: the real and imaginary parts of `count` sequences. Stage `bit`
combines the two positions that differ in that bit. Stages form pairs from the highest bit down, and
only a pair is followed by twiddle factors.
"""

from functools import cache

import numpy as np

from skipflow.apps.deblur.fixed_point.formats import (
    TWIDDLE_FRACTION,
    halve_to_odd,
    multiply_complex,
)


def count_position_bits(size: int) -> int:
    """Return the base-2 logarithm of `size`, which is a power of two."""
    return size.bit_length() - 1


@cache
def list_reversed_indices(size: int) -> np.ndarray:
    """Return each index below `size` with its bits reversed."""
    return np.arange(size).reshape((2,) * count_position_bits(size)).T.ravel()


def compute_cosines(indices: np.ndarray, period: int) -> np.ndarray:
    """Return cos(2 pi `indices` / `period`), with `TWIDDLE_FRACTION` fraction bits."""
    return np.rint(np.cos(2 * np.pi * indices / period) * 2**TWIDDLE_FRACTION).astype(np.int64)


def compute_fft(values: np.ndarray) -> np.ndarray:
    """Return the unscaled DFT of `values`, in bit-reversed order."""
    values = np.array(values, np.int32, order="C")
    for bit, is_paired in _list_stages(values.shape[1]):
        if is_paired:
            _rotate_last_quarter(values, bit, -1)
        _apply_butterflies(values, bit)
        if is_paired and bit:
            _apply_twiddles(values, bit, -1)
    return values


def compute_inverse_fft(values: np.ndarray) -> np.ndarray:
    """Invert `compute_fft`. Each stage halves its results."""
    values = np.array(values, np.int32, order="C")
    for bit, is_paired in reversed(_list_stages(values.shape[1])):
        if is_paired and bit:
            _apply_twiddles(values, bit, 1)
        _apply_butterflies(values, bit)
        values = halve_to_odd(values)
        if is_paired:
            _rotate_last_quarter(values, bit, 1)
    return values


def _list_stages(size: int) -> list[tuple[int, bool]]:
    """Return each forward stage's bit, and whether the stage is the second of a pair."""
    bits = reversed(range(count_position_bits(size)))
    return [(bit, index % 2 == 1) for index, bit in enumerate(bits)]


def _split_blocks(values: np.ndarray, bit: int, part_count: int) -> np.ndarray:
    """Return a view of shape [2, blocks, `part_count`, 2**`bit`, count]."""
    return values.reshape(2, -1, part_count, 1 << bit, values.shape[2])


def _apply_butterflies(values: np.ndarray, bit: int) -> None:
    blocks = _split_blocks(values, bit, 2)
    differences = blocks[:, :, 0] - blocks[:, :, 1]
    blocks[:, :, 0] += blocks[:, :, 1]
    blocks[:, :, 1] = differences


def _rotate_last_quarter(values: np.ndarray, bit: int, sign: int) -> None:
    """Multiply the positions that have both `bit` and the next higher bit by `sign` times i."""
    quarter = _split_blocks(values, bit, 4)[:, :, 3]
    quarter[0], quarter[1] = -sign * quarter[1], sign * quarter[0]


def _apply_twiddles(values: np.ndarray, bit: int, sign: int) -> None:
    period = 4 << bit
    # The factors of the first quarter are all 1.
    exponents = sign * np.outer([2, 1, 3], np.arange(1 << bit))[:, :, None]
    twiddles = np.stack([compute_cosines(exponents - lag, period) for lag in (0, period // 4)])
    quarters = _split_blocks(values, bit, 4)[:, :, 1:]
    quarters[:] = multiply_complex(quarters, twiddles, TWIDDLE_FRACTION)
