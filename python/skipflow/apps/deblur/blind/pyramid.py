"""An image's brightness at decreasing resolutions. Level 0 has the full resolution."""

import math

import cv2
import numpy as np

from skipflow.apps.deblur.blind import saturation
from skipflow.apps.deblur.blind.kernel_fit import Window
from skipflow.apps.deblur.colour import compute_brightness
from skipflow.apps.deblur.sample import estimate_noise_floor, resize_image, select_edge_window

SCALE_RATIO = math.sqrt(2)  # between successive levels
_CONTRAST = 0.2  # the standard deviation of brightness for which the kernel fit is tuned


class Pyramid:
    """The levels of an image, without its clipped lights. Each is computed when it is first used.

    Args:
        pixels: The image.
        gamma: The exponent that converts `pixels` to linear light.
        light_mask: The result of `find_point_lights`.
        overexposure: The result of `find_overexposure`.
    """

    def __init__(
        self,
        pixels: np.ndarray,
        gamma: float,
        light_mask: np.ndarray,
        overexposure: np.ndarray | None,
    ) -> None:
        self.gamma = gamma
        image = compute_brightness(cv2.pow(pixels.clip(0), gamma))
        image = saturation.inpaint_mask(image, light_mask)
        mask = None if overexposure is None else saturation.compute_valid_mask(overexposure)
        image *= np.float32(_CONTRAST / max(cv2.meanStdDev(image, mask=mask)[1].item(), 0.003))
        self._noise = estimate_noise_floor(image[select_edge_window(image, 1)])
        self._levels = {0: (image, overexposure)}

    def select_window(self, level: int, size: int) -> Window:
        """Return the window of `level` with the strongest edges, of at most `size` x `size`."""
        image, overexposure = self._get_level(level)
        box = select_edge_window(image, 1, size)
        variance = (self._noise / SCALE_RATIO**level) ** 2
        return Window(image[box], variance, None if overexposure is None else overexposure[box])

    def _get_level(self, level: int) -> tuple[np.ndarray, np.ndarray | None]:
        if level not in self._levels:
            source = 0 if level < 4 else 2 * (level // 2 - 1)
            image, overexposure = self._get_level(source)
            factor = SCALE_RATIO ** (source - level)
            overexposure = None if overexposure is None else resize_image(overexposure, factor)
            self._levels[level] = resize_image(image, factor), overexposure
        return self._levels[level]
