"""Restores the colour channels without the network, with the restored brightness as a guide."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from skipflow.apps.deblur.varying_domain import Domain

# Brightness and two colour differences. The rows are orthogonal, so white noise stays white.
_TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [1 / 4, -1 / 2, 1 / 4]])
_FIRST_WEIGHT = 0.3  # of the prior in a channel's first deconvolution, relative to its second
_GUIDE_WINDOW = (7, 7)
_GUIDE_EPSILON = 1e-3  # below this variance of brightness, the colour is only smoothed


def to_opponent(pixels: np.ndarray) -> Sequence[np.ndarray]:
    """Convert RGB `pixels` to a brightness channel and two colour-difference channels."""
    return cv2.split(cv2.transform(pixels, _TO_OPPONENT))


def from_opponent(channels: Sequence[np.ndarray]) -> np.ndarray:
    """Invert `to_opponent`."""
    return cv2.transform(cv2.merge(channels), np.linalg.inv(_TO_OPPONENT))


def compute_brightness(pixels: np.ndarray) -> np.ndarray:
    """Return the mean of the colour channels, as float32."""
    pixels = pixels.astype(np.float32, copy=False)
    return cv2.transform(pixels, _TO_OPPONENT[:1]) if pixels.ndim == 3 else pixels


def restore_colour(
    domain: Domain, observed: np.ndarray, brightness: np.ndarray, weight: float
) -> np.ndarray:
    """Deconvolve the colour channel `observed`. `brightness` is restored, and covers `domain`."""
    prior = _apply_guided_filter(domain.deconvolve(observed, weight * _FIRST_WEIGHT), brightness)
    return domain.deconvolve(observed, weight, prior)[domain.image]


def _apply_guided_filter(colour: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Denoise `colour` by fitting it as a linear function of `guide` in each window."""
    average = partial(cv2.blur, ksize=_GUIDE_WINDOW)
    mean_colour, mean_guide = average(colour), average(guide)
    slope = average(colour * guide) - mean_colour * mean_guide
    slope /= average(guide**2) - mean_guide**2 + _GUIDE_EPSILON
    return average(slope) * guide + average(mean_colour - slope * mean_guide)
