"""Refines a kernel until the zeros of its spectrum match those of the image's spectrum."""

from functools import partial

import cv2
import numpy as np

from skipflow.apps.deblur.spectrum import PowerSpectrum

_MAX_FREQUENCY = 0.28  # in cycles per pixel; JPEG removes most of what is above it
_THINNING_SIGMA, _THINNING_STEP_COUNT = 0.5, 15
_STEP_COUNT, _LEARNING_RATE = 30, 0.004
_DIFFUSION = 0.02  # fraction of the energy added to neighbouring taps, so that zero taps can grow


def refine_kernel(kernel: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Maximise the likelihood of the grey `image`'s spectrum over the square `kernel`.

    The method is gradient descent with momentum on the taps' square roots.
    """
    kernel, spectrum = _thin_kernel(kernel.astype(np.float64)), PowerSpectrum(image, _MAX_FREQUENCY)
    fit = spectrum.fit(kernel)
    roots = np.sqrt(kernel + _DIFFUSION * cv2.GaussianBlur(kernel, (3, 3), 1))
    momentum, mean_square = np.zeros_like(roots), 0.0
    grad_dft = np.zeros(spectrum.band.shape, np.complex64)
    for step in range(1, _STEP_COUNT + 1):
        roots /= np.linalg.norm(roots)
        kernel = roots**2
        fit = spectrum.fit(kernel, fit, step_count=int(step % 5 == 0))
        residual = (1 - spectrum.power / fit.expected_power) / fit.expected_power
        grad_dft[spectrum.band] = spectrum.compute_response(kernel) * fit.latent_power * residual
        gradient = np.fft.irfft2(grad_dft, spectrum.shape)[: len(kernel), : len(kernel)]
        gradient = (gradient - (gradient * kernel).sum()) * roots
        momentum = 0.8 * momentum + 0.2 * gradient
        mean_square = 0.9 * mean_square + 0.1 * float((gradient**2).sum()) / np.count_nonzero(roots)
        rms = np.sqrt(mean_square / (1 - 0.9**step) + 1e-30)
        roots = abs(roots - _LEARNING_RATE * momentum / rms)
    return kernel


def _thin_kernel(kernel: np.ndarray) -> np.ndarray:
    """Remove the scene's own softness, which a fit to step edges adds, by Richardson-Lucy steps."""
    blur, thinned = partial(cv2.GaussianBlur, ksize=(5, 5), sigmaX=_THINNING_SIGMA), kernel
    for _ in range(_THINNING_STEP_COUNT):
        thinned = thinned * blur(kernel / (blur(thinned) + 1e-9))
    return thinned / thinned.sum()
