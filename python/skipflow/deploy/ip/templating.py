"""Renders the text templates of exported files."""

from pathlib import Path

import jinja2


def render_text_template(template: Path, **values: object) -> str:
    """Render a Jinja template. Nothing is escaped, so the caller must quote users' text.

    Args:
        template: The template file.
        **values: The template's variables.

    Returns:
        The text.
    """
    engine = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return engine.from_string(template.read_text()).render(values)
