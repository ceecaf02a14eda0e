"""Finds where a segment of a design connects to the ONNX model that was compiled."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from skipflow.design.design import Design, Segment
from skipflow.hardware.layer import Tensor
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.graph import Graph, Node, Port, SourceTensor
from skipflow.util.errors import SkipflowError


@dataclass(frozen=True)
class Boundary:
    """The conversions between a segment's streams and float tensors of the ONNX model.

    Attributes:
        inputs: The Quantize node of each input stream.
        outputs: The Dequantize nodes of each output stream.
        sources: The ONNX tensor of each float tensor that those nodes read or write, by name.
    """

    inputs: list[Node]
    outputs: list[list[Node]]
    sources: dict[str, SourceTensor]


def get_source_tensors(graph: Graph) -> dict[str, SourceTensor]:
    """Return the ONNX tensors that `graph` still computes, by their names in `graph`."""
    shapes = graph.infer_shapes()
    return {item.name: item for item in graph.source_tensors if shapes.get(item.name) == item.shape}


def find_boundary(design: Design, segment: Segment) -> Boundary:
    """Return the boundary of `segment` in the first weight bank of `design`.

    Raises:
        SkipflowError: A stream of the segment is no tensor of the ONNX model.
    """
    graph, (network,) = design.bank_graphs[0], replace(design, segments=(segment,)).networks
    sources, producers = get_source_tensors(graph), {node.output: node for node in graph.nodes}
    outside = graph.nodes[: segment.start] + graph.nodes[segment.stop :]

    def get_source(name: str) -> SourceTensor:
        if name not in sources:
            layer = producers[name].name
            raise SkipflowError(f"the result of {layer!r} is not a quantized tensor of the model")
        return sources[name]

    def add_float_tensor(tensor: Tensor) -> str:
        """Define the float form of an integer tensor that no conversion connects to the host."""
        source, name = get_source(tensor.name), f"{tensor.name}:float"
        assert source.layout
        sources[name] = SourceTensor(
            name, source.digest, source.layout.to_model_shape(tensor.shape)
        )
        return name

    def find_quantizer(tensor: Tensor) -> Node:
        if isinstance((node := producers[tensor.name]).op, Quantize):
            get_source(node.inputs[0])
            return node
        name, source = add_float_tensor(tensor), get_source(tensor.name)
        assert source.layout
        if source.layout.flat and math.prod(tensor.shape[1:]) > 1:
            raise SkipflowError(f"the result of {node.name!r} is only a flattened tensor")
        layout = (
            replace(source.layout, axes="C", flat=False) if source.layout.flat else source.layout
        )
        op = Quantize(source.scale, source.zero_point, tensor.value_range, layout)
        return Node(op, (name,), tensor.name, ())

    def find_dequantizers(tensor: Tensor) -> list[Node]:
        consumers = [node for node in outside if tensor.name in node.inputs]
        nodes = [node for node in consumers if isinstance(node.op, Dequantize)]
        if len(nodes) == len(consumers) and all(node.output in sources for node in nodes):
            return nodes
        name, source = add_float_tensor(tensor), get_source(tensor.name)
        assert source.layout
        slope, channel_count = Fraction(source.scale), tensor.shape[0]
        offsets = (-Fraction(source.zero_point) * slope,) * channel_count
        op = Dequantize((slope,) * channel_count, offsets, False, source.layout)
        return [Node(op, (tensor.name,), name, ())]  # the model derives the other consumers' inputs

    inputs = list(map(find_quantizer, network.inputs))
    outputs = list(map(find_dequantizers, network.outputs))
    names = [node.inputs[0] for node in inputs] + [
        node.output for nodes in outputs for node in nodes
    ]
    return Boundary(inputs, outputs, {name: sources[name] for name in names})


def extract_design(design: Design, segment: Segment) -> Design:
    """Return a design of only `segment` in the first bank, whose ports are the segment's boundary.

    Raises:
        SkipflowError: As for `find_boundary`.
    """
    boundary = find_boundary(design, segment)
    names = dict.fromkeys(node.inputs[0] for node in boundary.inputs)
    ports = tuple(Port(name, boundary.sources[name].shape[1:]) for name in names)
    dequantizers = [node for nodes in boundary.outputs for node in nodes]
    original = design.bank_graphs[0]
    graph = Graph(
        ports,
        (*boundary.inputs, *original.nodes[segment.start : segment.stop], *dequantizers),
        tuple(node.output for node in dequantizers),
        original.fixed_size_node,
        tuple(boundary.sources.values()),
    )
    start = len(boundary.inputs)
    segment = replace(segment, start=start, stop=start + segment.stop - segment.start)
    return replace(design, bank_graphs=(graph,), segments=(segment,))
