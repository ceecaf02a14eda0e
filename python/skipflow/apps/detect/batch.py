"""`skipflow detect`: detects objects in images and videos, and writes annotated copies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.detect.detector import DetectionResult, QuantizedDetector
from skipflow.apps.detect.drawing import draw_detections
from skipflow.apps.detect.frames import detect_frames
from skipflow.apps.images.batch import ImageBatch
from skipflow.apps.images.image_files import read_image, save_8_bit_png, to_uint8
from skipflow.apps.images.video_batch import FrameOutput, process_video
from skipflow.apps.images.video_source import VideoFrame
from skipflow.apps.images.videos import VideoOptions, is_video, open_video
from skipflow.util.progress import ProgressCallback, ignore_progress

_FileResult = DetectionResult | dict[str, Any]


def detect_files(
    images: Sequence[str | PathLike[str]],
    output_directory: str | PathLike[str],
    detector: QuantizedDetector,
    backend: str = "cpu",
    confidence: float = 0.25,
    on_photo: Callable[[Path, Any], None] = lambda _path, _result: None,
    *,
    fps: float | None = None,
    video_format: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[_FileResult]:
    """Detect the objects in each image, and write `<stem>.png` and `<stem>.json`.

    A video gets an annotated video, `<stem>.frames.jsonl` and `<stem>.json`. An output file
    replaces only an unmodified earlier result for the same input.

    Args:
        images: Image and video files, sequence patterns such as `frames/%04d.png`, or directories.
        output_directory: Where the annotated images and the JSON reports are written.
        detector: The result of `load_detector`.
        backend: The backend that runs the integer layers.
        confidence: The score, from 0 to 1, above which a detection is kept.
        on_photo: Called with each input's path and result, after its files are written.
        fps: The frame rate of image sequences. If it is set, a directory is one sequence.
        video_format: "mp4", "mkv" or "png"; by default, "png" for a sequence and else "mp4".
        progress: Called with a video's name, its completed frames and its total frames.

    Returns:
        A `DetectionResult` for each image, and the JSON data for each video.

    Raises:
        SkipflowError: An argument or an image is invalid. An invalid image does not stop the
            others: one error is raised at the end, with a line for each such image.
    """
    video_options = VideoOptions(fps, video_format)
    batch = ImageBatch("detect", images, output_directory, [".png"], (), video_options)
    detector.check(backend, confidence)

    def detect_image(path: Path) -> DetectionResult:
        image = read_image(path)
        pixels = to_uint8(image.pixels)
        # The output is RGB, for which a greyscale ICC profile is invalid.
        profile = image.colour_profile if pixels.ndim == 3 else None
        image = replace(image, pixels=pixels, colour_profile=profile)  # releases the float array
        result = detector(pixels, backend, confidence)
        report = {"image": path.name, "backend": backend, "cycles": result.cycles}
        with batch.write_outputs(path, report | _describe_objects(result)) as (output_path,):
            save_8_bit_png(output_path, draw_detections(pixels, result.objects), image)
        on_photo(path, result)
        return result

    def detect_video(path: Path) -> dict[str, Any]:
        report: dict[str, Any] = {"backend": backend, "object_count": 0}

        def annotate_frames(frames: Iterator[VideoFrame]) -> Iterator[FrameOutput]:
            for frame, result in detect_frames(frames, detector, backend, confidence):
                report["object_count"] += len(result.objects)
                image = np.asarray(draw_detections(to_uint8(frame.pixels), result.objects))
                record = {"cycles": result.cycles} | _describe_objects(result)
                yield FrameOutput(frame.timestamp, [image], record)

        source, on_report = open_video(path, fps), partial(on_photo, path)
        return process_video(batch, path, source, annotate_frames, report, progress, on_report)

    def detect_file(path: Path) -> _FileResult:
        return detect_video(path) if is_video(path) else detect_image(path)

    return batch.process_all(detect_file)


def _describe_objects(result: DetectionResult) -> dict[str, Any]:
    return {"objects": [detection._asdict() for detection in result.objects]}
