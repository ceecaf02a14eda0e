"""The choice between dataflow and the shared engine, and the engine's limits."""

import json

import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.hardware.shared.config import EngineConfig
from tests.shared_graphs import TINY, FeatureGraph, check_programs, compile_graph, compile_shared


@pytest.fixture(scope="module")
def large_model(tmp_path_factory):
    """2.4 million 8-bit weights, which a KV260 cannot hold."""
    path = tmp_path_factory.mktemp("large") / "model.onnx"
    return write_random_chain(
        path, (2048, 3, 3), QuantizerRange(), [ConvSpec(128)], powers_of_two=True
    )


@pytest.mark.parametrize("options", [[], pytest.param(["--split"], marks=pytest.mark.slow)])
def test_auto_takes_the_engine_for_a_model_larger_than_the_chip(tmp_path, large_model, options):
    arguments = [large_model, "-o", tmp_path / "design", "--json", tmp_path / "out.json", *options]
    assert main(["compile", *map(str, arguments), "--board", "kv260", "--double-rate"]) == 0
    summary = json.loads((tmp_path / "out.json").read_text())
    assert (summary["architecture"], summary["fpga_mac_fraction"]) == ("shared", 1)
    assert summary["double_rate"]
    assert summary["utilization"] <= 0.8
    assert summary["cycles_per_frame"] > 128 * 2048 * 9 / 57.6  # each weight comes from DDR
    assert (tmp_path / "design/hdl/engine/sf_engine.sv").is_file()
    assert skipflow.load_design(tmp_path / "design").architecture == "shared"


def test_auto_takes_dataflow_where_it_fits(model):
    assert skipflow.compile_model(model, board="kv260", dsp=8).architecture == "dataflow"


def test_model_that_neither_architecture_runs_gets_both_reasons(large_model):
    with pytest.raises(skipflow.SkipflowError, match=r"weights need .* 450 DSPs, not 100"):
        skipflow.compile_model(large_model, board="kv260", dsp=100)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--architecture", "systolic"], "unknown architecture 'systolic'"),
        (["--architecture", "shared", "--board", "pynq-z2"], "does not fit pynq-z2"),
        (["--architecture", "shared", "--skip", "column"], "no skip mode 'column'"),
        (["--architecture", "shared", "--fps", "1e7"], "frames a second, not 1e+07"),
    ],
)
def test_invalid_option_is_rejected(tmp_path, model, run_cli_expect_error, options, expected):
    assert expected in run_cli_expect_error("compile", model, "-o", tmp_path / "design", *options)


class LimitGraph(FeatureGraph):
    """A convolution, and then the layer that `add_layer` adds, with a node named "culprit"."""

    def __init__(self, add_layer, size=(9, 100)):
        tensor = self.add_byte_quantizer(self.add_conv(self.start_model(0, size), 8, 3))
        self.outputs = [self.add_conv(add_layer(self, tensor), 2).name]

    def rename_last_node(self, tensor):
        self.nodes[-1].name = "culprit"
        return tensor


def add_product(graph, tensor):
    other = graph.add_byte_quantizer(graph.add_conv(tensor, 8))
    product = tensor._replace(name=graph.add_node("Mul", [tensor.name, other.name]))
    return graph.add_byte_quantizer(graph.rename_last_node(product))


def add_wide_activation(graph, tensor):
    sums = graph.rename_last_node(graph.add_conv(tensor, 8))
    return sums._replace(name=graph.add_quant_node(sums.name, 2**-8, QuantizerRange(12, True)))


def add_unquantized_function(graph, tensor):
    return graph.add_byte_quantizer(graph.rename_last_node(graph.add_conv(tensor, 8)), "Sigmoid")


def add_unquantized_operand(graph, tensor):
    name = graph.add_node("Add", [tensor.name, graph.add_conv(tensor, 8).name])
    return graph.add_byte_quantizer(graph.rename_last_node(tensor._replace(name=name)))


def add_large_pool(graph, tensor):
    name = graph.add_node("MaxPool", [tensor.name], kernel_shape=[9, 9])
    return graph.rename_last_node(tensor._replace(name=name))


def add_long_rows(graph, tensor):
    return graph.add_byte_quantizer(graph.rename_last_node(graph.add_conv(tensor, 136)))


@pytest.mark.parametrize(
    ("add_layer", "expected"),
    [
        (add_product, "no Multiply op"),
        (add_wide_activation, "12 bits, and the limit is 8"),
        (add_unquantized_function, "not evenly spaced"),
        (add_unquantized_operand, r"its input has \d\d bits"),
        (add_large_pool, "maximum of 81 pixels"),
        (add_long_rows, "the activation memory has 12,288"),
    ],
)
def test_node_beyond_a_limit_is_rejected_by_name(tmp_path, add_layer, expected):
    with pytest.raises(skipflow.SkipflowError, match=f"cannot run node 'culprit': .*{expected}"):
        compile_graph(LimitGraph(add_layer), tmp_path, TINY)


@pytest.mark.parametrize(
    ("scales", "zero_point"),
    [
        ((0.0213, 0.0371, 0.0409), -128),
        ((0.0213, -0.00107, 0.0209), 5),
        ((2**-6, 0.0371, 2**-5), 0),  # with the second operand at zero, half the sums are ties
        ((2**-6, 0.0371, 2**-5), -7),
    ],
)
def test_residual_sum_is_exact_for_every_pair_of_operands(tmp_path, scales, zero_point):
    builder, byte = ModelBuilder((1, 1, 256, 256)), QuantizerRange(signed=True)
    terms = [builder.add_quant_node(*pair, byte) for pair in zip("ab", scales, strict=False)]
    total = builder.add_node("Add", terms)
    output = builder.add_quant_node(total, scales[2], QuantizerRange(8, True, False, zero_point))
    design = compile_shared(
        builder.save(tmp_path / "add.onnx", ["a", "b"], [output]), EngineConfig()
    )
    grids = np.mgrid[-128:128, -128:128][:, None, None]
    check_programs(design, {"a": grids[0] * scales[0], "b": grids[1] * scales[1]})
    assert design.accelerators[0].engine.quantizers[0][0].gains is not None
