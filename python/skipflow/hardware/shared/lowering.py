"""Lowers a network, in one bank and at one frame size, to the engine's operations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.network import Network
from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.config import UNIT_BYTES, EngineConfig
from skipflow.hardware.shared.instructions import FRACTION_BITS, TABLE_SIZE, Mode
from skipflow.hardware.shared.operations import (
    Buffer,
    Channel,
    EngineLimitError,
    Group,
    Operation,
    View,
    count_units,
    describe_wide_input,
)
from skipflow.hardware.shared.quantizer import Quantizer, get_origin, is_narrow
from skipflow.hardware.shared.sums import (
    Sums,
    Term,
    build_matrix_sums,
    build_vector_sums,
    is_contiguous,
)
from skipflow.ir.add import Add
from skipflow.ir.channels import Concat, GatherChannels, Slice
from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange, Shape, count_signed_bits
from skipflow.ir.pool import Pool
from skipflow.ir.resample import Crop, FlattenSpatial, Upsample
from skipflow.ir.window import Window

_POINT = Window.from_attributes((1, 1))
_DATAFLOW_FIX = "use --architecture dataflow"


class LoweredNetwork(NamedTuple):
    operations: list[Operation]  # in the order of execution
    inputs: list[View]
    outputs: list[View]
    output_tensors: list[Tensor]  # with their shapes at this frame size


class _Deferred(NamedTuple):
    """A layer whose operation is emitted when it is first read, with any fused activations."""

    layer: Layer
    build_sums: Callable[..., Sums]  # accepts `merges_pixels`
    quantizer: Quantizer | None


def lower_network(
    config: EngineConfig,
    network: Network,
    bank: int,
    quantizers: Sequence[Quantizer | None],
    input_shapes: Sequence[Shape],
) -> LoweredNetwork:
    """Return the operations that compute the outputs of `network`.

    Args:
        config: The engine.
        network: The layers.
        bank: The index of the weight bank.
        quantizers: Each layer's activation in that bank; None if it has none or is only a lookup.
        input_shapes: The shape of each input.

    Raises:
        EngineLimitError: The engine cannot run a layer.
    """
    lowering = _Lowering(config, network, bank, input_shapes)
    inputs = [*map(lowering.add_input, network.inputs)]
    for layer, quantizer in zip(network.layers, quantizers, strict=True):
        lowering.add_layer(layer, quantizer)
    outputs = [*map(lowering.get_view, network.outputs)]
    tensors = [tensor._replace(shape=lowering.shapes[tensor.name]) for tensor in network.outputs]
    return LoweredNetwork(lowering.operations, inputs, outputs, tensors)


class _Lowering:
    def __init__(
        self, config: EngineConfig, network: Network, bank: int, input_shapes: Sequence[Shape]
    ) -> None:
        self.operations: list[Operation] = []
        self._config, self._network, self._bank = config, network, bank
        self.shapes = network.infer_shapes(input_shapes)
        self._views: dict[str, View] = {}
        self._deferred: dict[str, _Deferred] = {}

    def add_input(self, tensor: Tensor) -> View:
        channel_count, *size = self.shapes[tensor.name]
        if not is_narrow(tensor.value_range):
            reader = next(layer for layer in self._network.layers if tensor in layer.inputs)
            raise describe_wide_input(reader.name, tensor.value_range)
        buffer = self._create_buffer(size, count_units(channel_count))
        origins = [get_origin(tensor.value_range)] * channel_count
        self._views[tensor.name] = _view_buffer(buffer, origins)
        return self._views[tensor.name]

    def get_view(self, tensor: Tensor) -> View:
        """Return `tensor`, after emitting its operation if that is deferred."""
        if tensor.name not in self._views:
            layer, build_sums, quantizer = self._deferred[tensor.name]
            if quantizer is None and is_narrow(tensor.value_range):
                quantizer = Quantizer.for_range(tensor.value_range)
            sums = build_sums(merges_pixels=quantizer is not None)
            self._views[tensor.name] = self._emit_operation(layer, sums, quantizer)
        return self._views[tensor.name]

    def add_layer(self, layer: Layer, quantizer: Quantizer | None) -> None:
        name, op = layer.output_name, layer.get_bank_ops(self._bank)[0]
        if isinstance(op, Concat | Slice | GatherChannels | FlattenSpatial):
            self._views[name] = _select_channels(op, [*map(self.get_view, layer.inputs)])
        elif layer.ops:
            self._deferred[name] = _Deferred(layer, self._lower_op(layer, quantizer), quantizer)
        else:
            self._deferred[name] = self._lower_activation(layer, quantizer)

    def _lower_activation(self, layer: Layer, quantizer: Quantizer | None) -> _Deferred:
        """Fuse an activation with its input's layer, if possible. Wide sums are computed again."""
        tensor = layer.first_input
        is_shared = (
            self._network.consumer_counts[tensor.name] > 1 or tensor in self._network.outputs
        )
        source = self._deferred.get(tensor.name)
        has_quantizer = source is not None and source.quantizer is not None
        is_separate = is_narrow(tensor.value_range) and (is_shared or (has_quantizer and quantizer))
        if source is None or is_separate:
            view = self._get_contiguous_view(layer, tensor)
            source = _Deferred(layer, self._copy_window(view, _POINT, Mode.SUM), None)
        if quantizer is None:
            first = source.quantizer or Quantizer.for_range(tensor.value_range)
            quantizer = first.append_lookup(layer.activations[self._bank], tensor.shape[0])
        return source._replace(quantizer=quantizer)

    def _lower_op(self, layer: Layer, quantizer: Quantizer | None) -> Callable[..., Sums]:
        op, tensor = layer.ops[self._bank], layer.first_input
        if isinstance(op, Conv):
            return self._lower_conv(layer, op)
        if isinstance(op, Pool):
            view = self._get_contiguous_view(layer, tensor)
            _check_one_origin(layer, view)
            window, mode = self._get_window(layer, view), Mode.MAX if op.is_max else Mode.SUM
            if op.is_max and (count := op.kernel[0] * op.kernel[1]) > instructions.TAP_COUNT:
                problem = (
                    f"it is a maximum of {count} pixels, and the limit is {instructions.TAP_COUNT}"
                )
                raise EngineLimitError(layer.name, problem, "use several smaller pools")
            lowest = view.channels[0].origin
            pad_value = max(op.pad_value, lowest) if op.is_max else op.pad_value
            return self._copy_window(
                view, window, mode, _check_padding(layer, view, window, pad_value)
            )
        if isinstance(op, Add):
            gains = op.gains if quantizer is None or quantizer.gains is None else quantizer.gains
            views = [self._get_contiguous_view(layer, item) for item in layer.inputs]
            _check_gains(layer, gains)
            gains = np.broadcast_to(gains, (2, tensor.shape[0]))
            terms = [Term(view, 0, 0, row) for view, row in zip(views, gains, strict=True)]
            return partial(build_vector_sums, self._config, Mode.SUM, terms, views[0].size)
        if isinstance(op, Crop):
            view = self._get_contiguous_view(layer, tensor)
            return self._copy_window(view, Window(*op.axes), Mode.SUM)
        if isinstance(op, Upsample):
            return partial(self._build_upsampling, self._get_narrow_view(layer, tensor), op)
        raise EngineLimitError(layer.name, f"it has no {type(op).__name__} op", _DATAFLOW_FIX)

    def _lower_conv(self, layer: Layer, op: Conv) -> Callable[..., Sums]:
        tensor = layer.first_input
        is_depthwise = 1 < op.groups == len(op.weights) == tensor.shape[0]
        view = self._get_narrow_view(layer, tensor)
        if is_depthwise or not all(channel.buffer for channel in view.channels):
            view = self._get_contiguous_view(layer, tensor)
        window = self._get_window(layer, view)
        weights = op.weights.reshape(
            *op.weights.shape[:2], *(axis.kernel_size for axis in window.axes)
        )
        pad_value = _check_padding(layer, view, window, op.pad_value)
        if is_depthwise:
            _check_gains(layer, weights)
            _check_one_origin(layer, view)
            return self._copy_window(view, window, Mode.SUM, pad_value, weights[:, 0])
        return partial(build_matrix_sums, self._config, view, weights, window, op.pad_value)

    def _get_window(self, layer: Layer, view: View) -> Window:
        """Return the window of `layer` on `view`, whose rows the graph may have concatenated."""
        window, size = layer.ops[self._bank].window, self.shapes[layer.first_input.name][1:]
        assert window is not None
        if size == view.size:
            return window
        if window.width_axis.kernel_size != size[1] or _has_padding(window):
            raise EngineLimitError(layer.name, "it reads part of a flattened frame", _DATAFLOW_FIX)
        return Window.from_attributes(view.size)

    def _copy_window(
        self,
        view: View,
        window: Window,
        mode: Mode,
        pad_value: int | None = None,
        weights: np.ndarray | None = None,
    ) -> Callable[..., Sums]:
        """Combine each channel's window, with `weights` as [channel, kernel row, kernel column]."""
        rows, columns = window.axes
        if weights is None:
            weights = np.ones((len(view.channels), rows.kernel_size, columns.kernel_size), int)
        terms = [
            Term(
                view,
                y * rows.dilation - rows.pad_begin,
                x * columns.dilation - columns.pad_begin,
                weights[:, y, x],
            )
            for y, x in np.ndindex(weights.shape[1:])
        ]
        size, strides = window.compute_output_size(*view.size), (rows.stride, columns.stride)
        return partial(build_vector_sums, self._config, mode, terms, size, strides, pad_value)

    def _build_upsampling(self, view: View, op: Upsample, merges_pixels: bool) -> Sums:
        """Return a copy for each pixel of a block. A block is never merged with its neighbours."""
        sources, groups = op.get_source_channels(len(view.channels)), list[Group]()
        phases = [
            view._replace(channels=tuple(view.channels[index] for index in indices))
            for indices in sources.reshape(-1, sources.shape[2])
        ]
        origins = {channel.origin for channel in view.channels}
        if len(origins) > 1 or not all(map(is_contiguous, phases)):
            # One copy aligns every phase to a unit, and gives all channels the same origin.
            padding = view.channels[:1] * (-sources.shape[2] % UNIT_BYTES)
            channels = tuple(item for phase in phases for item in phase.channels + padding)
            layer = next(item for item in self._network.layers if op in item.ops)
            copy = self._emit_copy(layer, view._replace(channels=channels), layer.input_range)
            _check_one_origin(layer, copy)
            starts = range(0, len(channels), len(channels) // len(phases))
            phases = [
                copy._replace(channels=copy.channels[i : i + sources.shape[2]]) for i in starts
            ]
        for (dy, dx), phase in zip(np.ndindex(*op.block), phases, strict=True):
            sums = self._copy_window(phase, _POINT, Mode.SUM)(merges_pixels=False)
            offset = dx * count_units(len(phase.channels))
            groups += [
                item._replace(unit_offset=item.unit_offset + offset, dy=dy) for item in sums.groups
            ]
        size = tuple(length * factor for length, factor in zip(view.size, op.block, strict=True))
        return sums._replace(groups=groups, size=size, block=op.block)

    def _get_narrow_view(self, layer: Layer, tensor: Tensor) -> View:
        view = self.get_view(tensor)
        if any(len(channel.positions) > 1 for channel in view.channels):
            raise describe_wide_input(layer.name, tensor.value_range)
        if view.size != self.shapes[tensor.name][1:] and not isinstance(layer.op, Conv | Pool):
            raise EngineLimitError(layer.name, "it reads a flattened frame", _DATAFLOW_FIX)
        return view

    def _get_contiguous_view(self, layer: Layer, tensor: Tensor) -> View:
        view = self._get_narrow_view(layer, tensor)
        if not is_contiguous(view):
            view = self._views[tensor.name] = self._emit_copy(layer, view, tensor.value_range)
        return view

    def _emit_copy(self, layer: Layer, view: View, value_range: IntRange) -> View:
        """Copy `view` to a buffer of its own, with the matrix unit.

        The channels get one origin. If they include signed and unsigned bytes, they keep theirs.
        """
        if not any(channel.buffer for channel in view.channels):
            raise EngineLimitError(layer.name, "one of its inputs is constant", _DATAFLOW_FIX)
        ones = np.ones((len(view.channels), 1, 1, 1), int)
        sums = build_matrix_sums(self._config, view, ones, _POINT, 0)
        if is_narrow(value_range):
            return self._emit_operation(layer, sums, Quantizer.for_range(value_range))
        origins = [channel.origin for channel in view.channels]
        sums = sums._replace(constants=sums.constants - origins)
        self._emit_operation(layer, sums, Quantizer.for_range(IntRange(0, TABLE_SIZE - 1)))
        return _view_buffer(self.operations[-1].output, origins)

    def _emit_operation(self, layer: Layer, sums: Sums, quantizer: Quantizer | None) -> View:
        """Emit `sums` with `quantizer`, or else with a buffer that holds each byte of the sums."""
        bits = count_signed_bits(-sums.max_magnitude, sums.max_magnitude)
        if bits > instructions.SUM_BITS:
            problem = f"its sums have {bits} bits, and the limit is {instructions.SUM_BITS}"
            raise EngineLimitError(layer.name, problem, "use fewer weight bits")
        units, origins = count_units(len(sums.constants)), sums.constants.tolist()
        if quantizer is None:
            plane_count, table = max(2, -(-bits // 8)), np.arange(TABLE_SIZE)
            groups = [
                group._replace(
                    unit_offset=(pixel * plane_count + plane) * units + offset, plane=plane + 1
                )
                for group in sums.groups
                for pixel, offset in [divmod(group.unit_offset, units)]
                for plane in range(plane_count)
            ]
        else:
            origin = get_origin(IntRange(int(quantizer.levels.min()), int(quantizer.levels.max())))
            plane_count, table, origins = 1, quantizer.levels - origin, [origin] * len(origins)
            groups = self._attach_requants(sums, quantizer)
        output = self._create_buffer(sums.size, plane_count * units)
        names, table = (layer.output_name, layer.name), table.astype(np.uint8)
        self.operations.append(
            Operation(*names, sums.mode, (*groups,), table, output, sums.block, sums.strides)
        )
        return _view_buffer(output, origins, plane_count)

    def _attach_requants(self, sums: Sums, quantizer: Quantizer) -> list[Group]:
        channel_count, word_bytes = len(sums.constants), self._config.word_bytes
        params = np.zeros((UNIT_BYTES * count_units(channel_count), 4), np.int64)
        params[:channel_count] = quantizer.params
        # A flipped sum is complemented, so the constant is subtracted.
        params[:channel_count, 0] += (
            1 - 2 * params[:channel_count, 3]
        ) * sums.constants << FRACTION_BITS
        entries, groups = instructions.encode_requants(params), []
        for group in sums.groups:
            indices = (UNIT_BYTES * group.unit_offset + np.arange(word_bytes)) % len(entries)
            groups.append(group._replace(requants=entries[indices].reshape(-1, word_bytes)))
        return groups

    def _create_buffer(self, size: Sequence[int], pixel_units: int) -> Buffer:
        return Buffer(size[0], size[1], pixel_units, self._config.word_units)


def _view_buffer(buffer: Buffer, origins: Sequence[int], plane_count: int = 1) -> View:
    pixel_bytes = UNIT_BYTES * buffer.pixel_units
    channels = (
        Channel(buffer, range(index, pixel_bytes, pixel_bytes // plane_count), origin)
        for index, origin in enumerate(origins)
    )
    return View((*channels,), (buffer.height, buffer.width))


def _select_channels(op: object, views: Sequence[View]) -> View:
    channels = tuple(channel for view in views for channel in view.channels)
    if isinstance(op, Slice):
        channels = channels[op.start : op.stop]
    elif isinstance(op, GatherChannels):
        constant = Channel(None, range(0), op.fill_value)
        channels = tuple(channels[index] if index >= 0 else constant for index in op.sources)
    return View(channels, views[0].size)


def _has_padding(window: Window) -> bool:
    return any(axis.pad_begin > 0 or axis.pad_end > 0 for axis in window.axes)


def _check_padding(layer: Layer, view: View, window: Window, pad_value: int) -> int | None:
    """Return `pad_value`, or None if `window` has no padding."""
    if not _has_padding(window):
        return None
    if not all(0 <= pad_value - channel.origin < TABLE_SIZE for channel in view.channels):
        problem = f"its padding, {pad_value}, is outside the 8-bit range of its input"
        raise EngineLimitError(layer.name, problem, "use a zero-point inside that range")
    return pad_value


def _check_one_origin(layer: Layer, view: View) -> None:
    if len({channel.origin for channel in view.channels}) > 1:
        raise describe_wide_input(layer.name, layer.input_range)


def _check_gains(layer: Layer, gains: np.ndarray) -> None:
    if (bits := count_signed_bits(int(gains.min()), int(gains.max()))) > instructions.GAIN_BITS:
        problem = f"its integer factors have {bits} bits, and the limit is {instructions.GAIN_BITS}"
        raise EngineLimitError(layer.name, problem, "quantize its result to 8 bits or fewer")
