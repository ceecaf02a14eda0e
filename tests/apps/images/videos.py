"""Writes sample videos with PyAV, and reads results independently of skipflow's decoder."""

from fractions import Fraction

import av
import cv2
import numpy as np
from skimage import data

FRAME_RATE = 20


def generate_frames(frame_count, height=48, width=64):
    """Return RGB frames that pan across a photo."""
    photo = cv2.resize(data.astronaut(), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return [photo[30 : 30 + height, 60 + index :][:, :width].copy() for index in range(frame_count)]


def write_video(path, frames, codec="libx264", pix_fmt="yuv420p", **options):
    """`options` may have `milliseconds` (each frame's time), `audio` (a codec), `rotation` (the
    arguments of `set_display_rotation`) and `matrix`. The rest are the muxer's."""
    milliseconds, audio_codec = options.pop("milliseconds", None), options.pop("audio", None)
    rotation, matrix = options.pop("rotation", None), options.pop("matrix", None)
    with av.open(f"file:{path}", "w", container_options=options) as container:
        stream = container.add_stream(codec, FRAME_RATE)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt, encoder.thread_count = pix_fmt, 1
        encoder.time_base = Fraction(1, 1000 if milliseconds else FRAME_RATE)
        if matrix:
            encoder.colorspace = matrix
        if rotation:
            stream.set_display_rotation(*rotation)
        audio = audio_codec and container.add_stream(audio_codec, 8000, layout="mono")
        for index, pixels in enumerate(frames):
            formats = ("gray", "gray16le") if pixels.ndim == 2 else ("rgb24", "rgb48le")
            frame = av.VideoFrame.from_ndarray(pixels, formats[pixels.dtype == np.uint16])
            frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix)
            frame.pts = milliseconds[index] if milliseconds else index
            container.mux(stream.encode(frame))
            if audio:
                tone = np.sin(np.arange(8000 // FRAME_RATE, dtype=np.float32))[None]
                samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
                samples.sample_rate, samples.pts = 8000, index * tone.size
                container.mux(audio.encode(samples))
        for flushed in filter(None, (stream, audio)):
            container.mux(flushed.encode(None))
    return path


def decode_video(path, pix_fmt="rgb24"):
    """Return each frame's pixels as stored, and each frame's time in seconds."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
    return [frame.to_ndarray(format=pix_fmt) for frame in frames], [frame.time for frame in frames]


def read_audio_packets(path):
    with av.open(f"file:{path}") as container:
        packets = container.demux(audio=0) if container.streams.audio else []
        return [bytes(packet) for packet in packets if packet.size]


def compute_psnr(actual, expected):
    return 10 * np.log10(255**2 / np.mean((np.array(actual, float) - expected) ** 2))
