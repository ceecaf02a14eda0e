from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from skipflow.compiler.equivalence import matches_model
from skipflow.ir.requant import Requant


@pytest.mark.parametrize(
    ("offset_error", "is_earlier_release", "expected"),
    [("1/3000", True, True), ("1/3000", False, False), ("1/20", True, False)],
)
def test_only_earlier_release_may_round_ties_differently(
    tmp_path, offset_error, is_earlier_release, expected
):
    shape, quantizer = (4, 64, 64), QuantizerRange()
    path = write_random_chain(tmp_path / "m.onnx", shape, quantizer, [ConvSpec(8, bias=1)] * 3)
    design = skipflow.compile_model(path, dsp=6)
    (graph,) = design.bank_graphs
    nodes = list(graph.nodes)
    index, node = [item for item in enumerate(nodes) if isinstance(item[1].op, Requant)][1]
    offsets = tuple(offset + Fraction(offset_error) for offset in node.op.offsets)
    nodes[index] = replace(node, op=replace(node.op, offsets=offsets))
    sources = () if is_earlier_release else graph.source_tensors
    stored = replace(design, bank_graphs=(replace(graph, nodes=(*nodes,), source_tensors=sources),))
    frames = np.random.default_rng(0).uniform(-0.5, 1, (1, *shape))
    outputs = [skipflow.run(item, frames).outputs for item in (design, stored)]
    assert not np.array_equal(*outputs)
    assert matches_model(stored, path) == expected
