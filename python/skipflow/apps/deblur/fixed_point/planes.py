"""The golden model of `sf_tile_loader` and `sf_tile_sender`: conversions to and from planes.

The chroma plane is 4:2:2. An even column has (R - B) / 2 and an odd one has (R - 2 G + B) / 4, each
the mean of that pair of columns. A kernel with taps in even columns only filters the two
separately.
"""

import numpy as np

from skipflow.apps.deblur.fixed_point.formats import (
    ESTIMATE_FRACTION,
    SAMPLE_FRACTION,
    TAP_BITS,
    halve_to_odd,
    saturate,
    shift_rounded,
)

_TWO_THIRDS, _TWO_THIRDS_FRACTION = 683, 10
_MID_GREY = 255  # with SAMPLE_FRACTION fraction bits
_SAMPLE_TO_ESTIMATE = ESTIMATE_FRACTION - SAMPLE_FRACTION


def compute_brightness_plane(pixels: np.ndarray) -> np.ndarray:
    """Return the brightness samples of grey or RGB uint8 `pixels`."""
    sums = pixels.sum(2, np.int32) if pixels.ndim == 3 else 3 * pixels.astype(np.int32)
    return shift_rounded(sums * _TWO_THIRDS, _TWO_THIRDS_FRACTION) - _MID_GREY


def compute_chroma_plane(pixels: np.ndarray) -> np.ndarray:
    """Return the chroma samples of RGB uint8 `pixels`. An odd width repeats the last column."""
    padded = np.pad(pixels.astype(np.int32), [(0, 0), (0, pixels.shape[1] % 2), (0, 0)], "edge")
    red, green, blue = (padded[:, ::2] + padded[:, 1::2]).transpose(2, 0, 1)
    channels = [halve_to_odd(red - blue), halve_to_odd(halve_to_odd(red - 2 * green + blue))]
    return np.stack(channels, 2).reshape(len(pixels), -1)


def compute_tap_plane(taps: np.ndarray, size: int, is_chroma: bool) -> np.ndarray:
    """Return `taps` on the periodic grid. For chroma, an odd column is shared by its neighbours."""
    plane = np.zeros((size, size), np.int32)
    plane[np.ix_(*(np.arange(length) - length // 2 for length in taps.shape))] = taps
    if is_chroma:
        plane = saturate(
            plane + halve_to_odd(np.roll(plane, 1, 1) + np.roll(plane, -1, 1)), TAP_BITS
        )
        plane[:, 1::2] = 0
    return plane


def convert_to_pixels(estimate: np.ndarray, chroma: np.ndarray | None = None) -> np.ndarray:
    """Return the uint8 pixels of the brightness `estimate`: RGB with `chroma`, or else grey."""
    levels = estimate + (_MID_GREY << _SAMPLE_TO_ESTIMATE)
    if chroma is not None:
        first, second = (
            np.repeat(chroma[:, start::2], 2, 1)[:, : estimate.shape[1]] << _SAMPLE_TO_ESTIMATE
            for start in (0, 1)
        )
        second = shift_rounded(second * _TWO_THIRDS, _TWO_THIRDS_FRACTION)
        levels = np.stack(
            [levels + second + first, levels - 2 * second, levels + second - first], 2
        )
    return shift_rounded(levels, ESTIMATE_FRACTION).clip(0, 255).astype(np.uint8)
