from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import skipflow
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.shake import simulate_exposure
from skipflow.apps.deblur.training import loop
from skipflow.apps.deblur.training.data import read_training_images, sample_batch
from skipflow.apps.deblur.training.inference import restore_in_torch
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.cli import main
from skipflow.training import sparsity
from skipflow.training.sparsity import SparsityPenalty

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TINY = Recipe(
    stages=2, depth=3, channels=6, float_steps=40, quant_steps=25, batch=2, learning_rate=0.02
)
OPTIONS = [f"--{name.replace('_', '-')}={value}" for name, value in vars(TINY).items()]


def test_compiled_model_matches_brevitas(tmp_path, sample_directory, run_cli_expect_error):
    directory = tmp_path / "model"
    assert main(["train", str(sample_directory), "-o", str(directory), *OPTIONS]) == 0
    network, deblurrer = (
        loop.train_network([], TINY, directory / "checkpoint.pt"),
        skipflow.load_deblurrer(directory),
    )

    kernel = skipflow.motion_kernel(9, 20)
    sharp, blurred = simulate_exposure(
        data.camera()[::3, ::3] / 255, kernel, 0.01, np.random.default_rng(0)
    )
    restored = skipflow.restore(blurred, kernel, deblurrer).pixels
    assert np.array_equal(restored, restore_in_torch(network, blurred, kernel))
    assert network.denoisers[0](torch.rand(1, 1, 9, 9)).any()
    assert compute_psnr(restored, sharp) > compute_psnr(blurred, sharp) + 3
    assert "channels = 6, not 7" in run_cli_expect_error(
        "train", sample_directory, "-o", directory, *OPTIONS, "--channels=7"
    )


@pytest.mark.parametrize("stop_step", [25, 63], ids=["float", "quantized"])
def test_interrupted_run_resumes_to_same_weights(
    tmp_path, sample_directory, monkeypatch, stop_step
):
    images, train_step = read_training_images(sample_directory), loop.DeblurTrainer.train_step
    monkeypatch.setattr(loop.DeblurTrainer, "checkpoint_interval", stop_step - 1)
    uninterrupted = loop.train_network(images, TINY, tmp_path / "uninterrupted.pt").state_dict()

    def interrupt_step(self, batch, step):
        if step == stop_step:
            raise KeyboardInterrupt
        return train_step(self, batch, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.DeblurTrainer, "train_step", interrupt_step)
        loop.train_network(images, TINY, tmp_path / "resumed.pt")
    resumed = loop.train_network(images, TINY, tmp_path / "resumed.pt").state_dict()
    assert all(
        torch.allclose(uninterrupted[name], resumed[name], atol=1e-5) for name in uninterrupted
    )


@pytest.mark.parametrize("soap", [0, 1])
def test_start_accepts_run_with_other_optimizer(tmp_path, sample_directory, soap):
    images, first = (
        read_training_images(sample_directory),
        replace(TINY, float_steps=5, quant_steps=0, soap=soap),
    )
    before = loop.train_network(images, first, tmp_path / "first.pt").state_dict()
    second = replace(first, soap=1 - soap, seed=1, learning_rate=1e-5)
    after = loop.train_network(
        images, second, tmp_path / "second.pt", tmp_path / "first.pt"
    ).state_dict()
    assert all(torch.allclose(before[name], after[name], atol=1e-4) for name in before)


@pytest.mark.slow
def test_penalty_lowers_activation_density(sample_directory, monkeypatch):
    monkeypatch.setattr(sparsity, "_GAIN", 0.05)  # to converge within a short run

    def measure_density(recipe):
        trainer = loop.DeblurTrainer(recipe)
        for step in range(recipe.steps):
            trainer.train_step(sample_batch(images, recipe, 1, np.random.default_rng(step)), step)
        return trainer.penalty.densities[0].mean()

    images, recipe = (
        read_training_images(sample_directory),
        replace(TINY, stages=1, float_steps=600),
    )
    assert measure_density(replace(recipe, density=0.05)) < 0.5 * measure_density(
        replace(recipe, density=1)
    )


def test_pruning_removes_dead_channels_and_preserves_outputs(sample_directory):
    images, trainer = (
        read_training_images(sample_directory),
        loop.DeblurTrainer(replace(TINY, density=1)),
    )
    for denoiser, dead in zip(trainer.network.denoisers, ([0, 3], [1, 2, 4]), strict=True):
        denoiser.convs[1].bias.data[dead] = -100
    for step in range(350):
        trainer.train_step(
            batch := sample_batch(images, TINY, 1, np.random.default_rng(step)), step % 30
        )
    original = trainer.network
    trainer.prepare_phase(1, lambda *_: batch)
    pruned = trainer.network
    assert 0 < pruned.widths[1] <= 4
    before, after = (
        network(batch.blurred, batch.blur).corrections[0] for network in (original, pruned)
    )
    assert (before - after).std() < 0.2 * before.std()


def test_penalty_gradient_matches_autograd():
    relu = torch.nn.ReLU()
    penalty = SparsityPenalty([relu], channels=3)
    inputs = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    values = relu(inputs)
    actual = penalty([0.2])
    knee = values.sum() / (5 * values.count_nonzero() + 1)
    expected = penalty.log_weights.exp().sum() * (values / (values + knee)).mean()
    gradients = [
        torch.autograd.grad(loss, inputs, retain_graph=True)[0] for loss in (actual, expected)
    ]
    assert torch.allclose(actual, expected)
    assert torch.allclose(*gradients, atol=1e-8)


def test_bsds_reader_uses_only_training_split(tmp_path):
    for split, level in (("train", 10), ("val", 20), ("test", 30)):
        (tmp_path / "images" / split).mkdir(parents=True)
        Image.new("L", (70, 70), level).save(tmp_path / "images" / split / "1.png")
    assert [image.mean() for image in read_training_images(tmp_path)] == [10]


def test_train_rejects_invalid_arguments(tmp_path, sample_directory, run_cli_expect_error):
    output_directory = tmp_path / "model"
    assert "contains no images" in run_cli_expect_error(
        "train", tmp_path / "absent", "-o", output_directory
    )
    assert "no checkpoint" in run_cli_expect_error(
        "train", sample_directory, "-o", sample_directory
    )
    assert "density is 0.0" in run_cli_expect_error(
        "train", sample_directory, "-o", output_directory, "--density=0"
    )
    assert "unknown preset" in run_cli_expect_error(
        "train", sample_directory, "-o", output_directory, "--preset=best"
    )
    assert "needs 5 digits" in run_cli_expect_error(
        "train", sample_directory, "-o", output_directory, "--layer-bits=84"
    )
    assert "not a checkpoint" in run_cli_expect_error(
        "train", sample_directory, "-o", output_directory, "--start", sample_directory
    )
    assert "is a file" in run_cli_expect_error(
        "train", sample_directory, "-o", sample_directory / "b.png"
    )
