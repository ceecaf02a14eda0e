import numpy as np
import pytest
import torch
from skimage import data

import skipflow
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.model import resolve_model_directory
from skipflow.apps.deblur.shake import simulate_exposure
from skipflow.apps.deblur.training.inference import load_network, restore_in_torch
from skipflow.apps.deblur.training.warm_start import load_compiled_network
from skipflow.cli import main


def test_run_that_starts_from_a_shipped_model_has_its_quality(tmp_path, sample_directory):
    deblurrer, kernel = skipflow.load_deblurrer(), skipflow.motion_kernel(9, 20)
    options = [f"--stages={deblurrer.config.stages}", "--float-steps=1", "--quant-steps=0"]
    assert (
        main(
            ["train", str(sample_directory), "-o", str(tmp_path / "run"), "--start=dncnn", *options]
        )
        == 0
    )
    scene = data.camera()[100:200, 200:300] / 255
    sharp, blurred = simulate_exposure(scene, kernel, 0.01, np.random.default_rng(0))
    expected = compute_psnr(skipflow.restore(blurred, kernel, noise=0.01).pixels, sharp)
    restored = restore_in_torch(load_network(tmp_path / "run"), blurred, kernel)
    assert compute_psnr(restored, sharp) == pytest.approx(expected, abs=0.3)


def test_added_stage_repeats_a_neighbour():
    prior_weights = skipflow.load_deblurrer().weights
    recipe = skipflow.Recipe(stages=len(prior_weights))
    network = load_compiled_network(resolve_model_directory("dncnn"), recipe)
    weights = torch.stack([stage.convs[1].weight for stage in network.denoisers])
    assert len(weights.unique_consecutive(dim=0)) == len(weights) - 1
    assert network.get_prior_weights()[:: recipe.stages] == pytest.approx(
        prior_weights[:: recipe.stages - 1]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start=dncnn", "--depth=4"], "pass --depth=5 --channels=32"),
        (["--start=dncnn", "--channels=8"], "pass --depth=5 --channels=32"),
        (["--start=dncnn", "--history=1"], "only a one-branch DnCNN"),
        (["--start=two-branch"], "only a one-branch DnCNN"),
    ],
)
def test_other_architecture_is_rejected(
    tmp_path, sample_directory, run_cli_expect_error, options, message
):
    assert message in run_cli_expect_error(
        "train", sample_directory, "-o", tmp_path / "run", *options
    )
