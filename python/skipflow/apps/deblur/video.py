"""`skipflow deblur` for one video file or image sequence."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.deblur.edges import NETWORK, find_edges
from skipflow.apps.deblur.frames import restore_frames
from skipflow.apps.deblur.gyro.blur import GyroBlur
from skipflow.apps.deblur.gyro.timestamps import FrameTime, assign_frame_times
from skipflow.apps.deblur.masks import Mask
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.restore import RestoreResult
from skipflow.apps.images.batch import ImageBatch
from skipflow.apps.images.image_files import to_floats, to_uint8
from skipflow.apps.images.image_sequence import ImageSequence
from skipflow.apps.images.video_batch import FrameOutput, process_video
from skipflow.apps.images.video_source import VideoFrame, VideoSource
from skipflow.apps.images.videos import open_video
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback


@dataclass(frozen=True)
class DeblurOptions:
    """The validated arguments of `deblur_files`, which images and videos share."""

    kernel: np.ndarray | None
    model: Deblurrer
    backend: str
    mask: Mask | None
    noise: float | None
    edges: str
    gyro: GyroBlur | None
    timestamps: str | PathLike[str] | None

    def describe_result(self, result: RestoreResult) -> dict[str, Any]:
        """Return the JSON keys that an image and a video's frame both have."""
        field: Any = result.kernel
        is_blind = self.kernel is None and not self.gyro
        record = {
            "status": result.status,
            "shake_found": result.status == "restored" if is_blind else None,
            "gyro": self.gyro and field.describe_parameters(),
            "noise": result.noise,
            "cycles": result.cycles,
            "edge_cycles": result.edge_cycles,
        }
        if self.model.realtime:
            record["deconvolution"] = result.deconvolution
            record["frame_cycles"] = result.frame_cycles
            record["host_seconds"] = round(result.host_seconds, 6)
        return record


def get_edge_map(result: RestoreResult) -> np.ndarray:
    """Return the edge network's strength if it ran, and else Canny's edges as 0 or 1."""
    if result.edge_strength is not None:
        return result.edge_strength
    return find_edges(to_floats(result.pixels)).astype(np.float32)


def deblur_video(
    batch: ImageBatch,
    path: Path,
    options: DeblurOptions,
    progress: ProgressCallback,
    on_report: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """Restore the video `path` of `batch`, write its results, and return its JSON data."""
    source, status_counts = open_video(path, batch.video_options.fps), Counter[str]()
    frame_times = iter(_list_frame_times(path, source, options, batch.video_options.fps))
    report = {"backend": options.backend, "dsp": options.model.design.dsp_count}
    report |= {"edges": options.edges, "status_counts": status_counts}
    video_timestamps = deque[float]()  # of the frames in flight

    def assign_time(frame: VideoFrame) -> VideoFrame:
        video_timestamps.append(frame.timestamp)
        return replace(frame, **time._asdict()) if (time := next(frame_times, None)) else frame

    def process_frames(frames: Iterator[VideoFrame]) -> Iterator[FrameOutput]:
        results = restore_frames(
            map(assign_time, frames),
            *(options.kernel, options.model, options.backend, options.noise),
            with_edges=options.edges == NETWORK,
            gyro=options.gyro,
            mask=options.mask,
        )
        for result in results:
            status_counts[result.status] += 1
            report["status"] = next(filter(status_counts.get, ("failed", "restored", "sharp")))
            images = result.pixels, to_uint8(get_edge_map(result))
            record = {"timestamp": result.timestamp, **options.describe_result(result)}
            yield FrameOutput(video_timestamps.popleft(), images, record)

    return process_video(batch, path, source, process_frames, report, progress, on_report)


def _list_frame_times(
    path: Path, source: VideoSource, options: DeblurOptions, fps: float | None
) -> list[FrameTime]:
    """Return each frame's time on the gyroscope's clock, or nothing if the video has it."""
    if not options.gyro or (fps is not None and options.timestamps is None):
        return []
    if isinstance(source, ImageSequence):
        files = [*source.files.values()]
        return [*assign_frame_times(files, options.gyro.log, options.timestamps).values()]
    if options.timestamps is not None:
        hint = "omit --timestamps, and set time_offset in the camera file"
        raise SkipflowError(f"{path} has its own timestamps; {hint}")
    return []
