"""The edge network's part of the training loop: float steps, then quantization-aware steps."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from skipflow.apps.deblur.training.conversion import initialize_quantized
from skipflow.apps.deblur.training.edges.network import EdgeNetwork
from skipflow.apps.deblur.training.edges.recipe import EdgeRecipe
from skipflow.apps.deblur.training.edges.shape import StageShape
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.training.checkpoint import State, load_checkpoint
from skipflow.training.distributed import get_device
from skipflow.training.trainer import Metrics, Sampler, Trainer
from skipflow.util.errors import SkipflowError

_BOUNDARY_WEIGHT = 3.0  # of a boundary pixel in the loss, relative to a background pixel
_WARM_UP_STEPS = 100
_CALIBRATION_BATCH_SIZE = 8  # crops on which the quantizers' ranges are initialized


class EdgeTrainer(Trainer[EdgeNetwork, torch.Tensor]):
    """Trains an `EdgeNetwork`.

    Args:
        shape: The layers of the deblurrer's accelerator.
        recipe: The schedule.
        digest: A digest of the deblurrer's stages.
        path: A checkpoint, from which the trainer resumes if the file exists.

    Raises:
        SkipflowError: The checkpoint is invalid, or has another recipe or deblurrer.
    """

    checkpoint_interval = 200
    sampling_worker_count = 4

    def __init__(self, shape: StageShape, recipe: EdgeRecipe, digest: str, path: Path) -> None:
        self.shape, self.deblurrer_digest = shape, digest
        super().__init__(recipe, (recipe.float_steps, recipe.quant_steps))
        if path.exists():
            if (state := load_checkpoint(path)).get("deblurrer") != digest:
                raise SkipflowError(f"{path} was trained for another deblurrer; remove it")
            self.resume(path, state)

    def create_network(self, state: State | None) -> EdgeNetwork:
        if state:
            return EdgeNetwork(self.shape, state["quantized"])
        network = EdgeNetwork(self.shape, quantized=False)
        for stage in network.passes:
            stage.initialize_weights()
        return network

    def state_dict(self) -> State:
        state = {"quantized": self.network.quantized, "deblurrer": self.deblurrer_digest}
        # The file format has every field of `Recipe`, although only `EdgeRecipe`'s are read.
        return super().state_dict() | state | {"recipe": asdict(Recipe(**asdict(self.config)))}

    def prepare_phase(self, phase: int, sampler: Sampler[torch.Tensor]) -> None:
        if phase and not self.network.quantized:
            rng = np.random.default_rng([self.config.seed, self.step])
            grey, _ = sampler(_CALIBRATION_BATCH_SIZE, rng).to(get_device())
            quantized = EdgeNetwork(self.shape, quantized=True).to(get_device())
            initialize_quantized(self.network.passes, quantized.passes, lambda: self.network(grey))
            self.set_network(quantized)

    def compute_loss(self, batch: torch.Tensor, step: int) -> tuple[torch.Tensor, Metrics]:
        grey, boundaries = batch.to(get_device())
        weight = grey.new_tensor(_BOUNDARY_WEIGHT)
        loss = binary_cross_entropy_with_logits(self.network(grey), boundaries, pos_weight=weight)
        return loss, {"loss": loss.item()}

    def compute_learning_rate(self, step: int) -> float:
        factor = min((step + 1) / _WARM_UP_STEPS, 1 - step / self.config.steps)
        return self.config.learning_rate * factor
