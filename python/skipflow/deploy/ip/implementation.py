"""Implements a design's IP in Vivado, out of context, to check the resource model and the clock."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skipflow.deploy.ip.engine import write_engine_ip
from skipflow.deploy.ip.writer import check_ip_options, format_top_name, write_ip
from skipflow.design.design import Design
from skipflow.hardware.boards import BOARDS
from skipflow.toolchain import tools, vendor
from skipflow.toolchain.vivado_reports import (
    ClockTiming,
    is_timing_met,
    parse_timing,
    parse_utilization,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class VivadoResult:
    """Vivado's figures for one routed segment, and the resource model's.

    Attributes:
        top: The top module's name.
        vivado: The used `lut`, `ff`, `dsp`, `bram36` and `uram`.
        model: The resource model's estimates for the RTL, which have no `ff`.
        clock_mhz: The constraint of `ap_clk`.
        max_clock_mhz: The frequency of `ap_clk` at which the worst setup slack would be zero.
        timing: The worst slacks of each pair of clocks.
        is_timing_met: Whether the setup, hold and pulse width checks all pass.
    """

    top: str
    vivado: dict[str, float]
    model: dict[str, float]
    clock_mhz: float
    max_clock_mhz: float
    timing: list[ClockTiming]
    is_timing_met: bool


def synthesize_with_vivado(
    design: Design, *, kernels: str = "rtl", clock_mhz: int | None = None
) -> list[VivadoResult]:
    """Synthesize, place and route each segment's IP with Vivado, out of context.

    Args:
        design: The compiled model.
        kernels: The kernel implementation, "rtl" or "hls". The latter also needs Vitis HLS.
        clock_mhz: The constraint of `ap_clk`, from 10 to 600. The default is the board's.

    Returns:
        One result for each segment, or one for the shared engine. A missed clock is a negative
        slack, not an error.

    Raises:
        SkipflowError: An argument is invalid, or a tool is missing or fails.
    """
    check_ip_options(kernels, clock_mhz)
    tools.find_tool("vivado")
    results = []
    config, board = design.engine_config, BOARDS[design.board]
    for index, accelerator in enumerate(design.accelerators[: 1 if config else None]):
        top = format_top_name(index)
        logger.info("implementing %s, segment %d of %d", top, index + 1, len(design.segments))
        with tempfile.TemporaryDirectory() as temporary:
            directory = Path(temporary)
            options: dict[str, Any] = {"top": top, "kernels": kernels, "clock_mhz": clock_mhz}
            if config:
                ip = write_engine_ip(directory, config, board, **options)
            else:
                ip = write_ip(directory, accelerator, **options)
            if kernels == "hls":
                vendor.build_kernels(directory, kernels)
            utilization_report, timing_report = vendor.implement_kernels(directory)
        used, timing = parse_utilization(utilization_report), parse_timing(timing_report)
        frequencies = ip["clock_mhz"], _compute_max_frequency(ip["clock_mhz"], timing)
        estimates, is_met = ip["estimated_resources"], is_timing_met(timing_report)
        results.append(VivadoResult(top, used, estimates, *frequencies, timing, is_met))
    return results


def _compute_max_frequency(clock_mhz: float, timing: list[ClockTiming]) -> float:
    """Return the limit of `ap_clk`. A path to or from `ap_clk2x` has half of its period."""
    slack_ns = min(
        item.setup_slack_ns * (2 if "ap_clk2x" in (item.from_clock, item.to_clock) else 1)
        for item in timing
    )
    return round(1000 / (1000 / clock_mhz - slack_ns), 1)
