"""Renders a rotating rolling-shutter camera by homographies. It shares no code with `--gyro`."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

#: Maps times, in seconds, to angular rates in rad/s about x right, y down and z forward.
RateFunction = Callable[[np.ndarray], np.ndarray]
_STEP = 1e-4  # of the orientation's integration, in seconds


class Sensor(NamedTuple):
    """A pinhole camera whose principal point is the centre of its image."""

    shape: tuple[int, int]
    focal_length: float
    exposure: float
    readout_time: float


def sample_rates(rng: np.random.Generator, pan_rate: float, roll_rate: float) -> RateFunction:
    """Return a constant rotation in a random direction, plus tremor of 4 to 25 Hz on each axis."""
    angle = rng.uniform(0, 2 * np.pi)
    mean = [pan_rate * np.cos(angle), pan_rate * np.sin(angle), roll_rate * rng.choice([-1, 1])]
    frequencies, phases = rng.uniform(4, 25, (3, 3)), rng.uniform(0, 2 * np.pi, (3, 3))
    amplitudes = 0.5 * pan_rate * rng.normal(size=(3, 3))

    def compute_rates(times: np.ndarray) -> np.ndarray:
        waves = np.sin(2 * np.pi * frequencies * times[:, None, None] + phases)
        return mean + (amplitudes * waves).sum(axis=2)

    return compute_rates


def render_frame(
    scene: np.ndarray, sensor: Sensor, rates: RateFunction, start: float = 0, view_count: int = 48
) -> tuple[np.ndarray, np.ndarray]:
    """Expose one frame, without noise.

    Args:
        scene: The view at the middle of the frame's time, in float32. It is mirrored at its border.
        sensor: The camera.
        rates: Its rotation.
        start: The time at which the top row's exposure starts.
        view_count: The number of views that are averaged.

    Returns:
        The sharp image, in which each row is seen at the middle of its exposure, and the blurred.
    """
    height, width = sensor.shape
    step_count = round((sensor.exposure + sensor.readout_time) / _STEP)
    poses = [np.eye(3)]  # from the camera's axes to the world's
    for rate in rates(start + (np.arange(step_count) + 0.5) * _STEP):
        poses.append(poses[-1] @ cv2.Rodrigues(rate * _STEP)[0])

    def create_intrinsics(shape: tuple[int, ...]) -> np.ndarray:
        focal, x, y = sensor.focal_length, (shape[1] - 1) / 2, (shape[0] - 1) / 2
        return np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])

    to_scene = create_intrinsics(scene.shape) @ poses[step_count // 2].T
    homographies = to_scene @ np.array(poses) @ np.linalg.inv(create_intrinsics(sensor.shape))
    rows, columns = np.arange(height), np.arange(width, dtype=np.float32)

    def render_view(fraction: float) -> np.ndarray:
        times = fraction * sensor.exposure + sensor.readout_time * rows / (height - 1)
        matrices = homographies[np.rint(times / _STEP).astype(int)].T.astype(np.float32)[..., None]
        x, y, z = (
            matrices[0] * columns + matrices[1] * rows.astype(np.float32)[:, None] + matrices[2]
        )
        return cv2.remap(scene, x / z, y / z, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    blurred = np.zeros((height, width, *scene.shape[2:]), np.float32)
    for index in range(view_count):
        blurred += render_view((index + 0.5) / view_count) / view_count
    return render_view(0.5).clip(0, 1), blurred.clip(0, 1)
