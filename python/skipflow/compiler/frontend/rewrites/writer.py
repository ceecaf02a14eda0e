"""Collects the nodes that replace one node."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.values import Constant


class NodeWriter(NodeContext):
    """The context of the node to replace, and its replacement `nodes` in topological order."""

    def __init__(self, scope: Scope, node: onnx.NodeProto) -> None:
        super().__init__(scope, node)
        self.nodes: list[onnx.NodeProto] = []

    def add_node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add an auxiliary node, and return the name of its output."""
        output = self.scope.create_name(self.node.output[0])
        name = f"{self.node.name}/{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
        return output

    def add_main_node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add the node that keeps the replaced node's name in reports."""
        output = self.add_node(op_type, *inputs, **attributes)
        self.nodes[-1].name = self.node.name
        return output

    def add_constant(self, value: Constant | np.ndarray) -> str:
        name = self.scope.create_name(self.node.output[0])
        self.scope.define(name, value if isinstance(value, Constant) else Constant(value))
        return name

    def move_channels_first(self, name: str, rank: int) -> str:
        return self.add_node("Transpose", name, perm=[0, rank - 1, *range(1, rank - 1)])

    def move_channels_last(self, name: str, rank: int) -> str:
        return self.add_node("Transpose", name, perm=[0, *range(2, rank), 1])

    def get_attributes(self, *excluded: str) -> dict[str, Any]:
        """Return the replaced node's attributes, except for `excluded` and empty lists."""
        items = (item for item in self.node.attribute if item.name not in excluded)
        values = {item.name: helper.get_attribute_value(item) for item in items}
        return {name: value for name, value in values.items() if value != []}

    def finish(self) -> None:
        """Make the last node produce the replaced node's first output."""
        self.nodes[-1].output[0] = self.node.output[0]
