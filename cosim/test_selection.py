"""The kernels that select channels or pixels."""

import numpy as np
import pytest

from cosim.case import Case
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel
from cosim.stimuli import S4, build_header_stream, build_pixel_stream
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.ops import build_kernel_chain
from skipflow.ir.channels import GatherChannels
from skipflow.ir.resample import Crop

OPS = {
    "gather": GatherChannels((2, -1, 0, 2, 1), -3, S4),
    "crop": Crop((0, 2, 0, 1), (2, 3), S4),
}


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_selection(tmp_path, language, op):
    rng, source = np.random.default_rng(0), Tensor("x", (3, 9, 12), S4)
    layer = Layer("", (op,), (), (source,), "y", BOARDS["zcu102"], "value")
    channels = 1 if isinstance(op, Crop) else 3  # in a beat
    pe = 1 if channels == 1 else layer.output.shape[0]
    plan = LayerPlan(Folding(1, pe, pe, False, channels), (), (0,))
    (kernel,) = build_kernel_chain(layer, plan)
    sizes = [(9, 12), (4, 4), (1, 1), (1, 2), (7, 5), (8, 11), (4, 12), (9, 4), (6, 10)]
    sizes = [size for size in sizes if min(op.infer_shape((3, *size))) > 0]
    frames = [(rng.integers(-8, 8, (3, *size)), 0) for size in sizes]

    def build_stream(tensors):
        if channels == 1:
            tensors = [tensor.transpose(1, 2, 0).reshape(1, 1, -1) for tensor in tensors]
        return build_pixel_stream(tensors, 4)

    pixels, expected = (
        build_stream([x for x, _ in frames]),
        build_stream([op(x) for x, _ in frames]),
    )
    if language == "hls":
        beats = [x.size // channels for x, _ in frames]
        check_hls_kernel(tmp_path, kernel, 4 * channels, frames, beats, pixels, expected)
        return
    inputs, cycles = {"s": pixels}, len(pixels)
    if isinstance(op, Crop):
        inputs["s_frame"] = build_header_stream(frames)
        cycles += len(
            frames
        )  # a cycle for each later frame header, and one to accept the last beat
    case = Case(inputs, {"m": expected}, range(cycles, cycles + 1))
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)
