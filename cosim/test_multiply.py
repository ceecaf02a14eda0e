import numpy as np
import pytest

from cosim.case import Case, Stream
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel, select_tdata
from cosim.stimuli import MAX_HEIGHT, S4, U8, build_channel_stream
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.ops import build_kernel_chain
from skipflow.ir.multiply import Multiply

PLAN = LayerPlan(Folding(1, 2, 2, False), (), (4, 4))
RANGES = {"signed-factor": (U8, S4), "unsigned-factor": (S4, U8)}


@pytest.mark.parametrize("value_ranges", RANGES.values(), ids=RANGES)
def test_multiply(tmp_path, language, value_ranges):
    """Every pair of operands, as four channels in beats of two, in two banks."""
    inputs = tuple(Tensor("", (4, MAX_HEIGHT, 64), values) for values in value_ranges)
    layer = Layer("", (Multiply(value_ranges),) * 2, (), inputs, "y", BOARDS["zcu102"], "value")
    *_, tagger, kernel = build_kernel_chain(layer, PLAN)
    grids = np.meshgrid(*(range(values.low, values.high + 1) for values in value_ranges))
    order, banks = np.random.default_rng(0).permutation(4096), [0, 1, 1, 0]
    first, second = (grid.ravel()[order].reshape(4, 4, 4, 64) for grid in grids)
    low, high = (build_channel_stream(x, PLAN, 2, 9, banks).signals for x in (first, second))
    words = [b << 18 | a for a, b in zip(low["tdata"], high["tdata"], strict=True)]
    operands = Stream({"tdata": words, "tuser": low["tuser"]})
    expected = build_channel_stream(first * second, PLAN, 2, layer.accumulator_range.bits, banks)
    if language == "hls":
        frames = [*zip(first, banks, strict=True)]
        streams = select_tdata(operands), select_tdata(expected)
        check_hls_kernel(tmp_path, kernel, tagger.output_widths.data, frames, [512] * 4, *streams)
        return
    cycles = len(expected) + kernel.latency
    case = Case({"s": operands}, {"m": expected}, range(cycles, cycles + 1))
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)
