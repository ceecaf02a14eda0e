"""Converts an ONNX file to an integer graph."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import numpy_helper

from skipflow.compiler.frontend import load
from skipflow.compiler.frontend.datatypes import read_annotations, to_integer_constant
from skipflow.compiler.frontend.node_importer import NodeImporter
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.size_dependence import SizeDependence
from skipflow.compiler.frontend.source_tensors import find_source_tensors
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.graph import Graph, Node, Port
from skipflow.ir.integers import Shape
from skipflow.util.errors import SkipflowError, summarize_error, suppress_warnings

logger = logging.getLogger(__name__)


class ImportedModel(NamedTuple):
    """A model's integer graph, and the symbol table that relates it to the ONNX tensors."""

    graph: Graph
    scope: Scope


def lower_model(
    path: Path,
    max_size: tuple[int, int] | None = None,
    examples: Mapping[str | int, Shape] | None = None,
) -> Graph:
    """Return the graph of `import_model`, which has the same arguments and exceptions."""
    return import_model(path, max_size, examples).graph


@suppress_warnings()
def import_model(
    path: Path,
    max_size: tuple[int, int] | None = None,
    examples: Mapping[str | int, Shape] | None = None,
) -> ImportedModel:
    """Lower a quantized ONNX model to an integer graph.

    Args:
        path: The ONNX file.
        max_size: The maximum frame height and width. It overrides the model's input size.
        examples: Frame shapes, by input name or index, for dimensions that are symbolic.

    Returns:
        The graph, in which unsupported nodes are `Host` ops, and its symbol table.

    Raises:
        SkipflowError: The file is unreadable, or a node, input or output is invalid.
    """
    model = load.load_model(path)
    ports, batch_size = load.read_ports(path, model, max_size, examples or {})
    result, has_resizable_nodes = _lower_nodes(path, model, ports, batch_size, is_resizable=False)
    if max_size and result.graph.fixed_size_node and has_resizable_nodes:
        # More host nodes are worthwhile only if the design then accepts smaller frames.
        resizable, _ = _lower_nodes(path, model, ports, batch_size, is_resizable=True)
        result = result if resizable.graph.fixed_size_node else resizable
    logger.info("Lowered %s to %d nodes", path, len(result.graph.nodes))
    return result


def _lower_nodes(
    path: Path, model: onnx.ModelProto, ports: list[Port], batch_size: int, is_resizable: bool
) -> tuple[ImportedModel, bool]:
    """Return the result and `has_resizable_nodes`. See `NodeImporter`."""
    scope, dependence = Scope(model, ports), SizeDependence(port.name for port in ports)
    _define_initializers(scope)
    importer = NodeImporter(scope, dependence, batch_size, is_resizable)
    for node in model.graph.node:
        importer.import_node(node)
    output_names = [*map(importer.batch_adapter.get_output_name, _select_outputs(scope))]
    outputs = tuple(map(scope.ensure_on_host, output_names))
    graph = Graph((*ports,), _remove_dead_nodes(scope.builder.nodes, outputs), outputs)
    graph = replace(graph, source_tensors=find_source_tensors(path, scope, graph))
    graph = replace(graph, fixed_size_node=dependence.find_fixing_node(graph, output_names))
    return ImportedModel(graph, scope), importer.has_resizable_nodes


def _define_initializers(scope: Scope) -> None:
    annotations = read_annotations(scope.model.graph)
    for tensor in scope.model.graph.initializer:
        try:
            array = numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError) as error:
            cause = f"tensor {tensor.name!r} is corrupt ({summarize_error(error)})"
            raise SkipflowError(f"{cause}; export the model again") from error
        is_integer = tensor.name in annotations
        scope.define(tensor.name, to_integer_constant(array) if is_integer else Constant(array))


def _select_outputs(scope: Scope) -> list[str]:
    """Return the model's output names, without the metadata of Brevitas' QuantTensors.

    Brevitas exports a QuantTensor as six outputs: value, scale, zero-point, bit width, and two
    boolean flags. Any other constant output is an error, because the graph cannot return it.
    """
    names = [output.name for output in scope.model.graph.output]
    arrays = {name: scope.constants[name].array for name in names if name in scope.constants}
    flags = {name for name, array in arrays.items() if array.dtype == bool and array.size == 1}
    ends = [end for end in range(6, len(names) + 1) if flags.issuperset(names[end - 2 : end])]
    for index, name in enumerate(names):
        if name not in scope.shapes:
            raise SkipflowError(f"model output {name!r} is undefined; export the model again")
        if name in scope.inlined:
            raise SkipflowError(
                f"model output {name!r} is a sequence or has a type that NumPy lacks; export the "
                "model with a tensor of a standard type as that output"
            )
        if name in arrays and not any(end - 5 <= index < end for end in ends):
            raise SkipflowError(
                f"model output {name!r} is a constant or a tensor's shape, which a design cannot "
                "return; export the model without that output"
            )
    return [name for name in names if name not in arrays]


def _remove_dead_nodes(nodes: list[Node], outputs: tuple[str, ...]) -> tuple[Node, ...]:
    live_tensors = set(outputs)
    for node in reversed(nodes):
        if node.output in live_tensors:
            live_tensors.update(node.inputs)
    return tuple(node for node in nodes if node.output in live_tensors)
