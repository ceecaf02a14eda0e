"""Dense baselines that have the default model's depth, stages, data, optimizer and steps."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.deblurrer import IMAGE_COUNT
from bench.samples import generate_samples
from experiments.context import ExperimentContext
from experiments.dense_baselines.frontier import Point
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.model import CHECKPOINT_FILE
from skipflow.apps.deblur.training.checkpoint import read_checkpoint
from skipflow.apps.deblur.training.data import read_training_images, sample_batch
from skipflow.apps.deblur.training.inference import load_network, restore_in_torch
from skipflow.apps.deblur.training.loop import DeblurTrainer, train_network
from skipflow.apps.deblur.training.network import DeblurNetwork
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.apps.deblur.training.topology import list_bit_widths
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.packing import count_max_weights_per_dsp
from skipflow.ir.integers import IntRange
from skipflow.training.checkpoint import State, save_tensors

# FINN's cost excludes its thresholds, so the baselines may use free scales.
_DENSE_RECIPE = Recipe(density=1, free_scales=1)
_PIXEL_COUNT = 481 * 321  # of a BSDS500 image


def _train_float_phase(images: list[np.ndarray], recipe: Recipe, path: Path) -> State:
    """Run only the float phase of `recipe`, and return the checkpoint's contents."""
    trainer = DeblurTrainer(recipe)
    trainer.phase_steps = [recipe.float_steps]
    if path.exists():
        trainer.resume(path, read_checkpoint(path)[1])
    trainer.run(partial(sample_batch, images, recipe), path)
    return read_checkpoint(path)[1]


def train_baseline(context: ExperimentContext, width: int, bits: tuple[int, int]) -> Path:
    """Train with weight and activation `bits` if necessary, and return the model's directory.

    All baselines of one `width` continue from the same float checkpoint.
    """
    images, float_recipe = (
        read_training_images(context.bsds_directory),
        replace(_DENSE_RECIPE, channels=width),
    )
    recipe = replace(float_recipe, weight_bits=bits[0], activation_bits=bits[1])
    path = context.models_directory / f"dense-{width}-w{bits[0]}a{bits[1]}" / CHECKPOINT_FILE
    if not path.exists():
        float_path = context.models_directory / f"dense-{width}" / CHECKPOINT_FILE
        state = _train_float_phase(images, float_recipe, float_path)
        save_tensors(path, state | {"recipe": asdict(recipe)})
    train_network(images, recipe, path)
    return path.parent


def measure_baseline(context: ExperimentContext, width: int, bits: tuple[int, int]) -> Point:
    """Return a baseline's PSNR on the test images, and the lower bound of its cost."""
    image_count = context.image_count or IMAGE_COUNT

    def compute_point() -> Point:
        network = load_network(train_baseline(context, width, bits))
        scores = [
            compute_psnr(restore_in_torch(network, sample.blurred, sample.kernel), sample.sharp)
            for sample in generate_samples(context.data_directory, "test", image_count)
        ]
        return Point(float(np.mean(scores)), compute_minimum_cost(network))

    name = f"test-{image_count}/dense-{width}-w{bits[0]}a{bits[1]}"
    return Point(*context.cache.get_json(name, compute_point))


def compute_minimum_cost(network: DeblurNetwork) -> float:
    """Return FINN's cost per image if every DSP is always fully used, without LUTs or RAM."""
    board, dsp_cycles = BOARDS["zcu102"], 0.0
    layers = zip(network.denoisers[0].layers, list_bit_widths(network.recipe, 0), strict=True)
    for index, (layer, bits) in enumerate(layers):
        limit, input_bits = 2 ** (bits.weights - 1) - 1, bits.inputs if index else 8
        pack = count_max_weights_per_dsp(IntRange(-limit, limit), input_bits, board.multiplier_bits)
        # Only weights of different output channels can share a DSP.
        dsps_per_input = max(1, layer.output_channels / pack)
        dsp_cycles += 9 * layer.input_channels * dsps_per_input
    return network.recipe.stages * _PIXEL_COUNT * dsp_cycles / board.dsp
