"""The deblurrer's part of the training loop: float steps, then one quantized branch, then two."""

import math
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from skipflow.apps.deblur.training import conversion
from skipflow.apps.deblur.training.checkpoint import read_checkpoint
from skipflow.apps.deblur.training.data import Batch, sample_batch
from skipflow.apps.deblur.training.loss import compute_restoration_loss
from skipflow.apps.deblur.training.network import DeblurNetwork, restore_network
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.training import distributed, sparsity
from skipflow.training.checkpoint import InputDigests, State, check_config
from skipflow.training.trainer import Metrics, Sampler, Trainer
from skipflow.util.errors import SkipflowError

PRETRAINING_DIRECTORY = "float"  # beside a checkpoint: the run that it started from
_WARM_UP_STEPS = 200
_RAMP_FRACTION = 0.3  # of all steps, over which the density targets fall to their final values
_SETTLED_LOG_WEIGHT = -2.5  # of the sparsity penalty, typical of a layer at its target density
_CALIBRATION_BATCH_SIZE = 32  # crops on which the quantizers' ranges are initialized
_SHAPE_KEYS = "stages", "depth", "channels", "history", "unet_channels", "unet_levels", "unet_convs"


class DeblurTrainer(Trainer[DeblurNetwork, Batch]):
    """Trains a `DeblurNetwork` with a sparsity penalty. Phase n has n quantized branches."""

    sampling_worker_count = 4

    def __init__(self, recipe: Recipe) -> None:
        phase_steps = recipe.float_steps, recipe.quant_steps, recipe.joint_steps
        super().__init__(recipe, phase_steps, bool(recipe.soap))
        self._ramp_steps = _RAMP_FRACTION * recipe.steps

    def create_network(self, state: State | None) -> DeblurNetwork:
        if state:
            return DeblurNetwork(self.config, state["widths"], state["branches"])
        network = DeblurNetwork(self.config, [self.config.channels] * (self.config.depth - 1), 0)
        for stage in network.denoisers:
            stage.initialize_weights()
        return network

    def set_network(self, network: DeblurNetwork) -> None:
        super().set_network(network)
        relus = [relu for stage in network.denoisers for relu in stage.relus[: len(network.widths)]]
        self.penalty = sparsity.SparsityPenalty(relus, self.config.channels)
        self.modules["penalty"] = self.penalty.to(distributed.get_device())

    def start_from_sparse_network(self, network: DeblurNetwork) -> None:
        """Train `network` with the final density targets from the first step."""
        self.set_network(network)
        self._ramp_steps = 0
        self.penalty.log_weights.fill_(_SETTLED_LOG_WEIGHT)
        for densities, width in zip(self.penalty.densities, cycle(network.widths)):
            densities[:width], densities[width:] = self.config.density, 0

    def state_dict(self) -> State:
        architecture = {"branches": self.network.branches, "widths": self.network.widths}
        return super().state_dict() | architecture

    def prepare_phase(self, phase: int, sampler: Sampler[Batch]) -> None:
        while self.network.branches < phase:
            device, penalty_state = distributed.get_device(), self.penalty.state_dict()
            network = restore_network(self.config, self.state_dict()).to(device)
            if not network.branches:
                network = conversion.prune_dead_channels(network, penalty_state["densities"])
            batch = sampler(_CALIBRATION_BATCH_SIZE, np.random.default_rng(self.config.seed))
            self.set_network(conversion.add_branch(network, batch.to(device)))
            self.penalty.load_state_dict(penalty_state)

    def compute_loss(self, batch: Batch, step: int) -> tuple[torch.Tensor, Metrics]:
        shard = slice(distributed.get_rank(), None, distributed.get_process_count())
        recipe, batch = self.config, batch.to(distributed.get_device(), shard)
        restoration = self.network(batch.blurred, batch.blur, batch.splits)
        loss, psnr = compute_restoration_loss(restoration, batch, recipe)
        # The last activation feeds a single output channel, so its zeros save few MACs.
        targets = ([recipe.density] * (recipe.depth - 2) + [2 * recipe.density]) * recipe.stages
        progress = step / self._ramp_steps if self._ramp_steps else 1
        loss += self.penalty([sparsity.interpolate_target(target, progress) for target in targets])
        density = self.penalty.densities.sum().item() / (recipe.stages * sum(self.network.widths))
        return loss, {"psnr": psnr, "density": density}

    def compute_learning_rate(self, step: int) -> float:
        if self.config.constant_rate:
            return self.config.learning_rate
        decay = 0.005 + 0.995 * ((1 + math.cos(math.pi * step / self.config.steps)) / 2)
        return self.config.learning_rate * min(1, (step + 1) / _WARM_UP_STEPS) * decay


def train_network(
    images: list[np.ndarray],
    recipe: Recipe,
    checkpoint_path: Path,
    start: Path | DeblurNetwork | None = None,
    inputs: InputDigests | None = None,
) -> DeblurNetwork:
    """Train a network, after the pretraining that `recipe` specifies.

    Args:
        images: Sharp 8-bit grey images.
        recipe: The network, data and schedule.
        checkpoint_path: The checkpoint to write. If it exists, the run resumes from it.
        start: A float run's checkpoint, or a float network that is already sparse. Either replaces
            pretraining.
        inputs: Digests that checkpoints store, and that a resumed run must match.

    Returns:
        The trained network, on the CPU and in evaluation mode.

    Raises:
        SkipflowError: A checkpoint is invalid, or does not match `recipe` or `inputs`.
    """
    if recipe.pretrain_steps and not start and not checkpoint_path.exists():
        start = checkpoint_path.parent / PRETRAINING_DIRECTORY / checkpoint_path.name
        train_network(images, recipe.derive_pretraining(), start, inputs=inputs)
    trainer = DeblurTrainer(recipe)
    if isinstance(start, DeblurNetwork):
        trainer.start_from_sparse_network(start)
    if checkpoint_path.exists():
        trainer.resume(checkpoint_path, read_checkpoint(checkpoint_path)[1])
    elif isinstance(start, Path):
        start_recipe, state = read_checkpoint(start)
        shape = {key: getattr(recipe, key) for key in _SHAPE_KEYS}
        check_config(start, state["recipe"], shape, "or start from a network of this shape")
        if state["branches"]:
            raise SkipflowError(f"{start} is already quantized; start from a float run")
        trainer.load_modules(state)
        if start_recipe.soap == recipe.soap:
            trainer.optimizer.load_state_dict(state)
    trainer.run(partial(sample_batch, images, recipe), checkpoint_path, inputs)
    return restore_network(recipe, trainer.state_dict()).eval()
