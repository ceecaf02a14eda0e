"""Prints results as Markdown."""

from collections.abc import Iterable


def print_table(title: str, rows: Iterable[dict[str, object]]) -> None:
    """Print each row as soon as `rows` yields it. The first row's keys are the headings."""
    print(f"\n## {title}\n", flush=True)
    for index, row in enumerate(rows):
        lines = [] if index else [list(row), ["---"] * len(row)]
        lines.append([f"{v:,}" if isinstance(v, int | float) else str(v) for v in row.values()])
        print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
