"""The interface of a video that is read frame by frame: a video file or an image sequence."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.images.mp4_fragments import find_incomplete_fragment
from skipflow.util.errors import SetupError

#: swscale's SWS_BICUBIC, FULL_CHR_H_INT, FULL_CHR_H_INP and ACCURATE_RND. The PyAV that supports a
#: board's Python names only the first.
SWSCALE_FLAGS = 0x4 | 0x2000 | 0x4000 | 0x40000


@dataclass(frozen=True)
class VideoFrame:
    """One upright frame of a video or a camera.

    Attributes:
        pixels: uint8, or floats from 0 to 1, of shape [height, width] or [height, width, 3].
        timestamp: The start of the exposure, in seconds.
        orientation: The EXIF orientation, from 1 to 8, that was applied to `pixels`.
        exposure: The exposure's duration in seconds, if it is known.
    """

    pixels: np.ndarray
    timestamp: float
    orientation: int = 1
    exposure: float | None = None


@dataclass(frozen=True)
class VideoProperties:
    """What an output video keeps of its source. The colour fields are FFmpeg's enumerations."""

    frame_rate: Fraction  # nominal; the timestamps may be irregular
    time_base: Fraction  # the resolution of the timestamps, in seconds
    pixel_aspect_ratio: Fraction = Fraction(1)
    colour_matrix: int = 6  # BT.601
    colour_primaries: int = 2  # unspecified
    colour_transfer: int = 2
    audio_path: Path | None = None  # a file with audio streams to copy

    @property
    def frame_period(self) -> int:
        """The nominal duration of a frame, in units of `time_base`."""
        return max(1, round(1 / (self.frame_rate * self.time_base)))


class VideoSource(ABC):
    """A video.

    Attributes:
        frame_count: The number of frames, which may be an estimate, or 0 if it is unknown.
        properties: The metadata that an output video keeps.
    """

    frame_count: int
    properties: VideoProperties

    @abstractmethod
    def read_frames(self) -> Generator[VideoFrame, None, None]:
        """Yield the frames in order. They have one shape, and increasing timestamps.

        Raises:
            SkipflowError: After the last intact frame of a damaged video.
        """


def import_av() -> Any:
    """Return the PyAV module, which a board may lack, or raise `SetupError`."""
    try:
        import av
    except ImportError as error:
        hint = "run `pip install av`, or use an image sequence"
        raise SetupError(f"video files need PyAV, which cannot be imported; {hint}") from error
    return av


def open_container(path: Path) -> Any:
    """Open the video file `path` with PyAV. Playlists, which name other files, are rejected."""
    demuxers = "mov,matroska,avi,mpeg,mpegts,asf,flv,mxf,ogg,nut,dv,yuv4mpegpipe,ivf"
    raw_streams = "h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe"
    options = {
        "format_whitelist": f"{demuxers},{raw_streams}",
        "protocol_whitelist": "file,subfile",
    }
    av = import_av()
    try:
        return av.open(f"file:{path}", container_options=options)
    except (av.InvalidDataError, av.EOFError):
        if (end := find_incomplete_fragment(path)) is None:
            raise
        return av.open(f"subfile,,start,0,end,{end},,:file:{path}", container_options=options)
