"""Summarizes a report's results in sentences, for the terminal and the HTML page."""

from collections import Counter
from typing import Any

from skipflow.apps.detect.config import DEFAULT_FPS, PAPER_ALPHA
from skipflow.apps.detect.yolo.methods import MAX_SIZE_RATIO, MAX_WIDE_FRACTION

Report = dict[str, Any]  # the contents of report.json

_CONTROLS = {"random": "layers selected at random", "all_images": "layers selected on all images"}


def summarize_findings(report: Report) -> list[str]:
    """Return the value of report.json's `findings` key, from its other keys."""
    methods, findings = report["methods"], []
    if not report["critical_pairs"]:
        findings.append("No pair of classes is critical; significance was measured on all images.")
    if not any(report["significance"].values()):
        findings.append("No layer increases the loss when quantized, so no layer is protected.")
    elif report["settings"]["alpha"] is None and report["alpha"] < PAPER_ALPHA:
        change = f"Alpha was lowered from {PAPER_ALPHA} to {report['alpha']:.3f}"
        goal = f"the file within {MAX_SIZE_RATIO:.1%} of the FP32 size"
        if "design" in report:
            goal = f"the 16-bit layers within {MAX_WIDE_FRACTION:.1%} of the weights"
        findings.append(f"{change} to keep {goal}.")
    if "design" in report:
        return findings + _describe_design(report)
    smpq, fp32, fp32_tuned = (methods[name]["map50"] for name in ("smpq", "fp32", "fp32_tuned"))
    if fp32 and fp32_tuned:
        findings.append(
            f"SMPQ keeps {len(report['protected'])} of {len(report['significance'])} layers in "
            f"FP32. Its mAP50 is {smpq / fp32:.1%} of the FP32 model's, and {smpq / fp32_tuned:.1%}"
            " of the FP32 model's after the same fine-tuning."
        )
    for name, control in _CONTROLS.items():
        if methods.get(name, {}).get("bits") == methods["smpq"]["bits"]:
            findings.append(f"The {control} are the same as SMPQ's, so SMPQ has no advantage.")
        elif advantage := report["advantage"].get(name):
            map50, f1 = (_describe_difference(**advantage[key]) for key in ("map50", "critical_f1"))
            summary = f"mAP50 {map50}, and its critical-class F1 {f1}"
            findings.append(f"Compared with {control}, SMPQ's {summary}.")
    return findings


def _describe_design(report: Report) -> list[str]:
    design, widths = report["design"], Counter(report["methods"]["smpq"]["bits"].values())
    counts = ", ".join(f"{count} at {bits} bits" for bits, count in sorted(widths.items()))
    fps = design["clock_mhz"] * 1e6 / design["latency_cycles"]
    findings = [
        f"One FPGA segment holds all {widths.total()} convolutions: {counts}. "
        f"{design['nonzero_share']:.0%} of its MACs have a non-zero activation.",
        f"By the resource model it needs {design['lut']:,} LUTs, {design['dsp']:,} DSPs and "
        f"{design['bram36']:g} BRAM36 of a {design['board']}.",
        f"By the cycle model it runs {fps:,.0f} frames a second at {design['clock_mhz']} MHz one "
        f"frame at a time (as on a board), and {design['frames_per_second']:,.0f} back to back.",
    ]
    if report["settings"]["fps"] is None and round(fps) < DEFAULT_FPS:
        findings.append(f"The default of {DEFAULT_FPS} frames a second is out of reach.")
    if fp32 := report["methods"]["fp32"]["map50"]:
        ratio = report["methods"]["smpq"]["map50"] / fp32
        findings.append(f"The design's own outputs keep {ratio:.1%} of the FP32 model's mAP50.")
    return findings


def _describe_difference(value: float, low: float, high: float, within_noise: bool) -> str:
    verdict = "not significantly different" if within_noise else "higher" if value > 0 else "lower"
    return f"is {verdict} ({value:+.4f}; 95% confidence interval {low:+.4f} to {high:+.4f})"
