"""Builds the shared engine's bitstream, which needs only Vivado and does not depend on a model."""

import logging
import shutil
from pathlib import Path

from skipflow.deploy.ip.engine import write_engine_ip
from skipflow.hardware.boards import Board
from skipflow.hardware.shared.config import EngineConfig
from skipflow.runtime.backends.pynq_board import BITSTREAM_FILE, REFERENCE_CLOCK_MHZ
from skipflow.runtime.backends.pynq_engine import ENGINE_CELL
from skipflow.toolchain import tcl, vendor
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

logger = logging.getLogger(__name__)
_SCRIPT = "engine_system.tcl"


def write_engine_sources(
    directory: Path, config: EngineConfig, board: Board, kernels: str, clock_mhz: int | None
) -> None:
    """Write the IP to `kernels/`, and its block design to `system/`, in the work `directory`."""
    ip = write_engine_ip(directory / "kernels", config, board, kernels=kernels, clock_mhz=clock_mhz)
    names = ("vlnv", "part", "clock_mhz", "control_bus", "memory_buses")
    settings = {name: ip[name] for name in names} | {
        "board": board.finn_name.lower(),
        "cell": ENGINE_CELL,
        "double_rate": int(config.double_rate),
        "reference_mhz": REFERENCE_CLOCK_MHZ,
    }
    scripts = tcl.read_script(_SCRIPT) | tcl.read_script("fast_clock.tcl")
    write_texts(directory / "system", scripts | tcl.generate_settings_file(settings))


def build_engine_bitstream(directory: Path) -> None:
    """Run Vivado in the work `directory`, check the timing, and add the outputs to its `board/`.

    Raises:
        SkipflowError: Vivado is missing or fails, or timing is not met.
    """
    if not shutil.which("vivado"):
        raise SkipflowError(
            f"no bitstream was built; missing: Vivado (source its settings64.sh). Ready in "
            f"{directory}: the RTL kernels and their Tcl in kernels/, the block design's Tcl in "
            "system/, and the driver and model in board/"
        )
    logger.info("packaging the engine as an IP core")
    vendor.build_kernels(directory / "kernels", "rtl")
    logger.info("implementing the block design")
    vendor.run_vivado(_SCRIPT, directory / "system")
    project = directory / "system/project/system"
    vendor.run_sign_off(directory / "board/reports", project.with_suffix(".xpr"))
    bitstream = directory / "board" / BITSTREAM_FILE
    shutil.copy(project.with_suffix(".runs") / "impl_1/top_wrapper.bit", bitstream)
    handoff = project.with_suffix(".gen") / "sources_1/bd/top/hw_handoff/top.hwh"
    shutil.copy(handoff, bitstream.with_suffix(".hwh"))
