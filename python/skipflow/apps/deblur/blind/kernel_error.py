"""Makes a restoration robust to an inexact kernel, in proportion to the kernel's misfit."""

import math

import cv2
import numpy as np

from skipflow.apps.deblur import packed_dft
from skipflow.apps.deblur.deconvolution import get_dft_shape
from skipflow.apps.deblur.padded_domain import pad_periodic

#: A kernel with a lower misfit is treated as exact.
MIN_MISFIT = 0.2
_MAX_MISFIT = 0.6  # a higher one has no further effect
_MAX_ERROR_NOISE = 0.012  # the noise level that stands for the kernel's error
_MAX_POWER_FLOOR, _REFERENCE_SIZE = 0.015, 30  # the floor is lower for a kernel above this size


def add_kernel_error(noise: float, misfit: float) -> float:
    """Return the noise level that also covers the error of a kernel with `misfit`."""
    return math.hypot(noise, _MAX_ERROR_NOISE * _compute_severity(misfit))


def attenuate_null_frequencies(
    restored: np.ndarray, blurred: np.ndarray, kernel: np.ndarray, misfit: float
) -> np.ndarray:
    """Return `restored`, blended with `blurred` at the frequencies that `kernel` nearly erases.

    Deconvolution amplifies those frequencies most, so the kernel's error rings there.
    """
    if misfit <= MIN_MISFIT:
        return restored
    (height, width), margin = restored.shape[:2], max(kernel.shape)
    floor = _MAX_POWER_FLOOR * _compute_severity(misfit) ** 2 * min(1, _REFERENCE_SIZE / margin)
    shape = get_dft_shape(height + margin, width + margin)
    transfer = packed_dft.compute_kernel_dft(kernel, shape)
    gains = packed_dft.compute_power_gains(transfer)
    gains /= gains + np.float32(floor)
    result = np.subtract(restored, blurred, dtype=np.float32)
    for change in np.atleast_3d(result).transpose(2, 0, 1):
        spectrum = cv2.dft(pad_periodic(change, shape)) * gains
        change[:] = packed_dft.invert_dft(spectrum)[:height, :width]
    result += blurred
    return result.clip(0, 1, out=result)


def _compute_severity(misfit: float) -> float:
    return float(np.interp(misfit, (MIN_MISFIT, _MAX_MISFIT), (0, 1)))
