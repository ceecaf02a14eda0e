"""Measures how well a kernel explains an image's power spectrum, and estimates the noise.

The latent image's power follows a power law in frequency, with a level that varies smoothly with
direction. The blurred image's power is that times the kernel's power, plus white noise. The levels,
exponent and noise maximise the Whittle likelihood, in which each frequency's power is exponentially
distributed.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur.deconvolution import compute_gradient_power, get_dft_shape

_MIN_FREQUENCY = 0.015  # in cycles per pixel; below this, the window's own spectrum interferes
_DIRECTION_COUNT = 12
# The parameters are the log level of each direction, the exponent, and the log noise variance.
_INITIAL_PARAMETERS = np.array([*[np.log(1e-2)] * _DIRECTION_COUNT, -2.3, np.log(1e-4)])
_LEAKAGE = np.float32(1e-5)  # fraction of the latent image's power that fills the kernel's zeros


class SpectrumFit(NamedTuple):
    """The result of `PowerSpectrum.fit`."""

    parameters: np.ndarray
    latent_power: np.ndarray  # at each frequency
    noise_variance: np.float32
    expected_power: np.ndarray  # of the blurred image
    cost: float  # negative log likelihood per frequency


class PowerSpectrum:
    """The power spectrum of a grey image.

    Args:
        image: The blurred image.
        cutoff: The maximum frequency, in cycles per pixel.
        mask: Floats that are 0 at the pixels to exclude, and 1 elsewhere.
    """

    def __init__(self, image: np.ndarray, cutoff: float, mask: np.ndarray | None = None) -> None:
        self.shape = get_dft_shape(*image.shape)
        fy, fx = np.fft.fftfreq(self.shape[0])[:, None], np.fft.rfftfreq(self.shape[1])
        radius = np.hypot(fy, fx)
        self.band = (radius > _MIN_FREQUENCY) & (radius < cutoff)
        window = np.outer(*(create_tukey_window(length - 1) for length in image.shape))
        if mask is not None:
            window *= cv2.GaussianBlur(mask, (0, 0), 2)[1:, 1:]
        # Gradients are nearly white, so windowing them causes little spectral leakage.
        dy, dx = np.diff(image[:, 1:], axis=0) * window, np.diff(image[1:], axis=1) * window
        power = sum(abs(np.fft.rfft2(diff, self.shape)[self.band]) ** 2 for diff in (dy, dx))
        power /= max(1, (window**2).sum()) * compute_gradient_power(self.shape)[self.band]
        self.power = np.asarray(power + 1e-9, np.float32)
        directions = np.arange(_DIRECTION_COUNT)[:, None] / _DIRECTION_COUNT
        offsets = np.arctan2(fy, fx)[self.band] / np.pi - directions
        weights = np.maximum(0, 1 - _DIRECTION_COUNT * abs((offsets + 0.5) % 1 - 0.5))
        self._basis = np.vstack([weights, np.log(10 * radius[self.band])]).astype(np.float32)

    def compute_response(self, kernel: np.ndarray) -> np.ndarray:
        """Return the DFT of `kernel` at the frequencies in `band`."""
        return np.fft.rfft2(kernel, self.shape)[self.band].astype(np.complex64)

    def fit(
        self, kernel: np.ndarray, start: SpectrumFit | None = None, step_count: int = 15
    ) -> SpectrumFit:
        """Fit the spectrum's parameters for `kernel` by damped Fisher scoring, from `start`."""
        blur_power = abs(self.compute_response(kernel)) ** 2 + _LEAKAGE
        parameters = start.parameters if start else _INITIAL_PARAMETERS
        for step in range(step_count + 1):
            latent_power = np.exp(parameters[:-1].astype(np.float32) @ self._basis)
            variance = np.float32(np.exp(parameters[-1]))
            expected = blur_power * latent_power + variance
            if step < step_count:
                jacobian = np.vstack([self._basis * (1 - variance / expected), variance / expected])
                information = jacobian @ jacobian.T + np.eye(len(jacobian))
                score = jacobian @ (self.power / expected - 1)
                parameters = parameters + np.linalg.solve(information, score).clip(-1, 1)
        cost = float(np.mean(np.log(expected) + self.power / expected))
        return SpectrumFit(parameters, latent_power, variance, expected, cost)


def create_tukey_window(length: int) -> np.ndarray:
    """Return a window that is flat, except for a taper over an eighth of `length` at each end."""
    end_distance = length / 2 - abs(np.arange(length) + 0.5 - length / 2)
    return np.sin(np.pi / 2 * np.minimum(1, 8 * end_distance / length)) ** 2
