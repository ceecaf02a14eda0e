"""Measures how much better a kernel explains an image than no motion blur does.

A kernel's DFT has a magnitude and a phase, and each gives a log likelihood ratio per pixel.

- The magnitude must match the zeros of the image's power spectrum. The rest of the spectrum is a
  smooth function of frequency and direction, which absorbs defocus, sharpening and compression.
  Noise fills the zeros, and so does leakage: the part of the image that has another blur.
- Removing the right phase concentrates the gradients at a few edges. A wrong phase spreads them.
"""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur import deconvolution
from skipflow.apps.deblur.blind.kernel_fit import Window
from skipflow.apps.deblur.blind.latent_image import compute_gradients
from skipflow.apps.deblur.sample import resize_image
from skipflow.apps.deblur.spectrum import create_tukey_window

_MIN_FREQUENCY, _MAX_FREQUENCY, _LOWPASS_FREQUENCY = 0.015, 0.35, 0.25  # in cycles per pixel
_HARMONIC_COUNT = 4  # of the spectrum's dependence on direction
_SECTOR_COUNT, _SECTOR_DAMPING = 48, 5  # straight edges raise the power in narrow sectors
_FIT_STRIDE, _FIT_STEP_COUNT, _FIT_DAMPING = 3, 6, 3
_CONTRAST_SIGMA, _CONTRAST_FLOOR = 20, 0.3  # of the local contrast, by which gradients are divided
_OVEREXPOSURE_WINDOW, _OVEREXPOSURE_SIGMA = np.ones((9, 9), np.uint8), 4
_WHITENING_FLOOR = 3e-3  # relative to the largest power
_DECONVOLUTION_WEIGHT = 0.03
_PHASE_WEIGHT, _SPARSITY_WEIGHT = 2, 0.5
_SPARSITY_FLOOR = 0.1  # relative to the gradients' mean square


class Evidence(NamedTuple):
    """Log likelihood ratios per pixel, times the square root of the window's pixel count.

    A wrong kernel's chance evidence then has the same range in all windows. A single tap's is 0.
    """

    magnitude: float
    phase: float
    sparsity: float  # the same measure as `phase`, after a deconvolution

    @property
    def total(self) -> float:
        return self.magnitude + _PHASE_WEIGHT * self.phase + _SPARSITY_WEIGHT * self.sparsity


class EvidenceModel:
    """The statistics of one window of a blurred image."""

    def __init__(self, window: Window) -> None:
        self._shape = shape = deconvolution.get_dft_shape(*window.pixels.shape)
        fy, fx = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
        radius = np.hypot(fy, fx).astype(np.float32)
        self._band = (radius > _MIN_FREQUENCY) & (radius < _MAX_FREQUENCY)
        weights = _compute_weights(window)
        gradients = _equalise_contrast(compute_gradients(window.pixels)[:, :-1, :-1] * weights)
        spectra = np.fft.rfft2(gradients, shape, norm="ortho").astype(np.complex64)
        self._is_valid = np.zeros(shape, bool)
        self._is_valid[: len(weights), : weights.shape[1]] = weights >= 0.9 * weights.max()
        power = (abs(spectra) ** 2).sum(axis=0) + np.float32(1e-9)
        envelope = cv2.GaussianBlur(np.fft.fftshift(power, 0), (0, 0), shape[0] / 60)
        envelope = np.fft.ifftshift(envelope, 0)
        self._spectra = spectra * np.exp(-((radius / _LOWPASS_FREQUENCY) ** 2))
        self._whitening = (envelope / envelope.max() + _WHITENING_FLOOR) ** -0.5
        self._regulariser = _DECONVOLUTION_WEIGHT * deconvolution.compute_gradient_power(shape)
        self._power, radius = power[self._band], radius[self._band]
        self._noise_shape = (radius / _MAX_FREQUENCY) ** 2  # that of the gradients of white noise
        angles = 2 * np.arange(1, _HARMONIC_COUNT + 1)[:, None] * np.arctan2(fy, fx)[self._band]
        terms = [radius**0, np.log(10 * radius), self._noise_shape, np.cos(angles), np.sin(angles)]
        self._basis = np.vstack(terms).astype(np.float32)
        self._sectors = (angles[0] / (2 * np.pi) * _SECTOR_COUNT).round().astype(
            int
        ) % _SECTOR_COUNT
        self._sector_sizes = np.bincount(self._sectors) + _SECTOR_DAMPING

    def compute_evidence(self, kernel: np.ndarray) -> Evidence:
        """Return the evidence for `kernel`, which must be smaller than the window."""
        ratios = self._compute_likelihoods(kernel) - self._baseline
        return Evidence(*(ratios * math.sqrt(math.prod(self._shape))).tolist())

    def compute_cepstrum(self) -> np.ndarray:
        """Return the inverse DFT of the log power spectrum's fine structure, centred on lag 0."""
        expected, _ = self._fit_power(np.ones_like(self._power))
        log_ratio = np.zeros(self._band.shape, np.float32)
        log_ratio[self._band] = np.log(self._power / expected)
        log_ratio[self._band] -= log_ratio[self._band].mean()
        return np.fft.fftshift(deconvolution.compute_inverse_dft(log_ratio, self._shape))

    def compute_misfit(self, kernel: np.ndarray) -> float:
        """Return leakage's fraction of the power above the noise: near 0 for an exact kernel."""
        transfer = deconvolution.compute_transfer_function(kernel, self._shape)
        return self._fit_power(abs(transfer[self._band]) ** 2 + np.float32(1e-12))[1]

    @cached_property
    def _baseline(self) -> np.ndarray:
        return self._compute_likelihoods(np.ones((1, 1)))

    def _compute_likelihoods(self, kernel: np.ndarray) -> np.ndarray:
        transfer = deconvolution.compute_transfer_function(kernel, self._shape)
        magnitude = abs(transfer) + np.float32(1e-6)
        expected, _ = self._fit_power(magnitude[self._band] ** 2)
        whittle = -np.mean(np.log(expected) + self._power / expected)
        filters = self._whitening / magnitude, 1 / (magnitude**2 + self._regulariser + 1e-4)
        return np.array([whittle, *(self._compute_sparsity(transfer.conj() * g) for g in filters)])

    def _compute_sparsity(self, response: np.ndarray) -> float:
        dy, dx = deconvolution.compute_inverse_dft(self._spectra * response, self._shape)
        energy = (dy * dy + dx * dx)[self._is_valid]
        return -0.5 * float(np.log(energy / (energy.mean() + 1e-20) + _SPARSITY_FLOOR).mean())

    def _fit_power(self, blur_power: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the expected power and the misfit of greatest Whittle likelihood."""

        def compute_terms(index: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            latent = np.exp((parameters[:-2] @ self._basis[:, index]).clip(-30, 30))
            noise = np.exp(parameters[-2]) * self._noise_shape[index]
            leakage = np.exp(parameters[-1]) * latent
            return noise, leakage, blur_power[index] * latent + leakage + noise

        index = np.s_[::_FIT_STRIDE]
        basis, power = np.ascontiguousarray(self._basis[:, index]), self._power[index]
        identity = np.eye(len(basis) + 2, dtype=np.float32)
        initial_leakage = 0.1 * np.median(blur_power[index])
        log_latent = np.log(power / (blur_power[index] + initial_leakage)) + 0.5
        smooth = np.linalg.solve(basis @ basis.T + identity[2:, 2:], basis @ log_latent)
        initial_noise = np.quantile(power / self._noise_shape[index], 0.1)
        parameters = np.array([*smooth, np.log(initial_noise), np.log(initial_leakage)], "f4")
        for _ in range(_FIT_STEP_COUNT):
            noise, leakage, expected = compute_terms(index)
            jacobian = np.vstack([basis * (expected - noise), noise, leakage]) / expected
            information = jacobian @ jacobian.T + _FIT_DAMPING * identity
            step = np.linalg.solve(information, jacobian @ (power / expected - 1))
            parameters += step.clip(-1, 1)
        noise, leakage, expected = compute_terms(np.s_[:])
        misfit = float((leakage / expected).sum() / ((1 - noise / expected).sum() + 1e-6))
        totals = np.bincount(self._sectors, self._power / expected) + _SECTOR_DAMPING
        return expected * (totals / self._sector_sizes).astype(np.float32)[self._sectors], misfit


def _compute_weights(window: Window) -> np.ndarray:
    """Return weights for the gradients, which taper to 0 at the border and at overexposure."""
    weights = np.outer(*(create_tukey_window(length - 1) for length in window.pixels.shape))
    if window.overexposure is not None:
        clipped = cv2.dilate(np.minimum(1, 1.5 * window.overexposure), _OVEREXPOSURE_WINDOW)
        weights *= 1 - cv2.GaussianBlur(clipped, (0, 0), _OVEREXPOSURE_SIGMA)[:-1, :-1]
    return weights.astype(np.float32)


def _equalise_contrast(gradients: np.ndarray) -> np.ndarray:
    """Divide `gradients` by their local magnitude, so that no bright region dominates."""
    energy = resize_image((gradients**2).sum(axis=0), 1 / 4)
    energy = cv2.GaussianBlur(energy, (0, 0), _CONTRAST_SIGMA / 4)
    gains = (energy + _CONTRAST_FLOOR * energy.mean() + np.float32(1e-12)) ** -0.5
    return gradients * cv2.resize(gains, gradients.shape[:0:-1])
