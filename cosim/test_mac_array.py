from dataclasses import replace

import numpy as np
import pytest

from cosim.case import Case
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel, pack_lane_words, select_tdata
from cosim.lane_streams import build_lane_stream
from cosim.stimuli import (
    S2,
    S4,
    S8,
    S16,
    TERNARY,
    U1,
    U2,
    U4,
    LayerConfig,
    build_channel_stream,
    create_folding,
    generate_frames,
)
from skipflow.hardware.kernels.conv_hls import format_shape
from skipflow.hardware.kernels.dense_im2col import DenseIm2ColKernel
from skipflow.hardware.kernels.im2col import Im2ColKernel
from skipflow.hardware.kernels.literals import format_initializer, format_template
from skipflow.hardware.kernels.mac_array import MacArrayKernel
from skipflow.hardware.skipping import count_column_beats, count_nonzeros, count_parts
from skipflow.ir.integers import IntRange

POINTWISE = {"kernel": (1, 1), "pads": (0,) * 4}
# Each configuration, with the most MACs in one DSP (FINN's figure at those bit widths), the length
# of its cascades, and whether their sums overlap.
DSP_CONFIGS = {
    "w8a8": (LayerConfig(input_channels=6, folding=create_folding(17, block_rom=True)), 2, 9, True),
    "w8a8-signed-folded-double-rate": (
        LayerConfig(
            input_range=S8,
            weight_range=S8,
            output_channels=5,
            bank_count=2,
            has_nonzero_skip_values=True,
            folding=create_folding(3, 2, double_rate=True),
        ),
        2,
        3,
        False,
    ),
    "w4a8": (
        LayerConfig(weight_range=S4, has_nonzero_skip_values=True, folding=create_folding(1)),
        3,
        1,
        True,
    ),
    "w4a4-collected": (
        LayerConfig(
            weight_range=S4,
            input_range=U4,
            input_channels=4,
            output_channels=8,
            folding=create_folding(4, input_channels=2, compactor_lanes=2),
        ),
        4,
        1,
        True,
    ),
    "w2a2": (
        LayerConfig(
            weight_range=S2,
            input_range=U2,
            output_channels=6,
            has_nonzero_skip_values=True,
            folding=create_folding(4, 6),
        ),
        9,
        1,
        True,
    ),
    # It has two results for each beat, so at double rate its result FIFO is always full.
    "w4a4-dsp48e1-double-rate": (
        LayerConfig(
            weight_range=S4,
            input_range=S4,
            input_channels=9,
            output_channels=6,
            board="pynq-z2",
            folding=create_folding(9, 3, engine="dense", double_rate=True),
            **POINTWISE,
        ),
        3,
        9,
        True,
    ),
    "lut-multipliers-strided-grouped": (
        LayerConfig(
            input_channels=4,
            output_channels=8,
            groups=2,
            kernel=(2, 5),
            strides=(1, 2),
            bank_count=2,
            has_nonzero_skip_values=True,
            folding=create_folding(2, 2, lut_multipliers=True),
        ),
        2,
        2,
        False,
    ),
    "dense-w16a16-dilated": (
        LayerConfig(
            input_channels=2,
            output_channels=3,
            input_range=S16,
            weight_range=S16,
            dilations=(1, 3),
            strides=(2, 2),
            pads=(1, 3, 1, 2),
            bank_count=2,
            has_nonzero_skip_values=True,
            folding=create_folding(3, 1, input_channels=1, engine="dense"),
        ),
        1,
        3,
        False,
    ),
    "lut-multipliers-w5a4-dense": (
        LayerConfig(
            input_channels=17,
            output_channels=3,
            weight_range=IntRange(-16, 15),
            input_range=S4,
            folding=create_folding(17, 3, engine="dense", lut_multipliers=True),
            **POINTWISE,
        ),
        3,
        9,
        False,
    ),
    # Unequal cascades of nearly the maximum length, and a result in every cycle.
    "dense-long-cascades": (
        LayerConfig(
            input_channels=31,
            output_channels=3,
            weight_range=S4,
            input_range=U4,
            folding=create_folding(31, 3, True, engine="dense", weights_per_dsp=2),
            **POINTWISE,
        ),
        4,
        16,
        False,
    ),
    "depthwise-sets": (
        LayerConfig(
            input_channels=6,
            output_channels=12,
            groups=6,
            strides=(1, 2),
            bank_count=2,
            has_nonzero_skip_values=True,
            folding=create_folding(3, 4, input_channels=2, engine="dense"),
        ),
        2,
        3,
        False,
    ),
}
# Each configuration, with the levels of its weights.
LUT_CONFIGS = {
    "lut-bipolar-double-rate": (
        LayerConfig(
            input_channels=6,
            input_range=U1,
            weight_range=TERNARY,
            is_bipolar=True,
            folding=create_folding(9, 4, True, input_channels=3, engine="lut", double_rate=True),
        ),
        (-1, 1),
    ),
    "lut-ternary-sets": (
        LayerConfig(
            input_channels=8,
            output_channels=8,
            groups=4,
            input_range=S2,
            weight_range=TERNARY,
            strides=(2, 2),
            bank_count=2,
            has_nonzero_skip_values=True,
            folding=create_folding(6, 4, input_channels=4, engine="lut"),
        ),
        (-1, 0, 1),
    ),
}


def count_planned_beats(layer, plan, frames):
    """Return the number of input beats that the planner expects with zero skipping."""
    folding, lanes = plan.folding, plan.folding.get_compactor_lanes()
    channels = folding.get_input_channels(layer)
    counts = (count_nonzeros(layer, x, plan.skip_values[bank], channels) for x, bank in frames)
    parts = (count_parts(count, layer.groups, lanes)[1] for count in counts)
    return sum(int(count_column_beats(part, folding.lanes // lanes).sum()) for part in parts)


def compute_double_rate_cycles(kernel, lanes):
    """Return the cycles from the first beat of `lanes` to the last result, inclusive."""
    # A result crosses to the base clock every other fast cycle.
    fast_cycle, result_cycle = kernel.multipliers.latency % 2, 0
    for last, user in zip(lanes.signals["tlast"], lanes.signals["tuser"], strict=True):
        for fold in range(kernel.folds * (last & user)):
            result_cycle = max(result_cycle + 1, kernel.latency + (fast_cycle + fold) // 2)
        fast_cycle += max(2, kernel.folds)
    return result_cycle + 1


def check_mac_array(directory, language, kernel, rng):
    layer, plan, folding = kernel.layer, kernel.plan, kernel.folding
    frames = generate_frames(layer, plan, rng)
    lanes = build_lane_stream(layer, plan, frames)
    sums, banks = [layer.ops[bank](x) for x, bank in frames], [bank for _, bank in frames]
    expected = build_channel_stream(sums, plan, folding.pe, layer.accumulator_range.bits, banks)
    if folding.engine == "skip":
        assert len(lanes) == count_planned_beats(layer, plan, frames)
    if language == "hls":
        beats = [len(build_lane_stream(layer, plan, [frame])) for frame in frames]
        im2col = (Im2ColKernel if folding.engine == "skip" else DenseIm2ColKernel)(layer, plan)
        widths, results = im2col.output_widths, list(zip(sums, banks, strict=True))
        inputs, outputs = pack_lane_words(lanes, widths), select_tdata(expected)
        check_hls_kernel(directory, kernel, sum(widths), results, beats, inputs, outputs)
        return
    if folding.double_rate:
        cycles = compute_double_rate_cycles(kernel, lanes)
    else:  # the first beat is transferred in its last fold
        cycles = (len(lanes) - 1) * kernel.folds + kernel.latency + 1
    case = Case({"s": lanes}, {"m": expected}, range(cycles, cycles + 1), None, folding.double_rate)
    check_kernel(directory, kernel.build_rtl_instance(), case)


@pytest.mark.parametrize(
    ("config", "macs_per_dsp", "cascade", "overlap"), DSP_CONFIGS.values(), ids=DSP_CONFIGS
)
def test_dsp_mac_array(tmp_path, language, config, macs_per_dsp, cascade, overlap):
    rng = np.random.default_rng(0)
    kernel = MacArrayKernel(*replace(config, output_range=None).build(rng))
    packing = kernel.multipliers.packing
    assert kernel.layer.macs_per_dsp == macs_per_dsp
    assert (packing.cascade, packing.overlap) == (cascade, overlap)
    check_mac_array(tmp_path, language, kernel, rng)


@pytest.mark.parametrize(("config", "levels"), LUT_CONFIGS.values(), ids=LUT_CONFIGS)
def test_lut_mac_array(tmp_path, language, config, levels):
    rng = np.random.default_rng(0)
    kernel = MacArrayKernel(*replace(config, output_range=None).build(rng))
    assert kernel.layer.lut_coding.levels == levels
    check_mac_array(tmp_path, language, kernel, rng)


class UnpackedWeightsKernel(MacArrayKernel):
    """Its HLS has plain weights with finn-hlslib's interface, and a Packing without a cascade."""

    def build_hls_process(self, name):
        process, pe, packing = (
            super().build_hls_process(name),
            self.folding.pe,
            self.multipliers.packing,
        )
        tiles = self.build_weight_words().reshape(-1, pe, self.layer.live_column_count)
        rom_type = format_template("Weights", tiles.shape[2], "ap_int<8>", pe, len(tiles))
        rom = f"static {rom_type} const {process.arguments[0]} = {{{format_initializer(tiles)}}};"
        dsp = format_template("Packing", packing.weights_per_dsp, 15, packing.field_bits)
        sum_bits = self.layer.accumulator_range.bits
        function = format_template("mac_array", format_shape(self), pe, self.folds, dsp, sum_bits)
        return replace(
            process, function=function, constants=(rom, *process.constants[1:]), pragmas=()
        )


def test_hls_mac_array_packs_plain_weights(tmp_path):
    config = LayerConfig(input_channels=2, output_channels=6, folding=create_folding(2, 3))
    rng = np.random.default_rng(0)
    check_mac_array(tmp_path, "hls", UnpackedWeightsKernel(*config.build(rng)), rng)
