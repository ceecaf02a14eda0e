"""Benches of sf_tile_restorer. The testbench replays the golden model's network outputs."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from pyslang import ast

from cosim import harness
from cosim.case import Case, Stream
from cosim.sources import read_all_rtl_sources
from skipflow.apps.deblur.fixed_point.config import MAX_SIZE, CoreConfig
from skipflow.apps.deblur.fixed_point.fft import compute_cosines
from skipflow.apps.deblur.fixed_point.model import restore_tile
from skipflow.apps.deblur.fixed_point.program import StageScales, build_program
from skipflow.apps.deblur.fixed_point.rtl import build_rtl_instance, estimate_core_cycles
from skipflow.apps.deblur.fixed_point.tile import Tile, quantize_kernel
from skipflow.hardware.bits import to_integers

TINY = CoreConfig(16, 2, 8, network_row_count=1)
PROGRAM = build_program(
    [0.01, 0.05, 6], [StageScales(1 / 100, 1 / 300), StageScales(1 / 400, 0.01)]
)
STREAMS = ("s_tile", "s_tap", "s_network", "s_pixel", "m_frame", "m_network", "m_pixel")


def create_tile(rng, shape, kernel_shape, noise_code=10):
    kernel = rng.random(kernel_shape) ** 4
    pixels = rng.integers(0, 256, shape, np.uint8)
    return Tile(pixels, quantize_kernel(kernel / kernel.sum()), noise_code)


def create_extreme_tiles(rng, size):
    """Return tiles that saturate each format: full-scale patterns, and taps of any value."""
    shape = (size - 3, size - 3, 3)
    stripes = np.indices(shape)[1] // 2 % 2 * np.array([255, 255, 0]) + [0, 0, 255]
    checkerboard = np.indices(shape).sum(0) % 2 * 255
    binary = rng.choice([0, 255], shape)
    return [
        Tile(stripes.astype(np.uint8), quantize_kernel(np.full((4, 4), 1 / 16)), 0),
        Tile(checkerboard.astype(np.uint8), np.full((3, 4), 32767, np.int16), 255),
        Tile(binary.astype(np.uint8), rng.integers(-32768, 32768, (4, 3), np.int16), 4),
        Tile(np.full(shape, 255, np.uint8), np.array([[300, -200]], np.int16), 0),
        Tile(binary.astype(np.uint8), np.zeros((1, 1), np.int16), 0),
    ]


def build_case(config, tiles, rng, last_input="s_pixel"):
    """Return the streams of `tiles`. The scenario with resets counts the beats of `last_input`."""
    words, last_flags = defaultdict(list), []

    def run_network(stage, codes):
        outputs = (rng.integers(-128, 128, codes.shape) >> rng.integers(0, 6, codes.shape)).ravel()
        words["m_frame"].append(stage << 32 | codes.shape[0] << 16 | codes.shape[1])
        words["m_network"] += codes.astype(np.uint8).ravel().tolist()
        words["s_network"] += outputs.astype(np.uint8).tolist()
        return outputs.reshape(codes.shape).astype(np.int8)

    for tile in tiles:
        pixels, brightness = restore_tile(config, PROGRAM, tile, run_network)
        # Random bytes replace the padding and a grey tile's other channels.
        is_used = tile._replace(pixels=np.ones_like(tile.pixels)).pack_pixels()
        padding = rng.integers(0, 256, is_used.shape, np.uint8)
        words["s_pixel"] += to_integers(np.where(is_used, tile.pack_pixels(), padding))
        words["s_tile"].append(tile.pack_header())
        words["s_tap"] += tile.taps.astype(np.uint16).ravel().tolist()
        channels = [pixels] if tile.is_colour else [pixels] * 3
        words["m_pixel"] += to_integers(np.dstack([*channels, brightness]).reshape(-1, 4))
        last_flags += [0] * (brightness.size - 1) + [1]

    names = sorted(STREAMS, key=lambda name: name == last_input)
    streams = {name: Stream({"tdata": words[name]}) for name in names}
    streams["m_pixel"].signals["tlast"] = last_flags
    inputs, outputs = ({k: v for k, v in streams.items() if k[0] == side} for side in "sm")
    cycles = sum(estimate_core_cycles(config, PROGRAM, tile) for tile in tiles)
    total = cycles + len(words["m_network"])
    tolerance = 4 * len(tiles)
    expected = range(total - tolerance, total + tolerance) if last_input == "s_pixel" else None
    return Case(inputs, outputs, expected, timeout_cycles=cycles)


def check_tiles(directory, config, case, test_filter):
    bench = harness.build_kernel_bench(build_rtl_instance(config, PROGRAM), case)
    harness.check_bench(directory, replace(bench, test_filter=test_filter))


def test_cosines_of_the_largest_size():
    """The benches are too small to use most of the twiddle factors."""
    session = ast.ScriptSession()
    session.eval(read_all_rtl_sources()["sf_deblur_pkg.sv"])
    indices = np.arange(-MAX_SIZE, MAX_SIZE)
    cosines = [session.eval(f"sf_deblur_pkg::get_cosine({index}, {MAX_SIZE})") for index in indices]
    assert [int(cosine.value) for cosine in cosines] == compute_cosines(indices, MAX_SIZE).tolist()


def test_tile_shapes_and_extremes(tmp_path):
    """The sizes cover each remainder of a beat, a full grid, and tiles smaller than the kernel."""
    rng = np.random.default_rng(0)
    tiles = [
        create_tile(rng, (9, 9, 3), (8, 8)),
        create_tile(rng, (16, 16), (1, 1), 3),
        create_tile(rng, (1, 1, 3), (7, 2), 40),
        create_tile(rng, (5, 11, 3), (2, 5), 100),
        create_tile(rng, (12, 6), (3, 7), 200),
        *create_extreme_tiles(rng, TINY.size),
    ]
    check_tiles(tmp_path, TINY, build_case(TINY, tiles, rng), "full_rate")


def test_stalls_and_resets(tmp_path):
    rng = np.random.default_rng(1)
    case = build_case(TINY, [create_tile(rng, (6, 7), (3, 4))], rng, "s_network")
    check_tiles(tmp_path, TINY, case, "random_stalls|waits|reset")


@pytest.mark.slow
def test_odd_stage_count_and_long_stalls(tmp_path):
    """A size of 32 has an unpaired FFT stage. The FIFO of estimates is in block RAM."""
    rng, config = np.random.default_rng(2), CoreConfig(32, 4, 16, 4, use_uram=True)
    tiles = [create_tile(rng, (17, 23, 3), (16, 9)), create_tile(rng, (30, 10), (3, 16), 30)]
    check_tiles(tmp_path, config, build_case(config, tiles, rng), "full_rate|blocked|starved")


@pytest.mark.slow
def test_ring_buffers(tmp_path):
    """From a size of 64, the FFT's longest delay lines are RAMs."""
    rng, config = np.random.default_rng(3), CoreConfig(64, 4, 16)
    tiles = [create_tile(rng, (50, 61, 3), (15, 4)), create_extreme_tiles(rng, config.size)[2]]
    check_tiles(tmp_path, config, build_case(config, tiles, rng), "full_rate")
