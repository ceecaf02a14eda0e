"""Saturated pixels, which mislead kernel estimation in two ways.

The clipped streak of a point light, such as a lamp or a reflection, has a sharp border that looks
like an unblurred edge. At the border of a large overexposed region, clipping shortens the blur, so
a kernel that is fitted there collapses towards a point.
"""

from functools import partial

import cv2
import numpy as np

from skipflow.apps.deblur.highlights import find_clipped_pixels, find_clipped_values

_GLOW_WINDOW = np.ones((5, 5), np.uint8)
_BACKGROUND_WINDOW = np.ones((21, 21), np.uint8)  # wider than a light's trail
# Brightness above the background: of each unclipped pixel of a light, and its mean over the light.
_MIN_BRIGHT_CONTRAST, _MIN_LIGHT_CONTRAST = 0.2, 0.3
_MIN_CLIPPED_FRACTION = 0.05  # of a light's pixels
_MAX_LIGHT_FRACTION = 0.02  # of the image; a larger region is a white background
_INPAINT_WINDOW_SIZES = (49, 25, 13, 7, 3)
_MIN_OVEREXPOSED_FRACTION = 0.02  # of the image's values; less is harmless
_BORDER_WINDOW = np.ones((11, 11), np.uint8)
_MIN_VALID_FRACTION = 0.4  # of the image; print on white paper has less, and no other edges


def find_point_lights(pixels: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """Return a mask of the small, thin, bright regions that are at least partly clipped."""
    clipped = find_clipped_pixels(pixels) > 0
    if not clipped.any():
        return clipped
    contrast = cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, _BACKGROUND_WINDOW)
    bright = clipped | (contrast > _MIN_BRIGHT_CONTRAST)
    count, labels = cv2.connectedComponents(cv2.dilate(bright.view(np.uint8), _GLOW_WINDOW))
    areas = np.bincount(labels[bright], minlength=count)
    is_thin = np.bincount(labels[bright], contrast[bright], count) > _MIN_LIGHT_CONTRAST * areas
    is_clipped = np.bincount(labels[clipped], minlength=count) > _MIN_CLIPPED_FRACTION * areas
    is_small = areas < _MAX_LIGHT_FRACTION * labels.size
    return (is_thin & is_clipped & is_small)[labels.astype(np.int32, copy=False)]


def inpaint_mask(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Replace the pixels in `mask` by a coarse-to-fine average of their surroundings."""
    if not mask.any():
        return image
    known, fill = (~mask).astype(np.float32), np.full_like(image, image.mean())
    for size in _INPAINT_WINDOW_SIZES:
        average = partial(cv2.blur, ksize=(size, size))
        total, weight = average(average(image * known)), average(average(known))
        fill = (total + 0.02 * fill) / (weight + 0.02)
    return np.where(mask, fill, image)


def find_overexposure(pixels: np.ndarray, light_mask: np.ndarray) -> np.ndarray | None:
    """Return each pixel's fraction of clipped channels, outside `light_mask`.

    The result is None if too little is overexposed to matter, or too much to exclude.
    """
    clipped = np.atleast_3d(find_clipped_values(pixels))
    clipped[light_mask] = False
    if np.count_nonzero(clipped) < _MIN_OVEREXPOSED_FRACTION * clipped.size:
        return None
    fraction = np.einsum("yxc->yx", clipped.view(np.uint8)) / np.float32(clipped.shape[2])
    return fraction if compute_valid_mask(fraction).mean() >= _MIN_VALID_FRACTION else None


def compute_valid_mask(overexposure: np.ndarray) -> np.ndarray:
    """Return a uint8 mask that is 1 outside the overexposed regions and their borders."""
    return 1 - cv2.dilate((overexposure >= 0.5).view(np.uint8), _BORDER_WINDOW)
