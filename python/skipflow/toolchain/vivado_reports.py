"""Parses the text of Vivado's `report_utilization` and `report_timing_summary`."""

import re
from dataclasses import dataclass

from skipflow.util.errors import SkipflowError

# The site type of each resource. UltraScale+ has CLBs, and 7-series has slices.
_SITE_TYPES = {
    "lut": "(?:CLB|Slice) LUTs",
    "ff": "(?:CLB|Slice) Registers",
    "dsp": "DSPs",
    "bram36": "Block RAM Tile",
    "uram": "URAM",
}


@dataclass(frozen=True)
class ClockTiming:
    """The worst paths from one clock to another, or within one clock.

    Attributes:
        from_clock: The launch clock.
        to_clock: The capture clock.
        setup_slack_ns: The worst setup slack. It is negative if timing is not met.
        hold_slack_ns: The worst hold slack.
    """

    from_clock: str
    to_clock: str
    setup_slack_ns: float
    hold_slack_ns: float


def parse_utilization(report: str) -> dict[str, float]:
    """Read the used resources from a utilization report.

    Args:
        report: The text of a report that is not hierarchical.

    Returns:
        The counts `lut`, `ff`, `dsp`, `bram36` and `uram`.

    Raises:
        SkipflowError: The report lacks a row. Only the UltraRAM row is optional.
    """
    counts = {}
    for name, site_type in _SITE_TYPES.items():
        match = re.search(rf"(?m)^\| {site_type}\*? +\| +(\d+(\.\d+)?) +\|", report)
        if not match and name != "uram":
            raise SkipflowError(f"Vivado's utilization report has no row for {name}")
        counts[name] = (float if match[2] else int)(match[1]) if match else 0
    return counts


def is_timing_met(report: str) -> bool:
    """Return whether the timing summary `report` passes its setup, hold and pulse width checks."""
    return "All user specified timing constraints are met" in report


def parse_timing(report: str) -> list[ClockTiming]:
    """Read the intra-clock and inter-clock tables of a timing summary.

    Args:
        report: The text of the report.

    Returns:
        One entry for each pair of clocks that has setup and hold paths.

    Raises:
        SkipflowError: No path is constrained.
    """
    timings = []
    for title, name_count in (("Intra", 1), ("Inter", 2)):
        pattern = rf"\| {title} Clock Table\n(?:[-| ]*\n)+(.*WNS.*)\n[- ]+\n((?:.*\S.*\n)*)"
        match = re.search(pattern, report)
        header, rows = match.groups() if match else ("", "")
        for row in rows.splitlines():
            # A cell may be empty. Each number is right-aligned with its column's heading.
            cells = {word.end(): word[0] for word in re.finditer(r"\S+", row)}
            ends = [header.index(heading) + len(heading) for heading in ("WNS(ns)", "WHS(ns)")]
            if all(re.fullmatch(r"-?\d+\.\d+", cells.get(end, "")) for end in ends):
                names, slacks = row.split()[:name_count], (float(cells[end]) for end in ends)
                timings.append(ClockTiming(names[0], names[-1], *slacks))
    if not timings:
        raise SkipflowError("Vivado's timing report has no constrained path")
    return timings
