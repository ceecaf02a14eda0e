"""Restores a stream of frames, such as a camera's."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from skipflow.apps.deblur.gyro.blur import GyroBlur
from skipflow.apps.deblur.masks import Mask
from skipflow.apps.deblur.model import Deblurrer, load_deblurrer
from skipflow.apps.deblur.noise import check_noise
from skipflow.apps.deblur.restore import RestoreResult, check_backend, restore, start_on_fpga
from skipflow.apps.deblur.status import get_kernel_status
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.images.image_files import check_pixels, check_shape, to_floats, to_uint8
from skipflow.apps.images.video_source import VideoFrame
from skipflow.util.errors import SkipflowError
from skipflow.util.prefetch import prefetch_next

_Kernel = np.ndarray | KernelField | None
_Frame = np.ndarray | VideoFrame | tuple[np.ndarray, _Kernel]
_MIN_CONTRAST = 0.02  # a frame with a lower standard deviation is blank, as before a fade-in


def restore_frames(
    frames: Iterable[_Frame],
    kernel: _Kernel = None,
    model: Deblurrer | None = None,
    backend: str = "cpu",
    noise: float | None = None,
    with_edges: bool = True,
    *,
    gyro: GyroBlur | None = None,
    mask: Mask | None = None,
) -> Iterator[RestoreResult]:
    """Remove motion blur from each of a sequence of frames, in constant memory.

    With a real-time model on a board, a result is yielded once the next frame is in the hardware.

    Args:
        frames: For each frame, its pixels, a `VideoFrame`, or a pair of its pixels and its own
            kernel. Pixels are uint8, or floats from 0 to 1, of shape [height, width] or
            [height, width, 3].
        kernel: The kernel of the frames without their own, as for `restore`.
        model: The result of `load_deblurrer`; by default, the shipped `dncnn`.
        backend: As for `restore`.
        noise: As for `restore`. By default it is estimated once, on the first restored frame
            that is not blank.
        with_edges: As for `restore`.
        gyro: Computes the kernels of each `VideoFrame` from its timestamp, instead of `kernel`.
        mask: As for `restore`.

    Returns:
        An iterator over the results. A uint8 frame's `pixels` and `edge_strength` are uint8.
        The result of a `VideoFrame` has its `timestamp`.

    Raises:
        SkipflowError: An argument or a frame is invalid, or the backend is unavailable. The results
            of all earlier frames are yielded first.
    """
    deblurrer = model or load_deblurrer()
    check_backend(deblurrer, backend)
    check_noise(noise)
    deblurrer.config.check_mask(mask)
    if gyro and kernel is not None:
        raise SkipflowError("both kernel and gyro are set; pass only one")

    def start_frame(frame: _Frame) -> Callable[[], RestoreResult]:
        nonlocal noise
        pixels, blur = _unpack_frame(frame, kernel, gyro)
        timestamp = frame.timestamp if isinstance(frame, VideoFrame) else None
        if blur is not None and noise is not None and get_kernel_status(blur) == "restored":
            finish = start_on_fpga(pixels, blur, deblurrer, backend, noise, with_edges)
            if finish:
                return lambda: replace(finish(), timestamp=timestamp)
        floats = to_floats(pixels)
        result = restore(floats, blur, deblurrer, backend, None, mask, noise, with_edges)
        if noise is None and result.status == "restored" and not _is_blank(floats):
            noise = result.noise
        result = _convert_to_uint8(result) if pixels.dtype == np.uint8 else result
        return lambda: replace(result, timestamp=timestamp)

    started = map(start_frame, frames)
    is_pipelined = backend == "pynq" and deblurrer.realtime is not None
    return (finish() for finish in (prefetch_next(started) if is_pipelined else started))


def _unpack_frame(
    frame: _Frame, kernel: _Kernel, gyro: GyroBlur | None
) -> tuple[np.ndarray, _Kernel]:
    """Return the validated pixels of `frame`, and its kernel or None."""
    if isinstance(frame, tuple):
        pixels, kernel = frame
    else:
        pixels = frame.pixels if isinstance(frame, VideoFrame) else frame
    (check_shape if pixels.dtype == np.uint8 else check_pixels)(pixels)
    if gyro and kernel is None:
        if not isinstance(frame, VideoFrame):
            raise SkipflowError("gyro needs timestamps; pass VideoFrame(pixels, timestamp) items")
        timing = frame.timestamp, frame.exposure, frame.orientation
        kernel = gyro.estimate_kernels(to_floats(pixels), *timing)
    return pixels, kernel


def _is_blank(pixels: np.ndarray) -> bool:
    return bool(pixels.std(axis=(0, 1), dtype=np.float64).max() < _MIN_CONTRAST)


def _convert_to_uint8(result: RestoreResult) -> RestoreResult:
    strength = None if result.edge_strength is None else to_uint8(result.edge_strength)
    return replace(result, pixels=to_uint8(result.pixels), edge_strength=strength)
