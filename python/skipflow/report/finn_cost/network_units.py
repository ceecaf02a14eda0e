"""Maps the layers of a network to FINN's units."""

import math
from collections.abc import Iterator

import numpy as np

from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.network import Network
from skipflow.ir.add import Add
from skipflow.ir.conv import Conv
from skipflow.ir.op import Activation
from skipflow.ir.pool import Pool
from skipflow.ir.requant import Requant
from skipflow.ir.resample import Upsample
from skipflow.ir.threshold_table import ThresholdTable
from skipflow.ir.window import Window
from skipflow.report.finn_cost import stream_units
from skipflow.report.finn_cost.matrix_units import Operands, list_matrix_options
from skipflow.report.finn_cost.options import Options
from skipflow.report.finn_cost.stream_units import count_pixels, count_value_bits


def list_network_units(network: Network, pumped: bool) -> list[Options]:
    """Return the options of each unit that FINN needs for `network`, at its largest frame size.

    Each unit is folded independently. An op that FINN has no unit for costs nothing, and only one
    weight bank is counted.
    """
    units = [*_iter_bypass_fifos(network)]
    for layer in network.layers:
        layer_units = [*_iter_op_units(layer, pumped), *_iter_activation_units(layer)]
        if layer_units and network.consumer_counts[layer.output_name]:
            # One width converter or shallow FIFO, on the narrowest stream that keeps up.
            output = layer.output
            link = output.shape[0], count_pixels(output), count_value_bits(output)
            layer_units.append(stream_units.list_elementwise_options(*link))
        units += layer_units
    return units


def get_operands(layer: Layer[Conv]) -> Operands:
    """Return FINN's data types for a convolution, over all weight banks."""
    weights = np.stack([conv.weights for conv in layer.ops])
    return Operands.from_weights(weights, layer.first_input.value_range, layer.accumulator_range)


def _iter_op_units(layer: Layer, pumped: bool) -> Iterator[Options]:
    source, channel_count = layer.first_input, layer.output.shape[0]
    pixel_count, sum_bits = count_pixels(layer.output), layer.accumulator_range.bits
    match layer.op:
        case Conv(weights=weights, groups=groups, window=window):
            yield from _iter_window_units(source, window, groups > 1)
            operands = get_operands(layer)  # type: ignore[arg-type]
            yield list_matrix_options(operands, weights.shape, groups, pixel_count, pumped)
        case Pool(kernel=kernel, window=window):
            yield from _iter_window_units(source, window, is_channelwise=True)
            tap_count = pixel_count * math.prod(kernel)
            yield stream_units.list_elementwise_options(channel_count, tap_count, sum_bits)
        case Add():
            yield stream_units.list_elementwise_options(channel_count, pixel_count, sum_bits)
        case Upsample(order=""):
            yield stream_units.list_buffer_options(source, source.shape[2], pixel_count)


def _iter_window_units(source: Tensor, window: Window, is_channelwise: bool) -> Iterator[Options]:
    padded_size = stream_units.compute_padded_size(source, window)
    if tuple(padded_size) != source.shape[1:]:
        yield stream_units.list_padder_options(source, window)
    is_pointwise = all(axis.kernel_size == axis.stride == 1 for axis in window.axes)
    if not is_pointwise and [axis.kernel_size for axis in window.axes] != padded_size:
        yield stream_units.list_window_options(source, window, is_channelwise)


def _iter_activation_units(layer: Layer) -> Iterator[Options]:
    # FINN could merge the rescaling of a quantized tensor into the thresholds that produce it.
    is_rescaling = not layer.ops and layer.input_range.bits <= layer.output.value_range.bits
    if layer.activations and not is_rescaling:
        sum_bits, is_per_channel = (
            layer.accumulator_range.bits,
            _is_per_channel(layer.activations[0]),
        )
        yield stream_units.list_activation_options(layer.output, sum_bits, is_per_channel)


def _is_per_channel(activation: Activation) -> bool:
    match activation:
        case Requant(slopes=slopes, offsets=offsets):
            return len({*zip(slopes, offsets, strict=True)}) > 1
        case ThresholdTable(thresholds=thresholds):
            return len(thresholds) > 1
    return False


def _iter_bypass_fifos(network: Network) -> Iterator[Options]:
    """Yield a FIFO for each early input of a join, as deep as the other path's windows reach.

    This is a lower bound, because it omits the latency of every pipeline.
    """
    delays = {tensor.name: 0.0 for tensor in network.inputs}  # in frames
    for layer in network.layers:
        delay = max(delays[tensor.name] for tensor in layer.inputs)
        for tensor in layer.inputs:
            pixel_count = count_pixels(tensor)
            if depth := round(min(1, delay - delays[tensor.name]) * pixel_count):
                yield stream_units.list_buffer_options(tensor, depth, pixel_count)
        if window := layer.op.window:
            rows, columns = (max(0, axis.extent - 1 - axis.pad_begin) for axis in window.axes)
            source = layer.first_input
            delay += (rows * source.shape[2] + columns) / count_pixels(source)
        delays[layer.output_name] = delay
