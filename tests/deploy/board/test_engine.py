"""The shared engine's bitstream with mock tools, and its driver with real pynq on Python 3.10."""

import json

import numpy as np
import pytest

import skipflow
from skipflow.cli import main
from skipflow.hardware.network import Frame
from skipflow.toolchain import engine
from tests.deploy.board.test_driver import COMPILER_FLAGS, TEST_DIRECTORY, run_on_board
from tests.shared_graphs import TINY, TWO_PORTS, FeatureGraph, compile_graph, compile_shared


@pytest.mark.slow
def test_one_simulated_bitstream_runs_two_models_and_reports_faults(
    tmp_path, vendor_tools, model, frames
):
    graph = FeatureGraph()
    designs = {"first": compile_graph(graph, tmp_path, TINY), "second": compile_shared(model, TINY)}
    inputs = {"first": graph.generate_frames(3)["x"], "second": frames}
    for name, design in (designs | {"other": compile_shared(model, TWO_PORTS)}).items():
        skipflow.save_design(design, tmp_path / name, hdl=False)
    board = skipflow.build_bitstream(tmp_path / "out", tmp_path / "first")
    paths = sorted(
        (tmp_path / "out/work/kernels/src").iterdir(),
        key=lambda path: ("_pkg" not in path.name, path),
    )
    flags = ["-CFLAGS", "-fPIC", "-LDFLAGS", "-shared -Wl,--exclude-libs,ALL", *COMPILER_FLAGS]
    sources = {path.name: path.read_text() for path in paths}
    library = engine.build_engine_simulator(
        sources, TINY, harness=TEST_DIRECTORY / "engine_fabric.cpp", flags=flags
    )
    (board / "skipflow.bit").write_text(json.dumps({"library": str(library), "engine": True}))

    def list_arguments(name):
        np.save(path := tmp_path / f"{name}.npy", inputs.get(name, frames))
        return [
            "run",
            tmp_path / name,
            path,
            "-o",
            tmp_path / f"{name}_out.npy",
            "--backend",
            "pynq",
        ]

    # The commands run in one process, which may configure the FPGA only once.
    commands = [*map(list_arguments, ("second", "first", "second"))]
    commands.append(["selftest", tmp_path / "first", "--backend", "pynq"])
    lines = (f"assert main({[*map(str, command)]}) == 0\n" for command in commands)
    (script := tmp_path / "script.py").write_text(
        "from skipflow.cli import main\n" + "".join(lines)
    )
    process = run_on_board(board, script)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("FPGA configured") == 1
    for name, design in designs.items():
        expected = skipflow.run(design, inputs[name]).outputs
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}_out.npy"), expected)

    for name, fault, message in (
        ("second", "read", "a read from DDR had a bus error"),
        ("second", "write", "a write to DDR had a bus error"),
        ("second", "stall", "no progress for 262,144 cycles, and the memory does not respond"),
        ("other", "", "another version of the shared engine"),
    ):
        process = run_on_board(board, *list_arguments(name), BOARD_FAULT=fault)
        assert process.returncode == 1
        assert message in process.stderr


@pytest.mark.parametrize(("board", "options"), [("kv260", ["--double-rate"]), ("zcu102", [])])
def test_bitstream_connects_four_ports_to_ddr(tmp_path, vendor_tools, model, board, options):
    arguments = [
        "-o",
        str(tmp_path / "out"),
        "--board",
        board,
        "--architecture",
        "shared",
        *options,
    ]
    assert main(["bitstream", str(model), *arguments]) == 0
    assert not vendor_tools.exists()
    assert skipflow.load_design(tmp_path / "out/board/model/design").architecture == "shared"
    assert "/engine" in (tmp_path / "out/board/skipflow.hwh").read_text().split()
    links = (tmp_path / "out/work/system/project/system.cells").read_text()
    for port in range(4):
        assert f"bus /engine/m_axi_ddr{port} /zynq_ps/S_AXI_HP{port}_FPD" in links
    assert ("/clk_wiz_0/clk_out2 /engine/ap_clk2x" in links) == bool(options)


def test_export_describes_its_workspace(tmp_path, vendor_tools, model):
    design = compile_shared(model, TWO_PORTS)
    (result,) = skipflow.synthesize_with_vivado(design)
    assert result.model["dsp"] == TWO_PORTS.dsp_count
    with pytest.raises(skipflow.SkipflowError, match="no hls kernels"):
        skipflow.export_design(design, tmp_path / "export", kernels="hls")
    directory = skipflow.export_design(design, tmp_path / "export")

    # The README's formulas find each output in the expected workspace.
    (program,) = json.loads((directory / "export.json").read_text())["programs"]

    def read_tensor(description, file_name):
        data = np.fromfile(directory / program["directory"] / file_name, np.uint8)
        (buffer,), (y, x) = description["buffers"], np.indices(description["shape"][1:])
        n = (buffer["word_address"] + y * buffer["row_words"]) * 32 + x * buffer["pixel_bytes"]
        w, i = np.divmod([n + channel["bytes"][0] for channel in description["channels"]], 32)
        codes = data[w // 16 * 512 + i // 16 * 256 + w % 16 * 16 + i % 16].astype(int)
        return codes + description["channels"][0]["origin"]

    frame = Frame((read_tensor(program["inputs"][0], "test_input.bin"),))
    (expected,) = design.networks[0](frame)
    np.testing.assert_array_equal(read_tensor(program["outputs"][0], "test_expected.bin"), expected)
