"""The supported boards and their resources."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    """An FPGA board: its names in the tools, its resource totals and its default clock."""

    finn_name: str
    part: str
    family: str  # as Yosys names it
    lut: int
    dsp: int
    bram36: int
    multiplier_bits: int  # of a DSP's wider operand
    clock_mhz: int  # the default clock constraint
    uram: int = 0

    def compute_utilization(self, lut: float, dsp: float, bram36: float, uram: float = 0) -> float:
        """Return the largest fraction of the board that any one resource uses."""
        return max(lut / self.lut, dsp / self.dsp, bram36 / self.bram36, uram / max(1, self.uram))


BOARDS = {
    "zcu102": Board("ZCU102", "xczu9eg-ffvb1156-2-e", "xcup", 274_080, 2_520, 912, 27, 200),
    "zcu104": Board("ZCU104", "xczu7ev-ffvc1156-2-e", "xcup", 230_400, 1_728, 312, 27, 200, 96),
    "kv260": Board("KV260_SOM", "xck26-sfvc784-2LV-c", "xcup", 117_120, 1_248, 144, 27, 200, 64),
    "pynq-z2": Board("Pynq-Z2", "xc7z020clg400-1", "xc7", 53_200, 220, 140, 25, 100),
}
