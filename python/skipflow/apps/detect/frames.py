"""Detects the objects in a stream of frames, such as a camera's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from skipflow.apps.detect.detector import DetectionResult, QuantizedDetector
from skipflow.apps.images.image_files import check_pixels, to_uint8
from skipflow.util.prefetch import prefetch_next

_Frame = TypeVar("_Frame")


def detect_frames(
    frames: Iterable[_Frame],
    detector: QuantizedDetector,
    backend: str = "cpu",
    confidence: float = 0.25,
) -> Iterator[tuple[_Frame, DetectionResult]]:
    """Detect the objects in each of a sequence of frames, in constant memory.

    On a board, a result is yielded once the next frame is in the hardware.

    Args:
        frames: Each frame's pixels, or an object with `pixels`, as `read_video` and
            `restore_frames` yield. Pixels are uint8, or floats from 0 to 1.
        detector: The result of `load_detector`.
        backend: The backend that runs the integer layers.
        confidence: The score, from 0 to 1, above which a detection is kept.

    Returns:
        An iterator over each item of `frames` with its result.

    Raises:
        SkipflowError: An argument or a frame is invalid. The results of all earlier frames are
            yielded first.
    """
    detector.check(backend, confidence)

    def start_frame(frame: _Frame) -> tuple[_Frame, Callable[[], DetectionResult]]:
        pixels: Any = getattr(frame, "pixels", frame)
        if pixels.dtype.kind == "f":
            check_pixels(pixels)
            pixels = to_uint8(pixels)
        return frame, detector.start(pixels, backend, confidence)

    started: Iterator[tuple[_Frame, Callable[[], DetectionResult]]] = map(start_frame, frames)
    started = prefetch_next(started) if backend == "pynq" else started
    return ((frame, finish()) for frame, finish in started)
