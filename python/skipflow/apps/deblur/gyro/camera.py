"""The camera file of `--camera`."""

import difflib
from dataclasses import MISSING, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.util.errors import SkipflowError, summarize_error

MAX_EXPOSURE = 2.0  # in seconds; a larger value is probably in milliseconds
_MAX_READOUT_TIME = 1.0
_MIN_FOCAL_RATIO = 0.15  # focal length / width, for a field of view of 147 degrees
_MAX_CENTRE_ERROR = 0.15  # of the principal point, as a fraction of the image's size
_ASPECT_TOLERANCE = 0.01
_MAX_FILE_BYTES = 2**16
_AXIS_NAMES = "xyz"


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with a gyroscope. It describes the pixels before any EXIF orientation.

    Attributes:
        focal_length: In pixels.
        exposure: In seconds.
        principal_point: x and y, in pixels. The default is the centre of the image.
        readout_time: Seconds from the start of the top row's exposure to that of the bottom row's.
        time_offset: Seconds that are added to a frame's timestamp to give the log's time.
        axis_mapping: The log's axes that are the camera's x, y and z, such as ("-y", "-x", "-z"),
            or the 3x3 matrix from the log's axes to the camera's.
        resolution: The width and height to which `focal_length` and `principal_point` refer. They
            are scaled for an image of another size.

    Raises:
        SkipflowError: A value is invalid.
    """

    focal_length: float
    exposure: float
    principal_point: tuple[float, float] | None = None
    readout_time: float = 0.0
    time_offset: float = 0.0
    axis_mapping: Any = tuple(_AXIS_NAMES)
    resolution: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        def check_value(
            name: str, shape: tuple[int, ...], low: float, high: float, hint: str
        ) -> None:
            value = getattr(self, name)
            if shape and value is None:
                return
            array = _convert_numbers(value)
            if array.shape != shape or not ((low < array) & (array <= high)).all():
                raise SkipflowError(f"{name} is {value!r}; pass {hint}")
            object.__setattr__(self, name, tuple(array.tolist()) if shape else float(array))

        check_value("focal_length", (), 0, 1e7, "a positive number of pixels")
        check_value("exposure", (), 0, MAX_EXPOSURE, f"seconds, above 0 and up to {MAX_EXPOSURE:g}")
        check_value("principal_point", (2,), -1e6, 1e6, "[x, y] in pixels")
        limit = _MAX_READOUT_TIME
        check_value("readout_time", (), -limit, limit, f"seconds, up to {limit:g}")
        check_value("time_offset", (), -1e11, 1e11, "seconds")
        check_value("resolution", (2,), 0, 1e6, "[width, height] in pixels")
        self.get_axis_matrix()

    def get_axis_matrix(self) -> np.ndarray:
        """Return the matrix that converts a rate about the log's axes to the camera's axes."""
        mapping = self.axis_mapping
        names = mapping.replace(",", " ").split() if isinstance(mapping, str) else mapping
        vectors = {
            prefix + name: sign * vector
            for name, vector in zip(_AXIS_NAMES, np.eye(3), strict=True)
            for prefix, sign in (("", 1), ("+", 1), ("-", -1))
        }
        rows = names if isinstance(names, list | tuple | np.ndarray) else []
        matrix = _convert_numbers([vectors.get(str(row).lower(), row) for row in rows])
        if matrix.shape != (3, 3) or not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.05):
            hint = "each axis once, such as [-y, -x, -z], or an orthogonal 3x3 matrix"
            raise SkipflowError(f"axis_mapping is {mapping!r}; pass {hint}")
        return matrix

    def scale_to_image(self, width: int, height: int) -> "Camera":
        """Return the camera of an image of this size, with its principal point set.

        Raises:
            SkipflowError: The image cannot be from this camera.
        """
        size, image = np.array([width, height]), f"the {width}x{height} image"
        resolution = np.array(self.resolution or size)
        scales = size / resolution
        if abs(scales[0] / scales[1] - 1) > _ASPECT_TOLERANCE + 1 / size.min():
            cause = f"resolution is {resolution[0]:g}x{resolution[1]:g}, unlike {image} in shape"
            raise SkipflowError(f"{cause}; if it was cropped or rotated, describe it as it is now")
        point = np.array(self.principal_point or (resolution - 1) / 2)
        if self.resolution is None and abs(point / size - 0.5).max() > _MAX_CENTRE_ERROR:
            cause = f"principal_point is {point.tolist()}, far from the centre of {image}"
            hint = "add `resolution: [WIDTH, HEIGHT]`, the size before any resizing"
            raise SkipflowError(f"{cause}; {hint}")
        focal_length = self.focal_length * scales.mean()
        if focal_length < _MIN_FOCAL_RATIO * size.max():
            cause = f"focal_length is {self.focal_length:g}, too short for {image}"
            raise SkipflowError(f"{cause}; pass pixels, not millimetres")
        x, y = (point + 0.5) * scales - 0.5
        return replace(
            self, focal_length=focal_length, principal_point=(x, y), resolution=(width, height)
        )


def read_camera(path: str | PathLike[str]) -> Camera:
    """Read a camera file.

    Args:
        path: A YAML file whose keys are the attributes of `Camera`.

    Returns:
        The camera.

    Raises:
        SkipflowError: The file is unreadable, or a key is missing, unknown or invalid.
    """
    import yaml

    try:
        if Path(path).stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it has over {_MAX_FILE_BYTES:,} bytes")
        # All scalars stay strings: YAML 1.1 would not read 2e-2 as a number anyway.
        values = yaml.load(Path(path).read_bytes(), yaml.BaseLoader)
        if not isinstance(values, dict):
            raise ValueError("it is not a mapping")
    except (OSError, ValueError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"invalid YAML in line {mark.line + 1}" if mark else summarize_error(error)
        hint = "write lines such as `focal_length: 1500` and `exposure: 0.02`"
        raise SkipflowError(f"cannot read camera {path} ({cause}); {hint}") from error
    names = [field.name for field in fields(Camera)]
    for key in values:
        if key not in names:
            similar = difflib.get_close_matches(key, names, 1, 0.5)
            hint = f"did you mean {similar[0]}?" if similar else f"choose from {', '.join(names)}"
            raise SkipflowError(f"camera {path} has the unknown key {key!r}; {hint}")
    for field in fields(Camera):
        if field.default is MISSING and field.name not in values:
            hint = "it needs focal_length in pixels and exposure in seconds"
            raise SkipflowError(f"camera {path} has no {field.name}; {hint}")
    try:
        return Camera(**values)
    except SkipflowError as error:
        raise SkipflowError(f"camera {path}: {error}") from error


def _convert_numbers(value: Any) -> np.ndarray:
    """Convert numbers, or strings such as "0.02" and "1/50", to floats. Anything else gives NaN."""

    def convert_number(item: Any) -> float:
        numerator, _, denominator = str(item).partition("/")
        return float(numerator) / float(denominator or 1)

    try:
        return np.vectorize(convert_number, [float])(np.array(value, object))
    except (ValueError, ZeroDivisionError):
        return np.array(np.nan)
