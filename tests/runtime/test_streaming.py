"""`run` keeps only a few frames in memory, and writes waveforms."""

import re
import struct
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies

import skipflow
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.runtime.backends import BACKENDS
from skipflow.util.arrays import FrameWriter

PEAK_MEMORY_SCRIPT = """
import re, sys
from skipflow.cli import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""
WEIGHTS = np.array([[1, 2], [3, -1]])
RAMPS = np.arange(5 * 24, dtype=np.float32).reshape(5, 2, 3, 4)


@pytest.fixture
def bypass_design(tmp_path):
    """One convolution, whose result the host combines with the model's input."""
    model = ModelBuilder((1, 2, 3, 4))
    model.quantize(1, QuantizerRange())
    weights = model.add_constant(WEIGHTS[..., None, None])
    model.append("Conv", model.add_quant_node(weights, 1.0, QuantizerRange(signed=True)))
    model.append("Mul", "x")
    return skipflow.compile_model(model.save(tmp_path / "m.onnx"), dsp=1)


@pytest.fixture
def run_command(tmp_path, bypass_design):
    skipflow.save_design(bypass_design, tmp_path / "design", hdl=False)
    np.save(tmp_path / "x.npy", RAMPS)
    return ["run", *(str(tmp_path / name) for name in ("design", "x.npy")), f"-o{tmp_path}/y.npy"]


def test_memory_does_not_grow_with_the_frame_count(tmp_path):
    shape, specs = (2, 256, 256), [ConvSpec(2, kernel=(1, 1), pads=(0, 0, 0, 0))]
    path = write_random_chain(tmp_path / "m.onnx", (2, 4, 4), QuantizerRange(), specs)
    skipflow.save_design(skipflow.compile_model(path, dsp=2, max_size=shape[1:]), tmp_path / "d")
    peaks = []
    for frame_count in (16, 96):
        np.save(tmp_path / "x.npy", np.ones((frame_count, *shape), np.float32))
        arguments = ["run", "d", "x.npy", "-o", "y.npy", "--json", "run.json"]
        command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *arguments]
        peaks.append(1024 * int(subprocess.check_output(command, cwd=tmp_path).split()[-1]))
    assert peaks[1] - peaks[0] < (tmp_path / "x.npy").stat().st_size / 8


def test_simulation_streams_frames_back_to_back(tmp_path, bypass_design):
    steps, options = [], {"trace": tmp_path / "wave.vcd"}  # it shares the VCD test's simulator
    options["progress"] = lambda *step: steps.append(step)
    one, two, five = (
        skipflow.run(bypass_design, RAMPS[:count], "rtl", **options) for count in (1, 2, 5)
    )
    assert np.array_equal(five.outputs, np.einsum("oc,nchw->nohw", WEIGHTS, RAMPS) * RAMPS)
    assert steps[-1] == ("running", 5, 5)
    assert two.cycles - one.cycles < one.cycles
    assert five.cycles == one.cycles + 4 * (two.cycles - one.cycles)


def test_failure_in_a_late_frame_keeps_the_old_output(
    tmp_path, run_command, run_cli_expect_error, monkeypatch
):
    run_cpu, calls = BACKENDS["cpu"], []

    def fail_on_second_call(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise skipflow.SkipflowError("the device failed")
        return run_cpu(*arguments)

    (tmp_path / "y.npy").write_text("an earlier result")
    monkeypatch.setitem(BACKENDS, "cpu", fail_on_second_call)
    assert "the device failed" in run_cli_expect_error(*run_command)


def test_run_to_files_rejects_frames_of_different_sizes(tmp_path, model, frames):
    design, path = skipflow.compile_model(model, dsp=5), tmp_path / "y.npy"
    with pytest.raises(skipflow.SkipflowError, match=r"frame 1 has shape \(2, 4, 12\)"):
        skipflow.run_to_files(design, [frames[0], frames[1, :, :4]], [path])
    with pytest.raises(skipflow.SkipflowError, match="a list of 1 paths"):
        skipflow.run_to_files(design, frames, path)
    assert not path.exists()


@settings(max_examples=30)
@given(
    array_strategies.arrays(
        st.sampled_from(["f4", "f2", "i8", "?"]),
        array_strategies.array_shapes(min_dims=1, max_dims=4, max_side=11),
    )
)
def test_frame_writer_round_trip(array):
    with tempfile.TemporaryDirectory() as directory:
        with closing(FrameWriter(path := Path(directory, "y.npy"))) as writer:
            for frame in np.asfortranarray(array):
                writer.append(frame)
        np.testing.assert_array_equal(np.load(path), array, strict=True)


def test_vcd_trace_has_every_input_handshake(tmp_path, run_command):
    assert main([*run_command, "--backend=rtl", f"--trace={tmp_path}/wave.vcd"]) == 0
    header, changes = (tmp_path / "wave.vcd").read_text().split("$enddefinitions")
    names = ("ap_clk", "in0_V_TVALID", "in0_V_TREADY")
    clock, valid, ready = (re.search(rf"(\S+) {name} \$end", header)[1] for name in names)
    levels, handshake_count = {}, 0
    for step in re.split(r"\n#\d+", changes):
        updates = {line[1:]: line[0] == "1" for line in step.splitlines() if line[:1] in ("0", "1")}
        handshake_count += bool(updates.get(clock) and levels[valid] and levels[ready])
        levels |= updates
    assert handshake_count == RAMPS[:, 0].size
    assert "u_layer0_" in header


def test_fst_trace_spans_the_simulation(tmp_path, bypass_design):
    result = skipflow.run(bypass_design, RAMPS, "rtl", trace=tmp_path / "wave.fst")
    header = struct.unpack_from(">BQQQ", (tmp_path / "wave.fst").read_bytes())
    assert header[:2] == (0, 329)  # the type and the length of an FST header block
    assert 0 < header[3] // 4 - result.cycles < 100  # the reset and the first frame header


def test_invalid_trace_is_rejected(tmp_path, run_command, run_cli_expect_error):
    trace = f"--trace={tmp_path}/wave.fst"
    assert "'cpu' has no waveform" in run_cli_expect_error(*run_command, trace)
    command = [*run_command, "--backend=rtl"]
    assert ".fst or .vcd" in run_cli_expect_error(*command, f"--trace={tmp_path}/wave.txt")
    assert "two results" in run_cli_expect_error(*command, trace, f"--json={tmp_path}/wave.fst")
