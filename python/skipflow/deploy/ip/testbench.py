"""Writes an IP directory's self-checking testbench, with vectors from the golden model."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.deploy.ip.templating import render_text_template
from skipflow.deploy.ip.vectors import encode_vectors, generate_test_frames
from skipflow.hardware.accelerator import Accelerator
from skipflow.toolchain import cxx
from skipflow.util.files import write_texts

_TEMPLATES = Path(__file__).with_name("templates")
# The files of sim/ for each kernel implementation. Each is a template with the suffix .j2.
_FILES = {"rtl": ("run.sh", "testbench.sv"), "hls": ("run.sh", "testbench.cpp")}


def write_testbench(
    directory: Path, accelerator: Accelerator, manifest: Mapping[str, Any], *, is_fixed_size: bool
) -> None:
    """Write `sim/` in an IP directory. `sh sim/run.sh` then builds and runs the testbench.

    Args:
        directory: The IP directory.
        accelerator: The accelerator that `write_ip` wrote there.
        manifest: The result of `write_ip`.
        is_fixed_size: Whether the model accepts only its largest frame size.

    Raises:
        SkipflowError: The kernels are HLS, and the HLS headers are not installed.
    """
    sim_directory, kernels = directory / "sim", manifest["kernels"]
    if kernels == "hls":
        shutil.copytree(cxx.find_include_directory(), sim_directory / "include")
    has_headers = not accelerator.boundary_fifo_depth
    frames = generate_test_frames(accelerator.network, is_fixed_size or not has_headers)
    frames = [frame for frame in frames if has_headers or frame.bank == 0]
    beats = encode_vectors(accelerator, frames)
    files = {f"{port}.hex": _format_beats(rows) for port, rows in beats.items()}
    values = {
        "ip": manifest,
        "accelerator": accelerator,
        "frame_count": len(frames),
        "beat_counts": {port: len(rows) for port, rows in beats.items()},
    }
    for name in _FILES[kernels]:
        files[name] = render_text_template(_TEMPLATES / f"{name}.j2", **values)
    weight_files = manifest["memory_files" if kernels == "rtl" else "top_sources"]
    files["weights.sha256"] = "".join(
        f"{hashlib.sha256((directory / name).read_bytes()).hexdigest()}  {name}\n"
        for name in weight_files
    )
    write_texts(sim_directory, files)


def _format_beats(rows: np.ndarray) -> str:
    """Return [beats, bytes] as one hexadecimal number a line."""
    return rows[:, ::-1].tobytes().hex("\n", rows.shape[1]) + "\n"
