from dataclasses import replace

import numpy as np
import pytest

from cosim.case import Case
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel
from cosim.stimuli import (
    MAX_HEIGHT,
    S4,
    S8,
    U8,
    build_channel_stream,
    build_header_stream,
    generate_frames,
)
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.ops import build_kernel_chain, compute_workloads, get_descriptor
from skipflow.hardware.resources import RamStyle
from skipflow.ir.pool import Pool
from skipflow.ir.resample import Upsample

NO_PADS = (0,) * 4
#: Each op, its input range, and the beats of a pixel. The input has 12 channels.
OPS = {
    "max": (Pool(True, (3, 3), (1, 1, 1, 1), (2, 2), -100, S8), S8, 3),
    "max-within-stride": (Pool(True, (2, 2), (0, 0, 1, 0), (3, 3), 0, U8), U8, 1),
    "max-narrow-frames": (Pool(True, (2, 1), (3, 0, 0, 0), (1, 1), 0, U8), U8, 2),
    "sum": (Pool(False, (5, 4), (2, 3, 1, 0), (1, 1), 3, S4), S4, 1),
    "sum-strided": (Pool(False, (6, 4), (3, 1, 1, 2), (2, 2), -2, S4), S4, 2),
    "sum-one-row": (Pool(False, (1, 3), NO_PADS, (2, 2), 0, U8), U8, 4),
    "sum-global": (Pool(False, (MAX_HEIGHT, 9), NO_PADS, (1, 1), 0, U8), U8, 3),
    "nearest": (Upsample((3, 2), "", U8), U8, 1),
    "nearest-width-only": (Upsample((1, 2), "", U8), U8, 3),
    "nearest-height-only": (Upsample((2, 1), "", U8), U8, 2),
    "depth-to-space-crd": (Upsample((2, 2), "CRD", S4), S4, 3),
    "depth-to-space-dcr": (Upsample((2, 2), "DCR", S4), S4, 3),
}


@pytest.mark.parametrize(("op", "value_range", "beats"), OPS.values(), ids=OPS)
def test_pool_and_upsample(tmp_path, language, op, value_range, beats):
    check_layer(tmp_path, language, op, value_range, beats, max_width=9)


@pytest.mark.parametrize(
    ("name", "ram_style"), [("max", RamStyle.ULTRA), ("depth-to-space-crd", RamStyle.DEFAULT)]
)
def test_deep_buffer(tmp_path, name, ram_style):
    check_layer(tmp_path, "rtl", *OPS[name], max_width=45, ram_style=ram_style)


def check_layer(tmp_path, language, op, value_range, beats, max_width, ram_style=RamStyle.DEFAULT):
    source = Tensor("x", (12, MAX_HEIGHT, max_width), value_range)
    layer = Layer("", (op,), (), (source,), "y", BOARDS["zcu102"], "value")
    foldings = get_descriptor(op).enumerate_foldings(layer)
    (folding,) = (item for item in foldings if item.count_output_beats(layer) == beats)
    plan = LayerPlan(folding, (), (0,))
    kernel = replace(*build_kernel_chain(layer, plan), ram_style=ram_style)
    frames = generate_frames(layer, plan, np.random.default_rng(0))
    pixels = build_channel_stream([x for x, _ in frames], plan, 12 // beats, value_range.bits)
    output_bits = layer.output.value_range.bits
    expected = build_channel_stream([op(x) for x, _ in frames], plan, folding.pe, output_bits)
    if language == "hls":
        counts, bits = [beats * x[0].size for x, _ in frames], source.pixel_bits // beats
        check_hls_kernel(tmp_path, kernel, bits, frames, counts, pixels, expected)
        return
    workloads = [compute_workloads(layer, plan, x, op(x), 0)[0] for x, _ in frames]
    steps = np.hstack([np.reshape(np.broadcast_arrays(*item), (3, -1)) for item in workloads])
    # The count starts at the first input beat. It ends at the last input or output beat.
    first, last_input = np.flatnonzero(steps[1])[[0, -1]]
    ends = steps[0].cumsum() - steps[0, : first + 1].sum() + beats
    cycles = max(ends[last_input], ends[np.flatnonzero(steps[2])[-1]] + kernel.latency)
    # The last stall of a narrow frame, of 2 cycles, overlaps the next frame.
    overlap = 2 * sum(item.cycles.min() > beats for item in workloads)
    streams = {"s_frame": build_header_stream(frames), "s": pixels}, {"m": expected}
    check_kernel(
        tmp_path, kernel.build_rtl_instance(), Case(*streams, range(cycles - overlap, cycles + 1))
    )
