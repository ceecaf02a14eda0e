"""Exports a design for the shared engine: the engine's IP, and a program for each segment."""

from pathlib import Path
from typing import Any

import numpy as np

from skipflow.compiler.planner.calibration import generate_noise_frame
from skipflow.deploy.export.host_steps import format_segment_directory
from skipflow.deploy.ip.engine import write_engine_ip
from skipflow.deploy.ip.templating import render_text_template
from skipflow.design.design import Design
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.layer import Tensor
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.hardware.shared.config import UNIT_BYTES
from skipflow.hardware.shared.interpreter import interpret_program
from skipflow.hardware.shared.operations import View
from skipflow.hardware.shared.program import Program, list_buffers
from skipflow.toolchain.engine import generate_bench_headers
from skipflow.util.files import write_texts

ENGINE_DIRECTORY = "engine"
_TESTBENCH = Path(__file__).with_name("engine_testbench.cpp")
_RUN_SCRIPT = Path(__file__).parents[1] / "ip/templates/run.sh.j2"


def write_engine_export(
    directory: Path, design: Design, top: str, kernels: str, clock_mhz: int | None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Write the IP with its testbench, and each segment's program and test vectors for each bank.

    Returns:
        The contents of the engine's ip.json, and a description of each program.

    Raises:
        SkipflowError: `kernels` or `clock_mhz` is invalid.
    """
    config, ip_directory = design.shared_accelerators[0].engine.config, directory / ENGINE_DIRECTORY
    options: dict[str, Any] = {"top": top, "kernels": kernels, "clock_mhz": clock_mhz}
    ip = write_engine_ip(ip_directory, config, BOARDS[design.board], **options)
    programs = []
    for index, accelerator in enumerate(design.shared_accelerators):
        for bank in range(len(design.bank_graphs)):
            name = f"{format_segment_directory(index)}/bank{bank}"
            (directory / name).mkdir(parents=True)
            description = _write_program(directory / name, accelerator, bank)
            programs.append({"segment": index, "bank": bank, "directory": name, **description})
    files = generate_bench_headers(config) | {
        "testbench.cpp": _TESTBENCH.read_text(),
        "run.sh": render_text_template(_RUN_SCRIPT, ip=ip, programs=programs),
    }
    write_texts(ip_directory / "sim", files)
    return ip, programs


def _write_program(directory: Path, accelerator: SharedAccelerator, bank: int) -> dict[str, Any]:
    """Write the program for the largest frame, and a workspace before and after it has run."""
    network = accelerator.network
    frame = generate_noise_frame(network, [tensor.shape for tensor in network.inputs], bank)
    program, workspace = accelerator.get_frame_program(frame), accelerator.encode_frame(frame)
    program.image.tofile(directory / "program.bin")
    workspace.tofile(directory / "test_input.bin")
    interpret_program(program, workspace)
    if not all(map(np.array_equal, program.read_outputs(workspace), network(frame), strict=True)):
        raise ArithmeticError("the engine's program differs from the golden model")
    mask = program.get_output_mask()
    mask.tofile(directory / "test_mask.bin")
    (workspace & mask).tofile(directory / "test_expected.bin")
    tensors = {
        "inputs": (network.inputs, program.inputs),
        "outputs": (network.outputs, program.outputs),
    }
    return {
        "program_words": len(program.words),
        "workspace_words": program.workspace_words,
        **{
            key: [_describe_tensor(program, *pair) for pair in zip(*lists, strict=True)]
            for key, lists in tensors.items()
        },
    }


def _describe_tensor(program: Program, tensor: Tensor, view: View) -> dict[str, Any]:
    buffers = list_buffers([view])
    return {
        "tensor": tensor.name,
        "shape": list(map(int, tensor.shape)),
        "buffers": [
            {
                "word_address": int(program.addresses[buffer]),
                "height": int(buffer.height),
                "width": int(buffer.width),
                "row_words": int(buffer.row_words),
                "pixel_bytes": int(UNIT_BYTES * buffer.pixel_units),
            }
            for buffer in buffers
        ],
        "channels": [
            {
                "buffer": buffer and buffers.index(buffer),
                "bytes": [*positions],
                "origin": int(origin),
            }
            for buffer, positions, origin in view.channels
        ],
    }
