"""Removal of constant and unread channels, on integer graphs that are built directly."""

from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from skipflow.compiler.channel_bounds import compute_channel_bounds
from skipflow.compiler.dead_channels import remove_dead_channels
from skipflow.compiler.frontend.importer import lower_model
from skipflow.ir.add import Add
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.channels import Concat, Slice
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph, Node, Port, evaluate_nodes
from skipflow.ir.integers import IntRange
from skipflow.ir.pool import Pool
from skipflow.ir.requant import Requant
from skipflow.ir.resample import Crop, Upsample
from skipflow.ir.threshold_table import ThresholdTable

VALUES, CHANNELS, SIZE = IntRange(-4, 3), 6, 5


class GraphBuilder:
    def __init__(self):
        self.nodes = [Node(Quantize(1.0, 0.0, VALUES), ("x",), "t0", ())]

    def add(self, op, *inputs):
        self.nodes.append(Node(op, inputs, f"t{len(self.nodes)}", ()))
        return self.nodes[-1].output

    def add_requant(self, sums, slopes, offsets):
        terms = (tuple(map(Fraction, values)) for values in (slopes, offsets))
        return self.add(Requant(*terms, self.nodes[-1].op.output_range, VALUES), sums)

    def build(self, name):
        output = self.add(Dequantize((Fraction(1, 3),), (Fraction(1, 7),), False), name)
        return Graph((Port("x", (CHANNELS, SIZE, SIZE)),), tuple(self.nodes), (output,))


def add_random_conv(builder, rng, source, groups=1):
    size, pad = rng.choice([(1, 0), (3, 1)])
    weights = rng.integers(-2, 3, (CHANNELS, CHANNELS // groups, size, size))
    weights *= (rng.random((CHANNELS, 1, 1, 1)) < 0.8) & (
        rng.random((weights.shape[1], 1, 1)) < 0.7
    )
    pad_value = int(rng.choice([-4, 0]))
    return builder.add(Conv(weights, (int(pad),) * 4, pad_value, VALUES, groups=groups), source)


def add_random_activation(builder, rng, sums):
    if rng.random() < 0.6:
        slopes = rng.choice([0, 0.25, -0.25, 0.5, 2**-12], CHANNELS)
        return builder.add_requant(sums, slopes, rng.choice([-99, 0, 0.5, 1], CHANNELS))
    sum_range, row_count = builder.nodes[-1].op.output_range, rng.choice([1, CHANNELS])
    thresholds = np.sort(rng.integers(sum_range.low, sum_range.high + 1, (row_count, 4)))
    outputs = rng.integers(-4, 4, (row_count, 5))
    return builder.add(ThresholdTable(thresholds, outputs, sum_range, VALUES), sums)


def build_random_graph(rng):
    builder, names = GraphBuilder(), ["t0"]
    for kind in rng.choice(["conv", "conv", "groups", "add", "pool", "route", "resample"], 7):
        last, other = names[-1], str(rng.choice(names))
        if kind in ("conv", "groups"):
            groups = int(rng.choice([2, CHANNELS, CHANNELS])) if kind == "groups" else 1
            name = add_random_activation(builder, rng, add_random_conv(builder, rng, last, groups))
        elif kind == "add":
            sums = builder.add(Add(rng.integers(-2, 3, (2, CHANNELS)), (VALUES,) * 2), last, other)
            name = add_random_activation(builder, rng, sums)
        elif kind == "pool":
            pool = Pool(rng.random() < 0.5, (3, 3), (1,) * 4, (1, 1), -4, VALUES)
            name = add_random_activation(builder, rng, builder.add(pool, last))
        elif kind == "route":
            start, joined = int(rng.integers(CHANNELS)), builder.add(Concat(VALUES), other, last)
            name = builder.add(Slice(start, start + CHANNELS, VALUES), joined)
        else:
            enlarged = builder.add(Upsample((2, 2), "", VALUES), last)
            name = builder.add(Crop((1, 0, 0, 1), (2, 2), VALUES), enlarged)
        names.append(name)
    return builder.build(add_random_conv(builder, rng, names[-1]))


def count_channels(graph):
    shapes = graph.infer_shapes()
    return [shapes[node.output][0] for node in graph.nodes]


def test_random_graphs_keep_their_outputs_and_ranges():
    narrowed_count = 0
    for seed in range(80):
        graph = build_random_graph(rng := np.random.default_rng(seed))
        pruned, bounds = remove_dead_channels(graph), compute_channel_bounds(graph)
        narrowed_count += count_channels(pruned) != count_channels(graph)
        for size in (1, SIZE):
            inputs = {"x": rng.integers(-4, 4, (1, CHANNELS, size, size)).astype(np.float32)}
            expected, actual = (evaluate_nodes(item.nodes, inputs) for item in (graph, pruned))
            assert np.array_equal(actual[graph.outputs[0]], expected[graph.outputs[0]]), seed
            for name, limits in bounds.items():
                assert np.array_equal(expected[name].T.clip(*limits.T), expected[name].T), seed
        ranges = {node.output: getattr(node.op, "output_range", None) for node in pruned.nodes}
        for node in pruned.nodes:
            if isinstance(node.op, Requant | ThresholdTable):
                assert node.op.input_range == ranges[node.inputs[0]], seed
    assert narrowed_count > 50


@pytest.mark.parametrize(
    ("pad", "pad_value", "has_activation", "expected_count"),
    [(0, 0, True, 5), (1, 2, True, 5), (1, 0, True, 6), (0, 0, False, 6)],
)
def test_a_constant_is_folded_only_where_that_is_exact(
    pad, pad_value, has_activation, expected_count
):
    builder, weights = GraphBuilder(), np.ones((CHANNELS, CHANNELS, 3, 3), int)
    sums = builder.add(Conv(weights, (1,) * 4, 0, VALUES), "t0")
    values = builder.add_requant(sums, [0] + [0.25] * 5, [2] * CHANNELS)
    name = builder.add(Conv(weights, (pad,) * 4, pad_value, VALUES), values)
    if has_activation:
        name = builder.add_requant(name, [0.125] * CHANNELS, [0] * CHANNELS)
    assert count_channels(remove_dead_channels(builder.build(name)))[2] == expected_count


def test_compile_removes_dead_channels_and_the_rtl_is_unchanged(tmp_path):
    specs = [ConvSpec(6, bias=0.5), ConvSpec(2, (1, 1), (0,) * 4)]
    path = write_random_chain(tmp_path / "m.onnx", (2, 4, 4), QuantizerRange(), specs)
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4 and tensor.dims[1] > 1:
            weights = numpy_helper.to_array(tensor).copy()
            weights[np.s_[:2] if len(weights) == 6 else np.s_[:, 5]] = 0  # constant, or unread
            tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, path)
    design, graph = skipflow.compile_model(path, dsp=4), lower_model(path)
    assert [layer.output.shape[0] for layer in design.networks[0].layers] == [3, 2]
    frames = np.random.default_rng(0).integers(0, 256, (1, 2, 4, 4)).astype(np.float32)
    expected = evaluate_nodes(graph.nodes, {"x": frames})[graph.outputs[0]]
    assert np.array_equal(skipflow.run(design, frames, backend="rtl").outputs, expected)
