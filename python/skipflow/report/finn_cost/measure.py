"""The cost measure of docs/results/finn.md, for both skipflow and FINN."""

from typing import Protocol

from skipflow.hardware.boards import BOARDS

REFERENCE_BOARD = BOARDS["zcu102"]
_BRAM36_PER_URAM = 8  # by capacity; the reference board has no UltraRAM


class ResourceCounts(Protocol):
    """The resource model's `Resources`, or Yosys' `SynthesisEstimate`."""

    @property
    def lut(self) -> float: ...
    @property
    def dsp(self) -> float: ...
    @property
    def bram36(self) -> float: ...
    @property
    def uram(self) -> float: ...


def compute_fractions(resources: ResourceCounts) -> dict[str, float]:
    """Return the fraction of a ZCU102 that each resource uses. UltraRAM counts as block RAM."""
    bram36 = resources.bram36 + _BRAM36_PER_URAM * resources.uram
    return {
        "LUT": resources.lut / REFERENCE_BOARD.lut,
        "DSP": resources.dsp / REFERENCE_BOARD.dsp,
        "BRAM": bram36 / REFERENCE_BOARD.bram36,
    }


def compute_utilization(resources: ResourceCounts) -> float:
    """Return the largest fraction of a ZCU102 that any one resource uses."""
    return max(compute_fractions(resources).values())


def compute_cost(cycles: float, resources: ResourceCounts) -> float:
    """Return `cycles` for one frame, times the utilization of a ZCU102."""
    return cycles * compute_utilization(resources)
