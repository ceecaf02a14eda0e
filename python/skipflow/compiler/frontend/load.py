"""Reads an ONNX file and its input shapes, and normalizes the differences between exporters."""

import graphlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import helper, inliner

from skipflow.compiler.frontend.datatypes import read_annotations
from skipflow.compiler.frontend.subgraphs import iter_nodes, list_inputs
from skipflow.ir.graph import Port
from skipflow.ir.host import QONNX_DOMAIN
from skipflow.ir.integers import MAX_DIMENSION, Shape
from skipflow.util.errors import SkipflowError, summarize_error

MAX_MODEL_BYTES = 2**30  # including external data
MAX_FRAME_ELEMENTS = 2**28
_BYTE_TYPES = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
ORT_DOMAIN = "com.microsoft"
QUANTIZERS = ("Quant", "IntQuant")
_QUANTIZER_DEFAULTS = {"signed": 1, "narrow": 1, "rounding_mode": "ROUND"}
_QONNX_OPS = (
    *(*QUANTIZERS, "BipolarQuant", "Trunc", "FloatQuant", "QuantLSTMCell", "MultiThreshold"),
    *("Im2Col", "MaxPoolNHWC", "QuantAvgPool2d", "XnorPopcountMatMul", "DebugMarker"),
)
# Matches the type of every op that creates or reads quantized tensors.
_QUANTIZED_OP_PATTERN = re.compile(r"[Qq]uant|^Q[A-Z]|Integer|NBits|Bnb4|Threshold|Trunc|Xnor")


def load_model(path: Path) -> onnx.ModelProto:
    """Return `read_model(path)`, or raise SkipflowError if that model is not quantized."""
    if not is_quantized(model := read_model(path)):
        raise SkipflowError(
            f"{path} has no Quant or DequantizeLinear nodes; quantize the model with `skipflow "
            "optimize`, or with Brevitas and export it as QONNX or QCDQ"
        )
    return model


def is_quantized(model: onnx.ModelProto) -> bool:
    """Return whether `model` has a quantizer, integer weights or a datatype annotation."""
    graph = model.graph
    has_quantizer = any(_QUANTIZED_OP_PATTERN.search(node.op_type) for node in iter_nodes(graph))
    has_integer_weights = any(tensor.data_type in _BYTE_TYPES for tensor in graph.initializer)
    return has_quantizer or has_integer_weights or bool(read_annotations(graph))


def read_model(path: Path) -> onnx.ModelProto:
    """Read and normalize a model.

    Args:
        path: The ONNX file.

    Returns:
        The model, with its functions inlined, its nodes sorted and uniquely named, and qonnx's
        ops in one domain.

    Raises:
        SkipflowError: The file is unreadable, too large or cyclic.
    """
    try:
        _check_file_size(path)
        model = onnx.load(path, format="protobuf", load_external_data=False)
        entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
        data_files = {path.parent / entry.value for entry in entries if entry.key == "location"}
        _check_file_size(path, *data_files)
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
        model = _inline_functions(model)
        graph = model.graph
        if not (graph.node and graph.input and graph.output and model.opset_import):
            raise ValueError("it is incomplete")
    except SkipflowError:
        raise
    except Exception as error:
        cause = summarize_error(error)
        raise SkipflowError(f"cannot read {path} as ONNX ({cause}); export it again") from error
    node_names: set[str] = set()
    for index, node in enumerate(iter_nodes(graph)):
        if not node.name or node.name in node_names:
            node.name = f"{node.name or node.op_type}_{index}"
        node_names.add(node.name)
        if node.op_type in _QONNX_OPS:
            node.domain = QONNX_DOMAIN
        elif node.domain == "ai.onnx":
            node.domain = ""
        for name, default in _QUANTIZER_DEFAULTS.items() if node.op_type in QUANTIZERS else ():
            if all(attribute.name != name for attribute in node.attribute):
                node.attribute.append(helper.make_attribute(name, default))
    nodes = _sort_nodes(path, list(graph.node))
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def _inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each call of a function by its body, unless the function defines a qonnx op."""
    functions = [function for function in model.functions if function.name not in _QONNX_OPS]
    model.ClearField("functions")
    model.functions.extend(functions)
    return inliner.inline_local_functions(model) if functions else model


def _check_file_size(path: Path, *data_files: Path) -> None:
    if sum(file.stat().st_size for file in (path, *data_files)) > MAX_MODEL_BYTES:
        raise SkipflowError(
            f"{path} exceeds the size limit of {MAX_MODEL_BYTES >> 20:,} MiB; "
            "export only the part of the model that runs on the board"
        )


def _sort_nodes(path: Path, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return `nodes` in topological order; unchanged, if they already are."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    predecessors = {
        index: [producers[name] for name in list_inputs(node) if name in producers]
        for index, node in enumerate(nodes)
    }
    if all(earlier < index for index in predecessors for earlier in predecessors[index]):
        return nodes
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(predecessors).static_order()]
    except graphlib.CycleError as error:
        name = nodes[error.args[1][0]].name
        raise SkipflowError(f"node {name!r} of {path} is in a cycle; export it again") from error


def read_ports(
    path: Path,
    model: onnx.ModelProto,
    max_size: tuple[int, int] | None,
    examples: Mapping[str | int, Shape],
) -> tuple[list[Port], int]:
    """Return the inputs, with concrete shapes, and the batch size. See `lower_model`."""
    constants = {tensor.name for tensor in model.graph.initializer}
    if not (inputs := [info for info in model.graph.input if info.name not in constants]):
        raise SkipflowError(f"{path} has no input; export it again")
    ports, annotations = [], read_annotations(model.graph)
    for index, info in enumerate(inputs):
        tensor, label = info.type.tensor_type, f"input {info.name!r} of {path}"
        if len(tensor.shape.dim) < 2 or not tensor.elem_type:
            raise SkipflowError(f"{label} has no shape [N, ...]; export it with a batch axis")
        batch_size, *shape = (max(0, dim.dim_value) for dim in tensor.shape.dim)
        symbolic_axes = [axis for axis, length in enumerate(shape) if not length]
        example = examples.get(info.name, examples.get(index, ()))
        if max_size:
            axes = symbolic_axes if len(symbolic_axes) == 2 else range(1, len(shape))[-2:]
            for axis, length in zip(reversed(axes), max_size[::-1], strict=False):
                shape[axis] = length
        elif len(example) == len(shape):
            shape = [length or example[axis] for axis, length in enumerate(shape)]
        elif symbolic_axes:
            raise SkipflowError(f"{label} has no fixed size; specify --max-size or --calibrate")
        label = f"input {info.name!r} would have shape {shape}"
        if min(shape) < 1 or (len(shape) > 1 and max(shape) > MAX_DIMENSION):
            raise SkipflowError(
                f"{label}, expected 1 to {MAX_DIMENSION} per axis; change --max-size"
            )
        if math.prod(shape) > MAX_FRAME_ELEMENTS:
            raise SkipflowError(
                f"{label}, expected at most {MAX_FRAME_ELEMENTS:,} elements; lower --max-size, "
                "and run larger frames in tiles"
            )
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        ports.append(Port(info.name, (*shape,), dtype.name, *annotations.get(info.name, ())))
    return ports, batch_size or 1
