"""The input of `sf_tile_restorer` for one tile, and the host's quantization of it."""

from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.fixed_point.formats import (
    NOISE_BITS,
    NOISE_FRACTION,
    TAP_BITS,
    TAP_FRACTION,
)
from skipflow.apps.deblur.noise import check_noise
from skipflow.util.errors import SkipflowError

BEAT_PIXELS = 4
#: The sum of a kernel's absolute taps must be below this, or its transfer function may saturate.
MAX_KERNEL_NORM = 2 ** (TAP_BITS - 1 - TAP_FRACTION)


class Tile(NamedTuple):
    """One tile's input."""

    pixels: np.ndarray  # uint8, of shape [height, width] or [height, width, 3]
    taps: np.ndarray  # from `quantize_kernel`
    noise_code: int  # from `quantize_noise`

    @property
    def is_colour(self) -> bool:
        return self.pixels.ndim == 3

    def pack_header(self) -> int:
        """Return the beat of the `s_tile` stream."""
        height, width = self.pixels.shape[:2]
        kernel_height, kernel_width = self.taps.shape
        sizes = kernel_height << 40 | kernel_width << 32 | height << 16 | width
        return self.is_colour << 56 | self.noise_code << 48 | sizes

    def pack_pixels(self) -> np.ndarray:
        """Return the beats of the `s_pixel` stream, as uint8 of shape [beats, 12]."""
        height, width = self.pixels.shape[:2]
        padded = np.zeros((height, width + -width % BEAT_PIXELS, 3), np.uint8)
        padded[:, :width, : 3 if self.is_colour else 1] = self.pixels.reshape(height, width, -1)
        return padded.reshape(-1, 3 * BEAT_PIXELS)


def quantize_kernel(kernel: np.ndarray) -> np.ndarray:
    """Round a kernel's taps. Each rounding error carries to the next tap, so the sum is exact.

    Args:
        kernel: The point-spread function, with a sum of 1.

    Returns:
        int16 taps, with `TAP_FRACTION` fraction bits.

    Raises:
        SkipflowError: The absolute taps sum to `MAX_KERNEL_NORM` or more.
    """
    sums = np.rint(np.cumsum(kernel, dtype=np.float64) * 2**TAP_FRACTION)
    taps = np.diff(sums, prepend=0).reshape(kernel.shape)
    if not (norm := np.abs(taps).sum() / 2**TAP_FRACTION) < MAX_KERNEL_NORM:
        expected = f"a kernel with less negative weight, for a sum below {MAX_KERNEL_NORM}"
        raise SkipflowError(f"the kernel's absolute taps sum to {norm:g}; pass {expected}")
    return taps.astype(np.int16)


def quantize_noise(noise: float) -> int:
    """Return the code of a noise level, which is a fraction of full scale from 0 to 0.25."""
    check_noise(noise)
    return min(round(noise * 2**NOISE_FRACTION), 2**NOISE_BITS - 1)
