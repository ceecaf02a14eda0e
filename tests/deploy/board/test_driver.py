"""Runs the packaged driver with real pynq and Python 3.10, on a simulation of the block design."""

import json
import os
import platform
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp
from skimage import data

import skipflow
from bench.driver import BOARD_PYTHON
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.model import resolve_model_directory, save_deblurrer
from skipflow.cli import main
from skipflow.toolchain import verilator
from tests.reference import generate_random_frames
from tests.vendor import mock_tools

TEST_DIRECTORY = Path(__file__).parent
# The libraries of a PYNQ 3 image. BOARD_PYTHON has them upgraded, as host layers need.
IMAGE_PYTHON = Path(BOARD_PYTHON).parents[2] / "pynq-image/bin/python"
# `make aarch64` sets this to the directory that scripts/install_aarch64.py wrote.
AARCH64_DIRECTORY = os.environ.get("AARCH64_DIRECTORY")
COMPILER_FLAGS = []
if AARCH64_DIRECTORY:
    IMAGE_PYTHON = Path(AARCH64_DIRECTORY, "python")
    PREFIX = f"{AARCH64_DIRECTORY}/host/bin/aarch64-conda-linux-gnu"
    # Verilator's makefile has an x86-only flag in CFG_CXXFLAGS_NO_UNUSED.
    VARIABLES = f"CXX={PREFIX}-g++ LINK={PREFIX}-g++ AR={PREFIX}-ar CFG_CXXFLAGS_NO_UNUSED="
    COMPILER_FLAGS = ["-MAKEFLAGS", VARIABLES]


def build_simulated_board(directory, *model, **options):
    """Return a board directory whose bitstream refers to the Verilated design."""
    board_directory = skipflow.build_bitstream(directory, *model, **options)
    (project,) = directory.glob("work/finn/vivado_stitch_proj_*Skipflow*")
    sources, top = mock_tools.read_stitched_sources(project), "StreamingDataflowPartition_1_wrapper"
    defines = " -DDOUBLE_RATE" if "ap_clk2x" in sources[f"{top}.v"] else ""
    library = verilator.build_simulator(
        sources,
        top,
        TEST_DIRECTORY / "fabric.cpp",
        [
            "-CFLAGS",
            f"-fPIC{defines}",
            "-LDFLAGS",
            "-shared -Wl,--exclude-libs,ALL",
            *COMPILER_FLAGS,
        ],
    )
    contents = {"library": str(library)}
    for path in directory.glob("work/finn/partitions/*.onnx"):
        for dma in map(getCustomOp, ModelWrapper(str(path)).get_nodes_by_op_type("IODMA_hls")):
            beats, bits = (
                np.prod(dma.get_nodeattr("numInputVectors")),
                dma.get_nodeattr("streamWidth"),
            )
            contents[f"{dma.get_nodeattr('direction')[0]}dma0"] = [int(beats), bits // 8]
    (board_directory / "skipflow.bit").write_text(json.dumps(contents))
    return board_directory


def run_on_board(board_directory, *arguments, python=IMAGE_PYTHON, timeout=300, **environment):
    command = [python, "-I", TEST_DIRECTORY / "simulated_board.py", *arguments]
    return subprocess.run(
        command,
        cwd=board_directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def test_image_environment_has_the_library_versions_of_pynq_3():
    script = "import numpy, cv2, PIL; print(numpy.__version__, cv2.__version__, PIL.__version__)"
    versions = subprocess.check_output([IMAGE_PYTHON, "-I", "-c", script], text=True)
    assert versions.split() == ["1.21.5", "4.5.4", "9.0.1"]


def test_image_environment_has_the_selected_processor():
    script = "import platform; print(platform.machine())"
    machine = subprocess.check_output([IMAGE_PYTHON, "-I", "-c", script], text=True).strip()
    assert machine == ("aarch64" if AARCH64_DIRECTORY else platform.machine())


@pytest.mark.slow
def test_deblur_on_pynq_equals_cpu_for_small_and_tiled_images(tmp_path, vendor_tools):
    board_directory = build_simulated_board(tmp_path / "build")
    images = {
        "small": data.astronaut()[:21, :30],
        "tiled": np.tile(data.camera()[150:170], 2)[:, :700],
    }
    for name, pixels in images.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    command = ["deblur", *(tmp_path / f"{name}.png" for name in images), "--motion", "7,20", "-o"]
    for backend in ("pynq", "cpu"):
        process = run_on_board(board_directory, *command, tmp_path / backend, "--backend", backend)
        assert process.returncode == 0, process.stderr
    for name in (f"{stem}{suffix}" for stem in images for suffix in (".png", ".edges.png")):
        assert (tmp_path / "pynq" / name).read_bytes() == (tmp_path / "cpu" / name).read_bytes()
    assert json.loads((tmp_path / "pynq/tiled.json").read_text())["cycles"] > 3 * 20 * 700


@pytest.mark.slow
def test_realtime_deblurrer_on_pynq_equals_cpu(tmp_path, vendor_tools):
    """The sky is overexposed, so its deconvolution is the host's, with the bitstream's network."""
    shutil.copytree(resolve_model_directory("realtime"), tmp_path / "model")
    model = replace(skipflow.load_deblurrer("realtime-kv260"), core=CoreConfig(64, 2, 16))
    save_deblurrer(model, tmp_path / "model")
    board_directory = build_simulated_board(tmp_path / "build", tmp_path / "model")
    images = {
        "colour": data.astronaut()[:21, :30],
        "sky": np.pad(data.camera()[150:160, :30], [(9, 0), (0, 0)], constant_values=255),
        "tiled": data.camera()[150:162, :80] // 2,
    }
    for name, pixels in images.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    command = ["deblur", *(tmp_path / f"{name}.png" for name in images), "--motion", "7,20"]
    for backend in ("pynq", "cpu"):
        options = "--model", "model", "--backend", backend, "-o", tmp_path / backend
        process = run_on_board(board_directory, *command, *options)
        assert process.returncode == 0, process.stderr
    for name in (f"{stem}{suffix}" for stem in images for suffix in (".png", ".edges.png")):
        assert (tmp_path / "pynq" / name).read_bytes() == (tmp_path / "cpu" / name).read_bytes()
    reports = [json.loads((tmp_path / f"pynq/{name}.json").read_text()) for name in images]
    assert [report["deconvolution"] for report in reports] == ["fpga", "host", "fpga"]
    assert reports[2]["frame_cycles"] > reports[0]["frame_cycles"] > 3 * 21 * 30

    np.savez(tmp_path / "frames.npz", *images.values(), images["colour"][::-1])
    process = run_on_board(
        board_directory, TEST_DIRECTORY / "stream_frames.py", tmp_path / "frames.npz"
    )
    assert process.stdout == "4 frames equal cpu; started before each result: [2, 3, 4, 4]\n", (
        process.stderr
    )

    process = run_on_board(board_directory, "selftest", "model", timeout=3000)
    assert process.stdout.endswith("on 32 frames and 4 tiles\n"), process.stderr


def test_driver_handles_odd_widths_at_double_rate_and_reports_faults(tmp_path, vendor_tools, model):
    specs = [ConvSpec(5, pads=(0, 0, 0, 1), output=QuantizerRange(3)), ConvSpec(3, output=None)]
    path = write_random_chain(
        tmp_path / "m.onnx", (3, 66, 65), QuantizerRange(7, signed=True), specs
    )
    board_directory = build_simulated_board(tmp_path / "build", path, dsp=10, double_rate=True)
    assert skipflow.load_design(board_directory / "model/design").accelerators[0].double_rate
    process = run_on_board(board_directory, "selftest", "model/design")
    assert process.stdout == "pynq equals the golden model on 4 frames\n", process.stderr

    # Exactly one block of input, and then a little more.
    for size in ((64, 64), (66, 65)):
        frames = generate_random_frames((3, *size), QuantizerRange(7, signed=True), seed=0, count=3)
        np.save(tmp_path / "x.npy", frames)
        command = ["run", "model/design", tmp_path / "x.npy", "--backend", "pynq", "-o"]
        assert run_on_board(board_directory, *command, tmp_path / "y.npy").returncode == 0
        expected = skipflow.run(
            skipflow.load_design(board_directory / "model/design"), frames
        ).outputs
        assert np.array_equal(np.load(tmp_path / "y.npy"), expected)

    def run_expecting_error(*arguments, **environment):
        process = run_on_board(board_directory, *arguments, tmp_path / "none.npy", **environment)
        (line,) = process.stderr.splitlines()
        assert process.returncode == 1
        assert not (tmp_path / "none.npy").exists()
        return line

    assert "stalled for 2 s: 4,290 input and" in run_expecting_error(*command, BOARD_FAULT="idma0")
    assert "output DMA busy" in run_expecting_error(*command, BOARD_FAULT="odma0")
    assert "other.bit is missing" in run_expecting_error(*command, SKIPFLOW_BITSTREAM="other.bit")
    other = write_random_chain(
        tmp_path / "other.onnx", (3, 66, 65), QuantizerRange(7, signed=True), specs, seed=1
    )
    assert (
        main(["compile", str(other), "-o", str(board_directory / "model/design"), "--dsp", "10"])
        == 0
    )
    assert "built for another design" in run_expecting_error(*command)


def test_split_design_runs_on_the_fpga_and_the_processor(tmp_path, vendor_tools):
    """The second segment's pixels need two DMA beats, and its outputs are wider."""
    model, rng = ModelBuilder((1, 3, 6, 8)), np.random.default_rng(0)
    for inputs, outputs in ((3, 40), (40, 3), (3, 2)):
        model.quantize(1.0, QuantizerRange())
        weights = model.add_constant(rng.normal(0, 1 / inputs, (outputs, inputs, 1, 1)))
        model.append("Conv", model.add_quant_node(weights, 1 / 64, QuantizerRange(signed=True)))
        if outputs == 40:
            model.quantize(1.0, QuantizerRange(signed=True))
        model.append("Abs")
    design = skipflow.compile_model(model.save(tmp_path / "m.onnx"), dsp=12)
    *first_segments, last = design.segments
    design = replace(design, segments=(*first_segments, replace(last, in_bitstream=False)))
    assert [
        accelerator.input_streams[0].bits > 256 for accelerator in design.bitstream_accelerators
    ] == [False, True]
    skipflow.save_design(design, tmp_path / "design")
    with pytest.warns(UserWarning, match="2 of the 3 segments fit"):
        board_directory = build_simulated_board(tmp_path / "build", tmp_path / "design")
    np.save(
        tmp_path / "x.npy",
        frames := generate_random_frames((3, 6, 8), QuantizerRange(), seed=0, count=3),
    )
    command = [
        "run",
        "model/design",
        tmp_path / "x.npy",
        "--backend",
        "pynq",
        "-o",
        tmp_path / "y.npy",
    ]
    assert (
        "cycles" in (process := run_on_board(board_directory, *command, python=BOARD_PYTHON)).stdout
    ), process.stderr
    assert np.array_equal(np.load(tmp_path / "y.npy"), skipflow.run(design, frames).outputs)
    assert run_on_board(board_directory, "selftest", "model/design").stdout.endswith(
        "on 8 frames\n"
    )


def test_pynq_backend_fails_without_device(tmp_path, model, run_cli_expect_error, monkeypatch):
    skipflow.save_design(skipflow.compile_model(model), tmp_path / "design")
    for name in ("skipflow.bit", "skipflow.hwh"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    assert "on a board with PYNQ" in run_cli_expect_error("selftest", "design")


def test_selftest_detects_one_wrong_value(model):
    from skipflow.runtime import backends

    def run_with_one_error(accelerator, frames):
        results, cycles = backends.BACKENDS["cpu"](accelerator, frames)
        results[-1][0].flat[0] ^= 1
        return results, cycles

    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(skipflow.SkipflowError, match="in 1 of"),
    ):
        patch.setitem(backends.BACKENDS, "pynq", run_with_one_error)
        skipflow.selftest(skipflow.compile_model(model), "pynq")
