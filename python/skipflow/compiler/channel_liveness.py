"""Finds the channels of an integer graph that its outputs depend on."""

from collections.abc import Iterator, Mapping

import numpy as np

from skipflow.compiler.channel_bounds import compute_channel_bounds
from skipflow.ir.add import Add
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.channels import Concat, Slice
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph, Node
from skipflow.ir.pool import Pool
from skipflow.ir.requant import Requant
from skipflow.ir.resample import Crop, FlattenSpatial, Upsample
from skipflow.ir.threshold_table import ThresholdTable

#: The value of each constant channel, by tensor name and channel index.
Constants = Mapping[str, Mapping[int, int]]


def is_depthwise(conv: Conv) -> bool:
    """Return whether each output channel reads only the input channel with its index."""
    return conv.groups == len(conv.weights) > 1 and conv.weights.shape[1] == 1


class ChannelLiveness:
    """The live channels of each integer tensor.

    A channel is live if an output depends on its variation, or if an op that cannot drop channels
    ties it to a live channel. All channels around an op that this class does not know are live.

    Args:
        graph: The graph.
        assumed_constants: Channels that convolutions may treat as constant, even in their padding.
        are_inputs_fixed: Whether every channel of a `Quantize` is live.

    Attributes:
        masks: The live channels of each integer tensor. Each tensor has at least one.
        constant_values: For each integer tensor, the value of each channel that is constant.
    """

    def __init__(self, graph: Graph, assumed_constants: Constants, are_inputs_fixed: bool) -> None:
        bounds = compute_channel_bounds(graph)
        self.masks = {name: np.zeros(len(limits), bool) for name, limits in bounds.items()}
        self.constant_values = {name: limits[:, 0].copy() for name, limits in bounds.items()}
        self._is_constant = {name: limits[:, 0] == limits[:, 1] for name, limits in bounds.items()}
        self._assumed_constants, self._are_inputs_fixed = assumed_constants, are_inputs_fixed
        for name, values in assumed_constants.items():
            self.constant_values[name][[*values]] = [*values.values()]
        self._consumers: dict[str, list[object]] = {name: [] for name in bounds}
        for node in graph.nodes:
            for name in self._consumers.keys() & node.inputs:
                self._consumers[name].append(node.op)
        for name in self.masks.keys() & graph.outputs:
            self._consumers[name].append(None)
            self.masks[name][:] = True
        self._propagate(graph)
        for mask in reversed(self.masks.values()):
            if not mask.any():
                mask[0] = True
                self._propagate(graph)

    def _propagate(self, graph: Graph) -> None:
        previous_count = -1
        while previous_count < (count := sum(int(mask.sum()) for mask in self.masks.values())):
            previous_count = count
            for node in reversed(graph.nodes):
                for first, second in self._iter_tied_masks(node):
                    first[:] = second[:] = first | second

    def _iter_tied_masks(self, node: Node) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the pairs of masks that `node` requires to be equal."""
        inputs = [self.masks[name] for name in node.inputs if name in self.masks]
        output = self.masks.get(node.output, np.zeros(0, bool))
        # Dropping a channel may narrow the range of a sum, which only these consumers adapt to.
        is_resizable = self._is_read_only_by(node, Requant, ThresholdTable, Dequantize)
        match node.op:
            case Conv(groups=1) as conv if is_resizable:
                is_read = conv.weights[output].any(axis=(0, 2, 3))
                yield inputs[0], is_read & ~self._find_foldable_channels(node, conv)
            case Conv() as conv if is_resizable and is_depthwise(conv):
                yield inputs[0], output
            case Add() if is_resizable and all(len(mask) == len(output) for mask in inputs):
                yield from ((mask, output) for mask in inputs)
            case Requant() | ThresholdTable() | Pool():
                yield inputs[0], output
            case Crop() | FlattenSpatial() | Upsample(order=""):
                yield inputs[0], output
            case Concat():
                starts = np.cumsum([len(mask) for mask in inputs[:-1]])
                yield from zip(inputs, np.split(output, starts), strict=True)
            case Slice(start=start, stop=stop):
                yield inputs[0][start:stop], output
            case Quantize() if not self._are_inputs_fixed:
                pass
            case _:
                yield from ((mask, np.ones_like(mask)) for mask in (*inputs, output))

    def _is_read_only_by(self, node: Node, *op_types: type) -> bool:
        return all(isinstance(op, op_types) for op in self._consumers.get(node.output, ()))

    def _find_foldable_channels(self, node: Node, conv: Conv) -> np.ndarray:
        """Return a mask of the inputs that add the same amount to every sum of a channel."""
        (name,) = node.inputs
        values = self.constant_values[name]
        is_uniform = self._is_constant[name] & ((values == conv.pad_value) | (not any(conv.pads)))
        is_uniform[[*self._assumed_constants.get(name, ())]] = True
        # Dequantize computes in floating point, so a changed offset could round differently.
        mask: np.ndarray = is_uniform & (
            (values == 0) | self._is_read_only_by(node, Requant, ThresholdTable)
        )
        return mask
