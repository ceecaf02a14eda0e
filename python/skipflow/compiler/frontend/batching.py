"""Imports a model that was exported with a fixed batch size above 1, for one frame at a time.

A node that computes each frame separately, along axis 0, is imported for a batch of one. Any other
node may have the exporter's batch size in its constants, as in attention and recurrent layers. It
runs on the host, on a batch of copies of the frame. Wherever the result has those copies along
axis 0 again, the following nodes continue with the first copy.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import helper

from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.size_dependence import SHAPE_OPS
from skipflow.compiler.frontend.subgraphs import list_inputs, rename_tensors
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.host import UnrepresentableOutput
from skipflow.util.errors import SkipflowError

_HOST_REASON = "it moves or uses the batch axis"
_PER_FRAME_OPS = (
    *("Conv", "ConvTranspose", "BatchNormalization", "MaxPool", "AveragePool", "Relu", "Clip"),
    *("Quant", "IntQuant", "BipolarQuant", "QuantizeLinear", "DequantizeLinear", "Cast"),
)
_AXIS_MOVING_OPS = ("Transpose", "Reshape", "Flatten", "Einsum", "Expand")
_SHAPE_OPERANDS = {"Reshape": 1, "Expand": 1, "Resize": 3}  # the index of the output shape


class BatchAdapter:
    """Imports nodes through `import_node`, whose second argument is a reason to use the host."""

    def __init__(
        self, scope: Scope, batch_size: int, import_node: Callable[[onnx.NodeProto, str], None]
    ) -> None:
        self._scope, self._batch_size, self._import_node = scope, batch_size, import_node
        self._batched: set[str] = set()  # the tensors that have the exporter's shape
        self._frame_names: dict[str, str] = {}  # the first copy in a batched tensor
        self._batch_names: dict[str, str] = {}  # the batch of copies of any other tensor

    def import_node(self, node: onnx.NodeProto, host_reason: str = "") -> None:
        """Import `node`, for one frame if possible, and else for the exporter's batch."""
        scope = self._scope
        if self._batch_size == 1 or not scope.get_variable_inputs(node):
            self._import_node(node, host_reason)
            return
        names = [name for name in list_inputs(node) if name not in scope.constants]
        if self._batched.intersection(names) <= self._frame_names.keys():
            renamed = rename_tensors(node, self._frame_names)
            if node.op_type in SHAPE_OPS:
                self._import_shape_op(renamed)
                return
            if adapted := self._adapt_to_frame(renamed):
                self._import_node(adapted, host_reason)
                return
        batch_names = {name: self._ensure_batched(name) for name in names}
        self._import_node(rename_tensors(node, batch_names), host_reason or _HOST_REASON)
        for name in node.output:
            if name and name not in scope.constants:
                self._batched.add(name)
                if name not in scope.inlined and scope.shapes[name][:1] == (self._batch_size,):
                    self._select_first_copy(name, axis=0, stride=1)

    def get_output_name(self, name: str) -> str:
        """Return the tensor that holds one frame's part of the model's output `name`.

        Raises:
            SkipflowError: No axis of the output consists of a part for each frame.
        """
        if name not in self._batched:
            return name
        shape, batch_size = self._scope.shapes[name], self._batch_size
        has_sample = self._scope.get_sample(name) is not None
        axes = [axis for axis, length in enumerate(shape) if length % batch_size == 0]
        for axis in sorted(axes, key=lambda axis: shape[axis] != batch_size):
            is_decidable = has_sample or (shape.count(batch_size), shape[axis]) == (1, batch_size)
            for stride in (shape[axis] // batch_size, 1) if is_decidable else ():
                self._select_first_copy(name, axis, stride)
        if name not in self._frame_names:
            raise SkipflowError(
                f"model output {name!r} of shape {list(shape)} has no batch axis, so it combines "
                f"the {batch_size} frames of a batch; export the model with a batch size of 1"
            )
        return self._frame_names[name]

    def _adapt_to_frame(self, node: onnx.NodeProto) -> onnx.NodeProto | None:
        """Return `node` for a batch of one, or None unless its batch axis is and stays axis 0."""
        if node.op_type in _PER_FRAME_OPS:
            return node
        scope, adapted = self._scope, rename_tensors(node, {})
        index = _SHAPE_OPERANDS.get(node.op_type, len(node.input))
        if index < len(node.input) and node.input[index] in scope.constants:
            shape = scope.constants[node.input[index]].array.copy()
            shape[:1] = np.where(shape[:1] == self._batch_size, 1, shape[:1])
            adapted.input[index] = self._add_constant(node.output[0], shape)
        names = scope.get_variable_inputs(node)
        shapes = [(self._batch_size, *scope.shapes[name][1:]) for name in names]
        with suppress(SkipflowError, UnrepresentableOutput):
            for index in (index for index, name in enumerate(node.output) if name):
                actual = scope.probe_node(adapted, index).shape
                if actual[:1] != (1,):
                    return None
                if node.op_type in _AXIS_MOVING_OPS or len(actual) != len(shapes[0]):
                    inputs = map(np.zeros, shapes, (scope.dtypes[name] for name in names))
                    expected = scope.probe_node(node, index, *inputs).shape
                    if expected != (self._batch_size, *actual[1:]):
                        return None
            return adapted
        return None

    def _import_shape_op(self, node: onnx.NodeProto) -> None:
        """Import Shape or Size with the exporter's batch size, which its consumers may assume."""
        scope, output = self._scope, node.output[0]
        node.output[0] = scope.create_name(output)
        self._import_node(node, "")
        factors = np.array([self._batch_size, *[1] * (len(scope.shapes[node.input[0]]) - 1)])
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        factors = factors[bounds.get("start") : bounds.get("end")]
        factors = np.array(factors if node.op_type == "Shape" else factors[0], np.int64)
        inputs = [node.output[0], self._add_constant(output, factors)]
        self._import_node(helper.make_node("Mul", inputs, [output], node.name), "")
        if output not in scope.constants:  # the shape depends on the input's values
            self._batched.add(output)

    def _ensure_batched(self, name: str) -> str:
        if name not in self._batched and name not in self._batch_names:
            self._batch_names[name] = self._gather(name, [0] * self._batch_size, axis=0)
        return self._batch_names.get(name, name)

    def _select_first_copy(self, name: str, axis: int, stride: int) -> None:
        """Define the frame of tensor `name`, if its copies are `stride` apart along `axis`."""
        indices = np.arange(self._scope.shapes[name][axis]).reshape(-1, self._batch_size, stride)
        first_copy, sample = indices[:, :1], self._scope.get_sample(name)
        if sample is not None and sample.dtype.kind in "biuf":
            repeated = sample.take(np.broadcast_to(first_copy, indices.shape).ravel(), axis)
            if not np.allclose(repeated, sample, rtol=1e-3, atol=1e-5, equal_nan=True):
                return
        if name not in self._frame_names:
            self._frame_names[name] = self._gather(name, first_copy.ravel(), axis)

    def _gather(self, name: str, indices: Any, axis: int) -> str:
        output = self._scope.create_name(name)
        inputs = [name, self._add_constant(name, np.array(indices, np.int64))]
        node = helper.make_node("Gather", inputs, [output], f"{name}/batch", axis=axis)
        self._import_node(node, _HOST_REASON)
        return output

    def _add_constant(self, prefix: str, array: np.ndarray) -> str:
        name = self._scope.create_name(prefix)
        self._scope.define(name, Constant(array))
        return name
