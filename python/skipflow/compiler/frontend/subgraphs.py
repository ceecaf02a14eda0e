"""Reads and renames a node's tensors, including those that its subgraphs capture."""

from collections.abc import Iterator, Mapping

import onnx


def list_inputs(node: onnx.NodeProto) -> list[str]:
    """Return the distinct tensors that `node` reads: its inputs, and then its captures."""
    names = [*node.input]
    for graph in _iter_subgraphs(node):
        local_names = list_local_names(graph)
        used = [name for inner in graph.node for name in list_inputs(inner)]
        used += [output.name for output in graph.output]
        names += [name for name in used if name not in local_names]
    return [*filter(None, dict.fromkeys(names))]


def list_local_names(graph: onnx.GraphProto) -> set[str]:
    """Return the tensors that `graph` itself defines."""
    names = {name for node in graph.node for name in node.output if name}
    return names | {item.name for item in graph.input} | {item.name for item in graph.initializer}


def rename_tensors(node: onnx.NodeProto, new_names: Mapping[str, str]) -> onnx.NodeProto:
    """Return a copy of `node` in which inputs, outputs and captures have their `new_names`."""
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    _rename_in_place(copy, new_names)
    return copy


def iter_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the nodes of `graph` and of all its subgraphs."""
    for node in graph.node:
        yield node
        for subgraph in _iter_subgraphs(node):
            yield from iter_nodes(subgraph)


def _rename_in_place(node: onnx.NodeProto, new_names: Mapping[str, str]) -> None:
    for names in (node.input, node.output):
        names[:] = [new_names.get(name, name) for name in names]
    for graph in _iter_subgraphs(node):
        captures = {name: new_names[name] for name in new_names.keys() - list_local_names(graph)}
        for inner in graph.node:
            _rename_in_place(inner, captures)
        for output in graph.output:
            output.name = captures.get(output.name, output.name)


def _iter_subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH)
