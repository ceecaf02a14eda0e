"""Streams one video of a batch through a command, and writes its result files."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skipflow.apps.images.batch import ImageBatch
from skipflow.apps.images.video_encoder import open_writer
from skipflow.apps.images.video_source import VideoFrame, VideoSource
from skipflow.util.errors import SetupError, SkipflowError
from skipflow.util.progress import ProgressCallback


class FrameOutput(NamedTuple):
    """A command's result for one frame."""

    timestamp: float
    images: Sequence[np.ndarray]  # a frame of each output video
    record: dict[str, Any]  # its line of `<stem>.frames.jsonl`, which includes "cycles"


def process_video(
    batch: ImageBatch,
    path: Path,
    source: VideoSource,
    process_frames: Callable[[Iterator[VideoFrame]], Iterator[FrameOutput]],
    report: dict[str, Any],
    progress: ProgressCallback,
    on_report: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """Write the output videos, `<stem>.frames.jsonl` and `<stem>.json`, all or none.

    Args:
        batch: The batch that has `path`.
        path: The input.
        source: The opened input.
        process_frames: Yields a result for each frame, in order. It may read ahead.
        report: The command's keys of `<stem>.json`. `process_frames` may update them.
        progress: Called after each frame.
        on_report: Called with the JSON data once the files are written.

    Returns:
        The JSON data.

    Raises:
        SkipflowError: A frame is damaged or fails. Any frames before it are still written.
    """
    summary: dict[str, Any] = {"image": path.name, "frame_count": 0, "cycles": None}
    start_time, errors = time.perf_counter(), list[SkipflowError]()

    def process_until_error() -> Iterator[FrameOutput]:
        try:
            yield from process_frames(frames)
        except SkipflowError as error:
            if isinstance(error, SetupError) or not summary["frame_count"]:
                raise
            errors.append(error)

    with batch.write_outputs(path, summary) as (*video_paths, lines_path), ExitStack() as stack:
        frames = stack.enter_context(closing(source.read_frames()))
        lines = stack.enter_context(lines_path.open("w"))
        writers, properties = [], source.properties
        for video_path in video_paths:
            writer = open_writer(video_path, batch.video_options.get_format(path), properties)
            writers.append(stack.enter_context(writer))
            properties = replace(properties, audio_path=None)  # only the first video has audio
        progress(path.name, 0, source.frame_count)
        for index, (timestamp, images, record) in enumerate(process_until_error()):
            for write_frame, image in zip(writers, images, strict=True):
                write_frame(image, timestamp)
            print(json.dumps({"frame": index, "timestamp": timestamp, **record}), file=lines)
            height, width = images[0].shape[:2]
            summary.update(frame_count=index + 1, height=height, width=width)
            if record["cycles"] is not None:
                summary["cycles"] = (summary["cycles"] or 0) + record["cycles"]
            progress(path.name, index + 1, max(index + 1, source.frame_count))
        seconds = round(time.perf_counter() - start_time, 3)
        summary.update(report, output=video_paths[0].name, truncated=bool(errors), seconds=seconds)
    on_report(summary)
    if errors:
        raise SkipflowError(f"{errors[0]}; the first {summary['frame_count']} frames were written")
    return summary
