"""The files that are copied to a board: complete, minimal, and valid on the board's Python."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import skipflow
from bench.driver import BOARD_PYTHON
from skipflow.deploy.board.driver_files import PACKAGE_DIRECTORY, copy_driver, list_driver_files
from skipflow.deploy.finn.plugin_files import list_plugin_files
from tests.deploy.board.test_driver import IMAGE_PYTHON

REPOSITORY = Path(__file__).parents[3]
DETECTOR = REPOSITORY / "tests/released/v3/smpq"
DRIVER_SOURCES = {path for path in list_driver_files() if path.suffix == ".py"}
# Imports the modules that its arguments name. PYNQ's image has no ONNX libraries.
IMPORT_SCRIPT = """
import importlib, sys
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        print(error.name)
"""


@pytest.fixture(scope="module")
def run_python(tmp_path_factory):
    """Runs an interpreter in a directory that contains only the copied driver."""
    copy_driver(directory := tmp_path_factory.mktemp("board"))

    def run_process(*arguments, python=IMAGE_PYTHON):
        command = [python, "-E", "-s", *arguments]
        return subprocess.run(command, cwd=directory, capture_output=True, text=True)

    return run_process


def test_ruff_targets_python_3_10_for_exactly_the_driver_and_the_finn_plugin(tmp_path):
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    package = tmp_path / "python/skipflow"
    for source in PACKAGE_DIRECTORY.rglob("*.py"):
        path = package / source.relative_to(PACKAGE_DIRECTORY)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("type Alias = int\n")  # a syntax error before Python 3.12
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--output-format=json"]
    errors = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    expected = DRIVER_SOURCES | {
        path.relative_to(PACKAGE_DIRECTORY) for path in list_plugin_files()
    }
    assert {Path(error["filename"]).relative_to(package) for error in errors} == expected


@pytest.mark.parametrize(
    ("python", "absent_libraries"),
    [(IMAGE_PYTHON, {"onnx", "onnxruntime", "qonnx"}), (BOARD_PYTHON, set())],
    ids=["image", "upgraded"],
)
def test_every_driver_module_imports_on_the_board(run_python, python, absent_libraries):
    paths = sorted(DRIVER_SOURCES - {Path("__main__.py")})
    names = [".".join(["skipflow", *path.with_suffix("").parts]) for path in paths]
    names = [name.removesuffix(".__init__") for name in names]
    process = run_python("-c", IMPORT_SCRIPT, *names, python=python)
    assert process.returncode == 0, process.stderr
    assert set(process.stdout.split()) <= absent_libraries


def test_version_works_on_the_board(run_python):
    assert run_python("-m", "skipflow", "--version").stdout == f"skipflow {skipflow.__version__}\n"


def test_host_command_fails_on_the_board_with_one_line(run_python):
    process = run_python("-m", "skipflow", "compile", "model.onnx", "-o", "design")
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2
    assert "choose from 'deblur', 'detect', 'run', 'selftest', 'verify'" in line


def test_simulated_backend_fails_on_the_board_with_one_line(run_python):
    design = REPOSITORY / "tests/released/v1/design"
    process = run_python("-m", "skipflow", "selftest", design, "--backend", "rtl")
    (line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert line.endswith("is not copied to a board; use --backend pynq or cpu here")


@pytest.mark.parametrize("name", ["dncnn", "two-branch"])
def test_blind_deblur_with_a_shipped_model_runs_on_the_board(
    run_python, tmp_path, sample_image, name
):
    process = run_python(
        "-m", "skipflow", "deblur", sample_image, "--model", name, "-o", tmp_path / "out"
    )
    assert process.returncode == 0, process.stderr
    assert Image.open(tmp_path / "out" / sample_image.name).size == Image.open(sample_image).size


def test_run_writes_json_on_the_board(run_python, tmp_path, model, frames):
    design = skipflow.compile_model(model, dsp=12)
    skipflow.save_design(design, tmp_path / "design", hdl=False)
    np.save(tmp_path / "x.npy", frames)
    outputs = ["-o", tmp_path / "y.npy", "--json", tmp_path / "run.json"]
    process = run_python("-m", "skipflow", "run", tmp_path / "design", tmp_path / "x.npy", *outputs)
    assert process.returncode == 0, process.stderr
    report = json.loads((tmp_path / "run.json").read_text())
    assert report["macs_nonzero"] == skipflow.count_macs(design, frames).nonzero
    assert report["layers"] == skipflow.describe_layers(design)


def test_verify_runs_on_the_board(run_python, tmp_path, model, frames):
    skipflow.save_design(skipflow.compile_model(model, dsp=12), tmp_path / "design", hdl=False)
    np.save(tmp_path / "x.npy", frames)
    arguments = "verify", tmp_path / "design", model, tmp_path / "x.npy"
    process = run_python("-m", "skipflow", *arguments, python=BOARD_PYTHON)
    assert process.stdout.endswith("all 4 layers equal the model on cpu\n"), process.stderr


def test_detect_with_a_design_finds_the_stored_objects_on_the_board(run_python, tmp_path):
    arrays = np.load(DETECTOR.with_suffix(".npz"))
    Image.fromarray(arrays["pixels"]).save(image := tmp_path / "image.png")
    design = skipflow.compile_model(DETECTOR / "model.qonnx.onnx", dsp=64)
    skipflow.save_design(design, tmp_path / "design", hdl=False)
    options = ["--model", DETECTOR, "--design", tmp_path / "design", "-o", tmp_path / "out"]
    process = run_python("-m", "skipflow", "detect", image, *options, python=BOARD_PYTHON)
    assert process.returncode == 0, process.stderr
    objects = json.loads((tmp_path / "out/image.json").read_text())["objects"]
    actual = [(*found["box"], found["confidence"], found["class_index"]) for found in objects]
    np.testing.assert_allclose(actual, arrays["objects"], atol=0.02)
