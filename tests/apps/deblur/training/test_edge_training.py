import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from skimage import data

import skipflow
from skipflow.apps.deblur import edge_engine
from skipflow.apps.deblur.sample import resize_image
from skipflow.apps.deblur.training.checkpoint import read_checkpoint
from skipflow.apps.deblur.training.edges.data import read_examples, sample_batch
from skipflow.apps.deblur.training.edges.network import EdgeNetwork
from skipflow.apps.deblur.training.edges.recipe import EdgeRecipe
from skipflow.apps.deblur.training.edges.shape import StageShape, infer_stage_shape
from skipflow.apps.deblur.training.edges.trainer import EdgeTrainer
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.apps.deblur.training.topology import BitWidths
from skipflow.cli import main
from tests.apps.deblur.evaluation.discs import write_bsds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
V1_MODEL = Path(__file__).parents[3] / "released/v1/deblurrer"
SHAPE = StageShape(Recipe(1, 3), [6, 6], [BitWidths(8, 8)] * 3)


@pytest.fixture
def bsds(tmp_path):
    return write_bsds(tmp_path / "bsds", "train")


@pytest.fixture
def examples(bsds):
    return read_examples(bsds, skipflow.load_deblurrer(V1_MODEL), "old")


def test_edges_for_adds_trained_network_to_stored_model(
    tmp_path, bsds, monkeypatch, run_cli_expect_error
):
    directory = shutil.copytree(V1_MODEL, tmp_path / "model")
    command = [
        "train",
        bsds,
        "-o",
        directory,
        "--edges-for",
        directory,
        "--batch=1",
        "--quant-steps=2",
    ]
    assert main([*map(str, command), "--float-steps=30", "--learning-rate=0.03"]) == 0
    old, new = map(skipflow.load_deblurrer, (V1_MODEL, directory))
    pixels, kernel = data.camera()[100:148, 200:264] / np.float32(255), np.ones((3, 3))
    assert np.array_equal(*(skipflow.restore(pixels, kernel, model).pixels for model in (old, new)))
    old_plans, new_plans = (
        [(plan.folding, plan.fifo_depths) for plan in model.design.segments[0].plans]
        for model in (old, new)
    )
    assert old_plans == new_plans

    _, state = read_checkpoint(directory / "edges.pt")
    network = EdgeNetwork(infer_stage_shape(old, V1_MODEL), quantized=True).eval()
    network.load_state_dict(state["network"])
    trained = network(torch.from_numpy(pixels)[None, None])[0, 0].detach().numpy()
    monkeypatch.setattr(edge_engine, "compute_ridge_strength", partial(resize_image, factor=2))
    error = abs(255 * skipflow.edge_strength(pixels, new).strength - trained)
    assert error.mean() < trained.std() / 20  # only inference rounds after each resize
    assert "trained with float_steps = 30" in run_cli_expect_error(*command)
    command += ["--float-steps=30", "--learning-rate=0.03"]
    other_data = shutil.copytree(bsds, tmp_path / "other")
    image_path = next((other_data / "images/train").iterdir())
    ImageOps.invert(Image.open(image_path)).save(image_path)
    assert "other images" in run_cli_expect_error("train", other_data, *command[2:])
    assert "another deblurrer" in run_cli_expect_error(*command, "--edges-for=dncnn")


def test_edge_network_learns_and_resumes_to_same_outputs(tmp_path, examples, monkeypatch):
    recipe, train_step = EdgeRecipe(24, 2, 1, 0.02), EdgeTrainer.train_step

    def run_training(name):
        trainer = EdgeTrainer(SHAPE, recipe, "old", tmp_path / name)
        trainer.run(partial(sample_batch, examples), tmp_path / name)
        return trainer.network.cpu().eval()

    def interrupt_step(trainer, batch, step):
        if step == 13:
            raise KeyboardInterrupt
        return train_step(trainer, batch, step)

    monkeypatch.setattr(EdgeTrainer, "checkpoint_interval", 10)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(EdgeTrainer, "train_step", interrupt_step)
        run_training("stopped.pt")
    assert read_checkpoint(tmp_path / "stopped.pt")[1]["step"] == 10
    grey, boundaries = sample_batch(examples, 2, np.random.default_rng(9))
    uninterrupted, resumed = (
        run_training(name)(grey) for name in ("uninterrupted.pt", "stopped.pt")
    )
    assert torch.equal(uninterrupted, resumed)
    assert uninterrupted[boundaries > 0.5].mean() > uninterrupted[boundaries == 0].mean() + 1


def test_stage_shape_is_inferred_from_design_without_checkpoint(tmp_path):
    deblurrer = skipflow.load_deblurrer(V1_MODEL)
    inferred, stored = (
        infer_stage_shape(deblurrer, tmp_path),
        infer_stage_shape(deblurrer, V1_MODEL),
    )
    assert inferred[1:] == stored[1:]
    assert inferred.recipe.free_scales == stored.recipe.free_scales


def test_edges_for_rejects_invalid_arguments(
    tmp_path, bsds, sample_directory, run_cli_expect_error
):
    options = ["-o", tmp_path / "out", "--edges-for", V1_MODEL]
    assert "no groundTruth/train" in run_cli_expect_error("train", sample_directory, *options)
    assert "two branches" in run_cli_expect_error("train", bsds, *options, "--edges-for=two-branch")
    assert "--channels is for a deblurrer" in run_cli_expect_error(
        "train", bsds, *options, "--channels=4"
    )
    assert "quant_steps is 0" in run_cli_expect_error("train", bsds, *options, "--quant-steps=0")
    assert "holds other files" in run_cli_expect_error(
        "train", bsds, *options, "-o", sample_directory
    )
    (bsds / "groundTruth/train/1.mat").unlink()
    assert "cannot read boundaries" in run_cli_expect_error("train", bsds, *options)
