"""From a gyroscope log and a camera to each frame's kernels."""

import logging
from collections import deque
from dataclasses import replace

import numpy as np

from skipflow.apps.deblur.colour import compute_brightness
from skipflow.apps.deblur.gyro import refinement
from skipflow.apps.deblur.gyro.camera import Camera
from skipflow.apps.deblur.gyro.likelihood import create_windows
from skipflow.apps.deblur.gyro.log import DEGREES_HINT, GyroLog
from skipflow.apps.deblur.gyro.rotation import ORIENTATION_MATRICES, GyroCorrection, RotationBlur
from skipflow.apps.deblur.kernels import MAX_KERNEL_SIZE
from skipflow.apps.deblur.noise import MIN_ESTIMATION_SIZE
from skipflow.apps.images.image_files import check_pixels
from skipflow.util.errors import SkipflowError

logger = logging.getLogger(__name__)
_MIN_REFINED_LENGTH = 4.0  # in pixels; a shorter blur has no zeros in the spectrum that is fitted
_MAX_OFFSET_FRACTION = 0.45  # of a path's points from its origin, relative to the image's size
# The first blurred frames are calibrated, then one in each period. The others use the median.
_FIRST_CALIBRATION_COUNT, _CALIBRATION_PERIOD, _HISTORY_LENGTH = 3, 60, 9
_MISMATCH_HINT = f"check the timestamp, exposure, focal_length and axis_mapping, and {DEGREES_HINT}"


class GyroBlur:
    """Computes the blur of a camera's frames from its gyroscope.

    Use one instance for all the frames of a recording: it learns the log's errors from a few
    frames, and applies the correction to the others.

    Args:
        log: The result of `read_gyro_log`.
        camera: The result of `read_camera`.
        refine: Whether to refine the log's timing, gain and bias, and the blur's local length, on
            the images. Without it, a log that does not match an image is not detected.
    """

    def __init__(self, log: GyroLog, camera: Camera, refine: bool = True) -> None:
        self.log, self.camera, self._refine = log, camera, refine
        self._corrections: deque[GyroCorrection] = deque(maxlen=_HISTORY_LENGTH)
        self._blurred_count, self._has_parallax = 0, False

    def estimate_kernels(
        self,
        pixels: np.ndarray,
        timestamp: float = 0.0,
        exposure: float | None = None,
        orientation: int = 1,
    ) -> RotationBlur:
        """Compute a frame's blur.

        Args:
            pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].
            timestamp: The time at which the first row's exposure starts, in seconds.
            exposure: In seconds. The default is the camera's.
            orientation: The EXIF orientation that was applied to `pixels`, from 1 to 8.

        Returns:
            A function from a row and a column to the kernel there, which `restore` accepts as
            `kernel`. Its `correction` has the time offset, gains and biases that were applied.
            Its `status` is "failed" if earlier frames had their predicted blur but this one does
            not. `restore` then returns the frame unchanged.

        Raises:
            SkipflowError: An argument is invalid, the log does not cover the exposure, or neither
                this frame nor an earlier one has the blur that the log and the camera predict.
        """
        check_pixels(pixels)
        blur = self._create_blur(pixels.shape[:2], timestamp, exposure, orientation)
        length = _measure_length(blur)
        is_measurable = length >= _MIN_REFINED_LENGTH and min(blur.shape) >= MIN_ESTIMATION_SIZE
        if not (self._refine and is_measurable):
            return self._apply_history(blur)
        grid, index = create_windows(compute_brightness(pixels), length), self._blurred_count
        is_calibrated = index < _FIRST_CALIBRATION_COUNT or index % _CALIBRATION_PERIOD == 0
        if is_calibrated:
            blur = replace(blur, correction=refinement.estimate_correction(blur, grid))
        else:
            blur = self._apply_history(blur)
        if not refinement.matches_image(blur, grid):
            if self._corrections:  # the inputs suit other frames, so only this one fails
                return replace(blur, status="failed")
            cause = f"the image does not have the blur of {length:.0f} pixels that the log predicts"
            raise SkipflowError(f"{cause}; {_MISMATCH_HINT}")
        if is_calibrated or self._has_parallax:
            blur = replace(blur, length_factors=refinement.estimate_length_factors(blur, grid))
        if is_calibrated:
            logger.info("calibrated the gyroscope: %s", blur.describe_parameters())
            self._corrections.append(blur.correction)
            self._has_parallax = blur.length_factors.size > 1
        self._blurred_count += 1
        return blur

    def _create_blur(
        self, shape: tuple[int, ...], timestamp: float, exposure: float | None, orientation: int
    ) -> RotationBlur:
        if orientation not in ORIENTATION_MATRICES:
            raise SkipflowError(f"orientation is {orientation!r}; pass an EXIF value from 1 to 8")
        if not np.isfinite(timestamp):
            raise SkipflowError(f"timestamp is {timestamp}; pass a number of seconds")
        camera = self.camera if exposure is None else replace(self.camera, exposure=exposure)
        height, width = abs(np.array(ORIENTATION_MATRICES[orientation]) @ shape).tolist()
        blur = RotationBlur(self.log, camera.scale_to_image(width, height), timestamp, orientation)
        start, stop = blur.time_span
        if cause := self.log.describe_missing_data(start, stop):
            raise SkipflowError(
                f"the gyroscope log does not cover the exposure from {start:.4f} to {stop:.4f} s: "
                f"{cause}; check the frame's timestamp ({timestamp:.4f}) and time_offset"
            )
        return blur

    def _apply_history(self, blur: RotationBlur) -> RotationBlur:
        if not self._corrections:
            return blur
        return replace(blur, correction=GyroCorrection(*np.median(self._corrections, 0).tolist()))


def _measure_length(blur: RotationBlur) -> float:
    """Return the median diameter of the paths, after checking that the image can contain them."""
    positions = (np.indices((3, 3)).reshape(2, -1).T + 0.5) * blur.shape / 3
    paths = blur.compute_paths(positions)
    length = float(np.median(np.hypot(*np.ptp(paths, axis=1).T)))
    if (abs(paths) > _MAX_OFFSET_FRACTION * np.minimum(blur.shape, MAX_KERNEL_SIZE)).any():
        cause = f"the log predicts a blur of {length:.0f} pixels, too long for the image"
        raise SkipflowError(f"{cause}; {_MISMATCH_HINT}")
    return length
