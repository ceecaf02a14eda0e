"""Measures how sharp an image's edges are in its least sharp direction."""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur.blind.saturation import compute_valid_mask
from skipflow.apps.deblur.sample import estimate_noise_floor, select_edge_window

_ANGLES = np.arange(24) * (np.pi / 24)
# A directional derivative's square is this combination of dy dy, 2 dy dx and dx dx.
_DIRECTIONS = np.cos(_ANGLES) ** [[2], [1], [0]] * np.sin(_ANGLES) ** [[0], [1], [2]]
_FINE_SIGMA, _COARSE_SIGMA, _DETAIL_SIGMA = 0.5, 2.5, 8  # in pixels
_BORDER = 4


class Sharpness(NamedTuple):
    """Two measures of the strongest gradients. Blur lowers both, along the direction of motion."""

    steepness: float  # the factor by which smoothing weakens them; thin strokes keep this high
    strength: float  # relative to the standard deviation of the image's detail

    def exceeds(self, threshold: "Sharpness") -> bool:
        return self.steepness > threshold.steepness and self.strength > threshold.strength


def measure_sharpness(image: np.ndarray, overexposure: np.ndarray | None) -> Sharpness:
    """Measure the grey `image` in its window with the strongest edges.

    The borders of `overexposure` are excluded, since clipping makes a blurred edge steep.
    """
    box = select_edge_window(image, 1)
    window, is_valid = image[box], np.zeros(image[box].shape, bool)
    is_valid[_BORDER:-_BORDER, _BORDER:-_BORDER] = True
    if overexposure is not None:
        is_exposed = is_valid & (compute_valid_mask(overexposure[box]) > 0)
        is_valid = is_exposed if is_exposed.any() else is_valid
    noise = estimate_noise_floor(window)
    fine, coarse = (
        _compute_norms(window, is_valid, sigma, noise) for sigma in (_FINE_SIGMA, _COARSE_SIGMA)
    )
    detail = (window - cv2.GaussianBlur(window, (0, 0), _DETAIL_SIGMA))[is_valid]
    return Sharpness(float((fine / coarse).min()), float(fine.min() / max(detail.std(), 1e-3)))


def _compute_norms(
    image: np.ndarray, is_valid: np.ndarray, sigma: float, noise: float
) -> np.ndarray:
    """Return the L4 norm of the smoothed derivative in each direction, without that of `noise`."""
    impulse = np.pad(np.full((1, 1), noise, np.float32), 16)
    variance = _compute_products(impulse, sigma).sum(axis=1) @ _DIRECTIONS
    products = _compute_products(image, sigma).compress(is_valid.ravel(), axis=1)
    covariance = products @ products.T / products.shape[1]
    fourth_moment = (_DIRECTIONS * (covariance @ _DIRECTIONS)).sum(axis=0)
    fourth_moment += 3 * variance**2 - 6 * variance * (products.mean(axis=1) @ _DIRECTIONS)
    return np.maximum(fourth_moment, 1e-20) ** 0.25


def _compute_products(image: np.ndarray, sigma: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(image, (0, 0), sigma)
    dy, dx = (cv2.Scharr(smooth, -1, *order, scale=1 / 32).ravel() for order in ((0, 1), (1, 0)))
    return np.stack([dy * dy, 2 * dy * dx, dx * dx])
