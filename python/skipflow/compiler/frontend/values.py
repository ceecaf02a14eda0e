"""The representations of an ONNX tensor during lowering.

A `LoweredTensor` is a set of integer tensors, each with a chain of pending elementwise functions
that yields the float values. Bias, batch norm, scaling and nonlinearities only extend the chain,
and the next quantizer turns the whole chain into one op. Pooling and upsampling of accumulators are
deferred until after that quantizer too, so that they operate on narrow values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, Chain, ElementwiseFunction
from skipflow.ir.graph import Origin
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.layout import Layout
from skipflow.ir.op import IntegerOp

#: The widest tensor that counts as quantized, and that a convolution accepts.
MAX_INPUT_BITS = 16


class Unsupported(Exception):
    """A node must run on the host. The message is the reason that users see."""


class Constant(NamedTuple):
    """A constant tensor. If it is quantized, `array` equals `integers * scales`."""

    array: np.ndarray
    integers: np.ndarray | None = None
    scales: np.ndarray | None = None

    def rearrange(self, function: Callable[[np.ndarray], np.ndarray]) -> "Constant":
        """Return the constant after `function`, which only moves or selects elements."""
        if self.integers is None or self.scales is None:
            return Constant(function(self.array))
        return Constant(function(self.array), function(self.integers), function(self.scales))


@dataclass(frozen=True)
class HostQuantizedTensor:
    """A quantized tensor on the host. Its first consumer in the FPGA decides its layout."""

    source: str  # the ONNX tensor that is quantized
    scale: np.ndarray
    zero_point: np.ndarray
    int_range: IntRange
    permutation: tuple[int, ...]  # for each axis, the corresponding axis of `source`
    origins: tuple[Origin, ...] = ()

    def add_origins(self, *origins: Origin) -> "HostQuantizedTensor":
        return replace(self, origins=self.origins + origins)


class DeferredOp(NamedTuple):
    """An op that selects or rearranges values without changing them, and is not emitted yet."""

    create_op: Callable[[IntRange], IntegerOp]
    output_channels: np.ndarray  # for each input channel
    compares_values: bool = False  # if so, it commutes only with increasing functions
    origins: tuple[Origin, ...] = ()


@dataclass(frozen=True)
class ChannelGroup:
    """Consecutive channels: an integer tensor, followed by `chain` and then by `deferred_ops`."""

    name: str  # of the integer tensor in the graph
    shape: Shape
    int_range: IntRange
    chain: Chain
    deferred_ops: tuple[DeferredOp, ...] = ()
    origins: tuple[Origin, ...] = ()  # the ONNX nodes that no emitted node accounts for yet

    @property
    def frame_shape(self) -> Shape:
        """The (channels, height, width) after the deferred ops."""
        shape = self.shape
        for deferred in self.deferred_ops:
            shape = deferred.create_op(self.int_range).infer_shape(shape)
        return shape

    @property
    def affine(self) -> Affine:
        """The chain's only function. Raises `Unsupported` if the chain is not affine."""
        if len(self.chain) > 1 or not isinstance(self.chain[0], Affine):
            raise Unsupported("its input is not quantized")
        return self.chain[0]

    @property
    def zero_points(self) -> np.ndarray | None:
        """Each channel's integer that represents 0.0, or None if a channel has none in range."""
        if not all(self.affine.slopes):
            return None
        points = -self.affine.offsets / self.affine.slopes
        low, high = self.int_range.low, self.int_range.high
        return points if all(low <= point == int(point) <= high for point in points) else None

    @property
    def is_quantized(self) -> bool:
        is_narrow = self.int_range.bits <= MAX_INPUT_BITS
        return is_narrow and len(self.chain) == 1 and not self.deferred_ops

    def get_pad_value(self, is_padded: bool) -> int:
        """Return the integer that represents 0.0 in every channel; any, if not `is_padded`."""
        if (points := self.zero_points) is not None and len(set(points)) == 1:
            return int(points[0])
        if is_padded:
            raise Unsupported("it pads with zero, which its quantized input cannot represent")
        return self.int_range.low

    def add_origins(self, *origins: Origin) -> "ChannelGroup":
        return replace(self, origins=self.origins + origins)

    def append(self, function: ElementwiseFunction, in_quantizer: bool) -> "ChannelGroup":
        """Return the group with `function` commuted past the deferred ops and added to the chain.

        `in_quantizer` means that the function is part of a quantizer, which is increasing as a
        whole even if its scale is negative.
        """
        for deferred in reversed(self.deferred_ops):
            if deferred.compares_values and not (function.is_increasing or in_quantizer):
                raise Unsupported("it follows max pooling with no quantizer between them")
            function = function.select_channels(deferred.output_channels)
        if isinstance(function, Affine) and isinstance(self.chain[-1], Affine):
            return replace(self, chain=(*self.chain[:-1], self.chain[-1].compose(function)))
        return replace(self, chain=(*self.chain, function))


@dataclass(frozen=True)
class LoweredTensor:
    """An ONNX tensor that the integer graph computes: `groups`, concatenated by channel."""

    groups: tuple[ChannelGroup, ...]
    layout: Layout

    @property
    def frame_shape(self) -> Shape:
        """The (channels, height, width)."""
        shapes = [group.frame_shape for group in self.groups]
        return (sum(shape[0] for shape in shapes), *shapes[0][1:])

    @property
    def shape(self) -> Shape:
        """The ONNX shape, with the batch axis."""
        return self.layout.to_model_shape(self.frame_shape)

    @property
    def spans(self) -> list[tuple[ChannelGroup, slice]]:
        """Each group, with the slice of channels that it covers."""
        bounds = pairwise(accumulate((group.frame_shape[0] for group in self.groups), initial=0))
        return [(group, slice(*pair)) for group, pair in zip(self.groups, bounds, strict=True)]

    def with_groups(self, *groups: ChannelGroup) -> "LoweredTensor":
        return LoweredTensor(groups, self.layout)

    def append(self, function: ElementwiseFunction, in_quantizer: bool = False) -> "LoweredTensor":
        """Return the tensor with `function` applied. See `ChannelGroup.append`."""
        pairs = ((group, function.select_channels(span)) for group, span in self.spans)
        return self.with_groups(*(group.append(part, in_quantizer) for group, part in pairs))

    def to_per_channel(self, constant: np.ndarray) -> np.ndarray:
        """Return one element per channel of a `constant` that broadcasts to the ONNX shape."""
        try:
            indices = np.broadcast_to(np.arange(constant.size).reshape(constant.shape), self.shape)
        except ValueError:
            raise Unsupported(f"its constant's shape {constant.shape} expands its input") from None
        elements, layout = constant.ravel(), Layout(self.layout.axes)
        if (elements == elements[0]).all():
            return elements[:1].repeat(self.frame_shape[0])
        indices = layout.to_frame(indices.reshape(layout.to_model_shape(self.frame_shape)))
        if np.ptp(indices, axis=(1, 2)).any():
            raise Unsupported("its constant differs from pixel to pixel")
        return elements[indices[:, 0, 0]]

    def get_uniform_quantization(self) -> tuple[np.ndarray, np.ndarray, IntRange] | None:
        """Return the scale, zero-point and range, if all channels are quantized identically."""
        group, *others = self.groups
        if others or not group.is_quantized:
            return None
        (slope, offset), *different = {*zip(group.affine.slopes, group.affine.offsets, strict=True)}
        if different or not slope or not math.isfinite(zero_point := float(-offset / slope)):
            return None
        return np.array(float(slope)), np.array(zero_point), group.int_range
