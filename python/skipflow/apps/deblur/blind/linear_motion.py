"""Finds a straight blur, such as a vehicle's or a conveyor's, in an image's cepstrum.

The spectrum of a line has evenly spaced zeros, which give the cepstrum a negative peak at the
vector between the line's ends. This needs no isolated edges, so it also works on small print.
"""

import math

import cv2
import numpy as np

from skipflow.apps.deblur.kernels import motion_kernel

_MIN_LENGTH = 5  # in pixels; the spectrum's smooth part dominates the shorter lags


def find_linear_kernel(cepstrum: np.ndarray, max_length: float) -> np.ndarray:
    """Return the line of the most negative value of `cepstrum`, whose centre is lag 0."""
    radius = min(int(max_length), min(cepstrum.shape) // 3)
    rows, columns = (slice(n // 2 - radius - 1, n // 2 + radius + 2) for n in cepstrum.shape)
    values = cv2.GaussianBlur(cepstrum[rows, columns], (3, 3), 0.6)
    lengths = np.hypot(*(np.indices(values.shape) - radius - 1))
    is_allowed = (lengths >= _MIN_LENGTH) & (lengths <= radius)
    x, y = cv2.minMaxLoc(values, is_allowed.astype(np.uint8))[2]
    dy = y - radius - 1 + _interpolate_minimum(*values[y - 1 : y + 2, x])
    dx = x - radius - 1 + _interpolate_minimum(*values[y, x - 1 : x + 2])
    return motion_kernel(math.hypot(dy, dx), math.degrees(math.atan2(-dy, dx)))


def _interpolate_minimum(before: float, centre: float, after: float) -> float:
    """Return the offset of the minimum of the parabola through three adjacent values."""
    curvature = max(before - 2 * centre + after, 1e-12)
    return float(np.clip((before - after) / (2 * curvature), -0.5, 0.5))
