"""The model of FINN's cost: its formulas against FINN's own and Yosys' counts, and its search."""

import itertools

import numpy as np
import pytest

from bench.finn_codegen import create_finn_op
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from skipflow.compiler.frontend.importer import lower_model
from skipflow.design.design import Design, Segment
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.layer import Tensor
from skipflow.hardware.network import Network
from skipflow.hardware.resources import Resources
from skipflow.ir.add import Add
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Node
from skipflow.ir.integers import IntRange
from skipflow.ir.window import Window
from skipflow.report.finn_cost import measure, memories, stream_units
from skipflow.report.finn_cost.estimate import estimate_design_finn_cost, estimate_finn_cost
from skipflow.report.finn_cost.matrix_units import (
    Operands,
    count_rtl_dsps,
    estimate_hls_luts,
    estimate_rtl_luts,
)
from skipflow.report.finn_cost.network_units import list_network_units
from skipflow.report.finn_cost.options import list_foldings
from skipflow.report.finn_cost.search import find_cheapest_design

PART, BYTES = BOARDS["zcu102"].part, IntRange(0, 255)


def build_operands(weight_bits, value_bits, sum_bits):
    weights = IntRange.from_bit_width(weight_bits, signed=True, narrow=True)
    return Operands(weights, False, value_bits, sum_bits)


def build_design(directory, shape, specs):
    graph = lower_model(write_random_chain(directory / "m.onnx", shape, QuantizerRange(), specs))
    return Design((graph,), "zcu102", "value", (Segment(1, len(graph.nodes) - 1, ()),))


# Yosys 0.69's counts for finn-plus 1.6.1's MVAU_rtl.
@pytest.mark.parametrize(
    ("bits", "pe", "simd", "pumped", "replay_depth", "lut", "dsp"),
    [
        ((8, 8, 22), 4, 8, False, 18, 1091, 16),
        ((8, 8, 22), 4, 8, True, 18, 859, 8),
        ((8, 8, 22), 16, 16, False, 0, 7177, 128),
        ((8, 8, 22), 2, 32, True, 0, 1353, 16),
        ((5, 7, 19), 6, 8, False, 36, 1411, 16),
        ((4, 4, 15), 4, 32, True, 18, 1710, 16),
        ((3, 8, 18), 3, 14, False, 35, 1158, 14),
        ((3, 3, 13), 5, 32, True, 8, 1798, 16),
        ((2, 8, 13), 3, 27, True, 0, 1144, 14),
        ((2, 2, 10), 9, 16, True, 18, 1595, 8),
        ((2, 2, 10), 9, 64, False, 0, 6815, 64),
    ],
)
def test_rtl_matrix_unit_matches_yosys(bits, pe, simd, pumped, replay_depth, lut, dsp):
    operands = build_operands(*bits)
    assert count_rtl_dsps(operands, pe, simd, pumped) == dsp
    assert estimate_rtl_luts(operands, pe, simd, pumped, replay_depth) == pytest.approx(lut, 0.08)


def test_the_most_negative_weight_costs_finn_a_lane_at_three_bits_by_two():
    narrow, full = (Operands(IntRange(low, 3), False, 2, 16) for low in (-3, -4))
    assert (narrow.weights_per_dsp, full.weights_per_dsp) == (7, 6)


@pytest.mark.parametrize("resource", ["lut", "dsp"])
@pytest.mark.parametrize(("weight_bits", "value_bits"), [(2, 1), (3, 8), (8, 8)])
def test_hls_units_equal_finns_estimates(weight_bits, value_bits, resource):
    sum_bits = weight_bits + value_bits + 2
    attributes = {
        "PE": 4,
        "SIMD": 3,
        "inputDataType": f"UINT{value_bits}" if value_bits > 1 else "BINARY",
        "weightDataType": f"INT{weight_bits}",
        "accDataType": f"INT{sum_bits}",
        "noActivation": 1,
        "resType": resource,
        "mem_mode": "external",
    }
    operands = build_operands(weight_bits, value_bits, sum_bits)
    lut = estimate_hls_luts(operands, 4, 3, resource == "dsp")
    assert lut == create_finn_op("MVAU_hls", MW=36, MH=8, **attributes).lut_estimation(PART)
    vector_unit = create_finn_op("VVAU_hls", Channels=8, Kernel=(3, 3), **attributes)
    assert lut == vector_unit.lut_estimation(PART)


def test_weight_memories_are_never_larger_than_finns_estimate():
    for pe, simd, outputs in itertools.product((1, 4), (1, 3, 36), (4, 256, 1024)):
        attributes = {"MW": 576, "MH": outputs, "PE": pe, "SIMD": simd, "ram_style": "block"}
        op = create_finn_op("MVAU_rtl", weightDataType="INT2", **attributes)
        halves = 2 * memories.count_bram36(op.calc_wmem(), 2 * pe * simd)
        assert 0.5 * op.bram_estimation(PART) <= halves <= op.bram_estimation(PART)


@pytest.mark.parametrize(("kernel", "stride", "simd"), [(3, 1, 4), (3, 2, 16), (2, 2, 2)])
def test_window_generator_is_close_to_finns_estimate(kernel, stride, simd):
    window = Window.from_attributes((kernel, kernel), strides=(stride, stride))
    op = create_finn_op(
        "ConvolutionInputGenerator_rtl",
        ConvKernelDim=(kernel, kernel),
        IFMChannels=16,
        IFMDim=(64, 64),
        OFMDim=window.compute_output_size(64, 64),
        SIMD=simd,
        Stride=(stride, stride),
        Dilation=(1, 1),
        inputDataType="UINT8",
    )
    assert stream_units.count_window_buffer_words(window, 64, 16 // simd) == op.get_buffer_depth()
    options = stream_units.list_window_options(Tensor("x", (16, 64, 64), BYTES), window, False)
    cycles = options[[*list_foldings(16)[0]].index(simd), 0]
    assert 0.97 * op.get_exp_cycles() < cycles <= op.get_exp_cycles()


def test_parallelism_divides_the_elements_after_padding_to_a_multiple_of_eight():
    assert list_foldings(16)[0].tolist() == [16, 8, 4, 2, 1]
    for channel_count, tap_count in itertools.product(range(1, 40), (1, 9)):
        totals = np.prod(list_foldings(channel_count, tap_count), axis=0)
        assert not (totals % tap_count).any()
        assert totals.min() == channel_count * tap_count
        assert totals.max() <= -(-channel_count // 8) * 8 * tap_count


def test_search_equals_exhaustive_search():
    rng = np.random.default_rng(0)
    for _ in range(30):
        cycles = rng.choice([10, 20, 40], (4, 6, 1))
        resources = rng.random((4, 6, 3)) ** 2 * [274_080, 2_520, 912] * 10 / cycles
        units = np.concatenate([cycles, resources, cycles], axis=2)
        designs = np.array([*itertools.product(*units)])
        utilizations = (designs.sum(axis=1)[:, 1:4] / [274_080, 2_520, 912]).max(axis=1)
        costs = np.where(utilizations <= 1, designs[..., 0].max(axis=1) * utilizations, np.inf)
        best = find_cheapest_design([*units], None)
        cost = np.inf if best is None else measure.compute_cost(best[0], Resources(*best[1:4]))
        assert cost == pytest.approx(costs.min(), rel=0.002)


def test_one_8_bit_layer_uses_every_dsp_product(tmp_path):
    design, mac_count = build_design(tmp_path, (16, 64, 64), [ConvSpec(16)]), 9 * 16 * 16 * 64 * 64
    default, pumped = (estimate_design_finn_cost(design, pumped) for pumped in (False, True))
    # Two products in each of 2,520 DSPs, on each DSP clock cycle.
    assert mac_count / default.cost == pytest.approx(5_040, rel=0.01)
    assert mac_count / pumped.cost == pytest.approx(10_080, rel=0.01)
    slow = estimate_finn_cost(design.networks[0], max_cycles=40_000)
    assert (slow.cycles, slow.resources.dsp) == (mac_count // 256, 128)
    assert estimate_finn_cost(design.networks[0], max_cycles=64 * 64) is None


def test_binary_layers_use_lut_multipliers_at_yosys_count():
    weights, bits = np.random.default_rng(0).choice([-1, 1], (64, 256, 1, 1)), IntRange(0, 1)
    nodes = [Node(Conv(weights, (0,) * 4, 0, bits), ("x",), "y", ())]
    inputs = {"x": Tensor("x", (256, 4, 4), bits)}
    finn = estimate_finn_cost(Network.from_nodes([nodes], inputs, {"y"}, BOARDS["zcu102"], "value"))
    assert finn.lut_mac_count == finn.cycles * weights.size
    assert finn.resources.lut / weights.size == pytest.approx(158 / 64, rel=0.03)


def test_a_network_whose_weights_exceed_the_board_has_no_cost():
    weights = np.broadcast_to(np.int8(-128), (2304, 2048, 1, 1))
    nodes = [Node(Conv(weights, (0,) * 4, 0, BYTES), ("x",), "y", ())]
    inputs = {"x": Tensor("x", (2048, 1, 1), BYTES)}
    network = Network.from_nodes([nodes], inputs, {"y"}, BOARDS["zcu102"], "value")
    assert estimate_finn_cost(network) is None


def test_a_residual_bypass_holds_the_rows_that_its_window_needs():
    conv = Conv(np.ones((8, 8, 3, 3), int), (1,) * 4, 0, BYTES)
    add = Add(np.ones((2, 8), int), (conv.output_range, BYTES))
    nodes = [Node(conv, ("x",), "y", ()), Node(add, ("y", "x"), "z", ())]
    source = Tensor("x", (8, 16, 200), BYTES)
    network = Network.from_nodes([nodes], {"x": source}, {"z"}, BOARDS["zcu102"], "value")
    expected = stream_units.list_buffer_options(source, 200 + 1, 16 * 200)
    assert np.array_equal(list_network_units(network, False)[0], expected)


def test_ultraram_counts_as_block_ram_of_equal_capacity():
    assert measure.compute_cost(100, Resources(bram36=56, uram=50)) == 50
