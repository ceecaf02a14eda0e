"""The modules that join the real-time deblurrer's parts to the host and to one network."""

from pathlib import Path

import numpy as np
import pytest

from cosim import harness
from cosim.case import Case, Stream
from cosim.sources import read_all_rtl_sources
from skipflow.apps.deblur.fixed_point.tile import Tile
from skipflow.apps.deblur.realtime import packets
from skipflow.hardware.bits import to_integers
from skipflow.hardware.kernels.base import RtlInstance

#: The tile's and the kernel's shape, and whether there are edges. Rows end in each part of a beat.
TILES = [
    ((3, 13), (2, 7), True),
    ((2, 5, 3), (1, 6), False),
    ((1, 1), (1, 1), True),
    ((1, 1, 3), (1, 1), False),
    ((2, 24), (3, 13), False),
    ((2, 19, 3), (2, 4), True),
    ((4, 36), (1, 11), True),
    ((2, 8, 3), (2, 3), True),
]


def build_case(inputs, outputs, cycles=None):
    inputs, outputs = (
        {port: Stream({"tdata": [*map(int, beats)]}) for port, beats in streams.items()}
        for streams in (inputs, outputs)
    )
    return Case(inputs, outputs, cycles)


def pack_frame_header(bank, height, width):
    return bank << 32 | height << 16 | width


def to_rgb(pixels):
    return np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))


def pack_groups(pixels):
    """Return beats of four pixels, with each row padded with zeros."""
    pixels = np.atleast_3d(pixels)
    padded = np.pad(pixels, [(0, 0), (0, -pixels.shape[1] % 4), (0, 0)])
    return to_integers(padded.reshape(-1, 4 * pixels.shape[2]))


def build_packet_case():
    rng, tiles = np.random.default_rng(0), []
    for shape, kernel_shape, has_edges in TILES:
        taps = rng.integers(-(2**15), 2**15, kernel_shape, np.int16)
        tile = Tile(rng.integers(0, 256, shape, np.uint8), taps, int(rng.integers(256)))
        tiles.append(packets.Packet(tile, has_edges))
    source, sink = (np.zeros((count, 12), np.uint8) for count in packets.count_beats(tiles))
    packets.write_inputs(tiles, source)
    inputs = {"s_frame": [pack_frame_header(packets.PACKET_BANK, 0, 0)], "s_network": []}
    inputs |= {"s_restored": [], "s_strength": [], "s": to_integers(source)}
    outputs = {port: [] for port in ("m_network_frame", "m_network", "m_tile", "m_tap")}
    outputs |= {"m_blurred": [], "m_edge_frame": [], "m_edge_pixel": []}
    for (tile, _), sections in zip(tiles, packets.view_outputs(tiles, sink), strict=True):
        for section in sections:
            section[:] = rng.integers(0, 256, section.shape)
        outputs["m_tile"].append(tile.pack_header())
        outputs["m_tap"] += [*tile.taps.view(np.uint16).flat]
        outputs["m_blurred"] += pack_groups(to_rgb(tile.pixels))
        inputs["s_restored"] += (restored := to_integers(to_rgb(sections[0]).reshape(-1, 3)))
        for edge_map in sections[1:]:
            outputs["m_edge_frame"].append(pack_frame_header(0, *edge_map.shape))
            outputs["m_edge_pixel"] += restored
            inputs["s_strength"] += pack_groups(edge_map)
    return build_case(inputs, outputs | {"m": to_integers(sink)})


def build_network_case():
    rng, header = np.random.default_rng(0), pack_frame_header(3, 10, 20)
    beats, results = rng.integers(0, 256, (200, 12), np.uint8), rng.integers(0, 256, 200)
    inputs = {"s_frame": [header], "s_restored": [], "s_strength": []}
    outputs = {port: [] for port in ("m_tile", "m_tap", "m_blurred", "m_edge_frame")}
    outputs |= {"m_edge_pixel": [], "m_network_frame": [header], "m_network": beats[:, 0]}
    inputs |= {"s_network": results, "s": to_integers(beats)}
    return build_case(inputs, outputs | {"m": results}, range(201, 202))


@pytest.mark.parametrize("build", [build_packet_case, build_network_case])
def test_host_port(tmp_path, build):
    harness.check_kernel(tmp_path, RtlInstance("sf_host_port", {}), build())


def test_network_arbiter_returns_each_client_its_results(tmp_path):
    rng, inputs, outputs, cycles = np.random.default_rng(0), {}, {}, 0
    for client in ("_other", ""):
        sizes = [(1, 1)] * 7 + [(15, 2), (2, 15), *rng.integers(1, 6, (8, 2))]
        headers = [(int(rng.integers(16)), *map(int, size)) for size in sizes]
        banks = np.concatenate([np.full(height * width, bank) for bank, height, width in headers])
        pixels = rng.integers(0, 240, len(banks))
        inputs[f"s{client}_frame"] = [pack_frame_header(*header) for header in headers]
        inputs[f"s{client}"], outputs[f"m{client}"] = pixels, pixels + banks
        cycles += len(pixels)
    source = Path(__file__).with_name("network_arbiter_bench.sv")
    files = harness.add_protocol_checks(read_all_rtl_sources()) | {source.name: source.read_text()}
    case = build_case(inputs, outputs, range(cycles, cycles + 3 * 2 * len(sizes)))
    harness.check_bench(tmp_path, harness.Bench(source.stem, files, case))
