"""The design under test: a module of rtl/ with parameters, properties and an optional fault."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from cosim.sources import read_all_rtl_sources
from formal import ports
from formal.prover import Problem

FORMAL_DIRECTORY = Path(__file__).parent
_CHECKS = FORMAL_DIRECTORY.parent / "cosim/checks.sv"
_FIRST_CYCLE = """
  logic started_q = 1'b0;
  always @(posedge clk_i) started_q <= 1'b1;
  assume property (@(posedge clk_i) started_q || !rst_ni);
"""


def _adapt_for_yosys(text: str) -> str:
    """Rewrite `|->` and remove assertions with `##`, neither of which Yosys supports.

    The only use of `##` is a stream rule. ROM contents are left unconstrained. Removing ram_style
    turns a RAM into registers, which a property can read.
    """
    text = re.sub(r'ram_style = "\w+", ', "", text)
    text = re.sub(r"\w+ :\s+assert property [^;]*##[^;]*;|initial \$readmemh.*", "", text)
    return re.sub(r"(disable iff \(!rst_ni\))([^;]*?)\|->([^;]*)\);", r"\1 !(\2) || (\3));", text)


@dataclass(frozen=True)
class Dut:
    module: str
    parameters: dict[str, object]
    sources: dict[str, str] = field(default_factory=read_all_rtl_sources, repr=False)

    def __str__(self) -> str:
        return "-".join(
            [self.module, *(f"{name}={value}" for name, value in self.parameters.items())]
        )

    @property
    def text(self) -> str:
        return self.sources[f"{self.module}.sv"]

    def inject_fault(self, old: str, new: str) -> Dut:
        """Return a copy with the text `old` replaced by `new` in every module."""
        sources = {name: text.replace(old, new) for name, text in self.sources.items()}
        assert sources != self.sources, f"the RTL does not contain {old!r}; update this fault"
        return replace(self, sources=sources)

    def abstract_modules(self, *modules: str) -> Dut:
        """Return a copy in which `modules` have no body, so that their outputs are arbitrary."""
        headers = {
            f"{name}.sv": self.sources[f"{name}.sv"].partition("\n);")[0] + "\n);\nendmodule\n"
            for name in modules
        }
        return replace(self, sources=self.sources | headers)

    def build_problem(self, properties: str = "", with_miter: bool = False) -> Problem:
        """Check the stream rules and formal/properties/`properties`.svh, starting from a reset."""
        files = {name: _adapt_for_yosys(text) for name, text in self.sources.items()}
        files |= {
            path.name: path.read_text()
            for path in (_CHECKS, *sorted(FORMAL_DIRECTORY.glob("*.sv")))
        }
        module_text = files[f"{self.module}.sv"]
        checks = (_FIRST_CYCLE if "rst_ni" in module_text else "") + ports.generate_protocol_checks(
            module_text
        )
        if "read_clk_i," in module_text.partition("\n);")[0]:  # the prover has only one clock
            checks = f"  wire clk_i = read_clk_i;{checks}"
        if properties:
            paths = (FORMAL_DIRECTORY / f"properties/{name}.svh" for name in ("common", properties))
            checks += "".join(f"\n{path.read_text()}" for path in paths)
        if with_miter:
            files["twin.sv"] = module_text.replace(f"module {self.module}", "module twin")
            checks += ports.generate_miter(module_text)
        files[f"{self.module}.sv"] = module_text.replace("endmodule", f"{checks}\nendmodule")
        return Problem(self.module, self.parameters, files, zero_initialized=with_miter)


def create_dut(module: str, **parameters: object) -> Dut:
    return Dut(module, parameters)
