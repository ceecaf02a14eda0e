"""Layers, frames and golden streams that the benches share."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cosim.case import Stream
from skipflow.hardware.bits import pack_rows, to_integers
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Tensor
from skipflow.hardware.streams import encode_frame_headers
from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

U8, S8, U4, S4 = IntRange(0, 255), IntRange(-128, 127), IntRange(0, 15), IntRange(-8, 7)
U2, S2, NARROW8 = IntRange(0, 3), IntRange(-2, 1), IntRange(-127, 127)
U1, TERNARY, S16 = IntRange(0, 1), IntRange(-1, 1), IntRange(-(2**15), 2**15 - 1)
MAX_HEIGHT = 12
_FOLDING = Folding(lanes=2, pe=4, beat_channels=2, block_rom=False)


def create_folding(lanes, pe=4, block_rom=False, **fields):
    """Return a folding that outputs all its `pe` channels in one beat."""
    return Folding(lanes, pe, pe, block_rom, **fields)


@dataclass(frozen=True)
class LayerConfig:
    """The parameters of a convolution layer with random weights and a random activation."""

    input_channels: int = 5
    output_channels: int = 4
    kernel: tuple = (3, 3)
    pads: tuple = (1, 1, 1, 1)
    input_range: IntRange = U8
    weight_range: IntRange = NARROW8
    output_range: IntRange | None = U8
    skip: str = "value"
    folding: Folding = _FOLDING
    bank_count: int = 1
    has_nonzero_skip_values: bool = False  # the skip values and the pad value are not zero
    board: str = "zcu102"
    max_width: int = 9
    strides: tuple = (1, 1)
    dilations: tuple = (1, 1)
    groups: int = 1
    threshold_rows: int = 0  # if not 0, the activation is a threshold table with this many rows
    uses_shifts: bool = False  # the requantization steps are powers of two
    step_scale: int = 1  # scales those steps; at 1 they span a third of the accumulator range
    is_bipolar: bool = False  # every weight is the lowest or the highest of `weight_range`

    def build(self, rng):
        def draw_values(value_range, *shape):
            return rng.integers(value_range.low, value_range.high + 1, shape).astype(np.int16)

        pad_value = int(draw_values(self.input_range)) if self.has_nonzero_skip_values else 0
        convs = []
        for _ in range(self.bank_count):
            weights = draw_values(
                self.weight_range,
                self.output_channels,
                self.input_channels // self.groups,
                *self.kernel,
            )
            if self.is_bipolar:
                weights[:] = rng.choice(
                    [self.weight_range.low, self.weight_range.high], weights.shape
                )
            weights[1:2], weights[2:3] = self.weight_range.low, self.weight_range.high
            convs.append(
                Conv(
                    weights,
                    self.pads,
                    pad_value,
                    self.input_range,
                    self.strides,
                    self.dilations,
                    self.groups,
                )
            )
        activations = (
            [self.create_activation(conv.output_range, rng) for conv in convs]
            if self.output_range
            else []
        )
        source = Tensor("x", (self.input_channels, MAX_HEIGHT, self.max_width), self.input_range)
        layer = ConvLayer(
            "", (*convs,), (*activations,), (source,), "y", BOARDS[self.board], self.skip
        )
        skip_values = (
            draw_values(self.input_range, self.bank_count, self.input_channels)
            * self.has_nonzero_skip_values
        )
        return layer, LayerPlan(self.folding, tuple(map(tuple, skip_values.tolist())), (4,))

    def create_activation(self, sums, rng):
        """Draw an activation. A Requant has slopes of both signs, and ties in odd channels."""
        if self.threshold_rows:
            count = int(rng.integers(5, 2**self.output_range.bits + 5))
            thresholds = np.sort(
                rng.integers(sums.low // 3, sums.high // 3 + 1, (self.threshold_rows, count))
            )
            outputs = rng.integers(
                self.output_range.low, self.output_range.high + 1, (self.threshold_rows, count + 1)
            )
            return ThresholdTable(thresholds, outputs.astype(np.int16), sums, self.output_range)
        step = 1 + 2 * self.step_scale * sums.magnitude // (6 * 2**self.output_range.bits)
        slopes = [
            Fraction(3, 6 * step + 4) if channel % 2 else Fraction(rng.uniform(0.5, 2) / step)
            for channel in range(self.output_channels)
        ]
        if self.uses_shifts:
            slopes = [
                Fraction(2) ** (3 - step.bit_length() - n % 5) for n in range(self.output_channels)
            ]
        signs = rng.choice((-1, 1), self.output_channels).tolist()
        middle = (self.output_range.low + self.output_range.high) // 3
        offsets = [middle + Fraction(int(rng.integers(-4, 4)), 2) for _ in slopes]
        signed = tuple(sign * slope for sign, slope in zip(signs, slopes, strict=True))
        return Requant(signed, tuple(offsets), sums, self.output_range)


def generate_frames(layer, plan, rng):
    """Return (tensor, bank) pairs: sparse, one-pixel, empty, full and extreme-valued frames."""
    axes = (layer.window.height_axis, layer.window.width_axis) if layer.window else ()
    min_height, min_width = [axis.stride - axis.size_offset for axis in axes] or (1, 1)
    (channels, _, max_width), value_range, frames = (
        layer.first_input.shape,
        layer.first_input.value_range,
        [],
    )
    for density, height, width in [
        (0.3, 6, max_width),
        (1.0, 1, 1),
        (0.0, 4, 7),
        (1.0, 3, 5),
        (0.02, 7, 8),
        ("low", 3, 3),
        (0.5, 5, 1),
        ("high", 3, 4),
        (0.5, 4, 2),
        ("both", 1, max_width),
    ]:
        bank = len(frames) % layer.bank_count
        shape = (channels, max(height, min_height), max(width, min_width))
        if isinstance(density, str):
            extremes = {
                "low": [value_range.low],
                "high": [value_range.high],
                "both": [value_range.low, value_range.high],
            }
            values = rng.choice(extremes[density], shape)
        else:
            skip_values = np.reshape(plan.skip_values[bank] if plan.skip_values else 0, (-1, 1, 1))
            count = value_range.high - value_range.low + 1
            nonzeros = (
                skip_values - value_range.low + rng.integers(1, count, shape)
            ) % count + value_range.low
            values = np.where(rng.random(shape) < density, nonzeros, skip_values)
        frames.append((values.astype(np.int16), bank))
    return frames


def build_pixel_stream(tensors, bits, beat_channels=None):
    """Return `tensors` as beats of `beat_channels` channels, by default one pixel a beat."""
    beats = (
        pack_rows(tensor.transpose(1, 2, 0).reshape(-1, beat_channels or len(tensor)), bits)
        for tensor in (tensor.astype(np.int64) for tensor in tensors)
    )
    return Stream({"tdata": [word for rows in beats for word in to_integers(rows)]})


def build_header_stream(frames):
    return Stream({"tdata": to_integers(encode_frame_headers(frames))})


def build_channel_stream(tensors, plan, beat_channels, bits, banks=None):
    """Return `tensors` as beats of `beat_channels` channels. The last fold is zero-padded."""
    stream = Stream({"tdata": []} | ({"tuser": []} if banks else {}), dont_care_masks=[])
    for index, tensor in enumerate(tensors):
        pixels = tensor.reshape(len(tensor), -1).T.astype(np.int64)
        padding = ((0, 0), (0, -len(tensor) % plan.folding.pe))
        beats = to_integers(pack_rows(np.pad(pixels, padding).reshape(-1, beat_channels), bits))
        stream.signals["tdata"] += beats
        dont_care = np.pad(np.zeros_like(pixels), padding, constant_values=-1)
        stream.dont_care_masks += to_integers(pack_rows(dont_care.reshape(-1, beat_channels), bits))
        if banks:
            stream.signals["tuser"] += [banks[index]] * len(beats)
    return stream


def generate_probe_sums(requant, channels, rng):
    """Return accumulator values at and below each threshold, at both limits, and at random."""
    low, high = requant.input_range.low, requant.input_range.high
    if isinstance(requant, ThresholdTable):
        near_thresholds = np.hstack([requant.thresholds - 1, requant.thresholds]).repeat(
            channels // len(requant.thresholds), 0
        )
    else:
        near_thresholds = (
            np.hstack([requant.thresholds - 1, requant.thresholds]) * requant.signs[:, None]
        )
    others = [np.tile([low, high, 0], (channels, 1)), rng.integers(low, high + 1, (channels, 40))]
    return np.hstack([near_thresholds, *others]).clip(low, high)[:, None]
