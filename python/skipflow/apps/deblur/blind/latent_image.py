"""The L0 latent image: flat regions between step edges. It is sharp even with a rough kernel.

Half-quadratic splitting minimises the data error plus a penalty for each non-zero gradient.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur import packed_dft
from skipflow.apps.deblur.packed_dft import invert_dft, multiply_spectra

# The coupling ties the latent image to its thresholded gradients.
_COUPLING_GROWTH, _MAX_COUPLING = 3, 10


class LatentImage(NamedTuple):
    """The result of `estimate_latent_image`."""

    pixels: np.ndarray
    edges: np.ndarray  # the gradients that passed the last threshold
    blurred: np.ndarray  # `pixels`, convolved with the kernel


def compute_gradients(image: np.ndarray) -> np.ndarray:
    """Return the vertical and horizontal forward differences of a periodic `image`."""
    dy, dx = gradients = np.empty((2, *image.shape), np.float32)
    np.subtract(image[1:], image[:-1], out=dy[:-1])
    np.subtract(image.ravel()[1:], image.ravel()[:-1], out=dx.ravel()[:-1])
    dy[-1], dx[:, -1] = image[0] - image[-1], image[:, 0] - image[:, -1]
    return gradients


def estimate_latent_image(blurred: np.ndarray, kernel: np.ndarray, penalty: float) -> LatentImage:
    """Deconvolve the periodic image `blurred`, at a cost of `penalty` for each edge pixel."""
    transfer = packed_dft.compute_kernel_dft(kernel, blurred.shape)
    laplacian = packed_dft.compute_laplacian_gains(blurred.shape)
    data_term = multiply_spectra(cv2.dft(blurred), transfer, conjugate=True)
    blur_power = packed_dft.compute_power_gains(transfer)
    pixels, coupling = blurred, min(2 * penalty, _MAX_COUPLING)
    while coupling <= _MAX_COUPLING:
        dy, dx = edges = compute_gradients(pixels)
        edges *= dy * dy + dx * dx > penalty / coupling
        spectrum = cv2.scaleAdd(cv2.dft(_apply_gradient_adjoint(dy, dx)), coupling, data_term)
        np.divide(spectrum, cv2.scaleAdd(laplacian, coupling, blur_power), out=spectrum)
        pixels, coupling = invert_dft(spectrum), coupling * _COUPLING_GROWTH
    return LatentImage(pixels, edges, invert_dft(multiply_spectra(spectrum, transfer)))


def _apply_gradient_adjoint(dy: np.ndarray, dx: np.ndarray) -> np.ndarray:
    result = -dy - dx
    result[1:] += dy[:-1]
    result[0] += dy[-1]
    result[:, 1:] += dx[:, :-1]
    result[:, 0] += dx[:, -1]
    return result
