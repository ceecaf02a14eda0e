"""Renders report.html and its plots. The page has no scripts and loads no external resource."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skipflow.apps.detect.smpq import allocation, confusion
from skipflow.apps.detect.yolo.comparison import DRAW_COUNT
from skipflow.apps.detect.yolo.findings import Report
from skipflow.report.templates import render_template
from skipflow.util.errors import suppress_warnings

_MAX_CLASSES = 24  # the heat map shows at most this many classes, the most confused ones


def render_report(report: Report, title: str) -> str:
    """Return the HTML page for `report`."""
    plots = {
        "confusion": _render_plot(_plot_confusion, report, (6, 5.6)),
        "significance": _render_plot(_plot_significance, report, (5.4, 3.6)),
        "precision_recall": _render_plot(_plot_precision_recall, report, (5.4, 3.6)),
    }
    template = Path(__file__).with_suffix(".html")
    options = {"title": title, "plots": plots, "main_methods": _list_main_methods(report)}
    return render_template(template, draw_count=DRAW_COUNT, **options, **report)


def _list_main_methods(report: Report) -> list[str]:
    names = dict.fromkeys(("fp32", "fp32_tuned", "ptq", "qat", "smpq", report["exported"]))
    return [name for name in names if name in report["methods"]]


def _render_plot(plot: Callable[[Axes, Report], None], report: Report, size: tuple) -> str:
    """Return a plot as an SVG data URL. `size` is its width and height in inches."""
    # The browser renders the text, so Matplotlib's warnings about missing glyphs do not matter.
    with suppress_warnings(), rc_context({"svg.fonttype": "none"}):
        figure = Figure(figsize=size, layout="constrained")
        plot(figure.subplots(), report)
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _plot_confusion(axes: Axes, report: Report) -> None:
    rates = confusion.normalize_rows(np.array(report["val_confusion"]))
    errors = rates - np.diag(rates.diagonal())
    indices = np.sort(np.argsort(-(errors + errors.T).max(axis=0))[:_MAX_CLASSES])
    rates, names = rates[np.ix_(indices, indices)], [report["names"][i][:24] for i in indices]
    axes.imshow(rates, cmap="Blues", vmin=0, vmax=1)
    for (row, column), rate in np.ndenumerate(rates):
        is_critical = row != column and rate > report["settings"]["threshold"]
        colour = "white" if rate > 0.55 else "firebrick" if is_critical else "0.3"
        style = {"color": colour, "weight": "bold" if is_critical else "normal", "size": 8}
        label = f"{100 * rate:.0f}" if rate >= 0.005 else ""
        axes.text(column, row, label, style, ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")


def _plot_significance(axes: Axes, report: Report) -> None:
    scores, alpha = report["significance"], report["alpha"]
    fractions = [0, *allocation.compute_cumulative_fractions(scores).values()]
    axes.plot(np.pad(fractions, (0, 1 + len(scores) - len(fractions)), "edge"), ".-")
    axes.axhline(alpha, color="0.5", linestyle="--", label=f"alpha = {alpha:.3f}")
    label = "16-bit weights" if "design" in report else "kept in FP32"
    axes.axvspan(0, len(report["protected"]), color="tab:orange", alpha=0.2, label=label)
    axes.set(xlabel="layers, by decreasing significance", ylabel="fraction of total significance")
    axes.legend(loc="lower right")


def _plot_precision_recall(axes: Axes, report: Report) -> None:
    for name in _list_main_methods(report):
        precisions = report["methods"][name]["precisions"]
        axes.plot(np.arange(len(precisions)) / len(precisions), precisions, linewidth=1, label=name)
    axes.set(xlabel="recall", ylabel="mean precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend()
