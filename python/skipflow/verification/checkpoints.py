"""Finds the tensors at which a design can be compared with its ONNX model.

The model is lowered again, without optimization, which relates its tensors to those of an integer
graph. That graph's nodes are then matched to the design's by the ONNX nodes that they depend on.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from skipflow.compiler.channel_liveness import ChannelLiveness
from skipflow.compiler.frontend.elementwise import Affine
from skipflow.compiler.frontend.importer import ImportedModel
from skipflow.compiler.frontend.values import LoweredTensor
from skipflow.ir.add import Add
from skipflow.ir.boundary import Quantize
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph, Node
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.layout import Layout
from skipflow.ir.op import Activation, IntegerOp

_QUANTIZER_OPS = ("Quant", "IntQuant", "DequantizeLinear")
#: Converts an ONNX tensor to the graph tensor that represents it, whose shape is given.
Converter = Callable[[np.ndarray, Shape], np.ndarray]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """One tensor under its names in the model, in the newly lowered graph and in the design."""

    onnx_name: str
    lowered_name: str
    design_name: str
    convert: Converter
    is_integer: bool
    channel_mask: np.ndarray | None  # if the design lacks the constant and unread channels
    is_signed_bipolar: bool  # the design has -1 and 1, as earlier releases did, for 0 and 1

    def to_design(self, tensor: np.ndarray) -> np.ndarray:
        """Convert a tensor of the newly lowered graph to the design's form."""
        tensor = tensor if self.channel_mask is None else tensor[self.channel_mask]
        return 2 * tensor - 1 if self.is_signed_bipolar else tensor


def find_checkpoints(model: ImportedModel, design_graph: Graph) -> list[Checkpoint]:
    """Return each quantized tensor, host tensor and output that `design_graph` also has."""
    graph = model.graph
    design_names = _match_tensors(graph, design_graph)
    design_names |= zip(graph.outputs, design_graph.outputs, strict=True)
    shapes, design_shapes = graph.infer_shapes(), design_graph.infer_shapes()
    design_ops = {node.output: node.op for node in design_graph.nodes}
    get_live_masks = cache(lambda: ChannelLiveness(graph, {}, True).masks)
    sources, checkpoints = dict(_iter_sources(model)), []
    for node in graph.nodes:
        if (name := node.output) not in sources or name not in design_names:
            continue
        is_integer, shape = isinstance(node.op, IntegerOp | Quantize), shapes[name]
        design_name, mask = design_names[name], None
        if is_integer and shape != design_shapes[design_name]:
            mask = get_live_masks()[name]
            shape = (int(mask.sum()), *shape[1:])
        if shape == design_shapes[design_name]:
            onnx_name, convert = sources[name]
            ranges = [
                getattr(op, "output_range", None) for op in (node.op, design_ops.get(design_name))
            ]
            fields = convert, is_integer, mask, ranges == [IntRange(0, 1), IntRange(-1, 1)]
            checkpoints.append(Checkpoint(onnx_name, name, design_name, *fields))
    return checkpoints


def _iter_sources(model: ImportedModel) -> Iterator[tuple[str, tuple[str, Converter]]]:
    """Yield graph tensors' names, each with its ONNX tensor's name and a converter."""
    scope, nodes = model.scope, model.graph.nodes
    for onnx_name, name in scope.float_names.items():
        yield name, (onnx_name, lambda array, _shape: array)
    level_names = _find_level_tensors(nodes)
    for onnx_name, tensor in reversed(scope.lowered.items()):  # so that the earliest one is last
        group, *others = tensor.groups
        is_affine = not others and group.is_quantized and isinstance(group.chain[0], Affine)
        if is_affine and group.name in level_names and all(group.affine.slopes):
            yield group.name, (onnx_name, partial(_convert_to_levels, tensor))
    outputs = {node.name: node.output[0] for node in scope.producers.values()}
    for node in nodes:
        quantizers = [origin for origin in node.origins if origin.op_type in _QUANTIZER_OPS]
        if isinstance(op := node.op, Quantize) and quantizers:
            # Quantizing the reference's quantized values gives the reference's integers.
            convert = partial(lambda quantize, array, _shape: quantize(array), op)
            yield node.output, (outputs[quantizers[-1].name], convert)


def _find_level_tensors(nodes: tuple[Node, ...]) -> set[str]:
    """Return the tensors that hold quantizers' integers. Float32 cannot hold accumulators."""
    ranges: dict[str, IntRange] = {}
    for node in nodes:
        if isinstance(op := node.op, IntegerOp | Quantize):
            only_moves_values = all(ranges.get(name) == op.output_range for name in node.inputs)
            only_moves_values &= not isinstance(op, Conv | Add)
            if isinstance(op, Activation | Quantize) or only_moves_values:
                ranges[node.output] = op.output_range
    return set(ranges)


def _convert_to_levels(tensor: LoweredTensor, array: np.ndarray, shape: Shape) -> np.ndarray:
    (group,), layout = tensor.groups, Layout(tensor.layout.axes)
    slopes, offsets = np.array([group.affine.slopes, group.affine.offsets], float)[..., None, None]
    frame = layout.to_frame(array.reshape(layout.to_model_shape(shape)))
    levels = np.rint((frame - offsets) / slopes).clip(group.int_range.low, group.int_range.high)
    return np.ascontiguousarray(levels, group.int_range.dtype)


def _match_tensors(lowered: Graph, stored: Graph) -> dict[str, str]:
    """Return the name in `stored` of each tensor of `lowered` that both have."""
    names, stored_groups = dict[str, str](), _group_nodes(stored)
    shapes, stored_shapes = lowered.infer_shapes(), stored.infer_shapes()

    def find_largest(nodes: list[Node], tensor_shapes: Mapping[str, Shape]) -> str:
        return max((node.output for node in nodes), key=lambda name: math.prod(tensor_shapes[name]))

    for key, nodes in _group_nodes(lowered).items():
        others = stored_groups.get(key, [])
        if [type(node.op) for node in nodes] == [type(node.op) for node in others]:
            names |= {node.output: other.output for node, other in zip(nodes, others, strict=True)}
        elif others:  # one graph divides the layer into parts, and then concatenates them
            names[find_largest(nodes, shapes)] = find_largest(others, stored_shapes)
    return names


def _group_nodes(graph: Graph) -> dict[object, list[Node]]:
    """Group the nodes by the kind of their op, and by the ONNX nodes that they depend on."""
    ancestors = {port.name: frozenset[str]() for port in graph.inputs}
    groups = defaultdict[object, list[Node]](list)
    for node in graph.nodes:
        origin_names = frozenset(origin.name for origin in node.origins)
        ancestors[node.output] = origin_names.union(*(ancestors[name] for name in node.inputs))
        kind = IntegerOp if isinstance(node.op, IntegerOp) else type(node.op)
        groups[kind, ancestors[node.output]].append(node)
    return groups
