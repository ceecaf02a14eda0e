"""Simulates sf_dsp_cascade on every operand, with weights encoded as the compiler encodes them.

SAT solvers time out on multipliers, but one DSP has fewer than 2**30 operand combinations.
"""

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from formal import prover
from skipflow.hardware.packing import Packing
from skipflow.ir.integers import IntRange
from skipflow.toolchain import tools
from skipflow.util.files import write_texts

_HARNESS_DIRECTORY = Path(__file__).with_name("harness")
_MODULES = ("sf_delay.sv", "sf_dsp.sv", "sf_dsp_cascade.sv")
_BATCH_ROWS = 2**14
_LIBRARY = ("-shared", "-fPIC", "-fno-semantic-interposition")  # so that eval() is inlined
_ENTRY = """\
#include "{name}.cpp"
extern "C" std::int64_t {name}_mismatches(std::int64_t* weights, std::int64_t* fields, int rows) {{
  return count_mismatches<{name}::p_exhaustive, {SOURCES}, {LENGTH}, {PACK}, {SPACING},
                          {OPERAND_BITS}, {low}, {high}>(weights, fields, rows);
}}
"""


class Operands(NamedTuple):
    """Each of `weights` times each of `values`, in `source_count` independent DSPs of a cascade."""

    weights: tuple[int, ...]
    values: IntRange
    packing: Packing
    source_count: int = 1  # the cascade's other DSPs repeat the inputs of these

    @property
    def parameters(self) -> dict[str, int]:
        return {
            "SOURCES": self.source_count,
            "LENGTH": self.packing.cascade,
            "PACK": self.packing.weights_per_dsp,
            "FIELD_BITS": self.packing.field_bits,
            "OPERAND_BITS": self.values.signed_bits,
            "SPACING": self.packing.spacing,
            "OVERLAP": int(self.packing.overlap),
        }

    def iter_batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield every combination of the sources' weights, with its encoded memory word."""
        count, bits = self.source_count * self.packing.weights_per_dsp, self.packing.field_bits
        row_count = len(self.weights) ** count
        for start in range(0, row_count, _BATCH_ROWS):
            rows = np.arange(start, min(start + _BATCH_ROWS, row_count))
            indices = np.stack(np.unravel_index(rows, (len(self.weights),) * count), 1)
            weights = np.array(self.weights)[indices]
            fields = self.packing.encode_fields(weights) % 2**bits
            yield weights, fields @ 2 ** (bits * np.arange(count))


def find_inexact_cases(
    directory: Path, sources: Mapping[str, str], cases: Sequence[Operands]
) -> list[Operands]:
    """Return the cases for which the sf_dsp_cascade in `sources` computes any wrong dot product."""
    script, code = "", (_HARNESS_DIRECTORY / "exhaustive.hpp").read_text()
    files = {name: sources[name] for name in _MODULES}
    files["exhaustive.sv"] = (_HARNESS_DIRECTORY / "exhaustive.sv").read_text()
    cases_by_name = {f"case{index}": case for index, case in enumerate(cases)}
    for name, case in cases_by_name.items():
        script += prover.format_read_command("exhaustive", case.parameters, list(files))
        script += f"; opt_clean; write_cxxrtl -g0 -namespace {name} {name}.cpp; design -reset\n"
        code += _ENTRY.format(
            name=name, low=case.values.low, high=case.values.high, **case.parameters
        )
    write_texts(directory, {**files, "all.ys": script, "all.cpp": code})
    prover.run_program(directory, "yosys", "-q", "-s", "all.ys")
    data = prover.run_program(directory, "yosys-config", "--datdir").strip()
    # With -O2, g++ 12 computes zeros for some cases, unless its ipa-modref pass is disabled.
    flags = ["-std=c++17", "-O1", "-DNDEBUG", f"-I{data}/include/backends/cxxrtl/runtime"]
    tools.run_tool("g++", [*flags, *_LIBRARY, "all.cpp", "-o", "all.so"], directory)
    library = ctypes.CDLL(str(directory / "all.so"))

    def has_mismatch(name: str) -> bool:
        count_mismatches = library[f"{name}_mismatches"]
        count_mismatches.restype = ctypes.c_int64
        count_mismatches.argtypes = [
            *[np.ctypeslib.ndpointer(np.int64, flags="C")] * 2,
            ctypes.c_int,
        ]
        return any(
            count_mismatches(weights, fields, len(fields))
            for weights, fields in cases_by_name[name].iter_batches()
        )

    return [case for name, case in cases_by_name.items() if has_mismatch(name)]
