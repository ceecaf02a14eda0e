"""The edge engine against its golden model. Random frames stand in for the network's results."""

import cv2
import numpy as np
import pytest

from cosim import harness
from cosim.case import Case, Stream
from cosim.stimuli import build_header_stream, build_pixel_stream
from skipflow.apps.deblur.edge_engine import run_edge_engine
from skipflow.apps.deblur.edge_engine_rtl import build_edge_engine
from skipflow.apps.deblur.edge_pyramid import EdgePyramidConfig

FIRST_BANK = 3
RAMP_SHAPE = (64, 64)  # a tile of this shape has every 2x2 sum


def draw_noise(rng, shape, amplitude):
    """Return int8 noise. With `amplitude` over 128, a part of it saturates."""
    return np.rint(rng.uniform(-amplitude, amplitude, shape)).clip(-128, 127).astype(np.int8)


def draw_blobs(rng, shape):
    """Return saturated int8 regions, whose sums reach both ends of the logits' range."""
    smooth = cv2.resize(rng.normal(size=(3, 3)), shape[::-1]) * np.linspace(1, 9, shape[1])
    return (300 * smooth + 128 * np.linspace(-9, 9, shape[0])[:, None]).clip(-128, 127)


def draw_ramp(shape):
    """Return pixels whose 2x2 blocks have the sums 0, 1, 2 and so on, up to 1,020."""
    rows, columns = np.indices(shape)
    sums = rows // 2 * (shape[1] // 2) + columns // 2
    return np.minimum((sums + 2 * (rows % 2) + columns % 2) // 4, 255)


def build_case(pyramid, tiles, channels, output_pixels, cycles=None):
    """`tiles` holds (height, width, amplitude). An amplitude of None selects saturated regions."""
    rng = np.random.default_rng(0)
    images, passes, results, beats, last_flags = [], [], [], [], []
    for height, width, amplitude in tiles:

        def draw_values(shape, amplitude=amplitude):
            values = draw_noise(rng, shape, amplitude) if amplitude else draw_blobs(rng, shape)
            return values.astype(np.int8)

        def run_pass(index, inputs):
            passes.append((inputs[None], FIRST_BANK + index))
            results.append(draw_values(inputs.shape)[None])
            return results[-1][0]

        image = np.array([draw_values((height, width)) for _ in range(channels)], int) + 128
        if (height, width) == RAMP_SHAPE:
            image[:] = draw_ramp(RAMP_SHAPE)
        images.append(image)
        pixels = image[0] if channels == 1 else image.transpose(1, 2, 0)
        strength = run_edge_engine(pixels.astype(np.uint8), pyramid, run_pass)
        rows = np.pad(strength, [(0, 0), (0, -width % output_pixels)])
        beats.append(rows.reshape(-1, output_pixels).T[:, None])
        last_flags += [0] * (rows.size // output_pixels - 1) + [1]
    inputs = {
        "s_frame": build_header_stream([(image, 0) for image in images]),
        "s_network": build_pixel_stream(results, 8),
        "s": build_pixel_stream(images, 8),
    }
    outputs = {
        "m_network_frame": build_header_stream(passes),
        "m_network": build_pixel_stream([frame for frame, _ in passes], 8),
        "m": Stream(build_pixel_stream(beats, 8).signals | {"tlast": last_flags}),
    }
    return Case(inputs, outputs, cycles)


def check_engine(directory, pyramid, tiles, channels, output_pixels, cycles=None):
    max_size = tuple(max(tile[axis] for tile in tiles) for axis in (0, 1))
    engine = build_edge_engine(pyramid, FIRST_BANK, max_size, channels, output_pixels)
    case = build_case(pyramid, tiles, channels, output_pixels, cycles)
    harness.check_kernel(directory, engine, case)


def test_edge_engine_with_shipped_levels(tmp_path):
    tiles = [(21, 27, 140), (1, 1, 128), (16, 18, None), (12, 2, 2)]
    cycles = range(3400, 3450)  # the padded passes take one cycle per pixel
    check_engine(tmp_path, EdgePyramidConfig(), tiles, channels=3, output_pixels=4, cycles=cycles)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pyramid", "output_pixels", "tiles"),
    [
        (EdgePyramidConfig((1,), ()), 1, [(*RAMP_SHAPE, 140), (3, 1, 128), (9, 12, 1)]),
        (EdgePyramidConfig((1, 4), (1, 2)), 2, [(19, 35, 60), (2, 3, 128), (18, 17, None)]),
        (EdgePyramidConfig((1,), (2,)), 4, [(7, 262, 128)]),  # its buffers are in block RAM
    ],
    ids=["one-pass", "other-levels", "wide"],
)
def test_edge_engine_with_other_parameters(tmp_path, pyramid, output_pixels, tiles):
    check_engine(tmp_path, pyramid, tiles, 1, output_pixels)
