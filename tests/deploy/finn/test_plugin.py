"""The plug-in that `export` writes, under finn-plus and on Python 3.10."""

import ast
import importlib
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

import skipflow
from bench.driver import BOARD_PYTHON
from bench.synthetic import generate_sparse_frames
from skipflow.deploy.finn.plugin_files import PLUGIN_PACKAGE, write_finn_plugin
from tests.deploy.finn.networks import SHAPE, NetworkBuilder, write_residual_network
from tests.deploy.finn.stitching import simulate_stitched_design
from tests.reference import run_qonnx

pytestmark = pytest.mark.filterwarnings("ignore")
FRAMES = generate_sparse_frames((2, *SHAPE), 0.3, seed=0)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Returns a model's path, and the plug-in directory of its export, which has been moved."""
    directory = tmp_path_factory.mktemp("plugin")
    path = write_residual_network(directory / "m.onnx")
    skipflow.export_design(skipflow.compile_model(path, dsp=12), directory / "ip")
    return path, (directory / "ip").rename(directory / "moved here") / "finn"


@pytest.fixture
def step(export, finn_session, monkeypatch):
    monkeypatch.syspath_prepend(export[1])
    return importlib.import_module(f"{PLUGIN_PACKAGE}.step").step_skipflow


def test_stitched_design_equals_qonnx(tmp_path, export, build, step):
    model, expected = build(export[0], step), run_qonnx(export[0], FRAMES)
    assert len(model.get_nodes_by_op_type("SkipflowIP_rtl")) == 1
    inputs = [FRAMES.transpose(0, 2, 3, 1)]
    (result,) = simulate_stitched_design(model, tmp_path / "out/stitched_ip", inputs)
    assert np.array_equal(result, expected)

    streamlined = ModelWrapper(str(tmp_path / "out/intermediate_models/step_streamline.onnx"))
    (result,) = execute_onnx(streamlined, {"global_in": np.float32(FRAMES[:1])}).values()
    assert np.array_equal(result, expected[:1])


def test_step_rejects_a_model_with_one_changed_weight(tmp_path, export, build, step):
    model = onnx.load(export[0])
    tensor = next(tensor for tensor in model.graph.initializer if len(tensor.dims) == 4)
    weights = numpy_helper.to_array(tensor).copy()
    weights.flat[0] += 1 / 128
    tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(Exception, match="compiled from other layers or weights"):
        build(tmp_path / "changed.onnx", step)


def test_step_rejects_another_input_size(tmp_path, export, build, step):
    model = onnx.load(export[0])
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value -= 1
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(Exception, match=r"'x' has shape \[1, 2, 11, 12\], but the IP"):
        build(tmp_path / "changed.onnx", step)


def test_step_rejects_a_part_with_narrower_dsps(export, build, step):
    with pytest.raises(Exception, match="compile it with --board pynq-z2"):
        build(export[0], step, board="Pynq-Z2")


def test_plugin_needs_only_python_3_10_and_finn(export):
    paths = sorted((export[1] / PLUGIN_PACKAGE).glob("*.py"))
    imported = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert packages == {"finn", "numpy", "onnx", "qonnx"}

    # FINN is not installed for this interpreter, so the modules that import it are only compiled.
    script = f"""
import sys
from pathlib import Path
from qonnx.core.modelwrapper import ModelWrapper
from {PLUGIN_PACKAGE} import manifest, replacement
assert sys.version_info[:2] == (3, 10)
for path in Path("{PLUGIN_PACKAGE}").glob("*.py"):
    compile(path.read_text(), path, "exec")
model = ModelWrapper(sys.argv[1])
print(replacement.match_subgraph(model, manifest.read_manifest(Path("node0"))).inputs)
"""
    command = [BOARD_PYTHON, "-E", "-s", "-c", script, os.fspath(export[0])]
    process = subprocess.run(command, cwd=export[1], capture_output=True, text=True)
    assert process.stdout == "['x']\n", process.stderr


@pytest.mark.parametrize("reason", ["export the RTL", "compile the model again", "--split"])
def test_unsupported_design_gets_only_the_reason(tmp_path, reason):
    network = NetworkBuilder()
    network.add_layer()
    outputs = [network.tensor] if reason == "--split" else []
    network.add_layer()
    path = network.save(tmp_path / "m.onnx", outputs=[*outputs, network.tensor])
    design = skipflow.compile_model(path, dsp=8)
    if reason == "compile the model again":  # as for a design of an earlier release
        design = replace(design, bank_graphs=(replace(design.bank_graphs[0], source_tensors=()),))
    kernels = "hls" if reason == "export the RTL" else "rtl"
    write_finn_plugin(design, tmp_path / "finn", kernels, "top")
    (readme,) = (tmp_path / "finn").iterdir()
    assert reason in readme.read_text()
