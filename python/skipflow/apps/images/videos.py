"""Selects the reader for a video file or an image sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from skipflow.apps.images.formats import has_video_suffix
from skipflow.apps.images.image_sequence import (
    ImageSequence,
    check_frame_rate,
    is_sequence_pattern,
)
from skipflow.apps.images.video_decoder import VideoFile
from skipflow.apps.images.video_encoder import FORMAT_SUFFIXES
from skipflow.apps.images.video_source import VideoFrame, VideoSource
from skipflow.util.errors import SkipflowError


@dataclass(frozen=True)
class VideoOptions:
    """How a command reads image sequences, and writes videos.

    Raises:
        SkipflowError: A field is invalid.
    """

    fps: float | None = None  # of image sequences; if it is set, a directory is one sequence
    video_format: str | None = None  # by default, "png" for a sequence and "mp4" for a video file

    def __post_init__(self) -> None:
        check_frame_rate(self.fps)
        if self.video_format not in (None, *FORMAT_SUFFIXES):
            choices = ", ".join(FORMAT_SUFFIXES)
            raise SkipflowError(f"video format is {self.video_format!r}; choose from {choices}")

    def get_format(self, path: Path) -> str:
        """Return the format of the output videos for the input `path`."""
        return self.video_format or ("png" if is_sequence(path) else "mp4")


def is_video(path: Path) -> bool:
    """Return whether `path` is a video file, a sequence pattern or a directory."""
    return is_sequence(path) or has_video_suffix(path)


def is_sequence(path: Path) -> bool:
    """Return whether `path` is a sequence pattern or a directory."""
    return path.is_dir() or is_sequence_pattern(path)


def open_video(path: Path, fps: float | None = None) -> VideoSource:
    """Open `path` as for `read_video`."""
    return ImageSequence(path, fps) if is_sequence(path) else VideoFile(path)


def read_video(path: str | PathLike[str], fps: float | None = None) -> Iterator[VideoFrame]:
    """Read a video one frame at a time, in constant memory.

    Args:
        path: A video file, a pattern of image files such as `frames/%04d.png`, or a directory.
        fps: The frame rate of image files; by default, 25. A video file has its own timestamps.

    Returns:
        The upright frames. Their pixels are uint8, or floats from 0 to 1 for more than 8 bits.

    Raises:
        SkipflowError: `path` is unreadable. If it is truncated or damaged, the iterator raises this
            after the last intact frame.
    """
    return open_video(Path(path), fps).read_frames()
