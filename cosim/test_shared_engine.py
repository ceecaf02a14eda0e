"""The whole shared engine, on cocotbext-axi's memory, with the AXI rules checked on every port."""

import re
from dataclasses import replace

import numpy as np
import pytest

from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from cosim import harness
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.instructions import End, Mode, Run, Store, Tap
from skipflow.hardware.shared.interpreter import interpret_program
from skipflow.hardware.shared.program import interleave_words
from skipflow.hardware.shared.timing import MemoryModel, estimate_instruction_times
from skipflow.hardware.shared.top import generate_engine_files, list_memory_buses
from tests.shared_graphs import (
    TWO_PORTS,
    FeatureGraph,
    compile_graph,
    compile_shared,
    list_segment_frames,
)

CONFIG = replace(TWO_PORTS, double_rate=True, activation_words=64)
AXI_RAM = MemoryModel(latency=2, beats_per_kilocycle=4000)
_PAYLOADS = {"ar": ("addr", "len"), "aw": ("addr", "len"), "w": ("data", "strb", "last")}


def generate_bench_files():
    """Return the top level, with the ID signals that cocotbext-axi needs and with assertions."""
    files = generate_engine_files(CONFIG, BOARDS["kv260"], "engine_bench")
    top, ports, checks = files.pop("engine_bench.v"), "", ""
    for bus in list_memory_buses(CONFIG):
        ports += f"output wire {bus}_arid, {bus}_awid, input wire {bus}_rid, {bus}_bid, "
        checks += f"assign {{{bus}_arid, {bus}_awid}} = '0;\n"
        for channel, names in _PAYLOADS.items():
            payload = "{" + ", ".join(f"{bus}_{channel}{name}" for name in names) + "}"
            checks += f"""sf_stream_check #(.WIDTH($bits({payload}))) u_{bus}_{channel} (
                ap_clk, ap_rst_n, {payload}, {bus}_{channel}valid, {bus}_{channel}ready);\n"""
    top = re.sub(r"module \w+ \(", rf"\g<0>{ports}", top).replace("endmodule", f"{checks}endmodule")
    return harness.add_protocol_checks(files | {"engine_bench.sv": top})


def assemble_store(address, stored_word_count):
    """Return a program that declares a store of 16 words, and then provides some words."""
    units = CONFIG.word_units
    tap = Tap(0, units, 0, 0, 0, 0, 16 * units, units, 0)
    items = [Store(address, 15), tap, Run(Mode.STORE, last_x=stored_word_count - 1), End()]
    code = b"".join(map(instructions.encode_instruction, items)).ljust(
        16 * CONFIG.word_bytes, b"\0"
    )
    return interleave_words(np.frombuffer(code, np.uint8).reshape(16, -1)).tobytes()


def create_job(design, inputs):
    ((accelerator, frame),) = list_segment_frames(design, inputs)
    program, workspace = accelerator.get_frame_program(frame), accelerator.encode_frame(frame)
    job, mask = (
        {"program": program.image.tobytes(), "input": workspace.tobytes()},
        program.get_output_mask(),
    )
    times = estimate_instruction_times(program, interpret_program(program, workspace), AXI_RAM)
    np.testing.assert_equal(program.read_outputs(workspace), accelerator.network(frame))
    return job | {
        "cycles": round(times[-1]),
        "mask": mask.tobytes(),
        "expected": (workspace & mask).tobytes(),
        "stray_store": assemble_store(program.workspace_words - 15, 16),
        "short_store": assemble_store(0, 5),
    }


@pytest.mark.slow
def test_shared_engine(tmp_path):
    graph = FeatureGraph(size=(6, 8))
    model = write_random_chain(
        tmp_path / "chain.onnx", (3, 8, 8), QuantizerRange(), [ConvSpec(24, (1, 1), (0, 0, 0, 0))]
    )
    pixels = np.float32(np.random.default_rng(0).integers(0, 256, (1, 3, 8, 8)))
    jobs = [
        create_job(compile_graph(graph, tmp_path, CONFIG), graph.generate_frames(1)),
        create_job(compile_shared(model, CONFIG, skip="off"), pixels),
    ]
    case = CONFIG.identity, CONFIG.port_count, jobs
    bench = harness.Bench("engine_bench", generate_bench_files(), case, (), "engine_scenarios")
    harness.check_bench(tmp_path, bench)
