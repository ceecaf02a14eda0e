"""Checks that a design's integer graph is that of a given QONNX model."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from skipflow.design.design import Design
from skipflow.design.schema import encode_value
from skipflow.ir.graph import Graph, evaluate_nodes
from skipflow.util.errors import SkipflowError
from skipflow.util.files import compute_digest

_MAX_TIE_FRACTION = 1e-3  # of a tensor's values
_FLOAT_TOLERANCE = 1e-5  # of an output's largest magnitude


def hash_graphs(graphs: Iterable[Graph]) -> str:
    """Return a digest of what `graphs` compute, independent of node order and tensor names."""
    return compute_digest(map(_hash_graph, graphs))


def matches_model(design: Design, model_path: Path, bank_index: int = 0) -> bool:
    """Return whether bank `bank_index` of `design` computes the QONNX model at `model_path`.

    One model can have several graphs: dead channels are removed, and releases lower
    differently. Graphs that are not identical are therefore compared on a random frame.
    """
    # Imported here because a board that only deblurs may not have ONNX.
    from skipflow.compiler.frontend.importer import lower_model

    stored, lowered = design.bank_graphs[bank_index], lower_model(model_path)
    if _hash_graph(stored) == _hash_graph(lowered):
        return True
    if len(stored.inputs) != len(lowered.inputs) or len(stored.outputs) != len(lowered.outputs):
        return False
    shapes = [port.shape for port in stored.inputs]
    if shapes != [port.shape for port in lowered.inputs]:
        try:
            lowered = lower_model(model_path, design.max_size)
        except SkipflowError:
            return False
        if shapes != [port.shape for port in lowered.inputs]:
            return False
    return _have_equal_outputs(stored, lowered)


def _hash_graph(graph: Graph) -> str:
    digests = {port.name: f"{index} {port.shape}" for index, port in enumerate(graph.inputs)}
    for node in graph.nodes:
        arrays: dict[str, np.ndarray] = {}
        parts: list[str | bytes] = [json.dumps(encode_value(node.op, arrays))]
        for array in arrays.values():
            parts += [f"{array.dtype} {array.shape}", array.tobytes()]
        digests[node.output] = compute_digest([*parts, *(digests[name] for name in node.inputs)])
    return compute_digest(digests[name] for name in graph.outputs)


def _have_equal_outputs(stored: Graph, lowered: Graph) -> bool:
    """Return whether two graphs with equal inputs give the same outputs for a random frame."""
    rng = np.random.default_rng(0)
    inputs = [rng.uniform(-0.5, 1, (1, *port.shape)).astype(port.dtype) for port in stored.inputs]

    def name_inputs(graph: Graph) -> dict[str, np.ndarray]:
        return {port.name: values for port, values in zip(graph.inputs, inputs, strict=True)}

    expected = evaluate_nodes(lowered.nodes, name_inputs(lowered))
    pairs = zip(stored.outputs, lowered.outputs, strict=True)
    if stored.source_tensors:
        actual = evaluate_nodes(stored.nodes, name_inputs(stored), stored.outputs)
        return all(np.array_equal(actual[first], expected[second]) for first, second in pairs)
    actual = _evaluate_without_ties(stored, name_inputs(stored), [*expected.values()])
    return all(_is_close(actual[first], expected[second]) for first, second in pairs)


def _is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    tolerance = _FLOAT_TOLERANCE * float(np.abs(expected).max())
    return actual.shape == expected.shape and np.allclose(actual, expected, 0, tolerance)


def _evaluate_without_ties(
    graph: Graph, tensors: dict[str, np.ndarray], references: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """Run `graph`, and replace each integer tensor by a reference that differs only in ties.

    An earlier release ran some layers in float32 that are now exact. A few of their values round
    the other way, and a deep network would amplify that.
    """
    references = [values for values in references if values.dtype.kind == "i"]
    for node in graph.nodes:
        values = tensors[node.output] = node.op(*(tensors[name] for name in node.inputs))
        for reference in references if values.dtype.kind == "i" else ():
            if reference.shape == values.shape:
                errors = np.abs(reference.astype(np.int64) - values)
                if errors.max() <= 1 and errors.sum() <= 1 + _MAX_TIE_FRACTION * errors.size:
                    tensors[node.output] = reference
    return tensors
