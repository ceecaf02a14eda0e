"""Reads kernels from light trails: the image of a point light is the kernel itself."""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur.blind.kernel_shape import prune_kernel
from skipflow.apps.deblur.sample import resize_image

_MAX_IMAGE_SIZE = 1000  # an image with a larger shorter dimension is reduced to this
_BACKGROUND_WINDOW = np.ones((15, 15), np.uint8)  # wider than a trail
_MIN_CONTRAST, _MIN_PEAK_CONTRAST = 0.1, 0.3  # of all pixels of a trail, and of its brightest
_MAX_BACKGROUND = 0.4
_MIN_EXTENT = 9  # in pixels
_CORE_LEVEL, _MAX_WIDTH_RATIO = 0.3, 0.3  # above this fraction of a trail's peak: width / extent
_MAX_TRAIL_COUNT, _MAX_RESULT_COUNT = 40, 3
_MIN_SIMILARITY = 0.8  # normalised correlation of two trails of the same shape
_MIN_MATCH_COUNT = 3  # trails of the same shape


class LightTrails(NamedTuple):
    """The result of `find_light_trails`."""

    kernels: list[np.ndarray]  # the thinnest trails of the most frequent shape
    zoom: float  # scales `kernels` to the image's resolution


def find_light_trails(brightness: np.ndarray, gamma: float) -> LightTrails:
    """Find thin, bright shapes that recur in the image. `gamma` converts it to linear light."""
    zoom = max(1, min(brightness.shape) / _MAX_IMAGE_SIZE)
    trails = _extract_trails(resize_image(brightness, 1 / zoom), gamma)
    groups = ([other for other in trails if _is_same_shape(trail, other)] for trail in trails)
    group = max(groups, key=len, default=[])
    group.sort(key=lambda trail: -float((trail**2).sum()) * max(trail.shape))
    return LightTrails(group[:_MAX_RESULT_COUNT] if len(group) >= _MIN_MATCH_COUNT else [], zoom)


def _extract_trails(image: np.ndarray, gamma: float) -> list[np.ndarray]:
    """Return the brightest thin components above the local background, each with a sum of 1."""
    smooth = cv2.GaussianBlur(image, (3, 3), 0.7)
    background = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, _BACKGROUND_WINDOW)
    contrast = smooth - background
    mask = (contrast > _MIN_CONTRAST).astype(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask)
    is_light = (contrast > _MIN_PEAK_CONTRAST) & (background < _MAX_BACKGROUND)
    trails = []
    for label in np.unique(labels[is_light]):
        x, y, width, height, _ = boxes[label]
        is_inside = min(x, y, image.shape[1] - x - width, image.shape[0] - y - height) > 0
        if not is_inside or not _MIN_EXTENT <= max(width, height) <= min(image.shape) / 4:
            continue
        box = np.s_[y : y + height, x : x + width]
        light = (image[box].clip(0) ** gamma - background[box].clip(0) ** gamma).clip(0)
        light = prune_kernel(light * (labels[box] == label))
        core = np.pad(light > _CORE_LEVEL * light.max(), 1).astype(np.uint8)
        trail_width = 2 * cv2.distanceTransform(core, cv2.DIST_L2, 3).max() - 1
        if trail_width <= _MAX_WIDTH_RATIO * max(cv2.boundingRect(core)[2:]):
            trails.append((float(contrast[box].max()), light / light.sum()))
    trails.sort(key=lambda pair: -pair[0])
    return [trail for _, trail in trails[:_MAX_TRAIL_COUNT]]


def _is_same_shape(first: np.ndarray, second: np.ndarray) -> bool:
    margin = 2 + max(first.shape) // 5
    if abs(np.subtract(first.shape, second.shape)).max() > margin:
        return False
    correlation = cv2.matchTemplate(np.pad(first, margin), second, cv2.TM_CCORR).max()
    return bool(correlation > _MIN_SIMILARITY * np.linalg.norm(first) * np.linalg.norm(second))
