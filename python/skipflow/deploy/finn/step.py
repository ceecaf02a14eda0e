"""The finn-plus build step, which compiles a model and replaces its segments with nodes."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from finn.util.settings import get_settings
from qonnx.core.modelwrapper import ModelWrapper

from skipflow.compiler.compile import compile_model
from skipflow.compiler.planner.budgets import FrameRateError
from skipflow.deploy.finn import design_ops
from skipflow.deploy.finn.boundary import extract_design, find_boundary
from skipflow.deploy.finn.node_directory import write_node_directory
from skipflow.deploy.finn.plugin.manifest import read_manifest
from skipflow.deploy.finn.plugin.replacement import match_subgraph, replace_subgraphs
from skipflow.deploy.finn.plugin.step import check_fast_clock, register_ops_in_workers
from skipflow.deploy.finn.selection import describe_segment, select_segments
from skipflow.deploy.finn.trial import find_build_problem
from skipflow.deploy.ip.writer import check_ip_options
from skipflow.design.design import Design, Segment
from skipflow.design.inputs import Inputs
from skipflow.design.store import save_design
from skipflow.hardware.boards import BOARDS
from skipflow.ir.host import Host
from skipflow.toolchain.tcl import check_plain_path
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_atomically


def zero_skipping(
    calibration: Inputs | None = None,
    *,
    kernels: str = "rtl",
    dsp: int | None = None,
    skip: str = "value",
    double_rate: bool = False,
    replace_all: bool = False,
) -> Callable[[ModelWrapper, Any], ModelWrapper]:
    """Create a FINN build step that replaces the layers that `compile_model` supports with nodes.

    The nodes are planned for the build's `target_fps`, if it has one.

    Args:
        calibration: Representative inputs of the whole model, in any form that `run` accepts.
        kernels: The kernel implementation, "rtl" or "hls".
        dsp: The maximum number of DSPs of all nodes together.
        skip: The zero-skipping mode: "off", "column" or "value".
        double_rate: Run the MAC arrays on FINN's `ap_clk2x`. It needs the RTL kernels.
        replace_all: Also replace the layers that FINN builds more cheaply at `target_fps`.

    Returns:
        The step, to inject before `step_qonnx_to_finn`.

    Raises:
        SkipflowError: `kernels` is invalid, or is "hls" with `double_rate`. The step itself raises
            the errors of `compile_model`.
    """
    check_ip_options(kernels, None)
    if double_rate and kernels != "rtl":
        raise SkipflowError(f"double_rate needs the RTL kernels, but kernels is {kernels!r}")

    def step_skipflow(model: ModelWrapper, cfg: Any) -> ModelWrapper:
        check_plain_path(Path(get_settings().finn_build_dir), "FINN's build directory")
        if double_rate:
            check_fast_clock(cfg)
        register_ops_in_workers(design_ops.__name__)
        options = {"dsp": dsp, "skip": skip, "double_rate": double_rate}
        design = _select_connected_segments(_compile_for_build(model, cfg, calibration, options))

        def check_build(segments: Sequence[Segment], blocks: Sequence[Segment]) -> str:
            nodes = design.bank_graphs[0].nodes
            nodes = tuple(node for block in blocks for node in nodes[block.start : block.stop])
            op_types = {origin.op_type for node in nodes for origin in node.origins}
            with tempfile.TemporaryDirectory() as directory:
                trial = insert_nodes(model, design, segments, kernels, Path(directory))
                return find_build_problem(trial, cfg, op_types, Path(directory))

        segments, max_cycles = list(design.segments), cfg._resolve_cycles_per_frame()
        if max_cycles and not replace_all:
            segments = select_segments(design, max_cycles, check_build, _log)
        directory = Path(cfg.output_dir).resolve() / "skipflow"
        model = insert_nodes(model, design, segments, kernels, directory, calibration)
        for index, segment in enumerate(segments):
            _log(f"implements {describe_segment(design, segment)} as {directory}/chain{index}")
        return model

    return step_skipflow


def _log(message: str) -> None:
    # FINN copies standard output to its log, but hides logged warnings from its console.
    print(f"skipflow {message}")


def _compile_for_build(
    model: ModelWrapper, cfg: Any, calibration: Inputs | None, options: dict[str, Any]
) -> Design:
    part = cfg._resolve_fpga_part()
    # For another part, the plan depends only on the DSP type.
    similar_board = "pynq-z2" if part.startswith("xc7") else "zcu102"
    board = next((name for name in BOARDS if BOARDS[name].part == part), similar_board)
    # The planner's frame rate is at the board's default clock, and FINN's is at its own.
    clock_ratio = BOARDS[board].clock_mhz * cfg.synth_clk_period_ns / 1000
    fps = cfg.target_fps and cfg.target_fps * clock_ratio
    with tempfile.TemporaryDirectory() as directory:
        model.save(str(path := Path(directory, "model.onnx")))
        compile_dataflow = partial(
            compile_model, path, calibration, board=board, architecture="dataflow", **options
        )
        try:
            return compile_dataflow(fps=fps)
        except FrameRateError as error:
            fps = error.reachable_fps
        limit = "the board" if options["dsp"] is None else f"dsp={options['dsp']}"
        reached = f"{fps / clock_ratio:,.0f} frames a second within {limit} (modelled)"
        _log(f"cannot reach target_fps={cfg.target_fps}, and plans for {reached}")
        return compile_dataflow(fps=fps)


def _select_connected_segments(design: Design) -> Design:
    """Return `design` with only the segments that can be nodes, and log what FINN must build."""
    for node in design.bank_graphs[0].nodes:
        if isinstance(node.op, Host) and node.origins[-1].op_type != "Transpose":
            _log(f"leaves {node.name!r} to FINN: {node.op.reason}")
    segments = []
    for segment in design.segments:
        try:
            if not segment.in_bitstream:
                raise SkipflowError("it does not fit on the board with the other segments")
            find_boundary(design, segment)
            segments.append(segment)
        except SkipflowError as error:
            _log(f"leaves {describe_segment(design, segment)} to FINN: {error}")
    return replace(design, segments=tuple(segments))


def insert_nodes(
    model: ModelWrapper,
    design: Design,
    segments: Sequence[Segment],
    kernels: str,
    directory: Path,
    calibration: Inputs | None = None,
) -> ModelWrapper:
    """Write each segment's design and IP under `directory`, and return `model` with their nodes."""
    replacements = []
    for index, segment in enumerate(segments):
        design_directory, node_directory = (
            directory / f"{name}{index}" for name in ("chain", "ip")
        )
        save_design(extract_design(design, segment), design_directory, hdl=False)
        with write_atomically(node_directory) as staged_path:
            top = f"skipflow_node{index}"
            write_node_directory(staged_path, design, segment, top, kernels, calibration)
        match = match_subgraph(model, read_manifest(node_directory))
        replacements.append((match, {"design": str(design_directory)}))
    return replace_subgraphs(model, replacements, f"SkipflowChain_{kernels}")
