"""Summaries of a design: where its layers run, and its MACs and cycles on given frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skipflow.design.design import Design
from skipflow.design.inputs import Inputs, validate_frames
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Node
from skipflow.ir.host import Host

Row = dict[str, str | int]


class Macs(NamedTuple):
    dense: int
    nonzero: int  # with a nonzero activation; padding counts as zero


def iter_accelerator_inputs(
    design: Design, frames: Inputs, banks: Sequence[int] | None = None
) -> Iterator[tuple[Accelerator, Sequence[Frame]]]:
    """Yield each accelerator with its inputs, for the model inputs `frames` in `banks`."""
    by_frame = _iter_frames(design, frames, banks)
    return zip(design.accelerators, zip(*by_frame, strict=True), strict=True)


def _iter_frames(
    design: Design, frames: Inputs, banks: Sequence[int] | None
) -> Iterator[Iterator[Frame]]:
    """Yield, for each of `frames`, an iterator over the inputs of the accelerators."""
    inputs = validate_frames(design.bank_graphs[0], frames, "the input")
    return map(design.iter_accelerator_frames, inputs, design.validate_banks(banks, len(inputs)))


def count_macs(design: Design, frames: Inputs, banks: Sequence[int] | None = None) -> Macs:
    """Count the MACs that the FPGA's layers contain, with the golden model.

    Args:
        design: The design.
        frames: Float inputs, in any form that `run` accepts.
        banks: The weight bank of each frame. The default is bank 0.

    Returns:
        The totals over all frames: `dense`, and `nonzero` for those with a nonzero activation.

    Raises:
        SkipflowError: `frames` or `banks` does not match the design.
    """
    total = np.zeros(2, np.int64)
    for inputs in _iter_frames(design, frames, banks):
        for network, frame in zip(design.networks, inputs, strict=True):
            for layer, source, _ in network.trace(frame):
                if isinstance(layer, ConvLayer):
                    total += layer.ops[frame.bank].count_macs(source)
    return Macs(*total.tolist())


def estimate_cycles(
    design: Design, frames: Inputs | None, banks: Sequence[int] | None = None
) -> int:
    """Estimate the mean cycles for one frame, summed over all segments, with the cycle model.

    Args:
        design: The design.
        frames: Float inputs, or None for one frame of the largest size with skipping disabled.
        banks: The weight bank of each frame. The default is bank 0.

    Raises:
        SkipflowError: `frames` or `banks` does not match the design.
    """
    # Imported here because a board uses this module without the planner.
    from skipflow.compiler.planner.timing import estimate_timing
    from skipflow.compiler.shared.profile import estimate_layer_cycles

    def estimate_total(accelerator: Accelerator, inputs: Sequence[Frame]) -> float:
        if isinstance(accelerator, SharedAccelerator):
            return sum(estimate_layer_cycles(accelerator, frame)[0].total() for frame in inputs)
        return estimate_timing(accelerator, inputs).cycles

    if frames is None:
        design = replace(design, skip="off")
        frames = {port.name: np.zeros((1, *port.shape)) for port in design.bank_graphs[0].inputs}
    pairs = iter_accelerator_inputs(design, frames, banks)
    return round(sum(estimate_total(*pair) / len(pair[1]) for pair in pairs))


def describe_layers(design: Design) -> list[Row]:
    """Describe where each ONNX node on the data path runs, and why.

    Args:
        design: The design.

    Returns:
        A dictionary for each node, with the keys `name`, `op`, `placement` and `reason`. A
        convolution of a dataflow design also has `engine`, `double_rate`, `dsp`, `macs_per_dsp`,
        `lanes`, `pe`, `folds`, `input_beats`, `output_beats` and `in_bitstream`.
    """
    accelerators = () if design.engine_config else design.accelerators
    pairs = (pair for accelerator in accelerators for pair in accelerator.planned_layers)
    planned = {pair[0].op: pair for pair in pairs}
    segments = {index: item for item in design.segments for index in range(item.start, item.stop)}
    rows: dict[str, Row] = {}
    for index, node in enumerate(design.bank_graphs[0].nodes):
        placement, reason = "host", get_host_reason(node)
        if index in segments:
            placement, reason = "fpga", "integer arithmetic that the kernels do exactly"
            reason += ", on the shared engine" * bool(design.engine_config)
            if not segments[index].in_bitstream:
                reason += "; simulated only, because it does not fit in the bitstream"
        for origin in node.origins:
            if origin.name not in rows or rows[origin.name]["placement"] == "host" != placement:
                names = {"name": origin.name, "op": origin.op_type}
                rows[origin.name] = {**names, "placement": placement, "reason": reason}
        if isinstance(node.op, Conv) and not design.engine_config:
            (layer, plan), row = planned[node.op], rows[node.name]
            assert isinstance(layer, ConvLayer)
            dsp_count = plan.folding.count_dsps(layer)
            row |= {
                "engine": plan.folding.engine,
                "double_rate": plan.folding.double_rate,
                "dsp": int(row.get("dsp", 0)) + dsp_count,
                "macs_per_dsp": dsp_count and (plan.folding.weights_per_dsp or layer.macs_per_dsp),
                "lanes": plan.folding.lanes,
                "pe": plan.folding.pe,
                "folds": plan.folding.count_folds(layer),
                "input_beats": plan.folding.count_input_beats(layer),
                "output_beats": plan.folding.count_output_beats(layer),
                "in_bitstream": segments[index].in_bitstream,
            }
    return list(rows.values())


def get_host_reason(node: Node) -> str:
    """Return why `node` runs on the host, for a node that is in no segment."""
    match node.op:
        case Host(reason=reason):
            return reason
        case Quantize():
            return "quantizes float values to the FPGA's integers"
        case Dequantize():
            return "no quantizer follows, so its output is float"
    return "it is not in a segment with a convolution, so it is not offloaded to the FPGA"
