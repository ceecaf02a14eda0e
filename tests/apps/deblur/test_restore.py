from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import convolve2d
from skimage import data

import skipflow
from bench.quality import compute_best_wiener_psnr
from bench.samples import BlurredSample
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.learned_edges import edge_strength
from skipflow.apps.deblur.model import MODELS_DIRECTORY, list_bank_files
from skipflow.apps.deblur.receptive_field import ReceptiveField
from skipflow.apps.deblur.shake import sample_shake_kernel, simulate_exposure
from skipflow.apps.deblur.tiles import plan_tiles
from skipflow.hardware.codegen.rtl_top import generate_files
from tests.reference import run_qonnx


@pytest.fixture(scope="module")
def deblurrer():
    return skipflow.load_deblurrer()


def list_stage_files(model):
    return sorted((MODELS_DIRECTORY / model).glob("stage*.onnx"))


def create_sample(scene, seed):
    rng = np.random.default_rng(seed)
    kernel = sample_shake_kernel(rng)
    return BlurredSample(*simulate_exposure(scene / 255, kernel, 0.01, rng), kernel)


@pytest.mark.parametrize("scene", [data.camera, data.astronaut, data.coins])
def test_restore_outperforms_tuned_wiener_filter(deblurrer, scene):
    sample = create_sample(scene(), seed=2**40)
    restored = skipflow.restore(sample.blurred, sample.kernel, deblurrer).pixels
    assert compute_psnr(restored, sample.sharp) > compute_best_wiener_psnr(sample) + 1.5


@pytest.mark.parametrize("shape", [(11, 15), (10, 14)])
def test_restore_inverts_convolution_without_border_ringing(deblurrer, shape):
    kernel = np.zeros(shape)
    kernel[1, 2:], kernel[1:, 2] = 1, 2
    scene = data.camera()[60:260, 150:400] / 255
    blurred = convolve2d(scene, kernel / kernel.sum(), "valid")
    top, left = ((side - 1) // 2 for side in shape)
    sharp = scene[top : top + blurred.shape[0], left : left + blurred.shape[1]]
    restored = skipflow.restore(blurred, kernel, deblurrer).pixels
    border = np.ones(sharp.shape, bool)
    border[12:-12, 12:-12] = False
    assert compute_psnr(restored, sharp) > 30
    assert (
        compute_psnr(restored[border], sharp[border])
        > compute_psnr(blurred[border], sharp[border]) + 6
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (30, 2), (5, 5, 3)])
def test_restore_preserves_tiny_flat_image(deblurrer, shape):
    restored = skipflow.restore(np.full(shape, 0.3), np.ones((1, 1)), deblurrer).pixels
    assert restored.shape == shape
    assert np.abs(restored - 0.3).max() < 0.01


@pytest.mark.parametrize(
    ("model", "max_size"),
    [("dncnn", (40, 57)), pytest.param("two-branch", (72, 88), marks=pytest.mark.slow)],
)
def test_restore_is_independent_of_tiling(model, max_size):
    deblurrer = skipflow.load_deblurrer(model)
    sample = create_sample(data.camera()[:150, :190], seed=1)
    small = replace(
        deblurrer, design=skipflow.compile_model(list_stage_files(model), max_size=max_size)
    )
    untiled, tiled = (
        skipflow.restore(sample.blurred, sample.kernel, variant).pixels
        for variant in (deblurrer, small)
    )
    assert np.array_equal(untiled, tiled)


@given(st.integers(1, 300), st.integers(1, 40), st.integers(0, 9), st.integers(1, 4))
def test_tiles_fit_and_cover_each_pixel_once_with_its_halo(length, inner, halo, block):
    length, halo = length * block, halo * block
    covered, max_size = [], inner + block - 1 + 2 * halo
    for tile in plan_tiles((length, block), (max_size, max_size), ReceptiveField(halo, block)):
        read, write = range(length)[tile.read[0]], range(length)[tile.write[0]]
        assert len(read) <= max_size
        assert read.start % block == len(read) % block == 0
        assert read[tile.keep[0]] == write
        assert (read.start, read.stop) == (
            max(0, write.start - halo),
            min(length, write.stop + halo),
        )
        covered += write
    assert covered == list(range(length))


def test_rtl_matches_cpu_in_a_third_of_dense_cycles(deblurrer):
    sample = create_sample(data.camera()[50:150, 150:330], seed=3)
    frames = []
    rtl = skipflow.restore(
        sample.blurred, sample.kernel, deblurrer, "rtl", lambda _, tiles: frames.extend(tiles)
    )
    assert np.array_equal(
        rtl.pixels, skipflow.restore(sample.blurred, sample.kernel, deblurrer).pixels
    )
    dense_cycles = skipflow.count_macs(deblurrer.design, frames).dense / deblurrer.design.peak_macs
    assert rtl.cycles < dense_cycles / 3
    on_rtl, on_cpu = (
        edge_strength(rtl.pixels[:40, :64], deblurrer, backend) for backend in ("rtl", "cpu")
    )
    assert on_rtl.cycles and on_cpu.strength.any()
    assert np.array_equal(on_rtl.strength, on_cpu.strength)


@pytest.mark.parametrize("model", ["dncnn", pytest.param("two-branch", marks=pytest.mark.slow)])
def test_shipped_design_matches_shipped_qonnx(model):
    deblurrer = skipflow.load_deblurrer(model)
    design, files = (
        deblurrer.design,
        list_bank_files(MODELS_DIRECTORY / model, deblurrer.config, deblurrer.edges),
    )
    zeros = np.zeros((1, design.bank_graphs[0].inputs[0].shape[0], 8, 8))  # makes planning quick
    relowered = replace(design, bank_graphs=skipflow.compile_model(files, zeros).bank_graphs)
    assert generate_files(relowered.accelerators[0]) == generate_files(design.accelerators[0])


def test_shipped_dncnn_matches_qonnx_exactly(deblurrer):
    frames = data.camera()[None, None] / np.float32(255) - 0.5
    for bank, path in enumerate(list_stage_files("dncnn")):
        outputs = skipflow.run(deblurrer.design, frames, banks=[bank]).outputs
        assert np.array_equal(outputs, run_qonnx(path, frames))


@pytest.mark.parametrize(
    "pixels", [np.full((9, 9), 200), np.full((9, 9), np.nan), np.zeros((9, 9, 4))]
)
def test_restore_rejects_invalid_pixels(deblurrer, pixels):
    with pytest.raises(skipflow.SkipflowError, match=r"^pixels (has|spans) "):
        skipflow.restore(pixels, np.ones((3, 3)), deblurrer)
