"""Stock FINN's cost for a network, at its best folding. docs/results/finn.md has the method."""

from collections.abc import Sequence
from typing import NamedTuple

from skipflow.design.design import Design
from skipflow.hardware.network import Network
from skipflow.hardware.resources import Resources
from skipflow.report.finn_cost.measure import compute_cost
from skipflow.report.finn_cost.network_units import list_network_units
from skipflow.report.finn_cost.search import find_cheapest_design


class FinnCost(NamedTuple):
    """A modelled FINN design."""

    cycles: int  # of the base clock, between back-to-back frames of the largest size
    resources: Resources
    lut_mac_count: int = 0  # the MACs of a frame that use LUT multipliers instead of DSPs

    @property
    def cost(self) -> float:
        """Cycles times the utilization of a ZCU102."""
        return compute_cost(self.cycles, self.resources)


def estimate_finn_cost(
    network: Network, pumped: bool = False, max_cycles: int | None = None
) -> FinnCost | None:
    """Model the cheapest FINN design for `network`, over all frame rates that fit a ZCU102.

    Args:
        network: The integer layers.
        pumped: Whether FINN may use `pumpedCompute` and `pumpedMemory`.
        max_cycles: If it is given, the result is the smallest design that is at least this fast.

    Returns:
        The design's cycles and resources, or None if no folding fits, or if FINN needs no unit.
    """
    return _estimate_pipeline([network], pumped, max_cycles)


def estimate_design_finn_cost(design: Design, pumped: bool | None = None) -> FinnCost | None:
    """Model the cheapest FINN design for all segments of `design`, as one pipeline.

    Args:
        design: The compiled model.
        pumped: As for `estimate_finn_cost`. The default is whether `design` is double rate.

    Returns:
        As for `estimate_finn_cost`.
    """
    if pumped is None:
        pumped = any(accelerator.double_rate for accelerator in design.accelerators)
    return _estimate_pipeline(design.networks, pumped, None)


def _estimate_pipeline(
    networks: Sequence[Network], pumped: bool, max_cycles: int | None
) -> FinnCost | None:
    units = [unit for network in networks for unit in list_network_units(network, pumped)]
    if not units or (best := find_cheapest_design(units, max_cycles)) is None:
        return None
    cycles, lut, dsp, bram36, lut_macs = best.tolist()
    resources = Resources(round(lut), round(dsp), round(2 * bram36) / 2)
    return FinnCost(round(cycles), resources, round(lut_macs))
