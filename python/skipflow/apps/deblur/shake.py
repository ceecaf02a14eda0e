"""Synthetic camera shake, and models of the inexact kernels that sensors and estimators report."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from skipflow.apps.images.image_files import to_uint8

_POINT_COUNT = 200
_EXTENT_RANGE = (3.0, 26.0)  # of the path, in pixels
_STRAIGHT_PROBABILITY = 0.15
_TIMES = np.linspace(0, 1, _POINT_COUNT)[:, None]


class CameraShake(NamedTuple):
    """The motion of a camera during one exposure, and the blur of its lens."""

    path: np.ndarray  # (row, column) offsets at equal intervals, with a mean of zero
    lens_sigma: float  # in pixels

    def render_kernel(self) -> np.ndarray:
        """Return the point-spread function, about 5 to 45 pixels in each dimension."""
        radii = np.ceil(np.abs(self.path).max(axis=0) - 1e-9).astype(int)
        rows, columns = (  # the bilinear weights of each point
            np.maximum(0, 1 - np.abs(np.arange(-radius, radius + 1)[:, None] - offsets))
            for radius, offsets in zip(radii, self.path.T, strict=True)
        )
        kernel = np.pad(rows @ columns.T / len(self.path), 2)
        kernel = cv2.GaussianBlur(kernel, (5, 5), self.lens_sigma, borderType=cv2.BORDER_CONSTANT)
        return kernel / kernel.sum()


def sample_shake(rng: Generator) -> CameraShake:
    """Return a shake with a randomly drifting velocity. Some are straight, like `--motion`."""
    velocity = np.tile(rng.normal(size=2), (_POINT_COUNT, 1))
    if not (is_straight := rng.random() < _STRAIGHT_PROBABILITY):
        for _ in range(4):
            frequency = rng.uniform(0.3, 3.0)
            amplitude = rng.normal(size=2) * 2 / np.sqrt(frequency)
            velocity += amplitude * np.sin(2 * np.pi * (frequency * _TIMES + rng.random(2)))
    path = np.cumsum(velocity, axis=0)
    path -= path.mean(axis=0)
    path = path * rng.uniform(*_EXTENT_RANGE) / np.ptp(path, axis=0).max()
    return CameraShake(path, rng.uniform(0.1, 0.4 if is_straight else 0.7))


def sample_shake_kernel(rng: Generator) -> np.ndarray:
    """Return the point-spread function of `sample_shake(rng)`."""
    return sample_shake(rng).render_kernel()


def simulate_sensor_kernel(shake: CameraShake, error: float, rng: Generator) -> np.ndarray:
    """Simulate the kernel that a noisy gyroscope reports.

    The sensor's integrated noise, bias and gain error distort the path. The rendered kernel is then
    perturbed as in Nan and Ji's training: dropped taps, noise around the taps, and a slight blur.

    Args:
        shake: The true motion.
        error: Scales all errors. At 1, the path's error is about 0.5 pixels.
        rng: The source of the errors.

    Returns:
        The kernel, with a sum of 1.
    """
    drift = np.cumsum(rng.normal(0, 0.05, (_POINT_COUNT, 2)), 0) + rng.normal(0, 0.5, 2) * _TIMES
    path = shake.path + error * (drift + shake.path * rng.normal(0, 0.03, 2))
    lens_sigma = max(0.1, shake.lens_sigma + error * rng.normal(0.1, 0.2))
    kernel = CameraShake(path - path.mean(axis=0), lens_sigma).render_kernel()
    peak = kernel.max()
    support = cv2.dilate((kernel > 0.02 * peak).astype(np.uint8), np.ones((3, 3), np.uint8))
    dropped = (rng.random(kernel.shape) < error * rng.uniform(0, 0.1)) & (kernel < 0.5 * peak)
    noise = rng.normal(0, error * rng.uniform(0, 0.06) * peak, kernel.shape)
    kernel = np.maximum(0, kernel * ~dropped + noise * support)
    return kernel / kernel.sum()


def simulate_blind_kernel(shake: CameraShake, rng: Generator) -> np.ndarray:
    """Simulate the kernel that a blind estimator reports: near the true path, but too smooth.

    Such an estimator assumes sharper edges than the scene has, so its kernel absorbs the scene's
    own blur. It also zeroes the smallest taps.

    Args:
        shake: The true motion.
        rng: The source of the errors.

    Returns:
        The kernel, with a sum of 1.
    """
    kernel = simulate_sensor_kernel(shake, rng.uniform(0, 0.5), rng)
    kernel = cv2.GaussianBlur(kernel, (5, 5), rng.uniform(0.5, 1), borderType=cv2.BORDER_CONSTANT)
    kernel[kernel < rng.uniform(0, 0.05) * kernel.max()] = 0
    return kernel / kernel.sum()


def simulate_exposure(
    scene: np.ndarray, kernel: np.ndarray, noise: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate an 8-bit camera's exposure with motion blur.

    Args:
        scene: The sharp input, with white at 1.
        kernel: The point-spread function, with a sum of 1.
        noise: The standard deviation of the noise, as a fraction of full scale.
        rng: The source of the noise.

    Returns:
        The sharp image and the blurred image. Both are smaller than `scene` by the kernel's size
        minus 1, so that the blur at the borders includes light from outside the frame.
    """
    sharp, blurred = convolve_scene(scene, kernel)
    blurred = to_uint8(blurred + rng.normal(0, noise, blurred.shape))
    return sharp, blurred.astype(np.float32) / 255


def convolve_scene(scene: np.ndarray, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the images of `simulate_exposure` without noise, clipping or rounding."""
    height, width = kernel.shape
    top, left = (height - 1) // 2, (width - 1) // 2
    frame = np.s_[top : len(scene) - height // 2, left : scene.shape[1] - width // 2]
    blurred = cv2.filter2D(scene, -1, kernel[::-1, ::-1].copy(), anchor=(left, top))
    return scene[frame], blurred[frame]


def blur_image(sharp: np.ndarray, kernel: np.ndarray, noise: float, rng: Generator) -> np.ndarray:
    """Return the grey image `sharp`, blurred by `simulate_exposure` with reflected borders."""
    padding = [((length - 1) // 2, length // 2) for length in kernel.shape]
    return simulate_exposure(np.pad(sharp, padding, "reflect"), kernel, noise, rng)[1]
