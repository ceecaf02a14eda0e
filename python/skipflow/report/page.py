"""Renders page.html. The page has no scripts, and loads no external resources."""

import base64
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from skipflow.design.design import Design
from skipflow.design.inputs import Inputs
from skipflow.report.performance import DesignSummary, get_profiles, summarize_profiles
from skipflow.report.rows import build_rows, route_arrows
from skipflow.report.templates import render_template
from skipflow.report.text import describe_frames, list_figures
from skipflow.util.files import write_atomically


def write_report(
    design: Design,
    path: str | PathLike[str],
    frames: Inputs | None = None,
    *,
    title: str = "design",
) -> DesignSummary:
    """Write a design's modelled speed and resources as a self-contained HTML page.

    Args:
        design: The compiled model.
        path: The output file.
        frames: The input frames to profile. The default is the design's calibration profile or,
            if it has none, synthetic noise.
        title: The page's heading.

    Returns:
        The page's figures, as `summarize_design` returns them.

    Raises:
        SkipflowError: `frames` does not match the model's inputs.
    """
    frame_source, profiles = get_profiles(design, frames)
    summary, table = (
        summarize_profiles(design, frame_source, profiles),
        build_rows(design, profiles),
    )
    cycles = sum(profile.cycles for profile in profiles)
    nonzero_macs = sum(profile.nonzero_macs for profile in profiles)
    page = render_template(
        Path(__file__).with_name("page.html"),
        title=title,
        design=design,
        summary=summary,
        frame_description=describe_frames(summary),
        figures=list_figures(summary),
        efficiency=nonzero_macs / design.peak_macs / cycles if design.peak_macs else None,
        rows=table,
        arrows=route_arrows(table),
        heat_maps=[
            (_encode_heat_map(profile.heat), profile.heat.max())
            for profile in profiles
            if profile.heat.size
        ],
        colour_bar=_encode_heat_map(np.linspace(0, 1, 64)[None]),
    )
    with write_atomically(Path(path)) as staging_path:
        staging_path.write_text(page, encoding="utf-8", errors="replace")
    return summary


def _encode_heat_map(values: np.ndarray) -> str:
    """Return a PNG data URL of `values`, coloured from 0 to their maximum."""
    indices = np.rint(255 * (values / values.max())).astype(np.uint8)
    _, png = cv2.imencode(".png", cv2.applyColorMap(indices, cv2.COLORMAP_VIRIDIS))
    return f"data:image/png;base64,{base64.b64encode(png.tobytes()).decode()}"
