"""The HLS kernels between layers, in one top: shape transform, upsizer, fork, slice and concat."""

import numpy as np
import pytest

from cosim.case import Stream
from cosim.hls_harness import READ_FRAME_HEADER, build_hls_top, check_hls_top
from cosim.stimuli import S4, U8, build_pixel_stream
from skipflow.hardware.kernels.links import ConcatKernel, ForkKernel, SliceKernel, UpsizerKernel
from skipflow.hardware.kernels.shape_transform import DimensionMap, ShapeTransformKernel
from skipflow.hardware.layer import Tensor

SHAPE_TRANSFORM = ShapeTransformKernel(DimensionMap(-2, 2), DimensionMap(1, 3, 2, 1), (9, 8), 1)
SIZES = {(9, 7): (3, 5), (4, 1): (1, 1), (6, 8): (2, 7)}  # the transform's input and output sizes


@pytest.mark.parametrize("beats", [2, 3])
def test_hls_links(tmp_path, beats):
    """Each pixel has two 8-bit channels below three of 4 bits; the output has those three first."""
    rng, count = np.random.default_rng(0), sum(height * width for height, width in SIZES.values())
    wide, narrow = rng.integers(0, 256, (2, 1, count)), rng.integers(-8, 8, (3, 1, count))
    low, high = (
        build_pixel_stream([value], bits).signals["tdata"]
        for value, bits in ((wide, 8), (narrow, 4))
    )
    bits, pixels = 30 // beats, [3 << 28 | b << 16 | a for a, b in zip(low, high, strict=True)]
    inputs = Stream(
        {"tdata": [value >> i * bits & 2**bits - 1 for value in pixels for i in range(beats)]}
    )

    concat = ConcatKernel((Tensor("", (3, 1, 1), S4), Tensor("", (2, 1, 1), U8)), U8 | S4)
    stream_widths = {"whole": 28, "left": 28, "right": 28, "low": 16, "high": 12}
    calls = {
        "in0_V, whole": UpsizerKernel(28, bits, pixel_beats=beats),
        "whole, left, right": ForkKernel(28),
        "left, low": SliceKernel(16, 28, 0),
        "right, high": SliceKernel(12, 28, 16),
        "high, low, out0_V": concat,
    }
    transform = SHAPE_TRANSFORM.build_hls_process("").function
    body = [
        f"  sf::Frame const frame = {transform}({READ_FRAME_HEADER});",
        *(
            f'  hls::stream<ap_uint<{width}>> {name}("{name}");'
            for name, width in stream_widths.items()
        ),
        *(
            f"  {kernel.build_hls_process('').function}(frame, {streams});"
            for streams, kernel in calls.items()
        ),
    ]
    frames = [(np.zeros((1, *size)), 0) for size in SIZES]
    lengths = [beats * height * width for height, width in SIZES.values()]
    expected, widths = (
        build_pixel_stream([np.vstack([narrow, wide])], 9),
        (bits, concat.output_widths.data),
    )
    check_hls_top(tmp_path, build_hls_top(*widths, body), widths, frames, lengths, inputs, expected)
