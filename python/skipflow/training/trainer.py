"""The training loop: a schedule of phases, with checkpoints, resume checks and a progress bar."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from skipflow.training import checkpoint, distributed
from skipflow.training.batches import Sampler, load_batches
from skipflow.training.checkpoint import InputDigests, State
from skipflow.training.optimizer import Optimizer
from skipflow.util.errors import SkipflowError

logger = logging.getLogger(__name__)

#: Values for the progress bar, by name.
type Metrics = dict[str, float]


class Trainer[Network: torch.nn.Module, Batch](ABC):
    """Trains a network through consecutive phases, such as float and then quantization-aware.

    A subclass supplies the network, the loss and the learning rate. A batch depends only on the
    seed and the step, so a resumed run gives the same weights as an uninterrupted one.

    Args:
        config: A dataclass of options, which include `seed` and `batch`. Checkpoints store it.
        phase_steps: The number of steps in each phase, which may be 0.
        use_soap: See `Optimizer`.

    Attributes:
        step: The number of completed steps.
        modules: The modules whose state is stored, by checkpoint key. Their buffers are averaged
            over the processes.
    """

    checkpoint_interval = 250  # steps
    description = ""  # the label of the progress bar
    sampling_worker_count = 0  # processes that sample ahead for a GPU; they pickle the sampler

    def __init__(self, config: Any, phase_steps: Sequence[int], use_soap: bool = True) -> None:
        self.config, self.phase_steps, self._use_soap = config, phase_steps, use_soap
        self.step = 0
        self._stored_inputs: InputDigests | None = None
        torch.manual_seed(config.seed)
        self.set_network(self.create_network(None))

    @abstractmethod
    def create_network(self, state: State | None) -> Network:
        """Return a network with the architecture in `state`, or a newly initialized one."""

    @abstractmethod
    def prepare_phase(self, phase: int, sampler: Sampler[Batch]) -> None:
        """Convert the network with `set_network`, if it belongs to a phase before `phase`."""

    @abstractmethod
    def compute_loss(self, batch: Batch, step: int) -> tuple[torch.Tensor, Metrics]:
        """Return the loss and metrics of this process's shard of `batch`."""

    @abstractmethod
    def compute_learning_rate(self, step: int) -> float:
        """Return the learning rate for `step`."""

    def set_network(self, network: Network) -> None:
        """Move `network` to the device, and train it from now on with a new optimizer."""
        self.network = distributed.move_to_device(network)
        self.modules: dict[str, torch.nn.Module] = {"network": network}
        self.optimizer = self.create_optimizer()

    def create_optimizer(self) -> Optimizer:
        """Return a new optimizer for `network`."""
        return Optimizer(self.network, self._use_soap)

    def state_dict(self) -> State:
        """Return the contents of a checkpoint. A subclass adds what `create_network` reads."""
        state = {key: module.state_dict() for key, module in self.modules.items()}
        header = {"version": checkpoint.FORMAT_VERSION, "recipe": asdict(self.config)}
        return state | self.optimizer.state_dict() | header | {"step": self.step}

    def load_modules(self, state: State) -> None:
        """Load `modules` from the checkpoint contents `state`. The optimizer is reset."""
        network = self.create_network(state)
        # Brevitas replaces parameters on loading, so this must precede the optimizer's creation.
        network.load_state_dict(state["network"])
        self.set_network(network)
        for key in self.modules.keys() - {"network"}:
            self.modules[key].load_state_dict(state[key])

    def resume(self, path: Path, state: State) -> None:
        """Continue from a checkpoint.

        Args:
            path: The checkpoint file, for messages.
            state: Its contents, migrated to the current version.

        Raises:
            SkipflowError: The checkpoint's options differ from `config`.
        """
        checkpoint.check_config(path, state["recipe"], asdict(self.config))
        self.load_modules(state)
        self.optimizer.load_state_dict(state)
        self.step, self._stored_inputs = state["step"], state.get("inputs")

    def train_step(self, batch: Batch, step: int) -> Metrics:
        """Update the network once on `batch`, at the schedule's `step`, and return the metrics."""
        loss, metrics = self.compute_loss(batch, step)
        self.network.zero_grad()
        loss.backward()
        gradients = [weight.grad for weight in self.network.parameters() if weight.grad is not None]
        buffers = [buffer for module in self.modules.values() for buffer in module.buffers()]
        distributed.average_tensors(gradients + buffers)
        self.optimizer.step(self.compute_learning_rate(step))
        return metrics

    def run(self, sampler: Sampler[Batch], path: Path, inputs: InputDigests | None = None) -> None:
        """Train until the end of the last phase.

        Every process samples the full batch, so a run can resume with any number of processes.

        Args:
            sampler: The source of batches.
            path: The checkpoint file to write.
            inputs: Digests that checkpoints store, and that a resumed run must match.

        Raises:
            SkipflowError: `inputs` has changed, or the processes cannot split the batch evenly.
        """
        batch_size, process_count = self.config.batch, distributed.get_process_count()
        if batch_size % process_count:
            hint = f"pass a multiple of the process count, {process_count}"
            raise SkipflowError(f"batch is {batch_size}; {hint}")
        if self.step and inputs:
            checkpoint.check_inputs(path, self._stored_inputs, inputs)
        *phase_starts, step_count = accumulate(self.phase_steps)
        logger.info("Training %s from step %d to step %d", path, self.step, step_count)
        steps, is_main, history = range(self.step, step_count), distributed.get_rank() == 0, []
        options: dict[str, Any] = {"initial": self.step, "mininterval": 1, "disable": not is_main}
        bar = tqdm(steps, self.description, step_count, **options)
        worker_count = self.sampling_worker_count if distributed.get_device().type == "cuda" else 0
        batches = load_batches(sampler, batch_size, self.config.seed, steps, worker_count)
        for step, batch in zip(bar, batches, strict=True):
            self.prepare_phase(sum(step >= start for start in phase_starts), sampler)
            history.append(metrics := self.train_step(batch, step))
            self.step = step + 1
            if is_main and (self.step % self.checkpoint_interval == 0 or self.step == step_count):
                means = {name: np.mean([entry[name] for entry in history]) for name in metrics}
                bar.set_postfix({name: f"{mean:.4g}" for name, mean in means.items()})
                history.clear()
                checkpoint.save_tensors(path, self.state_dict() | {"inputs": inputs})
        if process_count > 1:
            torch.distributed.barrier()  # the other processes may read the checkpoint next
