"""Renders an export's README: its ports, formats and scales, and the host's steps."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.deploy.ip.templating import render_text_template

_MAX_LISTED_VALUES = 16


def render_page(manifest: Mapping[str, Any], ips: Sequence[Mapping[str, Any]]) -> str:
    """Render the README.

    Args:
        manifest: The contents of export.json.
        ips: The contents of each ip.json.

    Returns:
        The Markdown text.
    """
    names = ("engine_README.md.j2" if "programs" in manifest else "README.md.j2", "steps.md.j2")
    formatters = {"format_names": _format_names, "format_values": _format_values}
    return "\n".join(
        render_text_template(Path(__file__).with_name(name), export=manifest, ips=ips, **formatters)
        for name in names
    )


def _format_names(names: Sequence[str]) -> str:
    """Return names from the model as code spans that cannot end a span, a cell or a line."""
    escaped = (json.dumps(name)[1:-1] for name in names)
    escapes = {ord(character): f"\\u{ord(character):04x}" for character in "`|<"}
    return ", ".join(f"`{name.translate(escapes)}`" for name in escaped)


def _format_values(values: Any) -> str:
    """Return a scalar, or an array if it is short. A uniform array is shown as a scalar."""
    array = np.ravel(values)
    if np.all(array == array[0]):
        return f"{array[0]:.9g}"
    if len(array) > _MAX_LISTED_VALUES:
        return f"{len(array)} values from {array.min():.9g} to {array.max():.9g}, in export.json"
    return f"[{', '.join(f'{value:.9g}' for value in array)}]"
