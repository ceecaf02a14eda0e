"""Compares a design's golden model with its ONNX model, one layer at a time."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from skipflow.compiler.frontend.importer import ImportedModel
from skipflow.hardware.ops import get_descriptor
from skipflow.ir.graph import Graph, Node, Origin, evaluate_nodes
from skipflow.ir.host import Host
from skipflow.ir.op import IntegerOp
from skipflow.verification.checkpoints import Checkpoint, find_checkpoints
from skipflow.verification.parameters import compare_weights
from skipflow.verification.reference import ReferenceModel, ReferenceTensors
from skipflow.verification.results import Difference, LayerComparison
from skipflow.verification.rounding import bound_rounding_error


class LayerComparer:
    """Accumulates the differences between `design_graph` and `model`.

    A layer's input is always the reference's, so that a difference does not reach later layers.

    Attributes:
        layers: The comparison of each layer.
        layers_by_tensor: The first layer that needs each tensor of `design_graph`.
        outputs: The difference of the outputs, when differences do propagate.
    """

    def __init__(self, model: ImportedModel, design_graph: Graph) -> None:
        self._model, self._design_graph = model, design_graph
        self._reference = ReferenceModel(model.scope.model)
        self._checkpoints = find_checkpoints(model, design_graph)
        self._design_nodes = _divide_graph(design_graph, [c.design_name for c in self._checkpoints])
        self._lowered_nodes = _divide_graph(
            model.graph, [c.lowered_name for c in self._checkpoints]
        )
        self.layers = [*map(self._create_layer, self._checkpoints, self._design_nodes)]
        pairs = reversed([*zip(self.layers, self._design_nodes, strict=True)])
        self.layers_by_tensor = {node.output: layer for layer, nodes in pairs for node in nodes}
        self.outputs = Difference()
        for name, description in compare_weights(model.graph, design_graph):
            self.layers_by_tensor[name].parameter_faults.append(description)

    def _create_layer(self, checkpoint: Checkpoint, nodes: Sequence[Node]) -> LayerComparison:
        origins = [origin for node in nodes for origin in node.origins]
        origins = origins or [Origin(checkpoint.onnx_name, "Dequantize")]
        main, *_ = [*_iter_main_origins(nodes), *origins]
        names = tuple(dict.fromkeys(origin.name for origin in origins))
        return LayerComparison(main.name, main.op_type, names, checkpoint.is_integer)

    def add_frame(self, inputs: Mapping[str, np.ndarray]) -> None:
        """Compare every layer on one frame. `inputs` has its tensors in the inputs' order."""
        ports = zip(self._model.graph.inputs, inputs.values(), strict=True)
        lowered = {port.name: np.asarray(frame, port.dtype) for port, frame in ports}
        reference = ReferenceTensors(self._model.scope, self._reference.compute_tensors(lowered))
        stored, graph = dict(inputs), self._design_graph
        exact_names = {checkpoint.onnx_name for checkpoint in self._checkpoints}
        propagated = evaluate_nodes(graph.nodes, inputs, graph.outputs)
        rows = zip(
            self._checkpoints, self.layers, self._design_nodes, self._lowered_nodes, strict=True
        )
        for checkpoint, layer, design_nodes, lowered_nodes in rows:
            name = checkpoint.design_name
            actual = evaluate_nodes(design_nodes, stored)[name]
            exact = evaluate_nodes(lowered_nodes, lowered)[checkpoint.lowered_name]
            values = reference.get_tensor(checkpoint.onnx_name)
            lowered[checkpoint.lowered_name] = checkpoint.convert(values, exact.shape)
            stored[name] = expected = checkpoint.to_design(lowered[checkpoint.lowered_name])
            if name in graph.outputs:
                self.outputs.add_frame(propagated[name], expected)
            mask = layer.model.add_frame(actual, expected)
            if not mask.any() or actual.shape != expected.shape or actual.dtype.kind not in "biuf":
                continue
            error = bound_rounding_error(reference, checkpoint.onnx_name, exact_names)
            ends = [checkpoint.convert(values + sign * error, exact.shape) for sign in (-1, 1)]
            low, high = map(checkpoint.to_design, np.sort(ends, axis=0))
            mask &= (low <= actual) & (actual <= high)
            # Rounding can explain only the model's exact result, unless the layer has float nodes.
            has_host_node = any(isinstance(node.op, Host) for node in design_nodes)
            if checkpoint.is_integer and not has_host_node:
                mask &= actual == checkpoint.to_design(exact)
            layer.model.rounding_count += int(mask.sum())


def _iter_main_origins(nodes: Sequence[Node]) -> Iterator[Origin]:
    """Yield the ONNX nodes of the convolutions in `nodes`, latest first."""
    for node in reversed(nodes):
        if isinstance(node.op, IntegerOp) and get_descriptor(node.op).is_compute_intensive:
            yield from node.origins[-1:]


def _divide_graph(graph: Graph, boundary_names: Sequence[str]) -> list[list[Node]]:
    """Return, for each of the tensors, the nodes that compute it from the earlier ones."""
    parts, known_names = [], set[str]()
    for boundary_name in boundary_names:
        needed_names, nodes = {boundary_name}, []
        for node in reversed(graph.nodes):
            if node.output in needed_names:
                needed_names |= set(node.inputs) - known_names
                nodes.append(node)
        parts.append(nodes[::-1])
        known_names.add(boundary_name)
    return parts
