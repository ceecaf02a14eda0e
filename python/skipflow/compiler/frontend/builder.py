"""Emits the nodes of the integer graph."""

from dataclasses import replace
from functools import reduce

import numpy as np

from skipflow.compiler.frontend import activations, sums, values
from skipflow.compiler.frontend.elementwise import Affine, Chain, CountThresholds, to_fractions
from skipflow.compiler.frontend.uniform_thresholds import fit_requant
from skipflow.compiler.frontend.values import ChannelGroup, LoweredTensor, Unsupported
from skipflow.ir.add import Add
from skipflow.ir.boundary import Quantize
from skipflow.ir.channels import Concat, GatherChannels, Slice
from skipflow.ir.graph import Node, Origin
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.layout import Layout
from skipflow.ir.op import Activation, IntegerOp, Op
from skipflow.ir.requant import Requant

# A vector enters a fully connected layer as several pixels, each of which takes a cycle or more.
_TARGET_PIXEL_BITS = 1024
_MIN_PIXEL_CHANNELS = 8  # rather than fewer, a pixel has up to _MAX_PIXEL_BITS
_MAX_PIXEL_BITS = 4096  # the widest stream of Vitis HLS


class GraphBuilder:
    """Collects nodes. Their outputs are named `prefix` + index, which no input may match."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[Node] = []
        self._prefix = prefix

    def add_node(self, op: Op, inputs: list[str], origins: tuple[Origin, ...]) -> str:
        """Emit a node, and return the name of its output."""
        output = f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(Node(op, (*inputs,), output, (*dict.fromkeys(origins),)))
        return output

    def apply_op(self, op: IntegerOp, chain: Chain, *inputs: ChannelGroup) -> ChannelGroup:
        """Emit `op` on the integer tensors of `inputs`. `chain` maps its result to floats."""
        origins = tuple(origin for group in inputs for origin in group.origins)
        name = self.add_node(op, [group.name for group in inputs], origins)
        shape = op.infer_shape(*(group.shape for group in inputs))
        return ChannelGroup(name, shape, op.output_range, chain)

    def quantize_input(
        self, tensor: values.HostQuantizedTensor, source: str, shape: Shape, layout: Layout
    ) -> LoweredTensor:
        """Emit the Quantize node by which `tensor` enters the integer graph with `layout`.

        `source` and `shape` are the graph name and the shape of `tensor.source`.
        """
        axes = "".join(layout.axes[index] for index in np.argsort(tensor.permutation[1:]))
        row_count, parameters = 1, (tensor.scale, tensor.zero_point)
        if layout.flat:
            row_count, layout = _choose_vector_layout(shape[1], tensor.int_range)
            axes = layout.axes
        scale, zero_point = (array if array.size > 1 else array.item() for array in parameters)
        op = Quantize(scale, zero_point, tensor.int_range, Layout(axes), row_count)
        name = self.add_node(op, [source], tensor.origins)
        group = ChannelGroup(name, op.infer_shape(shape), tensor.int_range, ())
        to_per_channel = LoweredTensor((group,), replace(layout, axes=axes)).to_per_channel
        scales, zero_points = (to_fractions(to_per_channel(array)) for array in parameters)
        group = replace(group, chain=(Affine(scales, -zero_points * scales),))
        return LoweredTensor((group,), layout)

    def regroup_input(self, tensor: LoweredTensor) -> LoweredTensor | None:
        """Return the vector `tensor`, which a Quantize node outputs, as few wide pixels.

        The result is None if the vector's elements are not in the order of that node's input.
        """
        (group,) = tensor.groups
        node = self.get_producer(group.name)
        assert isinstance(node.op, Quantize)
        spanned = [axis for axis, length in zip("CHW", group.shape, strict=True) if length > 1]
        orders = (node.op.layout.axes, tensor.layout.axes)
        if len({tuple(axis for axis in axes if axis in spanned) for axes in orders}) > 1:
            return None
        row_count, layout = _choose_vector_layout(tensor.shape[1], group.int_range)
        op = replace(node.op, layout=Layout(layout.axes), row_count=row_count)
        name, shape = self.add_node(op, [*node.inputs], node.origins), op.infer_shape(tensor.shape)
        chain = (group.affine.select_channels(np.zeros(shape[0], int)),)
        return LoweredTensor((replace(group, name=name, shape=shape, chain=chain),), layout)

    def get_producer(self, name: str) -> Node:
        """Return the emitted node whose output is `name`."""
        return self.nodes[int(name.removeprefix(self._prefix))]

    def quantize(self, tensor: LoweredTensor, int_range: IntRange, affine: Affine) -> LoweredTensor:
        """Emit each group's chain as an activation op, and then its deferred ops.

        Args:
            tensor: A tensor whose chains produce integers.
            int_range: The range to which those integers are clamped.
            affine: The map from those integers to floats.
        """
        groups = []
        for group, span in tensor.spans:
            deferred_ops, group = group.deferred_ops, self._emit_activation(group, int_range)
            channels = np.arange(span.start, span.stop)
            for deferred in reversed(deferred_ops):
                channels = channels[deferred.output_channels]
            chain = (affine.select_channels(channels),)
            groups.append(self._flush_ops(replace(group, chain=chain, deferred_ops=deferred_ops)))
        return tensor.with_groups(reduce(self.concatenate, groups))

    def _emit_activation(self, group: ChannelGroup, int_range: IntRange) -> ChannelGroup:
        """Emit the ops that compute `group`'s chain, clamped to `int_range`."""
        is_wide = int_range.bits > activations.MAX_TABLE_BITS
        group = self.linearize(group) if is_wide else group
        arguments = group.chain, group.int_range, int_range
        if requant := activations.build_requant(*arguments):
            return group if _is_identity(requant) else self.apply_op(requant, (), group)
        if not (is_wide and (decomposition := activations.build_requant_terms(*arguments))):
            table = activations.build_threshold_table(group.chain, group.shape[0], *arguments[1:])
            requant = fit_requant(table) if CountThresholds in map(type, group.chain) else None
            return self.apply_op(requant or table, (), group)
        requants, shifts = decomposition
        ones = to_fractions(np.ones(len(shifts)))
        terms = (self.apply_op(op, (Affine(ones, 0 * ones),), group) for op in requants)
        total = reduce(self.add_groups, terms).add_origins(*group.origins[-1:])
        slopes = total.affine.slopes
        return self.apply_op(Requant((*slopes,), (*shifts,), total.int_range, int_range), (), total)

    def add_groups(self, first: ChannelGroup, second: ChannelGroup) -> ChannelGroup:
        """Emit the sum of two groups that are affine or are sums, or raise `Unsupported`."""
        first, second = self.linearize(first), self.linearize(second)
        slopes = np.array([first.affine.slopes, second.affine.slopes])
        offsets = first.affine.offsets + second.affine.offsets
        op, chain = sums.build_sum(slopes, offsets, (first.int_range, second.int_range))
        return self.apply_op(op, chain, first, second)

    def linearize(self, group: ChannelGroup) -> ChannelGroup:
        """If `group` is a sum that only preserves the order of its values, emit a linear one."""
        match group.chain:
            case (sums.DecodeWeightedSum() as decode, Affine() as affine, *functions):
                node = self.get_producer(group.name)
                assert isinstance(node.op, Add)
                slopes = decode.operand_slopes * affine.slopes
                op, chain = sums.build_linear_sum(slopes, affine.offsets, node.op.input_ranges)
                name = self.add_node(op, [*node.inputs], node.origins)
                chain = (*chain, *functions)
                return replace(group, name=name, int_range=op.output_range, chain=chain)
        return group

    def is_accumulator(self, group: ChannelGroup) -> bool:
        """Return whether `group` is the result of an op with which an activation is fused."""
        op = self.get_producer(group.name).op
        return isinstance(op, IntegerOp) and op.is_foldable and not isinstance(op, Activation)

    def defer_op(self, group: ChannelGroup, op: values.DeferredOp) -> ChannelGroup:
        """Defer `op`, whose origin is `group`'s last one; or emit it, if `group` is quantized."""
        deferred_ops = (*group.deferred_ops, op._replace(origins=group.origins[-1:]))
        pending = replace(group, deferred_ops=deferred_ops, origins=group.origins[:-1])
        # An accumulator's quantizer follows even if it is narrow, and is fused only if it is first.
        is_ready = group.is_quantized and (op.compares_values or not self.is_accumulator(group))
        try:
            return self._flush_ops(pending) if is_ready else pending
        except Unsupported:
            return pending

    def materialize(self, tensor: LoweredTensor) -> ChannelGroup:
        """Return `tensor` as one group with an affine chain and no deferred ops.

        Raises:
            Unsupported: A chain is not affine, or does not commute with a deferred op.
        """
        groups = [*map(self.linearize, tensor.groups)]
        for group in groups:
            _ = group.affine  # raises unless the chain is affine
        return reduce(self.concatenate, map(self._flush_ops, groups))

    def concatenate(self, first: ChannelGroup, second: ChannelGroup) -> ChannelGroup:
        """Emit the concatenation of two groups with affine chains."""
        int_range, limit = first.int_range | second.int_range, values.MAX_INPUT_BITS
        if max(first.int_range.bits, second.int_range.bits) <= limit < int_range.bits:
            first, second = self._make_unsigned(first), self._make_unsigned(second)
        slopes = np.hstack([first.affine.slopes, second.affine.slopes])
        affine = Affine(slopes, np.hstack([first.affine.offsets, second.affine.offsets]))
        return self.apply_op(Concat(first.int_range | second.int_range), (affine,), first, second)

    def select_channels(self, group: ChannelGroup, indices: np.ndarray) -> ChannelGroup:
        """Return the channels of `group` that `indices` lists. Emits an op unless that is all."""
        if np.array_equal(indices, range(group.frame_shape[0])):
            return group
        group = self._flush_ops(self.linearize(group))
        op: IntegerOp = GatherChannels((*indices.tolist(),), 0, group.int_range)
        if (np.diff(indices) == 1).all():
            op = Slice(int(indices[0]), int(indices[-1]) + 1, group.int_range)
        chain = tuple(function.select_channels(indices) for function in group.chain)
        return self.apply_op(op, chain, group)

    def _flush_ops(self, group: ChannelGroup) -> ChannelGroup:
        """Emit `group`'s deferred ops. Raises `Unsupported` unless they commute with its chain."""
        for create_op, channels, compares_values, origins in group.deferred_ops:
            group = self.make_increasing(group) if compares_values else group
            firsts = np.unique(channels, return_index=True)[1]
            group = self._equalize_offsets(group, firsts[channels])
            chain = tuple(function.select_channels(firsts) for function in group.chain)
            group = self.apply_op(create_op(group.int_range), chain, group.add_origins(*origins))
        return group

    def _equalize_offsets(self, group: ChannelGroup, references: np.ndarray) -> ChannelGroup:
        """Add integers so that each channel has the same chain as its channel in `references`.

        The phases of a transposed convolution differ by integers if its input has a zero-point.
        """
        if np.array_equal(references, range(len(references))):
            return group
        before, after = group.affine, group.affine.select_channels(references)
        differences = before.offsets - after.offsets
        shifts = differences / np.where(before.slopes == 0, 1, before.slopes)
        is_integral = np.array_equal(shifts // 1 * before.slopes, differences)
        if not (is_integral and np.array_equal(before.slopes, after.slopes)):
            raise Unsupported("its input is rearranged before it is quantized")
        if not shifts.any():
            return group
        if np.abs(shifts).max() > group.int_range.magnitude:
            raise Unsupported("its input is rearranged before it is quantized")
        op = GatherChannels((-1,) * len(shifts), 1, group.int_range | IntRange(1, 1))
        ones = self.apply_op(op, (), group)
        gains = np.array([np.ones(len(shifts)), shifts], np.int64)
        return self.apply_op(Add(gains, (group.int_range, IntRange(1, 1))), (after,), group, ones)

    def make_increasing(self, group: ChannelGroup) -> ChannelGroup:
        """Reflect the integers of each channel that has a negative slope within their range.

        Raises:
            Unsupported: The chain is not affine, or has a negative slope and is not quantized.
        """
        if group.affine.is_increasing:
            return group
        if group.int_range.bits > values.MAX_INPUT_BITS:
            raise Unsupported("its input has a negative scale, and is not quantized")
        signs, int_range = np.where(group.affine.slopes < 0, -1, 1), group.int_range
        shifts = (int_range.low + int_range.high) * (signs < 0)
        return self._recode(group, signs, shifts, int_range)

    def _make_unsigned(self, group: ChannelGroup) -> ChannelGroup:
        """Add a constant to the integers if some are negative."""
        low, high, ones = group.int_range.low, group.int_range.high, np.ones(group.shape[0], int)
        return self._recode(group, ones, -low * ones, IntRange(0, high - low)) if low < 0 else group

    def _recode(
        self, group: ChannelGroup, signs: np.ndarray, shifts: np.ndarray, int_range: IntRange
    ) -> ChannelGroup:
        """Emit sign * integer + shift, which is in `int_range`. The float values are unchanged."""
        slopes, offsets = to_fractions(signs), to_fractions(shifts)
        op = Requant((*slopes,), (*offsets,), group.int_range, int_range)
        return self.apply_op(op, (Affine(slopes, -slopes * offsets).compose(group.affine),), group)


def _choose_vector_layout(length: int, int_range: IntRange) -> tuple[int, Layout]:
    """Return the number of pixels into which to split a vector, and the resulting layout."""
    widths = [n for n in range(1, _MAX_PIXEL_BITS // int_range.bits + 1) if length % n == 0]
    narrow = [width for width in widths if width * int_range.bits <= _TARGET_PIXEL_BITS]
    width = max(narrow if narrow[-1] >= _MIN_PIXEL_CHANNELS else widths)
    return length // width, Layout("WC", True) if width < length else Layout("C")


def _is_identity(op: Requant) -> bool:
    never_clamps = op.input_range | op.output_range == op.output_range
    return never_clamps and set(op.slopes) == {1} and not any(op.offsets)
