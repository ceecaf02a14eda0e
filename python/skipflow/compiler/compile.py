"""Compiles QONNX files to a design."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from skipflow.compiler import splitting
from skipflow.compiler.dead_channels import remove_dead_channels
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.partitioning import partition_graphs
from skipflow.compiler.planner import fit
from skipflow.compiler.planner.budgets import BudgetAllocator, Requirements
from skipflow.compiler.planner.planner import Planner
from skipflow.compiler.planner.profile import profile_accelerator
from skipflow.compiler.shared.planner import plan_engine, profile_design
from skipflow.design.design import Design, Segment
from skipflow.design.inputs import Inputs, get_example_shapes, validate_frames
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.layer import SKIP_MODES
from skipflow.hardware.network import Frame
from skipflow.hardware.ops import get_descriptor
from skipflow.hardware.shared.config import EngineConfig
from skipflow.ir.graph import Graph
from skipflow.ir.host import Host
from skipflow.ir.op import IntegerOp
from skipflow.runtime.saturation import warn_if_saturated
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

ARCHITECTURES = ("auto", "dataflow", "shared")
_Sample = tuple[dict[str, np.ndarray], int]  # a frame's input tensors and its bank index


def compile_model(
    models: str | PathLike[str] | Sequence[str | PathLike[str]],
    calibration: Inputs | None = None,
    *,
    banks: Sequence[int] | None = None,
    board: str = "zcu102",
    architecture: str = "auto",
    dsp: int | None = None,
    skip: str = "value",
    max_size: tuple[int, int] | None = None,
    split: bool = False,
    fps: float | None = None,
    double_rate: bool = False,
    overlap: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> Design:
    """Lower and plan a QONNX model.

    Args:
        models: The path of the model, or the paths of several models with one structure, which
            become the weight banks of one accelerator.
        calibration: Representative float inputs, in any form that `run` accepts. They affect
            speed, never results.
        banks: The bank of each calibration frame. By default every frame calibrates every bank.
        board: The target board: "zcu102", "zcu104", "kv260" or "pynq-z2".
        architecture: "dataflow" for an engine for each layer, with its weights on the chip;
            "shared" for one engine that runs the layers in turn, with the weights in DDR; or "auto"
            for dataflow if that fits the board, and otherwise shared.
        dsp: The maximum number of DSPs, most of which the design then uses. With neither `dsp` nor
            `fps`, the planner chooses a design with a low cost: cycles times utilization.
        skip: What the Im2Col skips: "value", "column" or "off".
        max_size: The largest input height and width. The default is the model's input size.
        split: Split the model into segments with one input and one output stream, and put those
            that fit into the bitstream. A model that is too large is also split if it already has
            convolutions on the host. The shared engine runs a whole model, so it needs no split.
        fps: Plan the smallest design that reaches this many frames a second by the cycle model, at
            the board's default clock, for frames of the largest size and without the host's time.
        double_rate: Run the MAC arrays on a second clock of twice the frequency, where that helps.
        overlap: Whether `fps` is for frames sent back to back. If False, it is for one frame at a
            time, as the board's driver sends them; calibrate on frames of the largest size.
        progress: Called with the current step's name, its completed units and its total units.

    Returns:
        The design, for `run` or `save_design`.

    Raises:
        SkipflowError: An argument or a model is invalid, no layer can run on the FPGA, the
            design does not fit the board, or it cannot reach `fps`.
    """
    paths = [Path(models)] if isinstance(models, str | PathLike) else [*map(Path, models)]
    for name, value, choices in (
        ("board", board, BOARDS),
        ("skip mode", skip, SKIP_MODES),
        ("architecture", architecture, ARCHITECTURES),
    ):
        if value not in choices:
            raise SkipflowError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    if dsp is not None and dsp > BOARDS[board].dsp:
        raise SkipflowError(f"{board} has {BOARDS[board].dsp} DSPs, not {dsp}; lower --dsp")
    if fps is not None and not 0 < fps < np.inf:
        raise SkipflowError(f"fps is {fps}; pass a positive number of frames a second as --fps")
    if not paths:
        raise SkipflowError("models is empty; pass the path of at least one QONNX model")
    examples = get_example_shapes(calibration)
    graphs = []
    for index, path in enumerate(paths):
        progress("reading the model", index, len(paths))
        graphs.append(lower_model(path, max_size=max_size, examples=examples))
    for path, graph in zip(paths, graphs, strict=True):
        if _get_structure(graph) != _get_structure(graphs[0]):
            raise SkipflowError(
                f"{path} differs from {paths[0]} in layers, shapes or bits; compile them separately"
            )
    graphs = [graph.rename_tensors_like(graphs[0]) for graph in graphs]
    return compile_graphs(
        graphs,
        paths[0],
        calibration,
        banks=banks,
        board=board,
        architecture=architecture,
        dsp=dsp,
        skip=skip,
        split=split,
        fps=fps,
        double_rate=double_rate,
        overlap=overlap,
        progress=progress,
    )


def compile_graphs(
    graphs: Sequence[Graph],
    path: Path,
    calibration: Inputs | None = None,
    *,
    banks: Sequence[int] | None = None,
    board: str = "zcu102",
    architecture: str = "dataflow",
    dsp: int | None = None,
    skip: str = "value",
    split: bool = False,
    fps: float | None = None,
    double_rate: bool = False,
    overlap: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> Design:
    """Plan lowered graphs, one for each weight bank, with equal structures and tensor names.

    `path` names the model in error messages. The other arguments, the result and the exceptions
    are those of `compile_model`, which validates the options and has another default architecture.
    """
    if len(graphs) == 1:  # a channel that is dead in one bank is rarely dead in all
        graphs = [remove_dead_channels(graphs[0])]
    ordered, spans = partition_graphs(graphs, path)
    segments = [Segment(span.start, span.stop, ()) for span in spans]
    design = Design(ordered, board, skip, tuple(segments))
    requirements = Requirements(dsp, fps, double_rate, split, overlap)

    def quantize_frames(design: Design) -> list[list[Frame]]:
        samples = [] if calibration is None else _assign_banks(design, calibration, banks)
        warn_if_saturated(design.bank_graphs, samples, "the calibration input")
        inputs = []
        for index, sample in enumerate(samples):
            progress("quantizing the calibration frames", index, len(samples))
            inputs.append(list(design.iter_accelerator_frames(*sample)))
        return inputs

    if architecture == "dataflow" or (architecture == "auto" and _can_fit_dataflow(design)):
        return _plan_dataflow(design, requirements, quantize_frames, progress)
    try:
        design = plan_engine(design, EngineConfig(double_rate), dsp, progress)
    except SkipflowError as engine_error:
        if architecture == "shared":
            raise
        try:  # it may still fit in parts
            return _plan_dataflow(design, requirements, quantize_frames, progress)
        except SkipflowError as error:
            raise SkipflowError(f"{error}. Also, {engine_error}") from error
    inputs = quantize_frames(design)
    progress("profiling the layers", 0, 1)
    return profile_design(design, inputs, fps)


def _can_fit_dataflow(design: Design) -> bool:
    try:
        for network in design.networks:
            fit.check_streams(network)
    except SkipflowError:
        return False
    return fit.can_fit(design.networks)


def _plan_dataflow(
    design: Design,
    requirements: Requirements,
    quantize_frames: Callable[[Design], list[list[Frame]]],
    progress: ProgressCallback,
) -> Design:
    """Plan an engine for each layer. `quantize_frames` gives each segment's calibration inputs."""
    for network in design.networks:
        fit.check_streams(network)
    host_nodes = (node for node in design.bank_graphs[0].nodes if isinstance(node.op, Host))
    has_host_conv = any(node.origins[-1].op_type == "Conv" for node in host_nodes)
    if split := requirements.split or (has_host_conv and not fit.can_fit(design.networks)):
        design = splitting.split_design(design)
    allocator = BudgetAllocator(design.networks, replace(requirements, split=split))
    inputs, segments = quantize_frames(design), list(design.segments)
    for index, network in enumerate(design.networks):
        objective = allocator.get_next_objective()
        logger.info("Planning segment %d with at most %d DSPs", index, objective.budget.dsp)
        frames = [sample_inputs[index] for sample_inputs in inputs]
        label = f"segment {index + 1} of {len(segments)}"
        progress(f"calibrating {label}", 0, 1)
        plan = Planner(network, frames, objective).find_plan(partial(progress, f"planning {label}"))
        allocator.add_plan(plan)
        progress(f"profiling {label}", 0, 1)
        interval = plan.cycles if objective.overlap else 0
        profile = profile_accelerator(plan.accelerator, frames, interval) if frames else None
        segments[index] = replace(segments[index], plans=plan.accelerator.plans, profile=profile)
    design = replace(design, segments=tuple(segments))
    allocator.check_frame_rate(design)
    return splitting.select_bitstream_segments(design) if split else design


def _assign_banks(design: Design, inputs: Inputs, banks: Sequence[int] | None) -> list[_Sample]:
    frames = validate_frames(design.bank_graphs[0], inputs, "the calibration input")
    if banks is None:
        return [(frame, bank) for frame in frames for bank in range(len(design.bank_graphs))]
    return list(zip(frames, design.validate_banks(banks, len(frames)), strict=True))


def _get_structure(graph: Graph) -> list[object]:
    """Return a value that is equal for graphs that can be weight banks of one design."""
    shapes = graph.infer_shapes()
    indices = {name: index for index, name in enumerate(shapes)}
    structure: list[object] = [[*shapes.values()], [indices[name] for name in graph.outputs]]
    for node in graph.nodes:
        bank_key = get_descriptor(node.op).bank_key if isinstance(node.op, IntegerOp) else None
        structure.append((type(node.op), bank_key, [indices[name] for name in node.inputs]))
    return structure
