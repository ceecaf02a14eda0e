"""Reads a video file with PyAV: its metadata, and its frames' timestamps and upright pixels."""

from collections.abc import Generator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.images.image_files import MAX_PIXELS
from skipflow.apps.images.video_damage import StreamDamageError, decode_intact_frames
from skipflow.apps.images.video_source import (
    SWSCALE_FLAGS,
    VideoFrame,
    VideoProperties,
    VideoSource,
    import_av,
    open_container,
)
from skipflow.util.errors import SkipflowError, summarize_error

_DEFAULT_FRAME_RATE = 25  # FFmpeg's, for a stream that states none
_MISSING_INDEX_HINT = (
    "if it is truncated before its index (moov atom), no frame can be decoded: repair it with a "
    "tool such as untrunc"
)
_YUV_MATRICES = (1, 2, 4, 5, 6, 7, 9)  # those that swscale converts; 2 is unspecified
# The EXIF orientation, by the signs of a display matrix's elements 0, 1, 3 and 4.
_ORIENTATIONS = {
    **{(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5},
    **{(0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8},
}
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # after any transpose


class VideoFile(VideoSource):
    """The main video stream of the file `path`.

    Raises:
        SkipflowError: The file has no decodable frame, or PyAV is missing.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with open_container(path) as container:
                self._read_metadata(container)
        except (import_av().FFmpegError, StreamDamageError) as error:
            is_mp4 = path.is_file() and path.suffix.lower() in (".mp4", ".mov", ".m4v", ".3gp")
            hint = _MISSING_INDEX_HINT if is_mp4 else "pass an intact video file"
            cause = f"cannot read video {path} ({summarize_error(error)})"
            raise SkipflowError(f"{cause}; {hint}") from error

    def _read_metadata(self, container: Any) -> None:
        if not (stream := container.streams.best("video")) or not stream.codec_context:
            raise StreamDamageError("it has no decodable video stream")
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise SkipflowError(f"{self._path} has over {MAX_PIXELS:,} pixels a frame; shrink it")
        with closing(decode_intact_frames(self._path, container, stream)) as frames:
            if (first := next(frames, None)) is None:
                raise StreamDamageError("it has no frames")
        self._orientation = _get_orientation(first)
        is_grey = first.format.name.startswith(("gray", "ya", "mono"))
        is_high_depth = first.format.components[0].bits > 8
        formats = ("gray", "gray16le") if is_grey else ("rgb24", "rgb48le")
        self._format, self._size = formats[is_high_depth], (first.width, first.height)
        is_yuv = first.colorspace in _YUV_MATRICES and not (is_grey or first.format.is_rgb)
        rate = _to_fraction(stream.guessed_rate or stream.average_rate or _DEFAULT_FRAME_RATE)
        aspect_ratio = _to_fraction(stream.sample_aspect_ratio or 1)
        self.frame_count = stream.frames or round((container.duration or 0) * rate / 10**6)
        self.properties = VideoProperties(
            frame_rate=rate,
            time_base=_to_fraction(stream.time_base),
            pixel_aspect_ratio=1 / aspect_ratio if self._orientation > 4 else aspect_ratio,
            colour_matrix=first.colorspace if is_yuv else VideoProperties.colour_matrix,
            colour_primaries=stream.codec_context.color_primaries,
            colour_transfer=stream.codec_context.color_trc,
            audio_path=self._path if container.streams.audio else None,
        )

    def read_frames(self) -> Generator[VideoFrame, None, None]:
        time_base, frame_count, previous = self.properties.time_base, 0, None
        period = self.properties.frame_period
        try:
            with open_container(self._path) as container:
                # AVI stores no presentation times, and FFmpeg's guesses are in decoding order.
                uses_dts = container.format.name == "avi"
                stream, offset = container.streams.best("video"), None
                for frame in decode_intact_frames(self._path, container, stream):
                    ticks = frame.dts if uses_dts else frame.pts
                    if offset is None:
                        offset = -(ticks or 0) if uses_dts else 0
                    if ticks is None:
                        ticks = 0 if previous is None else previous + period - offset
                    if previous is not None and ticks + offset <= previous:  # the clock restarted
                        offset = previous + period - ticks
                    previous, frame_count = ticks + offset, frame_count + 1
                    timestamp = float(previous * time_base)
                    yield VideoFrame(self._convert_pixels(frame), timestamp, self._orientation)
        except (import_av().FFmpegError, StreamDamageError) as error:
            position = f"after {frame_count} frames ({summarize_error(error)})"
            raise SkipflowError(f"{self._path} is truncated or damaged {position}") from error

    def _convert_pixels(self, frame: Any) -> np.ndarray:
        """Return upright pixels, at the first frame's size."""
        pixels = frame.reformat(*self._size, self._format, interpolation=SWSCALE_FLAGS).to_ndarray()
        pixels = pixels.swapaxes(0, 1) if self._orientation > 4 else pixels
        pixels = np.ascontiguousarray(np.flip(pixels, _FLIPPED_AXES.get(self._orientation, ())))
        return pixels if pixels.dtype == np.uint8 else pixels / np.float32(65535)


def _get_orientation(frame: Any) -> int:
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    matrix = np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]]
    return _ORIENTATIONS.get(tuple(np.sign(matrix).tolist()), 1)


def _to_fraction(value: Any) -> Fraction:
    return Fraction(value.numerator, value.denominator)
