"""The blur of a rotating camera with a rolling shutter.

A pixel that looks along the ray d at time t sees what the view at time m shows along
R(m)^T R(t) d, where R maps the camera's axes to the world's. The latent image has each row at the
middle m of that row's own exposure, so it is aligned with the blurred image.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.gyro.camera import Camera
from skipflow.apps.deblur.gyro.log import GyroLog
from skipflow.apps.deblur.kernel_fields import render_paths
from skipflow.apps.deblur.status import Status

_ANGLE_SAMPLE_COUNT = 512  # over three times the frame's duration
_POINTS_PER_PIXEL, _MIN_POINT_COUNT = 3, 48  # of a path
_ROW_ITERATION_COUNT = (
    3  # of the fixed point that finds the row, and so the time, of a path's point
)
_MIN_DEPTH = 1e-3  # of a rotated ray; less would be beside or behind the camera
# For each EXIF orientation, the matrix from an upright (row, column) offset to the stored one.
ORIENTATION_MATRICES = {
    1: ((1, 0), (0, 1)),
    2: ((1, 0), (0, -1)),
    3: ((-1, 0), (0, -1)),
    4: ((-1, 0), (0, 1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}


class GyroCorrection(NamedTuple):
    """Corrections to a log. A rate is multiplied by its gains, and then its bias is added."""

    time_offset: float = 0.0  # in seconds, besides the camera's
    gain: float = 1.0
    roll_gain: float = 1.0  # of z, besides `gain`
    bias_x: float = 0.0  # in rad/s
    bias_y: float = 0.0


@dataclass(frozen=True, eq=False)
class RotationBlur:
    """The `KernelField` of one frame, in the coordinates of the upright image."""

    log: GyroLog
    camera: Camera  # the result of `scale_to_image`
    timestamp: float
    orientation: int = 1
    correction: GyroCorrection = field(default_factory=GyroCorrection)
    #: Factors of the blur's length at the centres of a grid of equal cells, for parallax.
    length_factors: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))
    status: Status = "restored"  # "failed" if the frame does not have this blur

    def __call__(self, row: float, column: float) -> np.ndarray:
        """Return the kernel at a position."""
        position = np.array([[row, column]])
        length = np.hypot(*np.diff(self.compute_paths(position)[0], axis=0).T).sum()
        point_count = max(_MIN_POINT_COUNT, int(_POINTS_PER_PIXEL * length))
        path = self.compute_paths(position, point_count)[0]
        return render_paths(path * self._interpolate_length_factor(position[0]))

    @property
    def shape(self) -> np.ndarray:
        """The height and width of the upright image."""
        return abs(self._stored_shape @ ORIENTATION_MATRICES[self.orientation])

    @property
    def time_span(self) -> tuple[float, float]:
        """The log's times at which the first exposure of a row starts, and the last one ends."""
        start = self.timestamp + self.camera.time_offset + self.correction.time_offset
        return start, start + self.camera.exposure + abs(self.camera.readout_time)

    def describe_parameters(self) -> dict[str, float]:
        """Return the frame's times and `correction`, for its JSON file."""
        times = {"timestamp": self.timestamp, "exposure": self.camera.exposure}
        values = times | self.correction._asdict()
        return {name: round(float(value), 6) for name, value in values.items()}

    def compute_paths(
        self, positions: np.ndarray, point_count: int = _MIN_POINT_COUNT
    ) -> np.ndarray:
        """Return the kernels' paths, without `length_factors`.

        Args:
            positions: Rows and columns, of shape [positions, 2].
            point_count: The number of equal parts of the exposure.

        Returns:
            Row and column offsets, of shape [positions, point_count, 2].
        """
        camera, matrix = self.camera, np.array(ORIENTATION_MATRICES[self.orientation])
        stored = (positions - (self.shape - 1) / 2) @ matrix.T + (self._stored_shape - 1) / 2
        centre = np.array(camera.principal_point)[::-1]
        y, x = ((stored - centre) / camera.focal_length).T[..., None]
        fractions = (np.arange(point_count) + 0.5) / point_count
        angles = self._interpolate_angles(stored[:, :1], fractions)
        offsets = np.zeros((len(positions), point_count, 2))
        for _ in range(_ROW_ITERATION_COUNT if camera.readout_time else 1):
            middle = self._interpolate_angles(stored[:, :1] - offsets[..., 0], 0.5)
            # Both the composition and the rotation are expanded to the second order.
            rotation = angles - middle - _cross(middle, angles) / 2
            ray = np.stack([x, y, np.ones_like(x)])
            change = _cross(rotation, ray)
            ray = ray + change + _cross(rotation, change) / 2
            depth = np.maximum(ray[2], _MIN_DEPTH)
            offsets = camera.focal_length * np.stack([y - ray[1] / depth, x - ray[0] / depth], -1)
        return offsets @ matrix

    @cached_property
    def _stored_shape(self) -> np.ndarray:
        return np.array(self.camera.resolution)[::-1]

    @cached_property
    def _angle_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Return times from the frame's start, and rotation vectors [3, times] from its middle."""
        (start, stop), correction = self.time_span, self.correction
        times, step = np.linspace(
            start - stop, 2 * (stop - start), _ANGLE_SAMPLE_COUNT, retstep=True
        )
        # Outside the frame's time the log may have no data, so the rotation is extrapolated.
        rates = self.log.interpolate_rates(np.clip(start + times[1:] - step / 2, start, stop))
        rates = self.camera.get_axis_matrix() @ rates.T * correction.gain
        rates[2] *= correction.roll_gain
        rates[:2] += [[correction.bias_x], [correction.bias_y]]

        def integrate_rates(values: np.ndarray) -> np.ndarray:
            sums = np.pad(np.cumsum(values * step, axis=1), [(0, 0), (1, 0)])
            return sums - sums[:, len(times) // 2, None]

        return times, integrate_rates(rates + _cross(integrate_rates(rates)[:, 1:], rates) / 2)

    def _interpolate_angles(self, rows: np.ndarray, fractions: np.ndarray | float) -> np.ndarray:
        """Return the rotation vectors at `fractions` of the exposures of the stored `rows`."""
        readout_time = self.camera.readout_time
        row_starts = readout_time * rows / max(1, self._stored_shape[0] - 1) - min(0, readout_time)
        times, (table_times, angles) = (
            row_starts + fractions * self.camera.exposure,
            self._angle_table,
        )
        return np.stack([np.interp(times, table_times, values) for values in angles])

    def _interpolate_length_factor(self, position: np.ndarray) -> float:
        row_count, column_count = self.length_factors.shape
        row, column = (position + 0.5) / self.shape * (row_count, column_count) - 0.5
        factors = [np.interp(column, range(column_count), values) for values in self.length_factors]
        return float(np.interp(row, range(row_count), factors))


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cross product over the first axis. `np.cross` is slow on small arrays."""
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]
