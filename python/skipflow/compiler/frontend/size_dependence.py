"""Tracks which tensors were lowered or folded with a value that depends on the frame size.

Lowering sees only the maximum frame size. If an output depends on a value that was computed from
that size, the design is valid for that size alone.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.subgraphs import list_inputs, rename_tensors
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.boundary import Quantize
from skipflow.ir.graph import Graph
from skipflow.ir.host import Host, ResizableHost
from skipflow.ir.op import Op
from skipflow.util.errors import SkipflowError

SHAPE_OPS = ("Shape", "Size")
_ELEMENTWISE_OPS = ("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Cast", "Floor", "Ceil", "Identity")
_INDEXING_OPS = ("Gather", "Slice", "Split", "Squeeze", "Unsqueeze", "Reshape", "Transpose")
# Host nodes that a later Conv or DequantizeLinear may absorb. They keep the order of the axes.
_ABSORBED_OPS = ("Pad", "QuantizeLinear", "Clip")
# The index of an op's first input whose values, and not only its shape, decide the output's shape.
_FIRST_SHAPE_OPERAND = {
    **dict.fromkeys(("NonZero", "Unique", "NonMaxSuppression", "Range", "ConstantOfShape"), 0),
    **dict.fromkeys(("Compress", "Slice", "Split", "TopK", "Reshape", "Expand", "Tile"), 1),
    **dict.fromkeys(("Pad", "Resize", "Upsample", "OneHot"), 1),
}


class Dependency(NamedTuple):
    """A node that reads the frame size.

    If `port` is set, the node reads only that input's `axis`, which may prove to be its channels.
    """

    node_index: int
    node_name: str
    port: str = ""
    axis: int = 0


class SizeDependence:
    """The dependencies of each ONNX tensor, and of each element of a folded shape vector."""

    def __init__(self, port_names: Iterable[str]) -> None:
        self._port_names = set(port_names)
        self._by_tensor: dict[str, set[Dependency]] = {}
        self._by_element: dict[str, dict[Dependency, np.ndarray]] = {}  # boolean masks
        self._data_dependent: set[str] = set()
        self._node_count = 0

    def is_data_dependent(self, name: str) -> bool:
        """Return whether tensor `name`'s shape may depend on input values, so cannot be folded."""
        return name in self._data_dependent

    def is_size_dependent(self, name: str) -> bool:
        """Return whether tensor `name` was lowered or folded with a value of the frame size."""
        return bool(self._collect_dependencies([name]))

    def record_resizable(self, node: onnx.NodeProto) -> None:
        """Record a host node that reads the frame size at run time."""
        self._by_tensor[node.output[0]] = self._collect_dependencies(node.input[:1])
        if self.is_data_dependent(node.input[0]):
            self._data_dependent.add(node.output[0])

    def record_variable(self, context: NodeContext, on_host: bool) -> None:
        """Record a node that was lowered or, with `on_host`, assigned to the host."""
        node = context.node
        dependencies = self._collect_dependencies(node.input)
        if context.is_size_dependent or (on_host and node.op_type not in _ABSORBED_OPS):
            dependencies.add(self._create_dependency(context))
        self._by_tensor |= dict.fromkeys(node.output, dependencies)
        if node.op_type in SHAPE_OPS:
            return
        shaping_inputs = list_inputs(node)[: 1 if node.op_type.startswith("Scatter") else None]
        operands = node.input[_FIRST_SHAPE_OPERAND.get(node.op_type, len(node.input)) :]
        has_variable_operand = not all(name in context.scope.constants for name in operands if name)
        if has_variable_operand or self._data_dependent.intersection(shaping_inputs):
            self._data_dependent.update(filter(None, node.output))
        self._data_dependent.update(_find_dynamic_control_flow_outputs(context))

    def record_rewrite(self, node: onnx.NodeProto, constants: Iterable[str]) -> None:
        """Record that the replacement of `node` was derived from the values of `constants`."""
        dependencies = self._collect_dependencies(constants)
        for name in node.output:
            self._by_tensor[name] = self._by_tensor.get(name, set()) | dependencies

    def record_constant(self, context: NodeContext) -> None:
        """Record a node that was folded. Dependency masks are propagated by running it."""
        node, shapes = context.node, context.scope.shapes
        if node.op_type in SHAPE_OPS:
            self._record_shape(context)
            return
        if node.op_type == "Concat" or node.op_type in _ELEMENTWISE_OPS:
            operands = list(node.input)
        else:
            operands = node.input[: int(node.op_type in _INDEXING_OPS)]
        dependencies = self._collect_dependencies(
            list_inputs(node) if not operands else node.input[len(operands) :]
        )
        dependencies.update(*(self._by_tensor.get(name, ()) for name in operands))
        self._by_tensor |= dict.fromkeys(node.output, dependencies)
        for dependency in {key for name in operands for key in self._by_element.get(name, ())}:
            masks = {}
            for name in operands:
                mask = self._by_element.get(name, {}).get(dependency, np.False_)
                masks[name] = np.broadcast_to(mask, shapes[name])
            for index, name in enumerate(node.output):
                if node.op_type in _ELEMENTWISE_OPS:
                    mask = np.any(np.broadcast_arrays(*masks.values()), axis=0)
                else:
                    inputs = {key: Constant(masks[key].astype(np.int64)) for key in masks}
                    mask = context.scope.evaluate_constant(node, index, inputs) != 0
                if mask.any():
                    self._by_element.setdefault(name, {})[dependency] = mask

    def find_fixing_node(self, graph: Graph, output_names: Iterable[str]) -> str:
        """Return the name of a node that restricts `graph` to one frame size, or "" if none does.

        Args:
            graph: The lowered model.
            output_names: Its outputs, by their ONNX names.
        """
        channel_axes = {port.name: graph.get_channel_axes(port) for port in graph.inputs}
        for dependency in sorted(self._collect_dependencies(output_names)):
            if dependency.axis not in channel_axes.get(dependency.port, ()):
                return dependency.node_name
        return next((node.name for node in graph.nodes if _has_static_shape(node.op)), "")

    def _create_dependency(self, context: NodeContext) -> Dependency:
        self._node_count += 1
        return Dependency(self._node_count, context.node.name)

    def _collect_dependencies(self, names: Iterable[str]) -> set[Dependency]:
        tables = self._by_tensor, self._by_element
        return set().union(*(table.get(name, ()) for name in names for table in tables))

    def _record_shape(self, context: NodeContext) -> None:
        source, output = context.get_name(0), context.node.output[0]
        start, end = context.get_attribute("start", 0), context.get_attribute("end")
        axes = np.arange(len(context.get_shape()))[start:end]
        dependency = self._create_dependency(context)
        masks: dict[Dependency, np.ndarray] = {}
        for axis in axes.tolist():
            if (port_axis := self._trace_axis(context.scope, source, axis)) is not None:
                key = dependency._replace(port=port_axis[0], axis=port_axis[1])
                masks[key] = masks.get(key, False) | (axes == axis)
        self._by_tensor[output] = set(self._by_tensor.get(source, ()))
        if context.node.op_type == "Size":
            self._by_tensor[output].update(masks)
        else:
            self._by_element[output] = masks

    def _trace_axis(self, scope: Scope, name: str, axis: int) -> tuple[str, int] | None:
        """Return the `port` and `axis` of a Dependency on `axis` of tensor `name`.

        The result is None for a batch or channel axis, whose length never changes.
        """
        if name in scope.constants:
            return None
        if name in self._port_names:
            return (name, axis - 1) if axis else None
        if tensor := scope.lowered.get(name):
            is_static = not axis or (not tensor.layout.flat and tensor.layout.axes[axis - 1] == "C")
            return None if is_static else ("", 0)
        if (host := scope.host_quantized.get(name)) and host.source != name:
            return self._trace_axis(scope, host.source, host.permutation[axis])
        if (producer := scope.producers[name]).op_type in _ABSORBED_OPS:
            return self._trace_axis(scope, producer.input[0], axis)
        return "", 0


def _find_dynamic_control_flow_outputs(context: NodeContext) -> list[str]:
    """Return the outputs of an If or Loop on the host whose shapes may depend on input values."""
    scope, node = context.scope, context.node
    outputs = {index: name for index, name in enumerate(node.output) if name not in scope.inlined}
    if node.op_type == "Loop":
        # A carried value is static if a constant number of iterations has preserved its shape.
        initial = dict(enumerate(node.input[2:] if context.is_constant(0) else ()))
        shapes = {index: scope.shapes[name] for index, name in initial.items()}
        return [name for index, name in outputs.items() if shapes.get(index) != scope.shapes[name]]
    if node.op_type != "If":
        return []
    branches = [rename_tensors(node, {}) for _ in range(2)]
    for branch, condition in zip(branches, (False, True), strict=True):
        branch.input[0] = scope.create_name(node.input[0])
        scope.define(branch.input[0], Constant(np.array(condition)))
    try:
        pairs = {
            name: [scope.probe_node(branch, index) for branch in branches]
            for index, name in outputs.items()
        }
    except SkipflowError:  # the condition guards a branch that the samples cannot run
        return [*outputs.values()]
    return [name for name, (first, second) in pairs.items() if first.shape != second.shape]


def _has_static_shape(op: Op) -> bool:
    """Return whether `op` is a host node, or a quantizer with parameters for each pixel."""
    if not isinstance(op, Quantize):
        return isinstance(op, Host) and not isinstance(op, ResizableHost)
    lengths = np.broadcast(op.scale, op.zero_point).shape
    pairs = zip(op.layout.axes[::-1], lengths[::-1], strict=False)
    return any(axis != "C" and length > 1 for axis, length in pairs)
