"""Runs FINN's default steps up to folding, to find out whether FINN can build some layers."""

import copy
import io
from collections.abc import Collection
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from finn.util.fpgadataflow import is_fpgadataflow_node
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp

from skipflow.util.errors import summarize_error, suppress_warnings

_COMPUTE_OPS = ("MVAU", "VVAU", "Skipflow")
_LOWERED_OPS = {"Im2Col", "MatMul", "MaxPoolNHWC", "QuantAvgPool2d"}
#: FINN leaves these on the host at the two ends of any model.
_HOST_OPS = {"Add", "Div", "Flatten", "Mul", "Relu", "Reshape", "Sub", "Transpose"}


def find_build_problem(
    model: ModelWrapper, cfg: Any, op_types: Collection[str], directory: Path
) -> str:
    """Return why FINN cannot build `model` in integer hardware at its frame rate, or "" if it can.

    Args:
        model: The model, with skipflow's nodes inserted. It is not modified.
        cfg: FINN's `DataflowBuildConfig`. It must have a `target_fps`.
        op_types: The op types of the ONNX nodes that FINN must put into hardware.
        directory: A temporary directory for FINN's outputs.
    """
    # Imported here because FINN's builder looks for Vivado's simulator on import.
    from finn.builder.build_dataflow_config import default_build_dataflow_steps as names
    from finn.builder.build_dataflow_steps import build_dataflow_step_lookup

    model, cfg = copy.deepcopy(model), copy.copy(cfg)
    cfg.output_dir, cfg.verify_steps, cfg.specialize_layers_config_file = directory, None, None
    cfg.folding_two_pass_relaxation = cfg.save_intermediate_models = False
    cfg.get_report_directory().mkdir(parents=True, exist_ok=True)
    for name in names[: names.index("step_target_fps_parallelization") + 1]:
        if name == "step_create_dataflow_partition":
            hosted = {node.op_type for node in model.graph.node if not is_fpgadataflow_node(node)}
            if missing := hosted & {*op_types, *_LOWERED_OPS} - _HOST_OPS:
                return f"FINN's default steps leave {', '.join(sorted(missing))} on the host"
        try:
            with redirect_stdout(io.StringIO()), suppress_warnings():
                model = build_dataflow_step_lookup[name](model, cfg)
        except Exception as error:  # FINN reports unsupported graphs with many types
            return f"FINN's {name} fails ({summarize_error(error)})"
    nodes = list(model.graph.node)
    indices = [index for index, node in enumerate(nodes) if node.op_type.startswith(_COMPUTE_OPS)]
    for node in nodes[indices[0] : indices[-1] + 1] if indices else ():
        if "Shuffle" in node.op_type or not getCustomOp(node).get_output_datatype().is_integer():
            return f"FINN's default steps need a {node.op_type} that transposes or outputs floats"
        cycles = getCustomOp(node).get_exp_cycles()
        if cycles > cfg._resolve_cycles_per_frame() and not node.op_type.startswith("Skipflow"):
            return f"FINN's folding does not reach target_fps ({node.op_type}: {cycles:,} cycles)"
    return ""
