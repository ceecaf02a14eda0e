"""Writes the shared engine as an IP directory, with the files that `write_ip` writes."""

import json
from pathlib import Path
from typing import Any

from skipflow.deploy.ip.writer import IP_FORMAT_VERSION, IP_MANIFEST_FILE, check_ip_options
from skipflow.hardware.boards import Board
from skipflow.hardware.codegen.rtl_top import TOP_MODULE
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.top import CONTROL_BUS, generate_engine_files, list_memory_buses
from skipflow.toolchain import vendor
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts


def write_engine_ip(
    directory: Path,
    config: EngineConfig,
    board: Board,
    *,
    top: str = TOP_MODULE,
    kernels: str = "rtl",
    clock_mhz: float | None = None,
) -> dict[str, Any]:
    """Write the engine's sources, Tcl, constraints and manifest. The write is not atomic.

    Args:
        directory: The IP directory, which is created if necessary.
        config: The engine.
        board: The target board.
        top: The name of the top module.
        kernels: The kernel implementation, which must be "rtl".
        clock_mhz: The frequency of `ap_clk`. The default is the board's.

    Returns:
        The manifest, as written to `ip.json`.

    Raises:
        SkipflowError: An argument is invalid.
    """
    check_ip_options(kernels, clock_mhz)
    if kernels != "rtl":
        raise SkipflowError(f"the shared engine has no {kernels} kernels; use --kernels rtl")
    files, clock_mhz = generate_engine_files(config, board, top), clock_mhz or board.clock_mhz
    # The top level's attributes associate its AXI interfaces with the clock, and it has no streams.
    vendor.prepare_kernels(
        directory, kernels, files, board, 1000 / clock_mhz, top, (), config.double_rate
    )
    manifest = {
        "format_version": IP_FORMAT_VERSION,
        "top": top,
        "kernels": kernels,
        "vlnv": vendor.FLOWS[kernels].format_vlnv(top),
        "part": board.part,
        "clock_mhz": clock_mhz,
        "double_rate": config.double_rate,
        "engine_id": config.identity,
        "word_bytes": config.word_bytes,
        "control_bus": CONTROL_BUS,
        "memory_buses": list_memory_buses(config),
        "sources": [f"{vendor.SOURCE_DIRECTORY}/{name}" for name in files],
        "estimated_resources": config.estimate_resources(board)._asdict(),
    }
    write_texts(directory, {IP_MANIFEST_FILE: json.dumps(manifest, indent=1) + "\n"})
    return manifest
