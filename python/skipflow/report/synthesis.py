"""Estimates a design's resources by synthesizing it with Yosys."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial, reduce
from operator import add

from skipflow.design.design import Design
from skipflow.hardware import netlist
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen.rtl_parts import generate_part_files
from skipflow.hardware.codegen.rtl_top import TOP_MODULE, generate_files
from skipflow.hardware.shared.top import generate_engine_files
from skipflow.toolchain.yosys import SynthesisEstimate, describe_flow, estimate_resources
from skipflow.util.files import check_cache_writable, get_cache_path
from skipflow.util.parallel import count_cores
from skipflow.util.progress import ProgressCallback, ignore_progress
from skipflow.util.stage_cache import StageCache

_MAX_FLAT_LUTS = 110_000  # by the resource model; one Yosys process then needs about 5 GB
_MAX_PART_LUTS = 16_000
_MAX_PROCESS_COUNT = 8  # a part needs about 1 GB


def synth(design: Design, progress: ProgressCallback = ignore_progress) -> SynthesisEstimate:
    """Estimate a design's resources with Yosys, for its board's FPGA family.

    An accelerator of more than 110,000 modelled LUTs is synthesized in parts of a few layers, in
    parallel. Each part's result is cached, so an interrupted call resumes. Yosys then removes no
    logic across the parts, and the logic depth omits the paths between them.

    Args:
        design: The compiled model.
        progress: Called with the current step's name, its completed units and its total units.

    Returns:
        The total over all accelerators, without the DMA engines or the shell; or the shared engine.

    Raises:
        SkipflowError: Yosys is not installed or fails, or the cache is not writable.
    """
    family, estimates = BOARDS[design.board].family, []
    if design.engine_config:
        progress("synthesizing the shared engine", 0, 1)
        files = generate_engine_files(design.engine_config, BOARDS[design.board])
        return estimate_resources(files, TOP_MODULE, family)
    for index, accelerator in enumerate(design.accelerators, 1):
        step = f"synthesizing segment {index} of {len(design.accelerators)}"
        if netlist.estimate_resources(accelerator).lut > _MAX_FLAT_LUTS:
            estimates += _synthesize_parts(accelerator, family, step, progress)
        else:
            progress(step, 0, 1)
            estimates.append(estimate_resources(generate_files(accelerator), TOP_MODULE, family))
    return reduce(add, estimates)


def _synthesize_parts(
    accelerator: Accelerator, family: str, step: str, progress: ProgressCallback
) -> list[SynthesisEstimate]:
    check_cache_writable(directory := get_cache_path("synthesis", [describe_flow(), family]))
    parts, estimates = generate_part_files(accelerator, _MAX_PART_LUTS), []
    progress(step, 0, len(parts))
    with ThreadPoolExecutor(min(count_cores(), _MAX_PROCESS_COUNT)) as pool:
        for estimate in pool.map(partial(_synthesize_part, StageCache(directory), family), parts):
            estimates.append(estimate)
            progress(step, len(estimates), len(parts))
    return estimates


def _synthesize_part(cache: StageCache, family: str, files: dict[str, str]) -> SynthesisEstimate:
    def synthesize_files() -> dict[str, float]:
        return asdict(estimate_resources(files, TOP_MODULE, family))

    return SynthesisEstimate(**cache.get_json("part", synthesize_files, files))
