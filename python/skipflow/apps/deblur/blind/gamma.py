"""Converts a gamma-encoded image to linear light, where its blur is a convolution, and back."""

from typing import NamedTuple

import cv2
import numpy as np

#: Approximates the sRGB curve, with which cameras encode light.
CAMERA_GAMMA = 2.2
#: Encoding amplifies ringing in dark regions, so an image is decoded only partly for restoration.
MAX_RESTORATION_GAMMA = 1.6
# Like sRGB's linear segment, the offset limits the slope at black, where it amplifies errors.
_OFFSET = 0.055


class LinearImage(NamedTuple):
    """The result of `decode_gamma`."""

    pixels: np.ndarray
    noise: float  # at the image's mean brightness


def decode_gamma(pixels: np.ndarray, noise: float, gamma: float) -> LinearImage:
    """Convert `pixels` and their `noise` level to linear light."""
    if gamma == 1:
        return LinearImage(pixels, noise)
    linear = cv2.pow((pixels.astype(np.float32).clip(0, 1) + _OFFSET) / (1 + _OFFSET), gamma)
    slope = gamma * float(linear.mean()) ** (1 - 1 / gamma) / (1 + _OFFSET)
    return LinearImage(linear, noise * slope)


def encode_gamma(linear: np.ndarray, gamma: float) -> np.ndarray:
    """Invert `decode_gamma` for pixels from 0 to 1."""
    if gamma == 1:
        return linear
    return (cv2.pow(linear, 1 / gamma) * (1 + _OFFSET) - _OFFSET).clip(0, 1)
