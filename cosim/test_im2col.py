import numpy as np
import pytest

from cosim.case import Case
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel, pack_lane_words
from cosim.lane_streams import build_lane_stream
from cosim.stimuli import (
    S2,
    S8,
    S16,
    U1,
    U4,
    LayerConfig,
    build_header_stream,
    build_pixel_stream,
    create_folding,
    generate_frames,
)
from skipflow.hardware.kernels.dense_im2col import DenseIm2ColKernel
from skipflow.hardware.kernels.im2col import Im2ColKernel
from skipflow.hardware.skipping import count_nonzeros, count_parts
from skipflow.hardware.stages import compute_scan_workload

CONFIGS = {
    "value": LayerConfig(input_channels=16, folding=create_folding(5)),
    "folded-collected-banks": LayerConfig(
        input_channels=6,
        input_range=S8,
        has_nonzero_skip_values=True,
        bank_count=3,
        folding=create_folding(6, input_channels=2, compactor_lanes=2),
    ),
    "folded-column": LayerConfig(
        skip="column",
        input_range=U4,
        has_nonzero_skip_values=True,
        input_channels=4,
        folding=create_folding(4, input_channels=2),
    ),
    "off": LayerConfig(
        skip="off",
        input_channels=3,
        input_range=S16,
        output_range=None,
        kernel=(2, 3),
        pads=(0, 2, 1, 0),
        folding=create_folding(4, compactor_lanes=1),
    ),
    "one-column-kernel": LayerConfig(
        input_channels=1,
        input_range=S2,
        kernel=(5, 1),
        pads=(2, 0, 4, 0),
        folding=create_folding(5),
    ),
    "pointwise": LayerConfig(
        input_channels=9, kernel=(1, 1), pads=(0, 0, 0, 0), folding=create_folding(3)
    ),
    "strided-dilated-grouped": LayerConfig(
        input_channels=6,
        output_channels=6,
        groups=3,
        strides=(2, 3),
        dilations=(2, 2),
        pads=(5, 1, 2, 3),
        has_nonzero_skip_values=True,
        bank_count=2,
    ),
    "kernel-within-stride": LayerConfig(
        skip="column", kernel=(1, 2), strides=(3, 4), pads=(0, 3, 0, 0)
    ),
    "two-folded-groups": LayerConfig(
        input_channels=4,
        groups=2,
        kernel=(2, 2),
        pads=(1, 0, 0, 1),
        has_nonzero_skip_values=True,
        folding=create_folding(2, 2, input_channels=1, compactor_lanes=1),
    ),
    "dense-folded-grouped": LayerConfig(
        input_channels=12,
        input_range=U1,
        groups=2,
        kernel=(2, 3),
        strides=(1, 2),
        dilations=(2, 1),
        bank_count=3,
        folding=create_folding(4, 2, input_channels=2, engine="dense"),
    ),
    # Two beats of three groups. A frame that is one pixel wide has rows of only two cycles.
    "dense-sets": LayerConfig(
        input_channels=12,
        output_channels=6,
        input_range=S8,
        groups=6,
        kernel=(3, 1),
        pads=(1, 0, 1, 0),
        has_nonzero_skip_values=True,
        folding=create_folding(6, 3, input_channels=6, engine="dense"),
    ),
}


def count_first_beat_cycles(layer, folding, counts):
    """Return the compactor's cycles until the collector outputs its first beat.

    `counts` has the number of elements to multiply in each beat of the first group column.
    """
    lanes = folding.get_compactor_lanes()
    is_occupied = np.repeat(counts > 0, np.maximum(1, -(-counts // lanes)))
    overflows = np.flatnonzero(is_occupied)[folding.lanes // lanes :]
    return int(overflows[0]) if len(overflows) else len(is_occupied)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_im2col(tmp_path, language, config):
    rng = np.random.default_rng(0)
    layer, plan = config.build(rng)
    folding, is_skip = plan.folding, plan.folding.engine == "skip"
    kernel = (Im2ColKernel if is_skip else DenseIm2ColKernel)(layer, plan)
    frames, channels = generate_frames(layer, plan, rng), folding.get_input_channels(layer)
    pixels = build_pixel_stream([x for x, _ in frames], config.input_range.bits, channels)
    expected = build_lane_stream(layer, plan, frames)
    if language == "hls":
        bits, beats = channels * config.input_range.bits, [x.size // channels for x, _ in frames]
        words = pack_lane_words(expected, kernel.output_widths)
        check_hls_kernel(tmp_path, kernel, bits, frames, beats, pixels, words)
        return

    beats = folding.count_input_beats(layer)
    scans = [compute_scan_workload(layer.window, x.shape, True, beats) for x, _ in frames]
    busy_cycles, latency = len(expected), beats * int(scans[0].produces.argmax()) + kernel.latency
    if is_skip:
        counts = [count_nonzeros(layer, x, plan.skip_values[bank], channels) for x, bank in frames]
        lanes = folding.get_compactor_lanes()
        busy_cycles = sum(int(count_parts(count, 1, lanes)[0].sum()) for count in counts)
        first_counts = counts[0][0, 0, : folding.count_group_beats(layer)]
        latency += count_first_beat_cycles(layer, folding, first_counts)
    else:
        latency += 1  # the frame header
    # The frame headers, and the scan steps that output no window column.
    gaps = sum(int(scan.cycles.sum() - beats * scan.produces.sum()) for scan in scans)
    cycles = range(busy_cycles, busy_cycles + gaps + kernel.latency + 1)
    inputs = {"s_frame": build_header_stream(frames), "s": pixels}
    case = Case(inputs, {"m": expected}, cycles, latency)
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)
