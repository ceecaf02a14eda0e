"""Fits a square kernel of odd size to one image, alternately with the latent image."""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur import packed_dft
from skipflow.apps.deblur.blind.kernel_shape import compute_extent, prune_kernel, resample_kernel
from skipflow.apps.deblur.blind.latent_image import compute_gradients, estimate_latent_image
from skipflow.apps.deblur.deconvolution import get_dft_shape
from skipflow.apps.deblur.packed_dft import invert_dft, multiply_spectra
from skipflow.apps.deblur.padded_domain import pad_periodic

_STEP_COUNT = 25
_RIDGE, _SMOOTHNESS = 0.02, 0.04  # regularisation weights, relative to the gradients' energy
_NOISE_SMOOTHNESS = 100  # added to _SMOOTHNESS per unit of noise variance
_EDGE_PENALTY = 0.7  # per edge pixel, relative to the mean square of the blurred image's gradients
_NOISE_PENALTY = 1.5  # added per unit of noise variance, so that noise does not become edges
_EXCLUSION_RATIO = 0.6  # size of the window excluded around a clipped pixel / kernel extent
_CLIPPED_FRACTION = 1 / 3  # a pixel with this much overexposure is excluded completely


class Window(NamedTuple):
    """A part of a blurred grey image."""

    pixels: np.ndarray
    noise_variance: float
    overexposure: np.ndarray | None  # each pixel's clipped fraction


def improve_kernel(
    kernel: np.ndarray, window: Window, edges_only: bool, iteration_count: int
) -> np.ndarray:
    """Alternate between the latent image and the kernel.

    With `edges_only`, the kernel is fitted to the latent image's thresholded edges, except those of
    overexposed regions. This can add false branches to it. Otherwise it is fitted to all gradients,
    which can lose faint true branches.
    """
    (height, width), size = window.pixels.shape, len(kernel)
    shape = get_dft_shape(height + size, width + size)
    periodic = np.ascontiguousarray(pad_periodic(window.pixels, shape))
    weights = np.zeros(shape, np.float32)
    weights[size // 4 : height - 1 - size // 4, size // 4 : width - 1 - size // 4] = 1
    if edges_only and window.overexposure is not None:
        side = max(3, int(_EXCLUSION_RATIO * compute_extent(kernel)) | 1)
        distortion = cv2.dilate(window.overexposure, np.ones((side, side), np.uint8))
        weights[:height, :width] *= 1 - np.minimum(1, distortion / _CLIPPED_FRACTION)
    energy = float((compute_gradients(periodic) ** 2 * weights).sum() / max(1, weights.sum()))
    penalty = _EDGE_PENALTY * energy + _NOISE_PENALTY * window.noise_variance + 1e-6
    for _ in range(iteration_count):
        latent = estimate_latent_image(periodic, kernel, penalty)
        periodic = latent.blurred
        periodic[:height, :width] = window.pixels
        sharp = latent.edges if edges_only else compute_gradients(latent.pixels)
        # Remove the excluded edges from both sides, so that the fit ignores them.
        transfer, included = packed_dft.compute_kernel_dft(kernel, shape), sharp * weights
        blurred_dfts = [
            cv2.dft(blurred) - multiply_spectra(cv2.dft(excluded), transfer)
            for blurred, excluded in zip(compute_gradients(periodic), sharp - included, strict=True)
        ]
        kernel = _fit_kernel(kernel, [*map(cv2.dft, included)], blurred_dfts, window.noise_variance)
    return kernel


def _fit_kernel(
    kernel: np.ndarray, sharp: list[np.ndarray], blurred: list[np.ndarray], variance: float
) -> np.ndarray:
    """Return the non-negative kernel that best maps the gradients' DFTs `sharp` to `blurred`.

    Accelerated projected gradient descent starts at `kernel`, which is returned unchanged if
    `sharp` has no edges. `variance` is that of the noise.
    """
    size = len(kernel)
    radius = min(*get_dft_shape(2 * size), *sharp[0].shape) // 2

    def compute_correlation(other: list[np.ndarray], lags: np.ndarray) -> np.ndarray:
        dy, dx = (multiply_spectra(other[axis], sharp[axis], conjugate=True) for axis in (0, 1))
        return invert_dft(dy + dx)[np.ix_(lags, lags)]

    target = compute_correlation(blurred, np.arange(size) - size // 2)
    autocorrelation = compute_correlation(sharp, np.r_[:radius, -radius:0])
    if target.max() < 1e-9:
        return kernel
    smoothness = _SMOOTHNESS + _NOISE_SMOOTHNESS * variance
    regulariser = _RIDGE + smoothness * packed_dft.compute_laplacian_gains(autocorrelation.shape)
    hessian = packed_dft.convert_to_gains(cv2.dft(autocorrelation))
    hessian += autocorrelation[0, 0] * regulariser
    target, hessian = target / hessian.max(), hessian / hessian.max()
    taps, grid = kernel, np.zeros_like(hessian)
    lookahead = grid[:size, :size]
    lookahead[:] = kernel
    for step in range(_STEP_COUNT):
        gradient = invert_dft(cv2.dft(grid) * hessian)[:size, :size] - target
        updated = np.maximum(0, lookahead - gradient)
        taps, lookahead[:] = updated, updated + step / (step + 3) * (updated - taps)
    return resample_kernel(prune_kernel(taps), size) if taps.any() else kernel
