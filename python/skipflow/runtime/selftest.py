"""Checks a backend against the golden model, on generated frames."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from skipflow.design.design import Design
from skipflow.hardware.network import Frame, Network
from skipflow.ir.integers import Shape
from skipflow.runtime.backends import find_backend
from skipflow.util.errors import SkipflowError

_DENSITY_BY_PATTERN = {"sparse": 0.1, "full": 1, "empty": 0, "extreme": 1}


def selftest(design: Design, backend: str) -> int:
    """Run an empty, a sparse, a full and an extreme frame through every accelerator and bank.

    Args:
        design: The compiled design.
        backend: "cpu", "rtl", "hls" or "pynq".

    Returns:
        The number of frames that were checked.

    Raises:
        SkipflowError: A result differs from the golden model, or the backend is unavailable.
    """
    run, rng, frame_count = find_backend(backend), np.random.default_rng(0), 0
    for accelerator in design.bitstream_accelerators if backend == "pynq" else design.accelerators:
        network, frames, names = accelerator.network, [], []
        sizes = choose_frame_shapes(network, is_fixed=bool(design.bank_graphs[0].fixed_size_node))
        for bank in range(len(design.bank_graphs)):
            for index, pattern in enumerate(_DENSITY_BY_PATTERN):
                shapes = sizes[(index + bank) % len(sizes)]
                frames.append(Frame(generate_pattern_tensors(network, shapes, pattern, rng), bank))
                names.append(f"{pattern} {shapes[0][1]}x{shapes[0][2]} frame in bank {bank}")
        for name, frame, results in zip(names, frames, run(accelerator, frames)[0], strict=True):
            for actual, expected in zip(results, network(frame), strict=True):
                if mismatch_count := np.count_nonzero(actual != expected):
                    raise SkipflowError(
                        f"{backend} differs from the golden model in {mismatch_count:,} of "
                        f"{expected.size:,} values, on the {name}; do not use its results"
                    )
        frame_count += len(frames)
    return frame_count


def choose_frame_shapes(network: Network, is_fixed: bool) -> list[Sequence[Shape]]:
    """Return the input shapes of three frames: wide and short, minimal, and tall and narrow."""
    max_shapes = [tensor.shape for tensor in network.inputs]
    if is_fixed or len(max_shapes) > 1:
        return [max_shapes]
    channels, height, width = shape = max_shapes[0]

    def find_min_length(axis: int, start: int) -> int:
        """Return the first length of `axis`, from `start`, that the network accepts."""
        for length in range(start, shape[axis]):
            with suppress(SkipflowError):
                network.infer_shapes([(*shape[:axis], length, *shape[axis + 1 :])])
                return length
        return shape[axis]

    min_height, min_width = find_min_length(1, 1), find_min_length(2, 1)
    wide = find_min_length(1, min_height + 7), width
    tall = height, find_min_length(2, min_width + 2)
    return [[(channels, *size)] for size in (wide, (min_height, min_width), tall)]


def generate_pattern_tensors(
    network: Network, shapes: Sequence[Shape], pattern: str, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return random inputs of `shapes`. `pattern` is "sparse", "full", "empty" or "extreme"."""
    tensors = []
    for tensor, shape in zip(network.inputs, shapes, strict=True):
        low, high = tensor.value_range.low, tensor.value_range.high
        if pattern == "extreme":
            values = rng.choice((low, high), shape)
        else:
            values = rng.integers(low, high + 1, shape)
        mask = rng.random(shape) < _DENSITY_BY_PATTERN[pattern]
        values = np.where(mask, values, network.get_empty_value(tensor))
        tensors.append(values.astype(tensor.value_range.dtype))
    return tuple(tensors)
