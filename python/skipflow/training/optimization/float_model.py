"""Reads the user's float model, and rewrites it to a form that can be trained."""

import tempfile
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain, count, filterfalse, starmap
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from skipflow.compiler.frontend import load
from skipflow.compiler.frontend.subgraphs import list_inputs
from skipflow.util.errors import SkipflowError, summarize_error, suppress_warnings

LAYER_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_RELU_LIKE_OPS = ("LeakyRelu", "PRelu", "HardSwish")
_GATE_OPS = ("Sigmoid", "HardSigmoid")  # x * gate(x) is SiLU or HardSwish
_OPSET = 17


def export_module(module: torch.nn.Module, inputs: list[np.ndarray], path: Path) -> None:
    """Write `module` to the ONNX file `path`, traced on the first frame of each of `inputs`."""
    examples = tuple(torch.tensor(frames[:1], dtype=torch.float32) for frames in inputs)
    try:
        with suppress_warnings():
            module = deepcopy(module).cpu().eval()
            torch.onnx.export(module, examples, path, opset_version=_OPSET, dynamo=False)
    except Exception as error:  # the user's forward() may raise anything
        shapes = [list(example.shape) for example in examples]
        raise SkipflowError(
            f"cannot export {type(module).__name__} for inputs of shape {shapes} "
            f"({summarize_error(error)}); check data, or pass an ONNX file as model"
        ) from error


def load_float_model(path: Path) -> onnx.ModelProto:
    """Read a model, fold its constants and batch norms, and give each layer a bias.

    Raises:
        SkipflowError: The file is invalid, already quantized, or has no layer to optimize.
    """
    model = load.read_model(path)
    if load.is_quantized(model):
        raise SkipflowError(f"{path} is already quantized; pass its float model, or compile it")
    constants = {tensor.name for tensor in model.graph.initializer}
    replace_items(model.graph.input, [i for i in model.graph.input if i.name not in constants])
    model.ir_version = max(model.ir_version, 4)  # before 4, initializers had to be inputs
    with tempfile.TemporaryDirectory() as directory:
        try:
            create_session(model, folded_path := Path(directory, "folded.onnx"))
        except Exception as error:
            cause = f"ONNX Runtime cannot load {path} ({summarize_error(error)})"
            raise SkipflowError(f"{cause}; export it again") from error
        model = load.read_model(folded_path)
    domains = {"", *(node.domain for node in model.graph.node)}
    replace_items(model.opset_import, [i for i in model.opset_import if i.domain in domains])
    model.graph.ClearField("value_info")
    if not (layers := list_layers(model)):
        raise SkipflowError(f"{path} has no convolution or fully connected layer to optimize")
    bias_nodes = {node.name: _normalize_layer(model, node) for node in layers}
    pairs = ([node, *bias_nodes.get(node.name, [])] for node in model.graph.node)
    replace_items(model.graph.node, chain.from_iterable(pairs))
    remove_unused(model)
    return model


def create_session(
    model: onnx.ModelProto, folded_path: Path | None = None
) -> onnxruntime.InferenceSession:
    """Load `model` with only portable optimizations, and optionally write it to `folded_path`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.optimized_model_filepath = str(folded_path or "")
    # This fusion would turn a per-pixel MatMul into a Reshape of the batch axis and a Gemm.
    disabled = ["MatMulAddFusion"]
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=disabled
    )


def list_layers(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Return the convolutions and matrix products that have constant weights."""
    constants = {tensor.name for tensor in model.graph.initializer}
    nodes = model.graph.node
    return [node for node in nodes if node.op_type in LAYER_OPS and node.input[1] in constants]


def get_constant(model: onnx.ModelProto, name: str) -> np.ndarray | None:
    """Return the initializer `name`, or None if there is none."""
    tensors = (tensor for tensor in model.graph.initializer if tensor.name == name)
    return next(map(numpy_helper.to_array, tensors), None)


def add_constant(model: onnx.ModelProto, prefix: str, array: np.ndarray) -> str:
    """Add an initializer, and return its unique name, which starts with `prefix`."""
    names = {tensor.name for tensor in model.graph.initializer}
    name = next(filterfalse(names.__contains__, (f"{prefix}/constant{i}" for i in count())))
    model.graph.initializer.append(numpy_helper.from_array(array, name))
    return name


def replace_items(field: Any, items: Iterable[Any]) -> None:
    """Replace the contents of a repeated protobuf field with copies of `items`."""
    copies = [*map(deepcopy, items)]
    del field[:]
    field.extend(copies)


def _normalize_layer(model: onnx.ModelProto, node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Give `node` a bias for each output channel, and a Gemm the weight layout of `nn.Linear`.

    Returns:
        The nodes to insert after `node`: for a MatMul, the Add of its bias.
    """
    weights = get_constant(model, node.input[1])
    assert weights is not None
    if weights.dtype != np.float32 or weights.ndim not in (
        (3, 4) if "Conv" in node.op_type else (2,)
    ):
        raise SkipflowError(
            f"node {node.name!r} has {weights.dtype} weights of shape {list(weights.shape)}; "
            "export a float32 model with 1-D or 2-D convolutions and fully connected layers"
        )
    if node.op_type == "MatMul":
        output, node.output[0] = node.output[0], f"{node.output[0]}/product"
        zeros = add_constant(model, node.name, np.zeros_like(weights[0]))
        return [helper.make_node("Add", [node.output[0], zeros], [output], f"{node.name}/bias")]
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    bias = get_constant(model, node.input[2]) if any(node.input[2:]) else np.zeros(1, np.float32)
    if bias is None:
        raise SkipflowError(f"node {node.name!r} has a variable bias; add it in a separate node")
    channel_count = len(weights)
    if node.op_type == "ConvTranspose":
        channel_count = weights.shape[1] * attributes.get("group", 1)
    elif node.op_type == "Gemm":
        weights = attributes.pop("alpha", 1) * (weights if attributes.get("transB") else weights.T)
        bias, channel_count = attributes.pop("beta", 1) * bias, len(weights)
        attributes["transB"] = 1
        replace_items(node.attribute, starmap(helper.make_attribute, attributes.items()))
        node.input[1] = add_constant(model, node.name, weights)
    node.input[2:] = [add_constant(model, node.name, np.resize(bias, channel_count))]
    return []


def convert_to_relu(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """Return a copy with ReLU for each SiLU, HardSwish, LeakyRelu and PRelu, if it has any.

    Those activations are rarely zero, so the kernels cannot skip their outputs.
    """
    converted, nodes = deepcopy(model), model.graph.node
    gates = {node.output[0]: node.input[0] for node in nodes if node.op_type in _GATE_OPS}
    for node in converted.graph.node:
        if node.op_type in _RELU_LIKE_OPS:
            inputs = node.input[:1]
        elif node.op_type == "Mul":
            inputs = [gates[name] for name in node.input if gates.get(name) in node.input]
        else:
            continue
        if inputs:
            node.CopyFrom(helper.make_node("Relu", inputs, node.output, node.name))
    if converted == model:
        return None
    remove_unused(converted)
    return converted


def remove_unused(model: onnx.ModelProto) -> None:
    """Remove the nodes and initializers on which no output depends."""
    graph, nodes = model.graph, []
    used = {output.name for output in graph.output}
    for node in reversed(graph.node):
        if used.intersection(node.output):
            used.update(list_inputs(node))
            nodes.append(node)
    replace_items(graph.node, reversed(nodes))
    replace_items(graph.initializer, [item for item in graph.initializer if item.name in used])
