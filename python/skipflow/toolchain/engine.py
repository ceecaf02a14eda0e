"""Builds simulators of the shared engine, with a model of DDR."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from skipflow.hardware.codegen.rtl_top import TOP_MODULE
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.timing import KV260_MEMORY, MemoryModel
from skipflow.hardware.shared.top import list_memory_buses
from skipflow.toolchain import verilator

_BENCH_HEADER = Path(__file__).with_name("engine_bench.h")
_HARNESS = Path(__file__).with_name("engine_harness.cpp")


def generate_bench_headers(
    config: EngineConfig, memory: MemoryModel = KV260_MEMORY
) -> dict[str, str]:
    """Return engine_bench.h and the headers that it includes, by file name."""
    buses = " ".join(f"X({bus})" for bus in list_memory_buses(config))
    macros = {
        "SF_MEMORY_BUSES(X)": buses,
        "SF_LATENCY": memory.latency,
        "SF_BEATS_PER_KILOCYCLE": memory.beats_per_kilocycle,
    }
    headers = {path.name: path.read_text() for path in (_BENCH_HEADER, verilator.CLOCKS_HEADER)}
    text = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return headers | {"engine_ports.h": text}


def build_engine_simulator(
    files: Mapping[str, str],
    config: EngineConfig,
    memory: MemoryModel = KV260_MEMORY,
    trace_format: str = "",
    harness: Path = _HARNESS,
    flags: Sequence[str] = (),
) -> Path:
    """Build a simulator of the engine's RTL `files`, or find it in the cache.

    The other arguments, the result and the exceptions are those of `verilator.build_simulator`.
    """
    sources = {**files, **generate_bench_headers(config, memory)}
    return verilator.build_simulator(sources, TOP_MODULE, harness, flags, trace_format)
