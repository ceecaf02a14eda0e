"""CPU time and peak memory for a video, and for one ten times as long."""

import os
import tempfile
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import skipflow
from bench.tables import print_table
from bench.times.timing import TimedCommand, time_command
from skipflow.apps.images.video_encoder import open_writer
from skipflow.apps.images.video_source import VideoProperties

_FRAME_RATE, _FRAME_COUNTS = 25, (1, 30, 300)  # one frame measures the start-up
_DETECTOR = Path(__file__).parents[1] / "tests/released/v3/smpq"
_JOBS = (("deblur", (96, 128), "--motion 9,30"), ("detect", (240, 320), "--model detector"))


def _write_panning_video(path: Path, size: tuple[int, int], frame_count: int) -> None:
    scene = cv2.filter2D(data.chelsea(), -1, skipflow.motion_kernel(9, 30))
    properties = VideoProperties(Fraction(_FRAME_RATE), Fraction(1, _FRAME_RATE))
    with open_writer(path, "mp4", properties) as write_frame:
        for index in range(frame_count):
            pixels = np.roll(scene, -index, axis=1)[: size[0], : size[1]]
            write_frame(np.ascontiguousarray(pixels), index / _FRAME_RATE)


def run_benchmark() -> None:
    """Print a row for each command and video length."""
    environment, rows = dict(os.environ, OMP_NUM_THREADS="1"), []
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "detector").symlink_to(_DETECTOR)
        for command, size, options in _JOBS:
            for frame_count in _FRAME_COUNTS:
                name = f"{command}{frame_count}.mp4"
                _write_panning_video(Path(directory, name), size, frame_count)
                title = f"{command}, {frame_count} frames of {size[1]}x{size[0]}"
                timed_command = TimedCommand(title, f"{command} {name} {options} -o out")
                row = time_command(timed_command, Path(directory), environment)
                rows.append({key: row[key] for key in ("command", "CPU s", "MB")})
    print_table("Video: one thread's CPU time, and peak memory", rows)
