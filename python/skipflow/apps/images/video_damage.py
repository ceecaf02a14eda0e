"""Finds where a video file is truncated or corrupt. FFmpeg would conceal or ignore most damage."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skipflow.apps.images.mp4_fragments import find_incomplete_fragment
from skipflow.apps.images.video_source import import_av
from skipflow.util.errors import summarize_error

_TRANSPORT_PACKET_SIZES = (188, 192, 204)


class StreamDamageError(Exception):
    """Describes the damage, without the file's name and the frame count."""


def decode_intact_frames(path: Path, container: Any, stream: Any) -> Generator[Any, None, None]:
    """Yield the frames that precede any damage. Then raise `StreamDamageError` if there is any."""
    decoder, has_keyframe = stream.codec_context, False
    decoder.options = {"err_detect": "crccheck+explode"}  # rather than conceal errors
    packet = damage = None
    try:
        for packet in _read_packets(path, container, stream):
            has_keyframe |= packet.is_keyframe  # a capture may begin between two keyframes
            yield from _check_frames(decoder.decode(packet) if has_keyframe else [])
        packet = None
    except StreamDamageError as error:
        packet, damage = None, error
    except import_av().FFmpegError as error:
        damage = StreamDamageError(summarize_error(error))
    for frame in _check_frames(decoder.decode(None)):
        if packet is not None and (None in (frame.pts, packet.pts) or frame.pts >= packet.pts):
            break  # this frame, or one before it, may be in the packet that failed
        yield frame
    if damage:
        raise damage


def _check_frames(frames: list[Any]) -> Iterator[Any]:
    for frame in frames:
        if frame.is_corrupt:
            raise StreamDamageError("a frame is corrupt")
        yield frame


def _read_packets(path: Path, container: Any, stream: Any) -> Iterator[Any]:
    """Yield the complete packets of `stream`, and raise if the file ends early."""
    packets, last_packet = container.demux(stream), None
    while True:
        with _capture_errors() as errors:
            packet = next(packets, None)
        if packet is None or (not packet.size and packet.dts is None):
            break
        if packet.is_corrupt:
            raise StreamDamageError("a packet is incomplete")
        last_packet = packet
        if packet.size:  # an empty packet would flush the decoder
            yield packet
    if errors:  # most demuxers only log an early end of file
        raise StreamDamageError(errors[-1][2].strip().splitlines()[0])
    if last_packet is not None and _ends_early(path, container.format.name, stream, last_packet):
        raise StreamDamageError("the file ends early")


@contextmanager
def _capture_errors() -> Iterator[list[tuple[int, str, str]]]:
    """Yield a list that receives the errors that FFmpeg logs in this thread."""
    logging = import_av().logging
    level, skips_repeated = logging.get_level(), logging.get_skip_repeated()
    logging.set_level(logging.ERROR)
    logging.set_skip_repeated(False)
    try:
        with logging.Capture() as errors:
            yield errors
    finally:
        logging.set_level(level)
        logging.set_skip_repeated(skips_repeated)


def _ends_early(path: Path, format_name: str, stream: Any, last_packet: Any) -> bool:
    """Check the formats whose demuxers take a truncation for the end of the file."""
    file_size = path.stat().st_size
    if format_name == "avi":
        return last_packet.dts + 1 < stream.frames
    if format_name == "mpegts":
        return all(file_size % size for size in _TRANSPORT_PACKET_SIZES)
    if format_name == "yuv4mpegpipe":
        return last_packet.pos + last_packet.size < file_size
    return format_name.startswith("mov") and find_incomplete_fragment(path) is not None
