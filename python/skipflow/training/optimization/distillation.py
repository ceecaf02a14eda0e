"""Fine-tunes a network for zeros, within a limit on its loss against the float model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from skipflow.training import sparsity
from skipflow.training.checkpoint import State
from skipflow.training.distributed import get_device
from skipflow.training.optimization.evaluation import LayerCost
from skipflow.training.optimization.frames import Frames, iter_batches
from skipflow.training.optimization.network import Network
from skipflow.training.optimization.teacher import Teacher
from skipflow.training.optimizer import Optimizer, RelativeOptimizer
from skipflow.training.trainer import Metrics, Sampler, Trainer

_WARMUP_STEPS = 20
_DECAY_FRACTION = 0.6  # the last part of a stage, over which the learning rate falls to zero
_RAMP_FRACTION = 0.6  # the first part of a stage, over which the target density falls
_PENALTY_SCALE = 10.0  # centres the penalty's weight in the controller's range
_MAX_RATIO = 1.2  # limits how fast that weight rises
_AVERAGING_STEPS = 20
_MONITORED_COUNT = 256  # held-out frames that calibrate the training loss


@dataclass(frozen=True)
class Stage:
    """One run of distillation.

    Attributes:
        name: The label of its progress bar and of its result.
        steps: The number of steps.
        learning_rate: The peak rate, relative to each parameter's magnitude.
        max_loss: The held-out loss above which the penalty backs off.
        noise_allowance: The fraction by which the loss may exceed that at the peak learning rate.
        density: The fraction of non-zero MACs below which the penalty backs off.
        batch: The number of frames in a step.
        seed: Selects the batches.
    """

    name: str
    steps: int
    learning_rate: float
    max_loss: float
    noise_allowance: float
    density: float
    batch: int
    seed: int


class Task(NamedTuple):
    """What all stages share."""

    teacher: Teacher
    frames: Frames
    layer_costs: Mapping[str, LayerCost]


class _Controller(nn.Module):
    """The state from which the penalty's weight is set."""

    def __init__(self, log_weight: float) -> None:
        super().__init__()
        self.log_weight = nn.Buffer(torch.tensor(log_weight))
        self.initial_density = nn.Buffer(torch.zeros(()))
        self.squared_loss = nn.Buffer(torch.zeros(()))  # a moving average, on training batches
        self.held_out_factor = nn.Buffer(torch.ones(()))  # the held-out loss over the training loss


class Distiller(Trainer[Network, list[Tensor]]):
    """Trains a copy of `start` for one `stage`.

    One controller weights the penalties of all layers, and the planner's cost divides that weight
    among them. The weight rises until either the target density or the loss limit is reached.

    Args:
        task: The teacher, the frames and the costs.
        stage: The schedule and the limits.
        start: The initial network, float or quantized.
        log_weight: The controller's initial state: that of the previous stage, if there is one.
    """

    checkpoint_interval = 100

    def __init__(self, task: Task, stage: Stage, start: Network, log_weight: float) -> None:
        self._task, self._start, self.description = task, start, stage.name
        self.controller = _Controller(log_weight).to(get_device())
        super().__init__(stage, [stage.steps])

    def create_network(self, state: State | None) -> Network:
        return self._start.clone()

    def set_network(self, network: Network) -> None:
        super().set_network(network)
        self.modules["controller"] = self.controller

    def create_optimizer(self) -> Optimizer:
        size = self.config.batch
        batch = next(iter_batches(self._task.frames.get_training_frames(size), size))
        return RelativeOptimizer(self.network.measure_magnitudes(batch))

    def prepare_phase(self, phase: int, sampler: Sampler[list[Tensor]]) -> None:
        """Compare the training loss with the held-out loss, at each checkpoint."""
        if self.step and self.step % self.checkpoint_interval == 0:
            loss = measure_loss(self._task, self.network, self.config.batch, _MONITORED_COUNT)
            factor = loss / self.controller.squared_loss.sqrt().clamp(min=1e-9)
            self.controller.held_out_factor.lerp_(
                factor, max(0.3, self.checkpoint_interval / self.step)
            )

    def compute_learning_rate(self, step: int) -> float:
        return self.config.learning_rate * min((step + 1) / _WARMUP_STEPS, self._get_decay(step))

    def _get_decay(self, step: int) -> float:
        return min(1, (1 - step / self.config.steps) / _DECAY_FRACTION)

    def compute_loss(self, batch: list[Tensor], step: int) -> tuple[Tensor, Metrics]:
        stage, teacher, state = self.config, self._task.teacher, self.controller
        outputs = self.network(batch)
        squared_losses = teacher.compute_squared_losses(outputs, teacher.compute_outputs(batch))
        penalty, density = self._compute_penalty()
        if step == 0:
            state.initial_density.fill_(density)
        state.squared_loss.lerp_(squared_losses.detach().max(), 1 / min(step + 1, _AVERAGING_STEPS))
        loss = (state.held_out_factor * state.squared_loss.sqrt()).item()
        max_loss = stage.max_loss * (1 + stage.noise_allowance * self._get_decay(step))
        excess = max(0, state.initial_density.item() - stage.density)
        target = stage.density + excess * max(0, 1 - step / (_RAMP_FRACTION * stage.steps)) ** 2
        ratio = min(density / max(target, 1e-6), max_loss / max(loss, 1e-9), _MAX_RATIO)
        weight = sparsity.update_penalty_weight(state.log_weight, ratio, min(10, 2e4 / stage.steps))
        total = squared_losses.mean() / stage.max_loss**2 + _PENALTY_SCALE * weight * penalty
        return total, {"loss": loss, "density": density, "penalty": weight.item()}

    def _compute_penalty(self) -> tuple[Tensor | float, float]:
        """Return the cost-weighted mean soft density, and the fraction of non-zero MACs."""
        penalty: Tensor | float = 0.0
        density = 0.0
        costs = self._task.layer_costs
        total_slope = sum(cost.slope for cost in costs.values()) or 1
        for name, cost in costs.items():
            values = self.network.layer_inputs[name]
            if cost.slope and values.requires_grad and values.min() == 0:  # it follows a ReLU
                soft_density, layer_density = sparsity.compute_soft_density(values)
                penalty += cost.slope / total_slope * soft_density
            else:
                layer_density = values.count_nonzero() / values.numel()
            density += cost.macs * layer_density.item()
        return penalty, density


@torch.no_grad()
def measure_loss(task: Task, network: Network, batch_size: int, count: int | None = None) -> float:
    """Return the loss of `network` in PyTorch, on the first `count` held-out frames."""
    batches = iter_batches([frames[:count] for frames in task.frames.held_out], batch_size)
    outputs = [torch.cat(parts) for parts in zip(*map(network, batches), strict=True)]
    return task.teacher.measure_loss(outputs)
