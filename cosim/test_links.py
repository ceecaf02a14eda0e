"""The RTL kernels between layers: FIFO, register slice, fork, concat and so on.

test_hls_links.py has their HLS implementations, and test_stream_formats.py the width converters.
"""

import numpy as np
import pytest

from cosim.case import Case, Stream
from cosim.harness import check_kernel
from cosim.stimuli import S4, U8, build_pixel_stream
from skipflow.hardware.bits import pack_rows, to_integers
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.hardware.kernels.links import (
    ConcatKernel,
    ForkKernel,
    InterleaverKernel,
    RegisterSlice,
    SliceKernel,
)
from skipflow.hardware.kernels.shape_transform import DimensionMap, ShapeTransformKernel
from skipflow.hardware.layer import Tensor
from skipflow.ir.channels import Concat, Slice

BEAT_COUNT = 600


def build_stream(values, bits):
    return Stream({"tdata": to_integers(pack_rows(values, bits))})


def build_fifo_case(latency=2):
    stream = build_stream(np.random.default_rng(0).integers(0, 2**35, (BEAT_COUNT, 2)), 35)
    return Case({"s": stream}, {"m": stream}, range(BEAT_COUNT + latency, BEAT_COUNT + latency + 1))


@pytest.mark.parametrize(("depth", "latency"), [(4, 2), (45, 2), (128, 3)])
def test_fifo(tmp_path, depth, latency):
    check_kernel(
        tmp_path, RtlInstance("sf_fifo", {"WIDTH": 70, "DEPTH": depth}), build_fifo_case(latency)
    )


def test_register_slice(tmp_path):
    check_kernel(
        tmp_path, RegisterSlice(70).build_rtl_instance(), build_fifo_case(RegisterSlice.LATENCY)
    )


def test_fork(tmp_path):
    stream = build_fifo_case().inputs["s"]
    case = Case({"s": stream}, {"m": stream, "m_other": stream}, range(BEAT_COUNT, BEAT_COUNT + 1))
    check_kernel(tmp_path, ForkKernel(70).build_rtl_instance(), case)


def test_concat(tmp_path):
    rng, tensors = np.random.default_rng(0), (Tensor("", (2, 1, 1), U8), Tensor("", (3, 1, 1), S4))
    first, second = (
        rng.integers(x.low, x.high + 1, (c, 1, BEAT_COUNT)) for _, (c, *_), x in tensors
    )
    inputs = {"s": build_pixel_stream([first], 8), "s_other": build_pixel_stream([second], 4)}
    expected = build_pixel_stream([Concat(U8 | S4)(first, second)], 9)
    case = Case(inputs, {"m": expected}, range(BEAT_COUNT, BEAT_COUNT + 1))
    check_kernel(tmp_path, ConcatKernel(tensors, U8 | S4).build_rtl_instance(), case)


def test_slice(tmp_path):
    x = np.random.default_rng(0).integers(-8, 8, (7, 1, BEAT_COUNT))
    expected = build_pixel_stream([Slice(2, 5, S4)(x)], 4)
    case = Case(
        {"s": build_pixel_stream([x], 4)}, {"m": expected}, range(BEAT_COUNT, BEAT_COUNT + 1)
    )
    check_kernel(tmp_path, SliceKernel(12, 28, 8).build_rtl_instance(), case)


def test_interleaver(tmp_path):
    rng, tensors = np.random.default_rng(0), (Tensor("", (4, 1, 1), U8), Tensor("", (6, 1, 1), S4))
    first, second = (rng.integers(x.low, x.high + 1, (100, c)) for _, (c, *_), x in tensors)
    inputs = {
        "s_other": build_stream(second.reshape(-1, 2), 4),
        "s": build_stream(first.reshape(-1, 2), 8),
    }
    expected = build_stream(np.hstack([first, second]).reshape(-1, 2), 9)
    case = Case(inputs, {"m": expected}, range(500, 501))
    check_kernel(tmp_path, InterleaverKernel(tensors, U8 | S4, 2).build_rtl_instance(), case)


def test_slice_of_beats(tmp_path):
    values = np.random.default_rng(0).integers(0, 16, (100, 6, 2))
    inputs, expected = (build_stream(x.reshape(-1, 2), 4) for x in (values, values[:, 2:5]))
    case = Case({"s": inputs}, {"m": expected}, range(599, 601))
    check_kernel(tmp_path, SliceKernel(8, 8, 0, 6, range(2, 5)).build_rtl_instance(), case)


@pytest.mark.parametrize(
    ("dimension_maps", "max_size", "bank_count", "depth"),
    [
        ((DimensionMap(-2, 2), DimensionMap(1, 1, 2)), (30_000, 30_000), 2**16, 32),
        ((DimensionMap(1, 7), DimensionMap(0, 1, 0, 9)), (63, 9), 1, 32),
        ((DimensionMap(3, 4), DimensionMap(-1, 3)), (13, 25), 3, 2),
    ],
)
def test_shape_transform(tmp_path, dimension_maps, max_size, bank_count, depth):
    limits = np.add((*max_size[::-1], bank_count - 1), 1)
    frames = np.random.default_rng(0).integers((2, 2, 0), limits, (BEAT_COUNT, 3))
    expected = frames.copy()
    kernel = ShapeTransformKernel(*dimension_maps, max_size, bank_count, depth)
    for column, (size_offset, divide, multiply, add) in enumerate(dimension_maps[::-1]):
        expected[:, column] = (frames[:, column] + size_offset) // divide * multiply + add
    cycles = (BEAT_COUNT - 1) * (2 if depth == 2 else 1) + 1 + kernel.latency
    streams = {"s": build_stream(frames, 16)}, {"m": build_stream(expected, 16)}
    check_kernel(tmp_path, kernel.build_rtl_instance(), Case(*streams, range(cycles, cycles + 1)))
