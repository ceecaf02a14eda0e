"""Writes frames as an MP4 or Matroska file with PyAV, or as a directory of PNG files."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.images.high_depth import quantize_to_uint16
from skipflow.apps.images.image_files import DecodedImage, to_floats, write_png
from skipflow.apps.images.video_source import (
    SWSCALE_FLAGS,
    VideoProperties,
    import_av,
    open_container,
)
from skipflow.util.errors import SkipflowError, summarize_error

#: The suffix of each output format. A PNG sequence is a directory, which has none.
FORMAT_SUFFIXES = {"mp4": ".mp4", "mkv": ".mkv", "png": ""}
#: Accepts a frame's pixels (uint8, or floats for more than 8 bits) and its timestamp in seconds.
FrameWriter = Callable[[np.ndarray, float], None]

# Without B-frames, any timestamps are valid, and the encoder holds only a few frames.
_H264_OPTIONS = {"preset": "veryfast", "bf": "0"}
_CRF, _HIGH_DEPTH_CRF = "10", "2"  # the rate factor; 18 is usually called visually lossless
_LIMITED_RANGE, _FULL_RANGE = 1, 2


@contextmanager
def open_writer(
    path: Path, video_format: str, properties: VideoProperties
) -> Iterator[FrameWriter]:
    """Yield a function that appends a frame to the video `path`.

    Raises:
        SkipflowError: PyAV is missing, or the encoder fails.
    """
    with ExitStack() as stack:
        is_png = video_format == "png"
        yield _open_png_writer(path) if is_png else _Encoder(path, properties, stack).write


def _open_png_writer(directory: Path) -> FrameWriter:
    directory.mkdir()
    indices = count()

    def write_frame(pixels: np.ndarray, _timestamp: float) -> None:
        is_high_depth = pixels.dtype != np.uint8
        image = DecodedImage(to_floats(pixels), is_high_depth=is_high_depth)
        write_png(directory / f"{next(indices):06d}.png", image)

    return write_frame


class _Encoder:
    """H.264 in MP4, or lossless FFV1 in Matroska, with the source's audio. `stack` closes it."""

    def __init__(self, path: Path, properties: VideoProperties, stack: ExitStack) -> None:
        self._av, self._path, self._properties = import_av(), path, properties
        self._is_lossless, self._stream = path.suffix == ".mkv", None
        # With the index first, a partial copy of an MP4 file is playable.
        options = {} if self._is_lossless else {"movflags": "+faststart"}
        stack.enter_context(self._translate_errors())
        self._container = stack.enter_context(self._av.open(f"file:{path}", "w", options=options))
        self._stack, self._pending_audio = stack, None
        self._audio_packets: Iterator[Any] = iter([])
        stack.push(self._flush)

    def write(self, pixels: np.ndarray, timestamp: float) -> None:
        is_high_depth = pixels.dtype != np.uint8
        formats = ("gray", "gray16le") if pixels.ndim == 2 else ("rgb24", "rgb48le")
        samples = quantize_to_uint16(pixels) if is_high_depth else pixels
        frame = self._av.VideoFrame.from_ndarray(samples, formats[is_high_depth])
        frame.color_range = _FULL_RANGE
        stream = self._stream = self._stream or self._add_streams(frame, is_high_depth)
        encoder = stream.codec_context
        frame = frame.reformat(
            format=encoder.pix_fmt,
            dst_colorspace=None if self._is_lossless else _get_swscale_matrix(encoder.colorspace),
            dst_color_range=encoder.color_range,
            interpolation=SWSCALE_FLAGS,
        )
        frame.time_base = time_base = self._properties.time_base
        frame.pts = round(Fraction(timestamp) / time_base)
        self._copy_audio(timestamp)
        self._mux_video(stream.encode(frame))

    def _add_streams(self, frame: Any, is_high_depth: bool) -> Any:
        properties = self._properties
        h264_options = _H264_OPTIONS | {"crf": _HIGH_DEPTH_CRF if is_high_depth else _CRF}
        codec, options = ("ffv1", {}) if self._is_lossless else ("libx264", h264_options)
        stream = self._container.add_stream(codec, properties.frame_rate, options)
        encoder = stream.codec_context
        encoder.width, encoder.height = frame.width, frame.height
        encoder.time_base = stream.time_base = properties.time_base
        encoder.sample_aspect_ratio = properties.pixel_aspect_ratio
        encoder.color_primaries = properties.colour_primaries
        encoder.color_trc = properties.colour_transfer
        if self._is_lossless:
            encoder.pix_fmt = "bgr0" if frame.format.name == "rgb24" else frame.format.name
            encoder.color_range = _FULL_RANGE
        else:  # more players support 4:2:0, but it needs even dimensions
            layout = "yuv444p" if frame.width % 2 or frame.height % 2 else "yuv420p"
            encoder.pix_fmt = layout + "10le" * is_high_depth
            encoder.colorspace, encoder.color_range = properties.colour_matrix, _LIMITED_RANGE
        if properties.audio_path:
            self._add_audio_streams(properties.audio_path)
        return stream

    def _add_audio_streams(self, path: Path) -> None:
        source, targets = self._stack.enter_context(open_container(path)), {}
        for stream in source.streams.audio:
            try:
                targets[stream.index] = self._container.add_stream_from_template(stream)
            except ValueError as error:
                cause = f"is omitted ({summarize_error(error)}); try --video-format mkv"
                warnings.warn(f"audio stream {stream.index} of {path} {cause}", stacklevel=1)

        def iter_packets() -> Iterator[Any]:
            with suppress(self._av.FFmpegError):  # the audio ends at any damage
                for packet in source.demux(*(source.streams[index] for index in targets)):
                    if packet.dts is not None and not packet.is_corrupt:
                        packet.stream = targets[packet.stream.index]
                        yield packet

        self._audio_packets = iter_packets() if targets else iter([])
        self._pending_audio = next(self._audio_packets, None)

    def _copy_audio(self, end_time: float) -> None:
        """Write the audio up to `end_time`, so that the muxer has little to interleave."""
        while (packet := self._pending_audio) is not None:
            if float(packet.dts * packet.time_base) > end_time:
                break
            self._container.mux(packet)
            self._pending_audio = next(self._audio_packets, None)

    def _mux_video(self, packets: list[Any]) -> None:
        for packet in packets:  # only the last frame's duration is not implied by the timestamps
            packet.duration = self._properties.frame_period
            self._container.mux(packet)

    def _flush(self, error_type: object, *_details: object) -> None:
        if self._stream and error_type is None:
            self._mux_video(self._stream.encode(None))
            self._copy_audio(float("inf"))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._av.FFmpegError as error:
            cause = f"cannot write {self._path.name} ({error.strerror})"
            raise SkipflowError(
                f"{cause}; check the disk space, or use --video-format png"
            ) from error


def _get_swscale_matrix(matrix: int) -> int:
    """swscale numbers the matrices as FFmpeg does, but has only one number for BT.601."""
    return 5 if matrix in (2, 6) else matrix
