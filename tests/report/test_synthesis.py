import json
import re

import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from cosim.test_network import build_branching_network
from skipflow.cli import main
from skipflow.hardware import netlist
from skipflow.hardware.codegen.rtl_parts import generate_part_files
from skipflow.hardware.codegen.rtl_top import TOP_MODULE, generate_files
from skipflow.report import synthesis
from skipflow.toolchain import tools, yosys
from skipflow.util.files import write_texts


@pytest.mark.parametrize(
    ("bits", "board", "macs_per_dsp"),
    [pytest.param(8, "pynq-z2", 2, marks=pytest.mark.slow), (4, "zcu102", 4)],
)
def test_yosys_dsp_count_equals_the_plan(tmp_path, bits, board, macs_per_dsp):
    spec = ConvSpec(4, weights=QuantizerRange(bits, signed=True), output=QuantizerRange(bits))
    path = write_random_chain(tmp_path / "m.onnx", (4, 8, 400), QuantizerRange(bits), [spec])
    design = skipflow.compile_model(path, dsp=6, board=board)
    skipflow.save_design(design, tmp_path / "design")
    assert main(["synth", str(tmp_path / "design"), "--json", str(tmp_path / "synth.json")]) == 0
    estimate = json.loads((tmp_path / "synth.json").read_text())
    assert estimate["dsp"] == design.dsp_count == design.peak_macs / macs_per_dsp
    assert 0 < estimate["lut"] < estimate["ff"]
    assert estimate["bram36"] > 0
    assert 3 < estimate["logic_depth"] < 12


def test_stored_top_level_passes_lint(tmp_path, model):
    skipflow.save_design(skipflow.compile_model(model, dsp=16), tmp_path / "design")
    arguments = ["--lint-only", "--top", "skipflow_top", "sf_pkg.sv", "-y", ".", "skipflow_top.sv"]
    assert "%Warning" not in tools.run_tool(
        "verilator", arguments, tmp_path / "design/hdl/segment0"
    )


@pytest.mark.slow
def test_all_kernel_types_pass_lint_and_match_the_resource_model(tmp_path):
    accelerator = build_branching_network()
    files, modelled = generate_files(accelerator), netlist.estimate_resources(accelerator)
    write_texts(tmp_path, files)
    arguments = ["--lint-only", "--top", TOP_MODULE, *tools.filter_hdl_sources(files)]
    assert "%Warning" not in tools.run_tool("verilator", arguments, tmp_path)
    estimate = yosys.estimate_resources(files, TOP_MODULE, "xcup")
    assert estimate.dsp == accelerator.dsp_count
    assert modelled.lut == pytest.approx(estimate.lut, rel=0.25)


def test_parts_hold_exactly_the_instances_of_the_top_level():
    def list_instances(files):
        return re.findall(
            r"^  sf_\w+ .*?^  \);", files[f"{TOP_MODULE}.sv"], re.DOTALL | re.MULTILINE
        )

    accelerator = build_branching_network()
    parts = generate_part_files(accelerator, max_luts=1500)
    instances = sorted(instance for files in parts for instance in list_instances(files))
    assert len(parts) > 2 and instances == sorted(list_instances(generate_files(accelerator))) != []


@pytest.mark.slow
def test_synthesis_in_parts_matches_flat_synthesis_and_is_cached(model, monkeypatch):
    design = skipflow.compile_model(model, dsp=16)
    flat, steps = skipflow.synth(design), []
    monkeypatch.setattr(synthesis, "_MAX_FLAT_LUTS", 0)
    monkeypatch.setattr(synthesis, "_MAX_PART_LUTS", 0)
    parts = skipflow.synth(design, lambda _step, *counts: steps.append(counts))
    assert steps == [(0, 2), (1, 2), (2, 2)]
    assert (parts.dsp, parts.bram36) == (flat.dsp, flat.bram36)
    assert parts.lut == pytest.approx(flat.lut, rel=0.1)
    monkeypatch.delattr(synthesis, "estimate_resources")
    assert skipflow.synth(design) == parts
