"""Compares stored parameters directly, because a wrong weight need not affect the given frames."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from skipflow.compiler.dead_channels import remove_dead_channels
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen import rtl_top
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph


def compare_weights(lowered: Graph, stored: Graph) -> Iterator[tuple[str, str]]:
    """Yield the output name and a description of each convolution that has wrong weights.

    Args:
        lowered: A new lowering of the model.
        stored: The design's graph. A node that another release divided differently is ignored.
    """
    candidates = _group_weights(lowered), _group_weights(remove_dead_channels(lowered))
    for name, weights in _group_weights(stored).items():
        shapes = [array.shape for array in weights.values()]
        versions = ([*candidate[name].values()] for candidate in candidates)
        expected = next((item for item in versions if [*map(np.shape, item)] == shapes), [])
        for (output, actual), array in zip(weights.items(), expected, strict=False):
            if count := np.count_nonzero(actual != array):
                yield output, f"{count:,} of its {actual.size:,} weights are not the model's"


def _group_weights(graph: Graph) -> defaultdict[str, dict[str, np.ndarray]]:
    """Return the weights of each convolution by its output name, grouped by ONNX node."""
    groups = defaultdict[str, dict[str, np.ndarray]](dict)
    for node in sorted(graph.nodes, key=lambda node: (len(node.output), node.output)):
        if isinstance(node.op, Conv):
            groups[node.name][node.output] = node.op.weights
    return groups


def compare_memory_files(accelerator: Accelerator, directory: Path) -> Iterator[tuple[str, str]]:
    """Yield a layer's output name and a description for each changed memory file in `directory`.

    Nothing is compared if a source file differs, since it may read another memory layout.
    """
    generated = rtl_top.generate_files(accelerator)
    paths = filter(Path.is_file, (directory / name for name in generated))
    stored = {path.name: path.read_text(errors="replace") for path in paths}
    if any(stored.get(name) != text for name, text in generated.items() if name.endswith(".sv")):
        return
    for name, text in generated.items():
        if (match := re.fullmatch(r"layer(\d+)_\w+\.mem", name)) is None:
            continue
        words, stored_words = (
            [word.lstrip("0") for word in item.lower().split()]
            for item in (text, stored.get(name, ""))
        )
        if count := sum(first != second for first, second in zip_longest(words, stored_words)):
            description = f"{count:,} of the {len(words):,} words in {directory / name}"
            layer = accelerator.network.layers[int(match[1])]
            yield layer.output_name, f"{description} are not the design's"
