"""The view of one ONNX node that its lowering function receives."""

from typing import Any, NoReturn

import numpy as np
import onnx

from skipflow.compiler.frontend.elementwise import to_fractions
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.tensor_table import reject_node
from skipflow.compiler.frontend.values import ChannelGroup, LoweredTensor, Unsupported
from skipflow.ir.graph import Origin
from skipflow.ir.integers import Shape
from skipflow.ir.layout import Layout


class NodeContext:
    """A node's attributes and inputs. In every method, `index` is the position of an input.

    Attributes:
        builder: Emits the nodes of the integer graph.
        is_size_dependent: A lowering sets this if its result is valid for one frame size only.
    """

    def __init__(self, scope: Scope, node: onnx.NodeProto) -> None:
        self.scope, self.node, self.builder, self.op_type = scope, node, scope.builder, node.op_type
        self.origin = Origin(node.name, node.op_type)
        self.is_size_dependent = False

    def reject(self, problem: str) -> NoReturn:
        """Raise `SkipflowError`, naming the node. `problem` states the cause and the fix."""
        reject_node(self.node, problem)

    def probe(self, output_index: int = 0) -> np.ndarray:
        """Run the node on the host, with samples as its variable inputs, and return one output."""
        return self.scope.probe_node(self.node, output_index)

    def get_attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name:
                value = onnx.helper.get_attribute_value(attribute)
                return value.decode(errors="replace") if isinstance(value, bytes) else value
        return default

    def get_name(self, index: int) -> str:
        """Return an input's ONNX name, or "" if the input is omitted."""
        return self.node.input[index] if index < len(self.node.input) else ""

    def get_producer(self, index: int, *op_types: str) -> "NodeContext | None":
        """Return the node that produces an input, if it has one of `op_types`."""
        node = self.scope.producers.get(self.get_name(index))
        return NodeContext(self.scope, node) if node and node.op_type in op_types else None

    def get_shape(self, index: int = 0) -> Shape:
        return self.scope.shapes[self.get_name(index)]

    def get_tensor(self, index: int = 0, layout: Layout | None = None) -> LoweredTensor:
        """Return an input, with this node added to its origins. See `Scope.get_lowered`."""
        tensor = self.scope.get_lowered(self.get_name(index), layout)
        return tensor.with_groups(*(group.add_origins(self.origin) for group in tensor.groups))

    def add_origin(self, group: ChannelGroup) -> ChannelGroup:
        """Return `group` with this node as its last origin, which names the next emitted node."""
        return group if group.origins[-1:] == (self.origin,) else group.add_origins(self.origin)

    def get_tensors(self) -> list[LoweredTensor]:
        """Return all inputs, requesting the layout of the first that is already lowered."""
        lowered = filter(None, map(self.scope.lowered.get, self.node.input))
        first = self.get_tensor(0, next((tensor.layout for tensor in lowered), None))
        indices = range(1, len(self.node.input))
        return [first, *(self.get_tensor(index, first.layout) for index in indices)]

    def get_feature_map(self) -> LoweredTensor:
        """Return the first input, as [N, C, H, W] or [N, C, W]."""
        if len(self.get_shape()) not in (3, 4):
            raise Unsupported("it is neither 1-D nor 2-D")
        return self.get_tensor(0, Layout("CHW" if len(self.get_shape()) == 4 else "CW"))

    def is_constant(self, index: int) -> bool:
        return self.get_name(index) in self.scope.constants

    def get_constant(self, index: int, default: Any = None) -> np.ndarray:
        """Return a constant input, or `default` if it is omitted. Else raise `Unsupported`."""
        if not self.get_name(index) and default is not None:
            return np.asarray(default)
        if not self.is_constant(index):
            raise Unsupported(f"its input {index} is not a constant")
        return self.scope.constants[self.get_name(index)].array

    def get_floats(self, index: int, default: Any = None) -> np.ndarray:
        """Return a constant input as float64. It must be finite, and a NaN rejects the node."""
        array = self.get_constant(index, default).astype(np.float64)
        if np.isnan(array).any():
            self.reject(f"input {index} contains NaN; check the trained model")
        if array.size == 0 or np.isinf(array).any():  # as an attention mask is
            raise Unsupported(f"its input {index} is empty or infinite")
        return array

    def get_fractions(self, index: int) -> np.ndarray:
        """Return a constant input, quantized or not, as exact fractions."""
        array = self.get_floats(index)
        _, integers, scales = self.scope.constants[self.get_name(index)]
        if integers is None:
            return to_fractions(array)
        return np.asarray(to_fractions(integers) * to_fractions(scales))
