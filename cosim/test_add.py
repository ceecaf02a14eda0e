import numpy as np
import pytest

from cosim.case import Case, Stream
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel, select_tdata
from cosim.stimuli import (
    MAX_HEIGHT,
    S4,
    U8,
    LayerConfig,
    build_channel_stream,
    build_header_stream,
    generate_frames,
)
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.ops import build_kernel_chain
from skipflow.ir.add import Add

PLAN = LayerPlan(Folding(1, 2, 2, False), (), (4, 4))


def build_add_layer(gains, value_ranges=(U8, S4)):
    ops = tuple(Add(np.array(bank_gains), value_ranges) for bank_gains in gains)
    inputs = tuple(Tensor("", (5, MAX_HEIGHT, 9), values) for values in value_ranges)
    return Layer("", ops, (), inputs, "y", BOARDS["zcu102"], "value")


GAINS = {
    "signed-banks": np.random.default_rng(0).integers(-300, 300, (2, 2, 5)),
    "one-bit": np.ones((1, 2, 5), int),
    "minus-one": -np.eye(2, 5, dtype=int)[None],
}


@pytest.mark.parametrize("gains", GAINS.values(), ids=GAINS)
def test_add(tmp_path, language, gains):
    """Five channels in beats of two."""
    rng, layer = np.random.default_rng(0), build_add_layer(gains)
    (*_, tagger, kernel), frames = (
        build_kernel_chain(layer, PLAN),
        generate_frames(layer, PLAN, rng),
    )
    first_inputs, banks = zip(*frames, strict=True)
    second_inputs = [rng.choice([-8, 7, -1, 0, 3], tensor.shape) for tensor in first_inputs]
    low, high = (
        build_channel_stream(tensors, PLAN, 2, 9, banks).signals
        for tensors in (first_inputs, second_inputs)
    )
    words = [b << 18 | a for a, b in zip(low["tdata"], high["tdata"], strict=True)]
    operands = Stream({"tdata": words, "tuser": low["tuser"]})
    sums = map(layer, banks, first_inputs, second_inputs, strict=True)
    expected = build_channel_stream(sums, PLAN, 2, layer.accumulator_range.bits, banks)
    if language == "hls":
        beats = [3 * tensor[0].size for tensor in first_inputs]
        streams = select_tdata(operands), select_tdata(expected)
        check_hls_kernel(tmp_path, kernel, tagger.output_widths.data, frames, beats, *streams)
        return
    cycles = len(expected) + kernel.latency
    case = Case({"s": operands}, {"m": expected}, range(cycles, cycles + 1))
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)


@pytest.mark.parametrize(("channel_count", "bank_count", "value_range"), [(7, 3, U8), (2, 1, S4)])
def test_bank_tagger(tmp_path, language, channel_count, bank_count, value_range):
    """This is the tagger before a standalone activation. It adds a sign bit to unsigned input."""
    rng, source = np.random.default_rng(0), Tensor("", (channel_count, 8, 8), value_range)
    op = LayerConfig(output_channels=channel_count).create_activation(value_range, rng)
    layer = Layer("", (), (op,) * bank_count, (source,), "y", BOARDS["zcu102"], "value")
    (tagger, _), frames = build_kernel_chain(layer, PLAN), generate_frames(layer, PLAN, rng)
    tensors, banks = zip(*frames, strict=True)
    inputs = build_channel_stream(tensors, PLAN, 2, value_range.bits)
    expected = build_channel_stream(tensors, PLAN, 2, value_range.signed_bits, banks)
    if language == "hls":
        beats = [tensor[0].size * PLAN.folding.count_folds(layer) for tensor in tensors]
        streams = inputs, select_tdata(expected)
        check_hls_kernel(tmp_path, tagger, 2 * value_range.bits, frames, beats, *streams)
        return
    cycles = len(expected) + (len(frames) - 1) * (bank_count > 1)
    streams = {"s_frame": build_header_stream(frames), "s": inputs}
    case = Case(streams, {"m": expected}, range(cycles, cycles + 1))
    check_kernel(tmp_path, tagger.build_rtl_instance(), case)
