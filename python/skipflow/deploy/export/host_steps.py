"""Describes the order of a design's steps, and the parameters of those that the host runs."""

from dataclasses import fields, is_dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from skipflow.design.design import Design
from skipflow.ir.graph import Node
from skipflow.ir.host import Host


def write_steps(directory: Path, design: Design) -> list[dict[str, Any]]:
    """Describe every step of a design, and write each ONNX node that the host runs to `host/`.

    Args:
        directory: The export directory.
        design: The compiled model.

    Returns:
        The steps in execution order. Each has `op`, `inputs` and `outputs`. An accelerator has its
        `directory`. A host step has its output's `shape`, and parameters for each of `banks`.
    """
    graph, steps = design.bank_graphs[0], list[dict[str, Any]]()
    shapes = graph.infer_shapes()
    segment_indices = {segment.start: index for index, segment in enumerate(design.segments)}
    for node_index, node in enumerate(graph.nodes):
        if (segment_index := segment_indices.get(node_index)) is not None:
            network = design.networks[segment_index]
            steps.append(
                {
                    "op": "Accelerator",
                    "inputs": [tensor.name for tensor in network.inputs],
                    "outputs": [tensor.name for tensor in network.outputs],
                    "directory": format_segment_directory(segment_index),
                }
            )
        elif not any(segment.start <= node_index < segment.stop for segment in design.segments):
            banks = [
                _describe_op(directory, f"host/step{len(steps)}_bank{bank}.onnx", bank_node)
                for bank, bank_node in enumerate(g.nodes[node_index] for g in design.bank_graphs)
            ]
            steps.append(
                {
                    "op": "Host" if isinstance(node.op, Host) else type(node.op).__name__,
                    "inputs": list(node.inputs),
                    "outputs": [node.output],
                    "shape": _convert_to_json(shapes[node.output]),
                    "banks": banks,
                }
            )
    return steps


def format_segment_directory(segment_index: int) -> str:
    """Return the name of a segment's IP directory."""
    return f"segment{segment_index}"


def _describe_op(directory: Path, model_name: str, node: Node) -> dict[str, Any]:
    """Return the parameters of `node`. If it is an ONNX node, write it to `model_name`."""
    if not isinstance(node.op, Host):
        return _convert_to_json(node.op)
    model = onnx.load_from_string(node.op.model.tobytes())
    _remove_annotations(model)
    (directory / model_name).parent.mkdir(exist_ok=True)
    (directory / model_name).write_bytes(model.SerializeToString())
    return {"model": model_name, "op_types": [item.op_type for item in model.graph.node]}


def _remove_annotations(message: Any) -> None:
    """Remove the comments from an ONNX message. PyTorch stores stack traces with paths there."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                _remove_annotations(child)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value):
        return {field.name: _convert_to_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple | list):
        return [_convert_to_json(item) for item in value]
    return float(value) if isinstance(value, Fraction) else value
