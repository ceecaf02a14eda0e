"""Chooses the tensors to quantize, so that all layers of a float model form one FPGA segment."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import onnx
from onnx import helper

from skipflow.training.optimization.float_model import LAYER_OPS, list_layers, replace_items

#: These only move or select values, so their output is quantized if their first input is.
_MOVING_OPS = (
    *("Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Identity", "Slice", "Split"),
    *("Gather", "MaxPool", "GlobalMaxPool", "DepthToSpace", "Pad", "Resize", "Upsample"),
)
_EXACT_MODES = (b"constant", b"nearest", b"DCR", b"CRD")
_AVERAGING_OPS = ("AveragePool", "GlobalAveragePool", "ReduceMean")
_SPATIAL_OPS = (*LAYER_OPS, *_MOVING_OPS, *_AVERAGING_OPS, "Concat")  # not elementwise


class Site(NamedTuple):
    """Tensors that share one quantizer, because a Concat joins them."""

    markers: list[str]  # the outputs of the Identity nodes that stand for the quantizer
    is_input: bool  # whether no layer precedes one of the tensors
    feeds_layer: bool  # whether a layer reads it, and not only joins and pools


class MarkedModel(NamedTuple):
    """A float model with an Identity node at each position of an activation quantizer."""

    model: onnx.ModelProto
    sites: list[Site]
    outer_layers: set[str]  # the names of the layers that no other precedes, or no other follows


def mark_quantizers(model: onnx.ModelProto) -> MarkedModel:
    """Return a copy of the result of `load_float_model`, with its quantizers' positions."""
    model, layers = deepcopy(model), list_layers(model)
    graph, layer_names = model.graph, {node.name for node in layers}
    producers = {name: node for node in graph.node for name in node.output}
    # A tensor's origin is the nearest tensor of which it is an elementwise function.
    origins = {port.name: port.name for port in graph.input}
    before_layer, after_layer = _find_layer_dependencies(graph, layer_names), set[str]()
    operands = [node.input[0] for node in layers]
    for node in graph.node:
        inputs = [name for name in node.input if name in origins]
        sources = {origins[name] for name in inputs}
        if not inputs or node.op_type in ("Shape", "Size"):
            continue
        is_join = node.op_type in ("Add", "Sub", "Mul") and len(sources) > 1
        # The host can compute a join that no layer follows, without rounding.
        is_integer = (is_join and node.output[0] in before_layer) or node.op_type in _AVERAGING_OPS
        if is_integer and after_layer.intersection(inputs):
            operands += inputs
        is_origin = is_join or node.op_type in _SPATIAL_OPS
        origins |= {name: name if is_origin else min(sources) for name in node.output}
        if node.name in layer_names or after_layer.intersection(inputs):
            after_layer.update(node.output)

    def find_sources(name: str) -> Iterator[str]:
        """Yield the tensors whose values `name` consists of."""
        node = producers.get(name)
        if node and node.op_type == "Concat" and name in after_layer:
            for input_name in filter(origins.__contains__, node.input):
                yield from find_sources(input_name)
        elif node and _is_moving(node) and name in after_layer:
            yield from find_sources(node.input[0])
        else:
            yield name

    groups: list[set[str]] = []
    for name in operands:
        group = set(find_sources(name))
        group = group.union(*filter(group.intersection, groups))
        groups = [*filter(group.isdisjoint, groups), group]
    layer_sources = {name for node in layers for name in find_sources(node.input[0])}
    markers = {name: f"{name}/quantized" for group in groups for name in sorted(group)}
    sites = [
        Site(
            [markers[name] for name in sorted(group)],
            not group <= after_layer,
            bool(group & layer_sources),
        )
        for group in groups
    ]
    outer_layers = {node.name for node in layers if node.input[0] not in after_layer}
    outer_layers |= {node.name for node in layers if node.output[0] not in before_layer}
    _insert_markers(graph, markers)
    return MarkedModel(model, sites, outer_layers)


def _is_moving(node: onnx.NodeProto) -> bool:
    modes = (attribute.s for attribute in node.attribute if attribute.name == "mode")
    return node.op_type in _MOVING_OPS and all(mode in _EXACT_MODES for mode in modes)


def _find_layer_dependencies(graph: onnx.GraphProto, layer_names: set[str]) -> set[str]:
    """Return the tensors on which a layer depends."""
    names: set[str] = set()
    for node in reversed(graph.node):
        if node.name in layer_names or names.intersection(node.output):
            names.update(node.input)
    return names


def _insert_markers(graph: onnx.GraphProto, markers: dict[str, str]) -> None:
    """Insert an Identity between each key of `markers` and its consumers."""

    def create_markers(names: list[str]) -> list[onnx.NodeProto]:
        pairs = ((name, markers[name]) for name in names if name in markers)
        return [helper.make_node("Identity", [name], [marker], marker) for name, marker in pairs]

    nodes = create_markers([port.name for port in graph.input])
    for node in graph.node:
        node.input[:] = [markers.get(name, name) for name in node.input]
        nodes += [node, *create_markers([*node.output])]
    replace_items(graph.node, nodes)
