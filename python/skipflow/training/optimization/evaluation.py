"""Compiles exported models, and measures them with the golden model and the planner's cost."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from skipflow.compiler.compile import compile_model
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.planner.fit import count_dense_macs
from skipflow.design.design import Design
from skipflow.design.inputs import get_example_shapes
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.ops import build_kernel_chain
from skipflow.hardware.resources import sum_resources
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Node
from skipflow.ir.host import Host
from skipflow.report.performance import summarize_design
from skipflow.report.summary import count_macs, get_host_reason
from skipflow.runtime.runner import run
from skipflow.training.optimization.float_model import LAYER_OPS
from skipflow.training.optimization.network import BitWidths
from skipflow.training.optimization.teacher import Teacher
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback

_CALIBRATION_COUNT = 128  # held-out frames on which MACs are counted and cycles are modelled


@dataclass(frozen=True)
class Candidate:
    """One exported model's figures, from its integer design on the held-out frames.

    Attributes:
        name: How it was trained.
        weight_bits: The width of most weights.
        activation_bits: The width of most activations.
        loss: The figure that `max_loss` limits.
        agreement: For a classifier, the fraction of frames with the float model's top class.
        density: The fraction of non-zero MACs, as `count_macs` gives it for up to 128 frames.
        cycles_per_frame: The cycle model's figure, for `compile`'s default plan.
        utilization: The resource model's figure for that plan, as a fraction of the board.
        cost: Cycles times the utilization of a ZCU102.
    """

    name: str
    weight_bits: int
    activation_bits: int
    loss: float
    agreement: float | None
    density: float
    cycles_per_frame: int
    utilization: float
    cost: float


class LayerCost(NamedTuple):
    """A layer's share of the planned design."""

    macs: float  # its fraction of the design's MACs, without those on padding
    slope: float  # the derivative of the design's cost by its input's density, in any unit


@contextmanager
def _write_temporary(model: onnx.ModelProto) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        onnx.save(model, path := Path(directory, "quantized.onnx"))
        yield path


def check_one_segment(model: onnx.ModelProto, frames: list[np.ndarray]) -> None:
    """Check that the quantized `model` compiles to one segment that has all its layers.

    Raises:
        SkipflowError: It does not. The message names the first node that prevents it.
    """
    with _write_temporary(model) as path:
        graph = lower_model(path, examples=get_example_shapes(dict(enumerate(frames))))
    # For each tensor after a layer, the first host node between them, or None.
    blockers: dict[str, Node | None] = {}
    for node in graph.nodes:
        is_layer = isinstance(node.op, Conv) or any(
            item.op_type in LAYER_OPS for item in node.origins[-1:]
        )
        earlier = [blockers[name] for name in node.inputs if name in blockers]
        if earlier or is_layer:
            blockers[node.output] = next(
                filter(None, earlier), node if isinstance(node.op, Host) else None
            )
        if is_layer and (blocker := blockers[node.output]):
            raise SkipflowError(
                f"node {blocker.name!r} ({blocker.origins[-1].op_type}) cannot run on the FPGA "
                f"({get_host_reason(blocker)}); replace it with a layer that "
                "docs/reference/models.md lists"
            )


class Evaluator:
    """Evaluates exported models on the frames `held_out`, against `teacher`, for `board`."""

    def __init__(
        self, teacher: Teacher, held_out: list[np.ndarray], board: str, progress: ProgressCallback
    ) -> None:
        self._teacher, self._board, self._progress = teacher, board, progress
        self._frames = dict(enumerate(held_out))

    def evaluate_model(
        self, model: onnx.ModelProto, name: str, widths: BitWidths
    ) -> tuple[Candidate, Design]:
        """Return the figures of the quantized `model`, and its design."""
        calibration = {key: frames[:_CALIBRATION_COUNT] for key, frames in self._frames.items()}
        with _write_temporary(model) as path:
            design = compile_model(path, calibration, board=self._board, progress=self._progress)
        result = run(design, self._frames, progress=self._progress)
        outputs = [
            torch.from_numpy(np.stack(item)) for item in (result.outputs, *result.other_outputs)
        ]
        loss, agreement = (
            self._teacher.measure_loss(outputs),
            self._teacher.measure_agreement(outputs),
        )
        self._progress("counting MACs", 0, 1)
        macs, summary = count_macs(design, calibration), summarize_design(design)
        figures = summary.cycles_per_frame, summary.utilization, summary.cost
        return Candidate(
            name, widths[0], widths[1], loss, agreement, macs.nonzero / macs.dense, *figures
        ), design


def compute_layer_costs(design: Design) -> dict[str, LayerCost]:
    """Return each layer's share of `design`, by ONNX node name.

    A layer's cost is its resources times the fraction of time for which it is busy. That cost is
    proportional to its density, except in a depthwise layer, which skips nothing.
    """
    names = {
        node.op: node.name for node in design.bank_graphs[0].nodes if isinstance(node.op, Conv)
    }
    total_macs = sum(map(count_dense_macs, design.networks))
    macs, slopes = defaultdict[str, float](float), defaultdict[str, float](float)
    for network, segment in zip(design.networks, design.segments, strict=True):
        assert segment.profile
        for index, layer in enumerate(network.layers):
            if not isinstance(layer, ConvLayer):
                continue
            name, profile = names[layer.op], segment.profile.layers[index]
            # Layers without their own plans share one engine, so they have the same resources.
            size = _compute_size(layer, segment.plans[index]) if segment.plans else 1
            can_skip = layer.groups == 1 or layer.op.weights.shape[1] > 1
            slopes[name] += float(can_skip * size * profile.busy / max(profile.density, 0.05))
            nonzero_frame = np.full(layer.first_input.shape, layer.op.pad_value + 1)
            macs[name] += layer.op.count_macs(nonzero_frame)[1] / total_macs
    return {name: LayerCost(macs[name], slopes[name]) for name in macs}


def _compute_size(layer: ConvLayer, plan: LayerPlan) -> float:
    """Return the sum of the layer's fractions of the board's LUTs, DSPs and block RAM."""
    used = sum_resources(kernel.estimate_resources() for kernel in build_kernel_chain(layer, plan))
    board = layer.board
    return used.lut / board.lut + used.dsp / board.dsp + used.bram36 / board.bram36
