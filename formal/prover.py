"""Turns assertions into an and-inverter graph with Yosys, and decides them with ABC."""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skipflow.toolchain import tools
from skipflow.util.files import write_texts

_TIMEOUT_SECONDS = 600  # for each tool; the slowest proof needs a fraction of this
# The a_frame assertions check a module's caller, so they are removed. Undriven values are set
# before any pass can exploit them.
_SCRIPT = """\
{read}
select -assert-min 1 t:$check n:{selection} %i
chformal -assert -remove n:{selection} %n n:*.a_frame_* %u
memory_map -formal
async2sync
chformal -lower
techmap t:$bmux t:$shiftx t:$pmux
setundef -undriven {unknowns}
formalff -clk2ff -ff2anyinit
delete -output
opt -fast -keepdc
wreduce -keepdc
opt_clean
aigmap
techmap
dffunmap
aigmap
opt_clean
write_aiger -zinit -no-startoffset -ywmap names.json model.aig
"""
_LOAD = "read model.aig; fold; strash; addflop"  # ABC's engines need at least one register

#: ABC's commands, each with what it prints if the assertions hold.
Method = list[tuple[str, str]]


def create_bounded_method(cycles: int) -> Method:
    """Bounded model checking. One extra frame is needed: an assertion fails a cycle late."""
    return [(f"bmc3 -F {cycles + 1}", f"asserted in {cycles + 1} frames|Explored all reachable")]


def create_induction_method(depth: int) -> Method:
    """k-induction: the base case, and then the step from `depth` consecutive cycles."""
    return [*create_bounded_method(depth), (f"orpos; ind -F {depth}", "Networks are equivalent")]


INDUCTION = create_induction_method(5)
PDR = [("scorr; pdr", "Property proved")]
EQUIVALENCE = [("dprove -b", "Networks are equivalent")]


def run_program(directory: Path, program: str, *arguments: str) -> str:
    """Run Yosys or a program from its directory, and return the standard output."""
    command = [str(Path(tools.find_tool("yosys")).with_name(program)), *arguments]
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def format_read_command(top: str, parameters: Mapping[str, object], names: list[str]) -> str:
    overrides = " ".join(f"-G {name}={value}" for name, value in parameters.items())
    options = "--relax-enum-conversions --no-implicit-memories --no-synthesis-define"
    return f"read_slang {options} --top {top} {overrides} {' '.join(names)}"


@dataclass(frozen=True)
class Problem:
    """Registers, memories and undriven signals are unconstrained, unless `zero_initialized`."""

    top: str
    parameters: Mapping[str, object]
    files: Mapping[str, str]
    zero_initialized: bool = False

    def find_counterexample(
        self, directory: Path, method: Method, name_filter: str = ""
    ) -> str | None:
        """Describe a failing assertion whose name contains `name_filter`; None if all are proved.

        An undecided result raises AssertionError.
        """
        script = _SCRIPT.format(
            read=format_read_command(self.top, self.parameters, list(self.files)),
            selection=f"*{name_filter}*",
            unknowns="-zero -init" if self.zero_initialized else "-anyseq",
        )
        write_texts(directory, {**self.files, "model.ys": script})
        run_program(directory, "yosys", "-q", "-s", "model.ys")
        for commands, success in method:
            report = run_program(directory, "yosys-abc", "-c", f"{_LOAD}; {commands}")
            if failed := re.search(r"Output (\d+) of .* was asserted in frame (\d+)", report):
                names = json.loads((directory / "names.json").read_text())["asserts"]
                name = ".".join(names[int(failed[1])]).replace("\\", "")
                return f"{name} fails in cycle {int(failed[2]) - 1}"
            assert re.search(success, report), report
        return None
