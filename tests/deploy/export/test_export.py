import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import skipflow
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.deploy.export import api
from skipflow.deploy.export.directory import write_export_directory
from skipflow.hardware.network import Frame
from skipflow.toolchain import tools

ODD_NAME = "a`|b\n# <script>"


def run_make(directory, *arguments):
    """Run make with Verilator's directory and the system's on the PATH, and no Python path."""
    environment = tools.get_tool_environment("verilator") | {"HOME": str(directory)}
    environment["PATH"] = environment["PATH"].split(os.pathsep)[0] + os.pathsep + os.defpath
    return subprocess.run(
        ["make", "-C", directory, *arguments, "OPT=-O0"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def write_branching_model(path, seed):
    """Two inputs, two outputs, and a host node between two accelerators."""
    model, rng = ModelBuilder((1, 2, 5, 6)), np.random.default_rng(seed)

    def append_conv(inputs, outputs):
        weights = model.add_constant(rng.normal(0, 0.3, (outputs, inputs, 1, 1)))
        model.append("Conv", model.add_quant_node(weights, 1 / 8, QuantizerRange(4, signed=True)))

    quantized = [model.add_quant_node(name, 0.5, QuantizerRange(4)) for name in ("x", ODD_NAME)]
    model.tensor = model.add_node("Concat", quantized, axis=1)
    append_conv(4, 3)
    model.quantize(0.5 * 2**seed, QuantizerRange(5, signed=True))
    first_output = model.tensor
    append_conv(3, 2)
    model.append("Softmax", axis=1)
    model.nodes[-1].doc_string = f"{path}(12): forward"
    model.quantize(1 / 16, QuantizerRange(4))
    append_conv(2, 3)
    return model.save(path, ("x", ODD_NAME), (first_output, model.tensor))


@pytest.fixture(scope="module")
def branching_export(tmp_path_factory):
    directory = tmp_path_factory.mktemp("branching")
    paths = [write_branching_model(directory / f"bank{seed}.onnx", seed) for seed in range(2)]
    design = skipflow.compile_model(paths, dsp=4)
    return design, skipflow.export_design(design, directory / "ip", name="net", clock_mhz=150)


def test_moved_export_passes_and_then_fails_with_a_changed_weight(tmp_path):
    specs = [ConvSpec(3, kernel=(2, 2), output=QuantizerRange(7, signed=True), relu=False)]
    model = write_random_chain(tmp_path / "m.onnx", (2, 5, 6), QuantizerRange(), specs)
    assert main(["compile", str(model), "-o", str(tmp_path / "design"), "--dsp", "2"]) == 0
    assert main(["export", str(tmp_path / "design"), "-o", str(tmp_path / "ip")]) == 0
    shutil.rmtree(tmp_path / "design")
    directory = (tmp_path / "ip").rename(tmp_path / "moved [ip]")
    files = read_files(directory)
    command = (directory, "sim", f"BUILD={tmp_path / 'build'}")
    process = run_make(*command)
    assert process.returncode == 0, process.stdout
    assert re.findall(r"(\w+): PASS", process.stdout) == ["skipflow_top", "skipflow_top_finn0"]
    assert read_files(directory) == files

    weight_paths = sorted(directory.rglob("*weights*.mem"))
    assert {path.parts[-3] for path in weight_paths} == {"segment0", "node0"}
    for path in weight_paths:
        first_word, *words = (text := path.read_text()).split()
        path.write_text("\n".join([f"{int(first_word, 16) ^ 2:x}", *words]) + "\n")
        process = run_make(*command)
        assert process.returncode != 0
        assert re.search(r"FAIL: out0_V beat \d+ is \w+, expected \w+", process.stdout)
        path.write_text(text)

    # This edit changes no output, so only the checksum detects it.
    path.write_text(f"0{text}")
    process = run_make(*command)
    assert process.returncode != 0
    assert "the weights differ from those that were exported" in process.stdout


@pytest.mark.slow
def test_hls_export_passes_and_then_fails_with_a_changed_weight(tmp_path):
    path = write_random_chain(tmp_path / "m.onnx", (2, 5, 6), QuantizerRange(5), [ConvSpec(3)])
    design = skipflow.compile_model(path, dsp=3)
    directory = skipflow.export_design(design, tmp_path / "ip", kernels="hls")
    process = run_make(directory, "sim")
    assert process.returncode == 0, process.stdout
    source = directory / "segment0/src/skipflow_top.cpp"
    pattern = r"(_weights\S* = [^\d]*)(\d+)"
    source.write_text(re.sub(pattern, lambda m: f"{m[1]}{int(m[2]) ^ 8}", source.read_text()))
    assert "FAIL: out0_V beat" in run_make(directory, "sim").stdout


def test_segments_with_several_ports_and_banks_pass(branching_export):
    design, directory = branching_export
    first = design.accelerators[0]
    assert (len(first.input_streams), len(first.output_streams)) == (2, 2)
    process = run_make(directory, "sim")
    assert process.returncode == 0, process.stdout
    assert re.findall(r"(\w+): PASS", process.stdout) == ["net_top", "net_top1"]
    headers = (directory / "segment0/sim/frame1_V.hex").read_text().split()
    assert {int(header, 16) >> 32 for header in headers} == {0, 1}


def test_export_has_no_absolute_path(branching_export):
    _, directory = branching_export
    roots = {directory.parents[-2], Path(skipflow.__file__).parents[-2]}
    for name, contents in read_files(directory).items():
        assert not any(f"{root}/".encode() in contents for root in roots), name
        assert not re.search(rb'FILE\w*\("[^"]*/', contents), name


@pytest.mark.parametrize("bank", [0, 1])
def test_host_that_follows_the_manifest_equals_the_design(branching_export, bank):
    design, directory = branching_export
    manifest = json.loads((directory / "export.json").read_text())
    inputs = np.random.default_rng(0).uniform(0, 8, (2, 1, 2, 5, 6)).astype(np.float32)
    tensors = dict(zip((port["name"] for port in manifest["inputs"]), inputs, strict=True))
    for step in manifest["steps"]:
        values = [tensors[name] for name in step["inputs"]]
        if step["op"] == "Accelerator":
            network = design.networks[manifest["segments"].index(step["directory"])]
            tensors |= zip(step["outputs"], network(Frame(tuple(values), bank)), strict=True)
            continue
        op = step["banks"][bank]
        if step["op"] == "Quantize":
            result = np.rint(values[0] / np.array(op["scale"]) + op["zero_point"])
            result = result.clip(*op["output_range"].values()).reshape(step["shape"]).astype(int)
        elif step["op"] == "Dequantize":
            slopes, offsets = np.array([op["slopes"], op["offsets"]])[..., None, None]
            result = (values[0] * slopes + offsets)[None].astype(np.float32)
        else:
            session = onnxruntime.InferenceSession(directory / op["model"])
            names = (port.name for port in session.get_inputs())
            (result,) = session.run(None, dict(zip(names, values, strict=True)))
            assert not onnx.load(directory / op["model"]).graph.node[0].doc_string
        tensors[step["outputs"][0]] = result
    result = skipflow.run(design, dict(zip(("x", ODD_NAME), inputs, strict=True)), banks=[bank])
    expected = (result.outputs, *result.other_outputs)
    for name, frames in zip(manifest["outputs"], expected, strict=True):
        assert np.array_equal(tensors[name], frames)


def test_page_has_the_ports_and_scales_and_escapes_names(branching_export):
    page = (branching_export[1] / "README.md").read_text()
    assert re.search(r"\| `in1_V` \| input \| 8 \| .* \| 2, 5, 6 \| UINT4 \| 0 to 15 \|", page)
    assert "Bank 1: scale 0.5; zero point 0; low 0; high 15; axes CHW |" in page
    assert "Bank 1: slopes 1; offsets 0; no ReLU; axes CHW |" in page
    assert "150 MHz" in page
    assert r"`a\u0060\u007cb\n# \u003cscript>`" in page
    assert "<script" not in page


@pytest.mark.parametrize("kernels", ["rtl", "hls"])
def test_make_synth_packages_and_implements_each_segment(
    tmp_path, branching_export, vendor_tools, kernels
):
    directory = skipflow.export_design(branching_export[0], tmp_path / "a b", kernels=kernels)
    subprocess.run(["make", "-C", directory, "synth"], check=True, capture_output=True)
    assert len(list(directory.glob("build/segment[01]/**/component.xml"))) == 2
    assert len(list(directory.glob("build/segment[01]/timing.rpt"))) == 2


def test_new_export_replaces_an_earlier_one_and_keeps_other_files(
    tmp_path, branching_export, model
):
    directory = shutil.copytree(branching_export[1], tmp_path / "ip")
    (directory / "notes.txt").write_text("mine")
    design = skipflow.compile_model(model, dsp=6)
    skipflow.export_design(design, directory)
    assert (directory / "notes.txt").read_text() == "mine"
    (directory / "notes.txt").unlink()
    assert read_files(directory) == read_files(skipflow.export_design(design, tmp_path / "new"))


def test_export_does_not_overwrite_other_files(tmp_path, model, run_cli_expect_error):
    skipflow.save_design(design := skipflow.compile_model(model, dsp=6), tmp_path / "design")
    command = ("export", tmp_path / "design", "-o")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/export.json").write_text('{"files": []}')
    for name in ("design", "other", "model.onnx", "."):
        assert "is not an export" in run_cli_expect_error(*command, tmp_path / name)
    directory = skipflow.export_design(design, tmp_path / "ip")
    (directory / "segment0/src/mine.sv").write_text("mine")
    assert "mine.sv would be lost" in run_cli_expect_error(*command, directory)


def test_new_entry_does_not_replace_a_directory_of_the_same_name(tmp_path):
    with write_export_directory(tmp_path):
        pass
    (tmp_path / "host").mkdir()
    (tmp_path / "host/main.c").write_text("mine")
    with (
        pytest.raises(skipflow.SkipflowError, match=r"main\.c would be lost"),
        write_export_directory(tmp_path) as (directory, _),
    ):
        (directory / "host").mkdir()
    assert (tmp_path / "host/main.c").read_text() == "mine"


def test_failed_export_writes_nothing(tmp_path, model, run_cli_expect_error, monkeypatch):
    skipflow.save_design(skipflow.compile_model(model, dsp=6), tmp_path / "design")
    command = ("export", tmp_path / "design", "-o", tmp_path / "ip")
    assert "rtl, hls" in run_cli_expect_error(*command, "--kernels", "vhdl")
    assert "10 to 600" in run_cli_expect_error(*command, "--clock", "0")
    for name in ("my net", "1st", "sf", "a;b", "", "a_"):
        assert f"name is {name!r}" in run_cli_expect_error(*command, "--name", name)

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(api, "render_page", raise_disk_full)
    assert "No space left" in run_cli_expect_error(*command)
