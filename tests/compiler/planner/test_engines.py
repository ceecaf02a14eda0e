"""The planner's choice of engine, size and clock."""

import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, generate_sparse_frames, write_random_chain
from skipflow.hardware import netlist
from skipflow.report.summary import estimate_cycles
from tests.reference import run_qonnx

SHAPE = (16, 16, 16)


def get_foldings(design):
    return [plan.folding for plan in design.segments[0].plans]


@pytest.mark.parametrize(("density", "expected_engine"), [(0.2, "skip"), (1.0, "dense")])
def test_layer_skips_only_if_its_input_has_zeros(tmp_path, density, expected_engine):
    spec = ConvSpec(16, pads=(0,) * 4)  # padding would add zeros
    path = write_random_chain(tmp_path / "m.onnx", SHAPE, QuantizerRange(), [spec])
    design = skipflow.compile_model(path, generate_sparse_frames((2, *SHAPE), density, 0))
    assert get_foldings(design)[0].engine == expected_engine


def test_two_bit_layer_needs_no_dsp(tmp_path):
    ternary = QuantizerRange(2, signed=True, narrow=True)
    spec = ConvSpec(4, weights=ternary, output=QuantizerRange(2))
    path = write_random_chain(tmp_path / "m.onnx", (4, 6, 6), ternary, [spec], powers_of_two=True)
    frames = np.random.default_rng(0).integers(-1, 2, (2, 4, 6, 6))
    design = skipflow.compile_model(path, frames, dsp=0)
    assert (get_foldings(design)[0].engine, design.dsp_count) == ("lut", 0)
    assert np.array_equal(skipflow.run(design, frames, "rtl").outputs, run_qonnx(path, frames))


def test_depthwise_layer_computes_several_groups_a_cycle(tmp_path):
    specs = [ConvSpec(24, groups=12), ConvSpec(4, (1, 1), (0,) * 4)]
    path = write_random_chain(
        tmp_path / "m.onnx", (12, 32, 32), QuantizerRange(), specs, powers_of_two=True
    )
    frames = generate_sparse_frames((1, 12, 32, 32), 0.5, 0)
    design = skipflow.compile_model(path, frames, dsp=64)
    assert len(get_foldings(design)) == 2
    assert estimate_cycles(design, frames) < 12 * 32 * 32 / 2.5
    assert np.array_equal(skipflow.run(design, frames, "rtl").outputs, run_qonnx(path, frames))


def test_size_follows_throughput_rather_than_channel_count(tmp_path):
    def estimate_luts(channel_count):
        shape, specs = (channel_count, 8, 8), [ConvSpec(channel_count)] * 2
        path = write_random_chain(tmp_path / "m.onnx", shape, QuantizerRange(), specs)
        return netlist.estimate_resources(skipflow.compile_model(path, dsp=12).accelerators[0]).lut

    assert estimate_luts(64) < 2 * estimate_luts(16)


def test_default_plan_costs_less_than_a_small_one(tmp_path):
    path = write_random_chain(tmp_path / "m.onnx", SHAPE, QuantizerRange(), [ConvSpec(16)] * 2)
    frames = generate_sparse_frames((2, *SHAPE), 0.4, 0)
    default, small = (skipflow.compile_model(path, frames, dsp=dsp) for dsp in (None, 12))
    assert skipflow.summarize_design(default).cost < 0.7 * skipflow.summarize_design(small).cost


def test_double_rate_nearly_halves_the_cycles_of_a_dsp_budget(tmp_path):
    path = write_random_chain(tmp_path / "m.onnx", SHAPE, QuantizerRange(), [ConvSpec(16)])
    frames = generate_sparse_frames((2, *SHAPE), 0.5, 0)
    single, double = (
        skipflow.compile_model(path, frames, dsp=24, double_rate=rate) for rate in (False, True)
    )
    assert [design.accelerators[0].double_rate for design in (single, double)] == [False, True]
    result = skipflow.run(double, frames, "rtl")
    assert np.array_equal(result.outputs, skipflow.run(single, frames).outputs)
    assert result.cycles == pytest.approx(len(frames) * estimate_cycles(double, frames), rel=0.03)
    assert result.cycles < 0.6 * len(frames) * estimate_cycles(single, frames)
