"""The real-time deblurrer through the user's calls. Most tests use a small tile restorer."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

import skipflow
from skipflow.apps.deblur.clipping import has_clipped_highlights
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.tile import quantize_kernel
from skipflow.apps.deblur.realtime import backends, plans
from skipflow.apps.deblur.realtime.tiling import plan_tiling
from skipflow.apps.deblur.realtime_selftest import generate_packets
from skipflow.apps.deblur.shake import simulate_exposure
from skipflow.apps.images.image_files import to_uint8
from skipflow.cli import main
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import Folding
from skipflow.hardware.netlist import estimate_resources
from skipflow.util.prefetch import prefetch_next

KERNEL = skipflow.motion_kernel(7, 30)
SCENE = data.astronaut()[40:134, 160:256] / np.float32(300)


@pytest.fixture(scope="module")
def small_model():
    return replace(skipflow.load_deblurrer("realtime-kv260"), core=CoreConfig(64, 2, 16))


def blur_scene(scene, kernel=KERNEL):
    return simulate_exposure(scene, kernel, 0.01, np.random.default_rng(0))


def test_tiles_restore_as_well_as_one_tile_also_where_they_meet(small_model):
    sharp, blurred = blur_scene(SCENE[..., 1])
    whole_model = replace(small_model, core=CoreConfig(128, 2, 16))
    tiled, whole = (
        skipflow.restore(blurred, KERNEL, model, noise=0.01, with_edges=True)
        for model in (small_model, whole_model)
    )
    assert len(plan_tiling(small_model.core, blurred, KERNEL).tiles) > 4
    assert compute_psnr(whole.pixels, sharp) > compute_psnr(blurred, sharp) + 3
    assert compute_psnr(tiled.pixels, sharp) > compute_psnr(whole.pixels, sharp) - 0.1
    errors = 255 * abs(tiled.pixels - whole.pixels)[8:-8, 8:-8]
    assert max(errors.mean(axis=0).max(), errors.mean(axis=1).max()) < 1
    near_tiled_edges = cv2.dilate(tiled.edge_strength, np.ones((3, 3), np.uint8)) > 0
    assert near_tiled_edges[whole.edge_strength > 0.3].mean() > 0.95
    host_strength = skipflow.edge_strength(whole.pixels, whole_model).strength
    np.testing.assert_array_equal(whole.edge_strength, host_strength)


def test_each_tile_has_the_kernel_at_its_centre(small_model):
    kernels = [skipflow.motion_kernel(9, 0), skipflow.motion_kernel(9, 90)]
    tiling = plan_tiling(small_model.core, SCENE, lambda _row, column: kernels[int(column > 50)])
    assert {taps.shape for taps in tiling.taps} == {(1, 9), (9, 1)}
    for tile, taps in zip(tiling.tiles, tiling.taps, strict=True):
        np.testing.assert_array_equal(taps, quantize_kernel(kernels[int(tile.centre[1] > 50)]))
        small_model.core.check_tile(SCENE[tile.read].shape, taps.shape)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (skipflow.motion_kernel(15, 0), "fpga"),
        (skipflow.motion_kernel(17, 0), "host"),
        (np.array([[-1, 3, -1]]), "host"),
    ],
)
def test_only_a_kernel_that_does_not_fit_uses_the_host(small_model, kernel, expected):
    pixels = SCENE[:24, :30]
    result = skipflow.restore(pixels, kernel, small_model, noise=0.01, with_edges=True)
    host = skipflow.restore(pixels, kernel, replace(small_model, core=None), noise=0.01)
    assert result.deconvolution == expected
    assert np.array_equal(result.pixels, host.pixels) == (expected == "host")
    assert result.edge_strength.shape == (24, 30)


@pytest.mark.parametrize("padding", [[(20, 20), (9, 9)], [(4, 3), (1, 0)]])
def test_zeros_around_a_kernel_change_nothing(small_model, padding):
    (expected,), (actual,) = (
        plan_tiling(small_model.core, SCENE[:48, :48], kernel).taps
        for kernel in (KERNEL, np.pad(KERNEL, padding))
    )
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("value", "size", "expected"), [(1, 60, False), (1, 3, False), (1.5, 60, True), (9, 3, True)]
)
@pytest.mark.parametrize("is_colour", [False, True])
def test_clipped_highlights_are_distinguished_from_a_white_scene(value, size, expected, is_colour):
    scene = (SCENE if is_colour else SCENE[..., 1]) / 2
    scene[20 : 20 + size, 20 : 20 + size] = value
    pixels = to_uint8(blur_scene(scene)[1])
    assert has_clipped_highlights(pixels, quantize_kernel(KERNEL)) == expected


def test_frames_keep_their_type_and_may_have_their_own_kernel(small_model):
    pixels, other_kernel = to_uint8(blur_scene(SCENE[:44, :50])[1]), skipflow.motion_kernel(21, 0)
    frames = [pixels, pixels / np.float32(255), (pixels[::-1, :, 0], other_kernel), pixels[:, :0]]
    results = skipflow.restore_frames(frames, KERNEL, small_model)
    integers, floats, other = (next(results) for _ in range(3))
    assert [item.deconvolution for item in (integers, floats, other)] == ["fpga", "fpga", "host"]
    assert integers.noise == floats.noise == other.noise
    assert other.pixels.dtype == other.edge_strength.dtype == np.uint8
    np.testing.assert_array_equal(integers.pixels, to_uint8(floats.pixels), strict=True)
    np.testing.assert_array_equal(integers.edge_strength, to_uint8(floats.edge_strength))
    with pytest.raises(skipflow.SkipflowError, match="pixels has shape"):
        next(results)


def test_prefetching_yields_the_last_item_before_an_error():
    produced = []

    def produce_items():
        for item in range(3):
            produced.append(item)
            yield item
        raise OSError("truncated")

    items = prefetch_next(produce_items())
    assert [(next(items), len(produced)) for _ in range(3)] == [(0, 2), (1, 3), (2, 3)]
    with pytest.raises(OSError, match="truncated"):
        next(items)


def test_deblur_reports_the_frame(tmp_path):
    Image.fromarray(to_uint8(blur_scene(SCENE[:60, :70])[1])).save(image := tmp_path / "a.png")
    options = ["--motion", "7,30", "--noise", "0.01", "--model", "realtime-kv260"]
    assert main(["deblur", str(image), "-o", str(tmp_path / "out"), *options]) == 0
    report = json.loads((tmp_path / "out/a.json").read_text())
    assert (report["deconvolution"], report["frame_cycles"]) == ("fpga", None)
    assert 0 < report["host_seconds"] < report["seconds"]
    model, pixels = skipflow.load_deblurrer("realtime-kv260"), skipflow.read_image(image).pixels
    result = skipflow.restore(pixels, KERNEL, model, noise=0.01, with_edges=True)
    for name, expected in {"a.png": result.pixels, "a.edges.png": result.edge_strength}.items():
        np.testing.assert_array_equal(Image.open(tmp_path / "out" / name), to_uint8(expected))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("deblur IMAGE --model realtime --backend hls", "runs on cpu, rtl, pynq"),
        ("deblur IMAGE --model realtime:two-branch", "needs a network with one signed"),
        ("bitstream realtime --board pynq-z2", "fits zcu102, zcu104, kv260"),
        ("bitstream realtime --kernels hls", "--kernels hls does not apply"),
    ],
)
def test_unsupported_options_fail(
    tmp_path, sample_image, run_cli_expect_error, arguments, expected
):
    arguments = [sample_image if word == "IMAGE" else word for word in arguments.split()]
    assert expected in run_cli_expect_error(*arguments, "-o", tmp_path / "out")


@pytest.mark.parametrize("board", ["zcu102", "kv260"])
def test_bitstream_sources_are_generated_for_each_board(tmp_path, board):
    with pytest.raises(skipflow.SkipflowError, match="no bitstream was built; missing: Vivado"):
        skipflow.build_bitstream(tmp_path, "realtime", board=board)
    packed = skipflow.load_deblurrer(tmp_path / "work/board/model")
    identity = skipflow.load_deblurrer(f"realtime-{board}").realtime.identities[0]
    assert (packed.design.board, packed.realtime.identities[0]) == (board, identity)
    assert f"{identity:016x}" in (tmp_path / "work/shell/skipflow_shell.v").read_text()


@pytest.mark.parametrize("name", ["realtime", "realtime-kv260"])
def test_modelled_resources_are_within_80_percent_of_the_board(name):
    model = skipflow.load_deblurrer(name)
    parts = estimate_resources(model.realtime.network), plans.CORE_RESOURCES[model.core.size]
    assert BOARDS[model.design.board].compute_utilization(*np.sum(parts, axis=0)) <= 0.8


def test_network_that_does_not_fit_with_the_deconvolution_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "_choose_small_layers", plans._choose_fast_layers)
    with pytest.raises(skipflow.SkipflowError, match="the deconvolution leaves"):
        skipflow.build_bitstream(tmp_path / "out", "realtime-kv260")


def test_bitstream_id_depends_on_the_whole_design(small_model):
    variants = [
        small_model,
        replace(small_model, core=CoreConfig(128, 2, 16)),
        replace(small_model, weights=(0.5, *small_model.weights[1:])),
    ]
    assert len({model.realtime.identities[0] for model in variants}) == 3
    assert {model.realtime.identities[1] for model in variants} == {
        small_model.design.accelerators[0].identity
    }


def test_selftest_detects_one_wrong_byte(small_model, monkeypatch):
    def simulate_with_one_error(accelerator, _beats, count):
        beats = backends._run_golden_model(accelerator, generate_packets(accelerator), count)
        beats[-1, 0] ^= 1
        return beats, 1

    monkeypatch.setattr(backends, "_simulate", simulate_with_one_error)
    with pytest.raises(skipflow.SkipflowError, match="in 1 of"):
        skipflow.selftest_realtime(small_model, "rtl")


@pytest.mark.slow
def test_rtl_equals_the_golden_model(small_model):
    """The network has the least parallelism, which is the fastest to compile."""
    (segment,) = small_model.design.segments
    changes = {"folding": Folding(1, 1, 1, True, 1), "lut_buffers": True}
    layers = tuple(replace(plan, **changes) for plan in segment.plans)
    design = replace(small_model.design, segments=(replace(segment, plans=layers),))
    model = replace(small_model, design=design, core=CoreConfig(16, 2, 8))
    assert skipflow.selftest_realtime(model, "rtl") == 4
