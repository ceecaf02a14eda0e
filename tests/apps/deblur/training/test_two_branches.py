import subprocess
import sys

import numpy as np
import pytest
import torch
from skimage import data

import skipflow
from skipflow.apps.deblur.algorithm import run_restoration
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.shake import (
    blur_image,
    sample_shake,
    simulate_blind_kernel,
    simulate_sensor_kernel,
)
from skipflow.apps.deblur.training import loop
from skipflow.apps.deblur.training.data import read_training_images, sample_batch
from skipflow.apps.deblur.training.inference import load_network, restore_in_torch
from skipflow.apps.deblur.training.loss import compute_restoration_loss
from skipflow.apps.deblur.training.network import Restoration
from skipflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHAPE = {"stages": 2, "depth": 2, "channels": 4, "unet_channels": 2, "unet_levels": 1, "batch": 2}


def format_options(**changes):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (SHAPE | changes).items()]


@pytest.mark.slow
def test_train_runs_float_then_one_branch_then_two(
    tmp_path, sample_directory, monkeypatch, run_cli_expect_error
):
    directory, branches, train_step = tmp_path / "model", [], loop.DeblurTrainer.train_step

    def record_branches(self, batch, step):
        branches.append(self.network.branches)
        return train_step(self, batch, step)

    monkeypatch.setattr(loop.DeblurTrainer, "train_step", record_branches)
    steps = format_options(pretrain_steps=40, quant_steps=3, joint_steps=4)
    assert (
        main(["train", str(sample_directory), "-o", str(directory), "--preset=two-branch", *steps])
        == 0
    )
    assert branches == [0] * (40 + 10) + [1] * 3 + [2] * 4

    network, deblurrer = load_network(directory), skipflow.load_deblurrer(directory)
    kernel, sharp = skipflow.motion_kernel(9, 20), data.camera()[:303:3, :333:3] / 255
    blurred = blur_image(sharp, kernel, 0.01, np.random.default_rng(0))
    restored = skipflow.restore(blurred, kernel, deblurrer).pixels
    without_networks = run_restoration(
        blurred, kernel, deblurrer.weights, deblurrer.config, lambda _, inputs: 0 * inputs[:4]
    )
    assert (
        compute_psnr(restored, restore_in_torch(network, blurred, kernel))
        > compute_psnr(restored, without_networks) + 20
    )

    scores = skipflow.evaluate_deblurrers(
        sample_directory, tmp_path / "scores", [directory / "float"]
    )
    assert scores[str(directory / "float")]["psnr"] > scores["blurred"]["psnr"]
    command = [
        "train",
        sample_directory,
        "-o",
        tmp_path / "second",
        "--preset=two-branch",
        *steps,
        "--start",
    ]
    assert "only a one-branch DnCNN" in run_cli_expect_error(*command, directory)
    assert "depth = 2, not 3" in run_cli_expect_error(*command, directory / "float", "--depth=3")
    image_path = sample_directory / "b.png"
    assert "is not compiled" in run_cli_expect_error(
        "deblur", image_path, "--motion=5,0", "-o", tmp_path / "out", "--model", directory / "float"
    )


@pytest.mark.slow
def test_two_processes_match_one_process(tmp_path, sample_directory):
    options = format_options(pretrain_steps=4, float_steps=4, constant_rate=1)
    command = ["train", str(sample_directory), "--preset=two-branch-float", *options]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*launcher, *local, "-m", "skipflow", *command, "-o", tmp_path / "two"],
        check=True,
        timeout=600,
    )
    assert main([*command, "-o", str(tmp_path / "one")]) == 0
    one, two = (load_network(tmp_path / name).cpu() for name in ("one", "two"))
    flat = [
        torch.cat([parameter.flatten() for parameter in network.parameters()])
        for network in (one, two, loop.DeblurTrainer(one.recipe).network.cpu())
    ]
    assert (flat[0] - flat[1]).norm() < 0.01 * (flat[0] - flat[2]).norm()


def test_paper_preset_has_gradients_for_all_parameters(sample_directory):
    recipe = skipflow.preset("paper")
    assert (recipe.learning_rate, recipe.joint_steps * recipe.batch) == (1e-4, 50 * 48_000)
    trainer = loop.DeblurTrainer(recipe)
    assert 24e6 < sum(parameter.numel() for parameter in trainer.network.parameters()) < 27e6
    trainer.train_step(
        sample_batch(read_training_images(sample_directory), recipe, 1, np.random.default_rng(0)), 0
    )
    assert all(parameter.grad.any() for parameter in trainer.network.parameters())


def test_edge_loss_penalizes_errors_on_edges_in_every_stage():
    batch = sample_batch([data.coins()], skipflow.Recipe(), 4, np.random.default_rng(0))
    error = 0.05 * torch.randn(batch.sharp.shape, generator=torch.Generator().manual_seed(0))
    far_from_edges = torch.nn.functional.max_pool2d(batch.edges.float(), 3, 1, 1) == 0

    def compute_edge_loss(mask):
        restoration = Restoration([batch.sharp + error * mask, batch.sharp], [0 * error])
        return (
            compute_restoration_loss(restoration, batch, skipflow.Recipe(edge_loss=1))[0]
            - compute_restoration_loss(restoration, batch, skipflow.Recipe())[0]
        )

    assert compute_edge_loss(batch.edges) > 0.01
    assert compute_edge_loss(far_from_edges) == 0


def test_sensor_kernel_is_normalized_and_deviates_with_error():
    def compute_spectrum(kernel):
        return np.abs(np.fft.rfft2(kernel, (64, 64)))

    distances = np.zeros(3)
    for seed in range(30):
        shake = sample_shake(np.random.default_rng(seed))
        for error in range(3):
            kernel = simulate_sensor_kernel(shake, error, np.random.default_rng(seed))
            assert kernel.min() >= 0
            assert kernel.sum() == pytest.approx(1)
            distances[error] += np.abs(
                compute_spectrum(kernel) - compute_spectrum(shake.render_kernel())
            ).mean()
        assert (simulate_blind_kernel(shake, np.random.default_rng(seed)) ** 2).sum() < (
            shake.render_kernel() ** 2
        ).sum()
    assert distances[0] < 1e-9 < distances[1] < distances[2]
