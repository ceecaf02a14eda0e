"""Decides which blocks of a design FINN's own layers implement, by modelled resources."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from skipflow.deploy.finn.blocks import list_blocks, slice_segment
from skipflow.deploy.finn.node_directory import build_node_accelerator
from skipflow.design.design import Design, Segment
from skipflow.hardware import netlist
from skipflow.hardware.resources import Resources
from skipflow.report.finn_cost.estimate import estimate_finn_cost
from skipflow.report.finn_cost.measure import compute_utilization

# The model is of FINN's best folding, which its automatic folding does not reach.
_FINN_MARGIN = 1.25

#: Maps the remaining segments and the blocks for FINN to why FINN cannot build them, or to "".
BuildCheck = Callable[[Sequence[Segment], Sequence[Segment]], str]


def select_segments(
    design: Design, max_cycles: int, check_build: BuildCheck, log: Callable[[str], None]
) -> list[Segment]:
    """Return the segments of `design` without the blocks that FINN builds more cheaply.

    Args:
        design: The design.
        max_cycles: The cycles for one frame that FINN's layers must reach.
        check_build: Tries a build of FINN.
        log: Receives one line for each run of blocks that FINN's layers would make cheaper.
    """
    kept, finn_blocks, finn_total = list(design.segments), list[Segment](), np.zeros(4)

    def estimate_total(segments: Sequence[Segment]) -> np.ndarray:
        accelerators = (build_node_accelerator(design, segment) for segment in segments)
        return sum(map(np.array, map(netlist.estimate_resources, accelerators)), finn_total)

    for block, finn_resources in _find_cheaper_runs(design, max_cycles, estimate_total(kept)):
        remaining = [part for segment in kept for part in _remove_block(design, segment, block)]
        before = estimate_total(kept)
        after = estimate_total(remaining) + _FINN_MARGIN * finn_resources
        if _compute_utilization(after) >= _compute_utilization(before):
            continue  # the FIFOs at the additional ports cost more than FINN saves
        ours = _format_resources(before - estimate_total(remaining))
        comparison = f"{_format_resources(finn_resources)} in FINN, against {ours} (modelled)"
        layers = describe_segment(design, block)
        if reason := check_build(remaining, [*finn_blocks, block]):
            log(f"keeps {layers}: {comparison}, but {reason}")
            continue
        log(f"leaves {layers} to FINN: {comparison}")
        kept, finn_total = remaining, finn_total + _FINN_MARGIN * finn_resources
        finn_blocks.append(block)
    return kept


def describe_segment(design: Design, segment: Segment) -> str:
    """Return the names of the first and the last layer of `segment`, for a log."""
    (network,) = replace(design, segments=(segment,)).networks
    names = (layer.name for layer in (network.layers[0], network.layers[-1]))
    return " to ".join(map(repr, dict.fromkeys(names)))


def _find_cheaper_runs(
    design: Design, max_cycles: int, total: np.ndarray
) -> list[tuple[Segment, np.ndarray]]:
    """Return each run of blocks that lowers the utilization of `total`, with FINN's resources."""
    runs = []
    for segment in design.segments:
        choices = []
        for block in list_blocks(design, segment):
            (accelerator,) = replace(design, segments=(block,)).accelerators
            resources = _estimate_finn_resources(design, block, max_cycles)
            swapped = total - netlist.estimate_resources(accelerator) + _FINN_MARGIN * resources
            if is_cheaper := _compute_utilization(swapped) < _compute_utilization(total):
                total = swapped
            choices.append((is_cheaper, block, resources))
        for is_cheaper, group in groupby(choices, lambda choice: choice[0]):
            _, blocks, parts = zip(*group, strict=True)
            if is_cheaper:
                run = slice_segment(design, segment, blocks[0].start, blocks[-1].stop)
                runs.append((run, np.sum(parts, axis=0)))
    return runs


def _estimate_finn_resources(design: Design, block: Segment, max_cycles: int) -> np.ndarray:
    """Return FINN's least resources for `block`; infinite if it cannot reach `max_cycles`."""
    (network,) = replace(design, segments=(block,)).networks
    finn = estimate_finn_cost(network, pumped=False, max_cycles=max_cycles)  # as FINN folds it
    return np.full(4, np.inf) if finn is None else np.array(finn.resources, float)


def _remove_block(design: Design, segment: Segment, block: Segment) -> list[Segment]:
    if not segment.start <= block.start < segment.stop:
        return [segment]
    spans = (segment.start, block.start), (block.stop, segment.stop)
    return [slice_segment(design, segment, start, stop) for start, stop in spans if start < stop]


def _compute_utilization(resources: np.ndarray) -> float:
    return compute_utilization(Resources(*resources))


def _format_resources(resources: np.ndarray) -> str:
    lut, dsp, bram36, uram = resources
    return f"{lut:,.0f} LUT, {dsp:,.0f} DSP, {bram36:g} BRAM36" + (
        f", {uram:g} URAM" if uram else ""
    )
