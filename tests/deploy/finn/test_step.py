"""Runs finn-plus' builder with the `zero_skipping` step, on the mock vendor tools."""

import json
import multiprocessing
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.general import SortGraph

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange, generate_sparse_frames
from skipflow.toolchain import cxx
from tests.deploy.finn.networks import (
    SHAPE,
    SIGNED,
    UNSIGNED,
    NetworkBuilder,
    write_chain,
    write_residual_network,
)
from tests.deploy.finn.stitching import simulate_stitched_design
from tests.reference import compute_qonnx_outputs, run_qonnx

pytestmark = pytest.mark.filterwarnings("ignore")
FRAMES = generate_sparse_frames((3, *SHAPE), 0.3, seed=0)
NHWC = (0, 2, 3, 1)


def list_compute_ops(model):
    names = (node.op_type for node in model.graph.node)
    return [name for name in names if name.startswith(("MVAU", "VVAU", "Skipflow"))]


def read_log(tmp_path):
    return (tmp_path / "out/build_dataflow.log").read_text()


def simulate_build(model, tmp_path):
    return simulate_stitched_design(model, tmp_path / "out/stitched_ip", [FRAMES.transpose(NHWC)])


@pytest.fixture
def make_strides_free_in_finn(monkeypatch, finn_session):
    """Replaces FINN's modelled cost: zero for a block with a stride, and infinite otherwise."""

    def estimate_resources(design, block, _max_cycles):
        ops = (node.op for node in design.bank_graphs[0].nodes[block.start : block.stop])
        has_stride = any(getattr(op, "strides", None) == (2, 2) for op in ops)
        return np.full(4, 0 if has_stride else np.inf)

    from skipflow.deploy.finn import selection

    monkeypatch.setattr(selection, "_estimate_finn_resources", estimate_resources)


@pytest.mark.slow
def test_stitched_double_rate_residual_network_equals_qonnx(tmp_path, build, zero_skipping):
    path = write_residual_network(tmp_path / "m.onnx")
    model = build(path, zero_skipping(FRAMES[:1], dsp=12, double_rate=True))
    assert list_compute_ops(model) == ["SkipflowChain_rtl"]
    script = (tmp_path / "out/stitched_ip/make_project.tcl").read_text()
    assert "set_property CONFIG.FREQ_HZ 400000000 [get_bd_ports /ap_clk2x]" in script
    (result,) = simulate_build(model, tmp_path)
    assert np.array_equal(result, run_qonnx(path, FRAMES))
    assert len(np.unique(result)) > 4


def test_stitched_design_with_finn_layers_equals_qonnx(
    tmp_path, build, zero_skipping, make_strides_free_in_finn
):
    path = write_chain(tmp_path / "m.onnx", [2, 1, 2, 1, 2])
    model = build(path, zero_skipping(FRAMES[:1], dsp=16), target_fps=1000)
    assert list_compute_ops(model) == ["MVAU_rtl", "SkipflowChain_rtl"] * 2 + ["MVAU_rtl"]
    assert "skipflow leaves 'Conv_10' to FINN: 0 LUT, 0 DSP, 0 BRAM36 in FINN, against" in read_log(
        tmp_path
    )
    (result,) = simulate_build(model, tmp_path)
    assert np.array_equal(result, run_qonnx(path, FRAMES).transpose(NHWC))
    assert len(np.unique(result)) > 4


def test_double_rate_rejects_hls_and_finn_shells(tmp_path, build, zero_skipping):
    with pytest.raises(skipflow.SkipflowError, match="double_rate needs the RTL kernels"):
        zero_skipping(kernels="hls", double_rate=True)
    path = write_chain(tmp_path / "m.onnx", [1])
    with pytest.raises(skipflow.SkipflowError, match="shells do not drive ap_clk2x"):
        build(path, zero_skipping(double_rate=True), outputs=("BITFILE",))


@pytest.mark.parametrize("period_ns", [10.0, 2.5])
def test_node_follows_target_fps_at_the_clock_of_finn(tmp_path, build, zero_skipping, period_ns):
    path, step = write_chain(tmp_path / "m.onnx", [1, 1]), zero_skipping(FRAMES, replace_all=True)
    model = build(path, step, "step_tidy_up", target_fps=100_000, synth_clk_period_ns=period_ns)
    (node,), max_cycles = model.get_nodes_by_op_type("SkipflowChain_rtl"), 1e9 / period_ns / 100_000
    assert max_cycles / 2 < getCustomOp(node).get_exp_cycles() <= max_cycles


def test_unreachable_target_fps_is_logged(tmp_path, build, zero_skipping):
    path = write_chain(tmp_path / "m.onnx", [1])
    model = build(path, zero_skipping(dsp=8), "step_tidy_up", target_fps=10**8)
    assert list_compute_ops(model) == ["SkipflowChain_rtl"]
    assert "skipflow cannot reach target_fps=100000000, and plans for" in read_log(tmp_path)


def test_finn_gets_a_layer_that_it_builds_more_cheaply(tmp_path, build, zero_skipping):
    path = write_chain(tmp_path / "m.onnx", [1])
    model = build(path, zero_skipping(), "step_convert_to_hw", target_fps=10)
    assert list_compute_ops(model) == ["MVAU"]
    assert "skipflow leaves 'Conv_2' to FINN: " in read_log(tmp_path)


def test_node_keeps_a_cheaper_layer_that_finn_cannot_build(
    tmp_path, build, zero_skipping, make_strides_free_in_finn
):
    network = NetworkBuilder()
    network.add_layer(stride=2, quantizer=QuantizerRange(zero_point=2))
    path = network.save(tmp_path / "m.onnx")
    model = build(path, zero_skipping(), "step_convert_to_hw", target_fps=10)
    assert list_compute_ops(model) == ["SkipflowChain_rtl"]
    assert re.search("skipflow keeps 'Conv_2': .* but FINN's .* zero-point", read_log(tmp_path))


def test_node_with_two_outputs_equals_qonnx(tmp_path, build, zero_skipping):
    network = NetworkBuilder()
    network.add_layer(3)
    trunk, outputs = network.tensor, []
    for channel_count, stride in (2, 1), (3, 2):
        network.tensor, network.channel_count = trunk, 3
        network.add_layer(channel_count, stride, scale=1.0, quantizer=SIGNED)
        outputs.append(network.tensor)
    path = network.save(tmp_path / "m.onnx", outputs=outputs)

    def add_finn_layer(model, cfg):
        """Follow the second output by FINN's own node, and so by one of FINN's FIFOs."""
        model = zero_skipping(dsp=8)(model, cfg)
        (node,), extra = model.get_nodes_by_op_type("SkipflowChain_rtl"), ModelBuilder(())
        extra.add_quant_node("unquantized", 1.0, SIGNED)
        extra.nodes[0].output[0], node.output[1] = node.output[1], "unquantized"
        model.set_tensor_shape("unquantized", getCustomOp(node).get_normal_output_shape(1))
        model.graph.node.extend(extra.nodes)
        model.graph.initializer.extend(extra.constants)
        return model.transform(SortGraph())

    model = build(path, add_finn_layer)
    assert len(model.get_nodes_by_op_type("Thresholding_rtl")) == 2
    results = simulate_build(model, tmp_path)
    for result, expected in zip(results, compute_qonnx_outputs(path, {"x": FRAMES}), strict=True):
        assert np.array_equal(result, expected.transpose(NHWC))


@pytest.mark.parametrize("kernels", ["rtl", "hls"])
def test_build_reaches_the_zynq_project(tmp_path, build, zero_skipping, kernels):
    from finn.transformation.fpgadataflow.make_zynq_proj import ZynqBuild

    model = build(write_chain(tmp_path / "m.onnx", [2]), zero_skipping(kernels=kernels, dsp=8))
    assert list_compute_ops(model) == [f"SkipflowChain_{kernels}"]
    model = model.transform(ZynqBuild("ZCU102", 5.0, partition_model_dir=tmp_path / "partitions"))
    assert Path(model.get_metadata_prop("bitfile")).exists()


@pytest.mark.slow
def test_estimates_match_the_rtl(tmp_path, build, zero_skipping):
    path = write_chain(tmp_path / "m.onnx", [1] * 3, (2, 24, 24))
    frames = generate_sparse_frames((8, 2, 24, 24), 0.3, seed=0)
    build(path, zero_skipping(frames, dsp=24), "step_generate_estimate_reports")
    reports = (
        tmp_path / f"out/report/estimate_layer_{name}.json" for name in ("cycles", "resources")
    )
    cycles, resources = (json.loads(path.read_text())["SkipflowChain_rtl_0"] for path in reports)
    design = skipflow.load_design(tmp_path / "out/skipflow/chain0")
    measured = skipflow.run(design, frames, "rtl").cycles / len(frames)
    assert cycles == pytest.approx(measured, rel=0.07)
    estimate = skipflow.synth(design)
    assert resources["DSP"] == estimate.dsp
    assert resources["LUT"] == pytest.approx(estimate.lut, rel=0.25)


DRIVER = """
#include <iostream>
int main() {
  hls::stream<ap_uint<16>> in;
  hls::stream<ap_uint<32>> out;
  for (unsigned pixel; std::cin >> pixel;) in.write(pixel);
  SkipflowChain_hls_0(in, out);
  while (!out.empty()) std::cout << out.read().to_uint() << ' ';
}
"""


def test_hls_generated_by_finn_equals_qonnx(tmp_path, build, zero_skipping):
    from finn.util.settings import get_settings

    # As under FINN's command line, whose workers do not inherit what has been imported.
    get_settings().num_default_workers = 2
    multiprocessing.set_start_method("spawn", force=True)
    path, frames = write_chain(tmp_path / "m.onnx", [1, 2]), FRAMES[:1]
    model = build(path, zero_skipping(kernels="hls", dsp=8), "step_generate_hardware")
    multiprocessing.set_start_method(None, force=True)
    (node,) = model.get_nodes_by_op_type("SkipflowChain_hls")
    directory = Path(getCustomOp(node).get_nodeattr("code_gen_dir_ipgen"))
    (directory / "bnn-library.h").touch()  # FINN's template includes finn-hlslib, which is unused
    (directory / "main.cpp").write_text(f'#include "top_{node.name}.cpp"\n{DRIVER}')
    subprocess.run(
        ["g++", "-std=c++14", *cxx.get_include_flags(), "main.cpp"], cwd=directory, check=True
    )
    pixels = np.ascontiguousarray(frames[0].transpose(1, 2, 0), np.uint8).view("<u2").ravel()
    process = subprocess.run(
        [directory / "a.out"], input=" ".join(map(str, pixels)), capture_output=True, text=True
    )
    expected = run_qonnx(path, frames).transpose(0, 2, 3, 1)
    assert np.array_equal(np.array(process.stdout.split(), "<u4").view(np.uint8), expected.ravel())


def test_streamlined_model_equals_qonnx(tmp_path, build, zero_skipping):
    network = NetworkBuilder()
    network.add_layer()
    network.append("Softmax", axis=1)
    network.quantize(1 / 256, UNSIGNED)
    network.add_layer(scale=0.01)
    path = network.save(tmp_path / "m.onnx")
    model = build(path, zero_skipping({"x": FRAMES}, dsp=8), "step_streamline")
    assert list_compute_ops(model) == ["SkipflowChain_rtl"] * 2
    (result,) = execute_onnx(model, {"global_in": FRAMES[:1].astype(np.float32)}).values()
    assert np.array_equal(result, run_qonnx(path, FRAMES[:1]))
    assert "skipflow leaves 'Softmax_5' to FINN: " in read_log(tmp_path)


@pytest.mark.parametrize("kernels", ["rtl", "hls"])
def test_rtlsim_uses_the_simulator_of_finn(tmp_path, build, zero_skipping, kernels):
    path = write_chain(tmp_path / "m.onnx", [1])
    model = build(path, zero_skipping(kernels=kernels, dsp=8), "step_tidy_up")
    op = getCustomOp(*model.get_nodes_by_op_type(f"SkipflowChain_{kernels}"))
    op.set_nodeattr("exec_mode", "rtlsim")
    op.set_nodeattr("code_gen_dir_ipgen", str(tmp_path))
    context = {op.onnx_node.input[0]: np.zeros(op.get_normal_input_shape(), np.float32)}
    with pytest.raises(Exception, match="rtlsim"):  # nothing has built the simulator's library
        op.execute_node(context, model.graph)
    assert (tmp_path / "input_0.npy").exists()


def test_integer_input_needs_no_thresholds(tmp_path, build, zero_skipping):
    model = ModelWrapper(str(path := write_chain(tmp_path / "m.onnx", [1])))
    model.set_tensor_datatype("x", DataType["UINT8"])
    model.save(str(path))
    model = build(path, zero_skipping(dsp=8), "step_create_dataflow_partition")
    assert [node.op_type for node in model.graph.node] == ["SkipflowChain_rtl"]


def test_step_rejects_a_model_without_supported_layers(tmp_path, build, zero_skipping):
    network = NetworkBuilder()
    network.append("Softmax", axis=1)
    with pytest.raises(skipflow.SkipflowError, match=r"no layer of .* can run on the FPGA"):
        build(network.save(tmp_path / "m.onnx"), zero_skipping())
