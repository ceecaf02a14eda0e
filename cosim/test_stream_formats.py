"""Links between two beat formats, with the kernels that the netlist chooses for them."""

import numpy as np
import pytest

from cosim.case import Case, Stream
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel
from cosim.stimuli import U4
from skipflow.hardware.beat_format import BeatFormat
from skipflow.hardware.bits import pack_rows, to_integers
from skipflow.hardware.layer import Tensor
from skipflow.hardware.link import Link

FRAME_SIZES = [(3, 5), (1, 1), (4, 6)]
#: The channel count, the source format and the target format of links with one converter.
LINKS = {
    "upsizer-drops-padding": (11, (3, 4), (11, 1)),
    "upsizer-ends-early": (8, (1, 8), (3, 3)),
    "downsizer-ends-early": (10, (8, 2), (2, 5)),
    "downsizer-pads-three-levels": (35, (35, 1), (2, 18)),
}


def build_stream(pixels, beat_format, padding_value):
    padding = ((0, 0), (0, beat_format.channels * beat_format.beats - pixels.shape[1]))

    def pack_beats(values, constant):
        padded = np.pad(values, padding, constant_values=constant)
        return to_integers(pack_rows(padded.reshape(-1, beat_format.channels), U4.bits))

    return Stream({"tdata": pack_beats(pixels, padding_value)}, pack_beats(0 * pixels, -1))


@pytest.mark.parametrize(("channel_count", "source", "target"), LINKS.values(), ids=LINKS)
def test_converter(tmp_path, language, channel_count, source, target):
    link = Link(Tensor("", (channel_count, 4, 6), U4), BeatFormat(*source), BeatFormat(*target))
    (kernel,), pixel_counts = link.kernels, np.prod(FRAME_SIZES, axis=1)
    pixels = np.random.default_rng(0).integers(0, 16, (pixel_counts.sum(), channel_count))
    inputs, expected = build_stream(pixels, link.source, 9), build_stream(pixels, link.target, 0)
    if language == "hls":
        frames = [(np.zeros((1, *size)), 0) for size in FRAME_SIZES]
        bits, beats = link.source.channels * U4.bits, pixel_counts * link.source.beats
        check_hls_kernel(tmp_path, kernel, bits, frames, beats, inputs, expected)
        return
    cycles = len(pixels) * link.pixel_cycles + kernel.latency
    case = Case({"s": inputs}, {"m": expected}, range(cycles, cycles + 1))
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)
