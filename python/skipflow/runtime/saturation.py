"""Detects input frames whose range does not match the model's input quantizers."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skipflow.ir.boundary import Quantize
from skipflow.ir.graph import Graph, Node, evaluate_nodes
from skipflow.ir.host import Host

_MAX_SATURATED_FRACTION = 0.5
# In LSBs. An input of 1.0 is one LSB above the range of a signed quantizer of scale 1/128.
_TOLERANCE = 1
# Host ops that commonly normalize or rearrange an input before its quantizer.
_PREPROCESSING_OPS = (
    *("Add", "Sub", "Mul", "Div", "BatchNormalization", "Cast", "Identity", "Pad", "Resize"),
    *("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "SpaceToDepth"),
    *("Slice", "Split", "Gather", "Concat"),
)


@dataclass
class _Statistics:
    """Counts for one quantizer, over all frames."""

    value_count: int = 0
    saturated_count: int = 0
    nonzero_count: int = 0  # values that differ from those of an all-zero frame
    nonzero_saturated_count: int = 0
    minimum: float = np.inf
    maximum: float = -np.inf

    def add_frame(self, values: np.ndarray, baseline: np.ndarray, quantizer: Quantize) -> None:
        low, high = _compute_bounds(quantizer, _TOLERANCE)
        saturated, nonzero = (values < low) | (values > high), values != baseline
        self.value_count += values.size
        self.saturated_count += int(np.count_nonzero(saturated))
        self.nonzero_count += int(np.count_nonzero(nonzero))
        self.nonzero_saturated_count += int(np.count_nonzero(saturated & nonzero))
        self.minimum = float(values.min(initial=self.minimum))
        self.maximum = float(values.max(initial=self.maximum))


def warn_if_saturated(
    graphs: Sequence[Graph],
    samples: Iterable[tuple[Mapping[str, np.ndarray], int]],
    description: str,
    stack_level: int = 3,
) -> None:
    """Warn once if an input quantizer clips most values, or most nonzero values, of the frames.

    Args:
        graphs: The design's banks.
        samples: Each frame's input tensors, with its bank index.
        description: The name of the frames in the message.
        stack_level: The `stacklevel` that attributes the warning to the user's call.
    """
    banks: dict[int, tuple[list[Node], list[tuple[Node, Quantize]], list[_Statistics]]] = {}
    for frame, bank in samples:
        if bank not in banks:
            preprocessing, quantizers = _find_input_quantizers(graphs[bank])
            banks[bank] = preprocessing, quantizers, [_Statistics() for _ in quantizers]
        preprocessing, quantizers, statistics = banks[bank]
        if not quantizers:
            continue
        tensors = evaluate_nodes(preprocessing, frame)
        zeros = {name: np.zeros_like(tensor) for name, tensor in frame.items()}
        baselines = evaluate_nodes(preprocessing, zeros)
        for (node, quantizer), counts in zip(quantizers, statistics, strict=True):
            name = node.inputs[0]
            counts.add_frame(np.asarray(tensors[name], np.float32), baselines[name], quantizer)
    for _, quantizers, statistics in banks.values():
        for problem in _describe_saturation(quantizers, statistics):
            message = f"{description} saturates {problem}; scale it like the model's training data"
            warnings.warn(message, stacklevel=stack_level)
            return


def _describe_saturation(
    quantizers: Sequence[tuple[Node, Quantize]], statistics: Sequence[_Statistics]
) -> Iterator[str]:
    for (node, quantizer), counts in zip(quantizers, statistics, strict=True):
        low, high = _compute_bounds(quantizer, 0)  # adding 0 below turns -0.0 into 0.0
        for noun, saturated_count, total in (
            ("values", counts.saturated_count, counts.value_count),
            ("nonzero values", counts.nonzero_saturated_count, counts.nonzero_count),
        ):
            if saturated_count > _MAX_SATURATED_FRACTION * total:
                yield (
                    f"quantizer {node.name!r}: {saturated_count / total:.0%} of the {noun} are "
                    f"outside its range of {low.min() + 0:.4g} to {high.max() + 0:.4g} "
                    f"(it receives {counts.minimum:.4g} to {counts.maximum:.4g})"
                )


def _find_input_quantizers(graph: Graph) -> tuple[list[Node], list[tuple[Node, Quantize]]]:
    """Return the host nodes that preprocess the inputs, and the quantizers that follow them."""
    reachable = {port.name for port in graph.inputs}
    preprocessing, quantizers = [], []
    for node in graph.nodes:
        if not reachable.issuperset(node.inputs):
            continue
        if isinstance(node.op, Quantize):
            quantizers.append((node, node.op))
        elif isinstance(node.op, Host):
            if node.origins[-1].op_type in _PREPROCESSING_OPS:
                preprocessing.append(node)
                reachable.add(node.output)
            elif quantizer := node.op.quantizer:
                quantizers.append((node, quantizer))
    return preprocessing, quantizers


def _compute_bounds(quantizer: Quantize, tolerance: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest real values in range, widened by `tolerance` LSBs."""
    low, high = quantizer.output_range.low - tolerance, quantizer.output_range.high + tolerance
    first = np.asarray((low - quantizer.zero_point) * quantizer.scale, np.float32)
    last = np.asarray((high - quantizer.zero_point) * quantizer.scale, np.float32)
    return np.minimum(first, last), np.maximum(first, last)
