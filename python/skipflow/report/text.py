"""A design's summary as text, for the terminal and for the HTML report."""

import math

from skipflow.report.performance import DesignSummary
from skipflow.report.summary import Row

_ARCHITECTURES = {
    "dataflow": "dataflow: an engine for each layer, with its weights on the chip",
    "shared": "shared: one engine for all layers, with the weights in DDR",
}
_FRAME_DESCRIPTIONS = {
    "synthetic": "synthetic noise with 50% zeros, because the design has no calibration frames",
    "calibration": "{} calibration frame{}",
    "input": "{} input frame{}",
}


def describe_frames(summary: DesignSummary) -> str:
    """Return the frames on which the cycles were modelled."""
    count = summary.frame_count
    return _FRAME_DESCRIPTIONS[summary.frame_source].format(count, "s" * (count > 1))


def format_layers(rows: list[Row]) -> list[str]:
    """Return a line for each row of `describe_layers`."""
    name_width, op_width = (max(len(str(row[key])) for row in rows) for key in ("name", "op"))
    lines = []
    for row in rows:
        reason = _format_engine(row) if "engine" in row else row["reason"]
        lines.append(
            f"{row['name']:{name_width}}  {row['op']:{op_width}}  {row['placement']}: {reason}"
        )
    return lines


def _format_engine(row: Row) -> str:
    multipliers = "{dsp} DSPs of {macs_per_dsp} MACs" if row["dsp"] else "no DSP"
    folding = "lanes {lanes}, PE {pe}, folds {folds}"
    text = f"{{engine}} engine{' at double rate' * bool(row['double_rate'])}, {multipliers}; "
    text += f"{folding}, input beats {{input_beats}}, output beats {{output_beats}}"
    return text.format(**row) + ("" if row["in_bitstream"] else "; not in the bitstream")


def format_summary(summary: DesignSummary) -> list[str]:
    """Return a heading, and a line for each figure."""
    figures = list_figures(summary)
    width = max(map(len, figures))
    heading = f"Modelled, not measured, for {summary.board}, on {describe_frames(summary)}:"
    return [heading, *(f"  {label:{width}}  {text}" for label, text in figures.items())]


def list_figures(summary: DesignSummary) -> dict[str, str]:
    """Return the text of each figure, by its label."""
    clock = f"{summary.clock_mhz} MHz"
    clock += f", with DSPs at {2 * summary.clock_mhz} MHz" * summary.double_rate
    speed = f"{_format_number(summary.frames_per_second)} frames a second at {clock}"
    cycles = f"{summary.cycles_per_frame:,} a frame"
    cycles += f"; latency {summary.latency_cycles:,}" if summary.latency_cycles else ""
    amounts = ", ".join(f"{item.used:,.8g} {item.name}" for item in summary.resources)
    binding = f"{summary.binding_resource.upper()} binds, at {summary.utilization:.1%} of the board"
    segments = str(summary.segment_count)
    if summary.bitstream_segment_count < summary.segment_count:
        segments += f", of which {summary.bitstream_segment_count} fit the board together"
    # Rounded down, so that only a design with no MAC on the host shows 100%.
    mac_percentage = math.floor(1000 * summary.fpga_mac_fraction) / 10
    return {
        "Architecture": _ARCHITECTURES[summary.architecture],
        "Speed": f"{speed}, without the host's time",
        "Cycles": cycles,
        "Resources": f"{amounts}; {binding}",
        "FPGA segments": f"{segments}, with {mac_percentage:g}% of the MACs on the FPGA",
        "Against FINN": _format_gain(summary),
    }


def _format_gain(summary: DesignSummary) -> str:
    if summary.finn is None:
        return "no comparison: no FINN folding of these layers fits a ZCU102"
    if summary.gain_over_finn is None:
        return "no comparison: the design is from an earlier version; compile it again"
    baseline = "pumped" if summary.finn.pumped else "default"
    costs = f"{_format_number(summary.finn.cost)} / {_format_number(summary.cost)}"
    return (
        f"{summary.gain_over_finn:.2f}x: {baseline} FINN's cost / this design's = {costs} "
        "(cycles x ZCU102 utilization)"
    )


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
