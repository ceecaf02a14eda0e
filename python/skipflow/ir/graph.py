"""The graph: ops connected by named tensors."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skipflow.ir.boundary import Quantize
from skipflow.ir.host import Host
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.layout import Layout
from skipflow.ir.op import Op
from skipflow.ir.records import stored_record
from skipflow.util.errors import SkipflowError


@stored_record("Origin")
@dataclass(frozen=True)
class Origin:
    """A node of the ONNX model."""

    name: str
    op_type: str


@stored_record("Node")
@dataclass(frozen=True)
class Node:
    """An op with the names of its input and output tensors."""

    op: Op
    inputs: tuple[str, ...]
    output: str
    origins: tuple[Origin, ...]  # the ONNX nodes that this node implements

    @property
    def name(self) -> str:
        return self.origins[-1].name if self.origins else type(self.op).__name__


@stored_record("Port")
@dataclass(frozen=True)
class Port:
    """An input of the model."""

    name: str
    shape: Shape  # of the largest frame, without the batch
    dtype: str = "float32"
    value_range: IntRange | None = None  # the integers that FINN's datatype annotation allows
    value_step: int = 1  # between those integers; 2 for a bipolar input


@stored_record("SourceTensor")
@dataclass(frozen=True)
class SourceTensor:
    """The tensor of the ONNX model that the graph's tensor `name` represents.

    An integer tensor has a `layout`, and represents `(integer - zero_point) * scale`.
    """

    name: str
    digest: str  # of the ONNX tensor; see `hash_tensors`
    shape: Shape  # of `name` when it was lowered; a pass that changes it invalidates this record
    layout: Layout | None = None
    scale: float = 1.0
    zero_point: float = 0.0


@stored_record("Graph", fixed_size_node="fixed_by")
@dataclass(frozen=True)
class Graph:
    """A model lowered to integer ops, with float ops on the host where it needs them."""

    inputs: tuple[Port, ...]
    nodes: tuple[Node, ...]  # in topological order
    outputs: tuple[str, ...]
    fixed_size_node: str = ""  # an ONNX node that accepts only one frame size, if there is one
    source_tensors: tuple[SourceTensor, ...] = ()  # only in bank 0

    def infer_shapes(self, frames: Sequence[Shape] | None = None) -> dict[str, Shape]:
        """Return every tensor's shape, for input shapes `frames` (default: the largest)."""
        frames = frames or [port.shape for port in self.inputs]
        input_shapes = {
            port.name: (1, *shape) for port, shape in zip(self.inputs, frames, strict=True)
        }
        return infer_shapes(self.nodes, input_shapes)

    def get_live_tensors(self, done: int) -> set[str]:
        """Return the tensors that are still needed after the first `done` nodes have run."""
        return {*self.outputs, *(name for node in self.nodes[done:] for name in node.inputs)}

    def get_channel_axes(self, port: Port) -> set[int]:
        """Return the axes of the frames of `port` that are channels, and so have a fixed size."""
        ops = (node.op for node in self.nodes if port.name in node.inputs)
        layouts = (op.layout for op in ops if isinstance(op, Quantize) and op.row_count == 1)
        return {layout.axes.index("C") for layout in layouts if "C" in layout.axes}

    def rename_tensors_like(self, other: "Graph") -> "Graph":
        """Return a copy with the tensor names of `other`, which has the same structure."""
        pairs = zip(self.nodes, other.nodes, strict=True)
        nodes = tuple(replace(named, op=node.op, origins=node.origins) for node, named in pairs)
        fixed_size_node = self.fixed_size_node or other.fixed_size_node
        sources = self.source_tensors if self is other else ()
        return replace(other, nodes=nodes, fixed_size_node=fixed_size_node, source_tensors=sources)


def infer_shapes(nodes: Iterable[Node], input_shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """Return `input_shapes` extended with the output shape of each of `nodes`.

    Raises:
        SkipflowError: A node does not support the shapes of its inputs.
    """
    shapes = dict(input_shapes)
    for node in nodes:
        try:
            shapes[node.output] = node.op.infer_shape(*(shapes[name] for name in node.inputs))
        except ValueError as error:
            raise SkipflowError(f"unsupported size for node {node.name!r}: {error}") from error
        if min(shapes[node.output], default=1) < 1 and not isinstance(node.op, Host):
            shape = shapes[node.output]
            raise SkipflowError(f"too small for node {node.name!r}, whose output would be {shape}")
    return shapes


def evaluate_nodes(
    nodes: Sequence[Node], tensors: Mapping[str, np.ndarray], keep: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """Run the golden model.

    Args:
        nodes: The nodes to run, in topological order.
        tensors: The values of their inputs, by name.
        keep: If set, every other tensor is freed after its last use.

    Returns:
        `tensors`, extended with the outputs of `nodes`.
    """
    values = dict(tensors)
    last_uses = {name: node for node in nodes for name in node.inputs}
    for node in nodes:
        values[node.output] = node.op(*(values[name] for name in node.inputs))
        for name in set(node.inputs) if keep is not None else ():
            if last_uses[name] is node and name not in (keep or ()):
                del values[name]
    return values
