import json

import numpy as np
import pytest
from PIL import Image
from skimage import data

import skipflow
from skipflow.apps.deblur.evaluation.baselines import tune_wiener_filter
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.restore import FrameRecorder
from skipflow.apps.deblur.shake import blur_image, sample_shake, simulate_sensor_kernel
from skipflow.cli import main
from skipflow.ir.conv import Conv
from skipflow.report.summary import estimate_cycles


@pytest.fixture(scope="module")
def deblurrer():
    return skipflow.load_deblurrer("two-branch")


@pytest.mark.parametrize("scene", [data.camera, data.coins])
def test_two_branch_outperforms_wiener_filter_with_inexact_kernel(deblurrer, scene):
    rng, sharp = np.random.default_rng(2**40), scene()[:300, :300] / np.float32(255)
    shake = sample_shake(rng)
    blurred, kernel = (
        blur_image(sharp, shake.render_kernel(), 0.01, rng),
        simulate_sensor_kernel(shake, 1, rng),
    )
    wiener = tune_wiener_filter(blurred, kernel, lambda estimate: compute_psnr(estimate, sharp))
    restored = skipflow.restore(blurred, kernel, deblurrer).pixels
    assert (
        compute_psnr(restored, sharp)
        > compute_psnr(wiener, sharp) + 0.3
        > compute_psnr(blurred, sharp) + 2
    )


@pytest.mark.slow
def test_both_branches_run_entirely_on_rtl(deblurrer, sample_image):
    pixels, kernel = (
        skipflow.read_image(sample_image).pixels[:27, :38],
        skipflow.motion_kernel(5, 30),
    )
    assert 0.1 < skipflow.edge_neighbourhood(pixels).mean() < 0.9
    rtl, cpu = (skipflow.restore(pixels, kernel, deblurrer, backend) for backend in ("rtl", "cpu"))
    assert np.array_equal(rtl.pixels, cpu.pixels)
    assert rtl.cycles > 3 * pixels.size
    convs = [row for row in skipflow.describe_layers(deblurrer.design) if row["op"] == "Conv"]
    assert [row["placement"] for row in convs] == ["fpga"] * 26


def test_branches_have_8_bit_and_4_bit_ranges(deblurrer):
    convs = [node.op for node in deblurrer.design.bank_graphs[0].nodes if isinstance(node.op, Conv)]
    for is_8_bit, weights, max_activation in ((True, (-127, 127), 255), (False, (-8, 7), 15)):
        branch = [conv for conv in convs if (conv.weights.max() > 7) == is_8_bit]
        assert len(branch) == 13
        values = np.concatenate([conv.weights.ravel() for conv in branch])
        assert weights[0] <= values.min() <= weights[0] + is_8_bit
        assert values.max() == weights[1]
        assert {conv.input_range.high for conv in branch if conv.input_range.low == 0} == {
            max_activation
        }


def test_empty_mask_needs_fewer_cycles_than_full_mask(deblurrer, sample_image):
    pixels, kernel = skipflow.read_image(sample_image).pixels[:28], skipflow.motion_kernel(5, 30)
    cycles = []
    for level in (False, True):
        recorder = FrameRecorder()
        skipflow.restore(
            pixels, kernel, deblurrer, on_frames=recorder, mask=np.full(pixels.shape, level)
        )
        channels = np.array(recorder.frames).reshape(len(recorder.frames), 2, -1)
        assert channels.any(axis=(0, 2)).tolist() == [level, not level]
        cycles.append(estimate_cycles(deblurrer.design, recorder.frames, recorder.banks))
    assert cycles[0] < cycles[1]


def test_mask_options_select_the_mask(tmp_path, sample_image):
    def run_deblur(*options):
        command = [
            "deblur",
            sample_image,
            "--motion=5,30",
            "--model=two-branch",
            "-o",
            tmp_path / "out",
        ]
        assert main([*map(str, [*command, *options])]) == 0
        fraction = json.loads((tmp_path / "out/photo.json").read_text())["mask_share"]
        return fraction, (tmp_path / "out/photo.png").read_bytes()

    pixels = skipflow.read_image(sample_image).pixels
    Image.fromarray(skipflow.edge_neighbourhood(pixels, 7)).save(tmp_path / "mask.png")
    default, wide = run_deblur(), run_deblur("--neighbourhood=7")
    assert default[0] < wide[0]
    assert default[1] != wide[1]
    assert run_deblur("--mask", tmp_path / "mask.png") == wide
    assert run_deblur("--infrared")[0] == round(skipflow.infrared_targets(pixels).mean(), 4)
