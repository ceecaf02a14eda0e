"""Converts an ONNX model to PyTorch with onnx2pytorch, and checks the result."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx2pytorch import ConvertModel

from skipflow.training.optimization import float_model
from skipflow.util.errors import SkipflowError, summarize_error

_TOLERANCE = 1e-3  # of a tensor's largest magnitude
#: onnx2pytorch rejects these. Exporters write their defaults; `check_conversion` detects others.
_IGNORED_ATTRIBUTES = ("training_mode",)
_SHAPE_OPERANDS = {"Reshape": 1, "Resize": 3}  # the index of the input that is the output's shape


def convert_model(model: onnx.ModelProto) -> Any:
    """Return `model` as a `ConvertModel` that accepts any batch size."""
    model = deepcopy(model)
    for node in model.graph.node:
        attributes = [item for item in node.attribute if item.name not in _IGNORED_ATTRIBUTES]
        float_model.replace_items(node.attribute, attributes)
    converted = ConvertModel(deepcopy(model)).eval()  # it edits its argument
    for index, (tensor_name, name) in enumerate(converted.mapping.items()):
        # A name with a dot, as ONNX allows, breaks `load_state_dict`.
        setattr(converted, f"node{index}", getattr(converted, name))
        delattr(converted, name)
        converted.mapping[tensor_name] = f"node{index}"
    for node in model.graph.node:
        index = _SHAPE_OPERANDS.get(node.op_type, len(node.input))
        for name in node.input[index : index + 1]:
            shape = float_model.get_constant(model, name)
            if shape is not None and shape[:1].tolist() == [_get_batch_size(model)]:
                hook = partial(_replace_batch_size, index)
                get_module(converted, node.output[0]).register_forward_pre_hook(hook)
    return converted


def get_module(converted: Any, tensor_name: str) -> torch.nn.Module:
    """Return the module of `converted` whose first output is `tensor_name`."""
    return getattr(converted, converted.mapping[tensor_name])


def run_converted(converted: Any, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Return the outputs of `converted` as a list, even if there is only one."""
    outputs = converted(*inputs)
    return outputs if isinstance(outputs, list) else [outputs]


def _get_batch_size(model: onnx.ModelProto) -> int:
    return max(1, model.graph.input[0].type.tensor_type.shape.dim[0].dim_value)


def _replace_batch_size(index: int, _module: object, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    shape = inputs[index].clone()
    shape[0] = len(inputs[0])
    return (*inputs[:index], shape, *inputs[index + 1 :])


def check_conversion(model: onnx.ModelProto, inputs: Sequence[np.ndarray]) -> None:
    """Check that `convert_model(model)` agrees with ONNX Runtime, at a larger batch size.

    Args:
        model: The float model.
        inputs: Frames for each model input.

    Raises:
        SkipflowError: The results differ, or a node fails. The message names the first such node.
    """
    nodes = model.graph.node

    def compare_prefix(last_index: int) -> str:
        prefix = deepcopy(model)
        del prefix.graph.node[last_index + 1 :]
        # onnx2pytorch has no separate output for a MatMul whose bias follows.
        names = [node.output[0] for node in prefix.graph.node if node.op_type != "MatMul"]
        names = names or [nodes[last_index].output[0]]
        outputs = [onnx.ValueInfoProto(name=name) for name in names]
        float_model.replace_items(prefix.graph.output, outputs)
        return _compare_outputs(prefix, inputs)

    if _compare_outputs(model, inputs):
        index = bisect_left(range(len(nodes) - 1), True, key=lambda i: bool(compare_prefix(i)))
        raise SkipflowError(
            f"node {nodes[index].name!r} ({nodes[index].op_type}) cannot be trained in PyTorch "
            f"({compare_prefix(index) or 'it combines the frames of a batch'}); replace that node"
        )


@torch.no_grad()
def _compare_outputs(model: onnx.ModelProto, inputs: Sequence[np.ndarray]) -> str:
    """Return why PyTorch's outputs are not ONNX Runtime's, or an empty string if they are."""
    batch_size = _get_batch_size(model)
    batches = [frames[np.arange(batch_size + 1) % len(frames)] for frames in inputs]
    feeds = {port.name: batch[:-1] for port, batch in zip(model.graph.input, batches, strict=True)}
    try:
        expected_outputs = float_model.create_session(model).run(None, feeds)
        outputs = run_converted(convert_model(model), [*map(torch.from_numpy, batches)])
        for actual, expected in zip(outputs, expected_outputs, strict=True):
            if expected.dtype.kind == "f" and expected.shape[:1] == (batch_size,):
                tolerance = _TOLERANCE * np.abs(expected).max()
                if not np.allclose(actual[:-1].numpy(), expected, atol=tolerance):
                    return "its result differs from ONNX Runtime's"
    except Exception as error:  # both libraries raise many types
        return summarize_error(error)
    return ""
