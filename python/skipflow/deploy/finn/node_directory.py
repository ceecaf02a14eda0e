"""Writes a segment as the directory from which a FINN node works: an IP, and `node.json`."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.compiler.planner.calibration import (
    fill_missing_banks,
)
from skipflow.compiler.planner.profile import profile_accelerator
from skipflow.deploy.finn.boundary import find_boundary
from skipflow.deploy.finn.plugin.manifest import NODE_MANIFEST_FILE, Conversion
from skipflow.deploy.ip.writer import write_ip
from skipflow.design.design import Design, Segment
from skipflow.design.inputs import Inputs
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.network import Frame
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.graph import SourceTensor
from skipflow.ir.integers import Shape
from skipflow.ir.layout import Layout
from skipflow.report.summary import iter_accelerator_inputs
from skipflow.util.files import write_texts


def build_node_accelerator(design: Design, segment: Segment) -> Accelerator:
    """Return the accelerator of `segment` with FINN's ports: no headers, and a FIFO at each."""
    (accelerator,) = replace(design, segments=(segment,)).accelerators
    width = accelerator.network.inputs[0].shape[2]
    return replace(accelerator, boundary_fifo_depth=max(2, width))


def write_node_directory(
    directory: Path,
    design: Design,
    segment: Segment,
    top: str,
    kernels: str = "rtl",
    calibration: Inputs | None = None,
) -> dict[str, Any]:
    """Write the node directory of a segment. The write is not atomic.

    Args:
        directory: The node directory, which is created if necessary.
        design: The design. The node uses its first weight bank and its largest frame size.
        segment: A planned segment of `design`.
        top: The name of the IP's top module.
        kernels: The kernel implementation, "rtl" or "hls".
        calibration: The model inputs on which the node's cycles are modelled, if the segment has no
            profile. The default is the noise that the planner assumes.

    Returns:
        The IP's manifest.

    Raises:
        SkipflowError: A stream of the segment is no tensor of the ONNX model.
    """
    boundary, accelerator = find_boundary(design, segment), build_node_accelerator(design, segment)
    inputs, outputs = [], []
    for node in boundary.inputs:
        assert isinstance(node.op, Quantize)
        inputs.append([asdict(_describe_input(node.op, boundary.sources[node.inputs[0]]))])
    for nodes, tensor in zip(boundary.outputs, accelerator.network.outputs, strict=True):
        pairs = ((node.op, boundary.sources[node.output]) for node in nodes)
        conversions = [
            _describe_output(op, source, tensor.shape)
            for op, source in pairs
            if isinstance(op, Dequantize)
        ]
        outputs.append(list(map(asdict, conversions)))
    cycles = round(_estimate_frame_cycles(design, segment, calibration))
    manifest = {"frame_cycles": cycles, "inputs": inputs, "outputs": outputs}
    ip_manifest = write_ip(directory, accelerator, top=top, kernels=kernels)
    write_texts(directory, {NODE_MANIFEST_FILE: json.dumps(manifest, indent=1) + "\n"})
    return ip_manifest


def _estimate_frame_cycles(design: Design, segment: Segment, calibration: Inputs | None) -> float:
    """Return the cycles between back-to-back frames, which is what FINN's estimates mean."""
    if segment.profile and segment.profile.interval:
        return segment.profile.interval
    part = replace(design, segments=(segment,))
    (accelerator,), frames = part.accelerators, list[Frame]()
    if calibration is not None:
        frames += next(iter_accelerator_inputs(part, calibration))[1]
    return profile_accelerator(
        accelerator, fill_missing_banks(accelerator.network, frames)
    ).interval


def _describe_input(op: Quantize, source: SourceTensor) -> Conversion:
    is_flattened = op.row_count > 1 or op.layout.axes == "C"
    frame_shape = (1, math.prod(source.shape)) if is_flattened else source.shape
    permutation = [0, 1] if is_flattened else _get_permutation(op.layout)

    def get_last_axis(parameter: float | np.ndarray) -> np.ndarray:
        values = np.broadcast_to(np.asarray(parameter, float), source.shape)
        values = values.reshape(frame_shape).transpose(permutation)
        return values[(0,) * (values.ndim - 1)]

    scales, zero_points = get_last_axis(op.scale), get_last_axis(op.zero_point)
    parameters = _compress_channels(scales, -zero_points * scales)
    return Conversion(source.digest, [*source.shape], [*frame_shape], permutation, *parameters)


def _describe_output(op: Dequantize, source: SourceTensor, shape: Shape) -> Conversion:
    layout = replace(op.layout, flat=False)
    shapes = [*source.shape], [*layout.to_model_shape(shape)]
    scales, offsets = _compress_channels(np.array(op.slopes, float), np.array(op.offsets, float))
    return Conversion(source.digest, *shapes, _get_permutation(layout), scales, offsets, op.relu)


def _get_permutation(layout: Layout) -> list[int]:
    """Return the transposition that orders the axes of `layout` as the stream has them."""
    return [0, *(1 + layout.axes.index(axis) for axis in "HWC" if axis in layout.axes)]


def _compress_channels(scales: np.ndarray, offsets: np.ndarray) -> tuple[list[float], list[float]]:
    """Return both arrays as lists, each with one element if all of its channels are equal."""
    first, second = (array if np.ptp(array) else array[:1] for array in (scales, offsets))
    return first.tolist(), second.tolist()
