"""The sparsity penalty for any PyTorch or Brevitas model. docs/how-to/sparsity.md shows its use."""

import math
import warnings
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from skipflow.util.errors import SkipflowError
from skipflow.util.extras import require_extra

with require_extra("train"):
    import torch
    from brevitas.nn import QuantReLU
    from torch import nn

    from skipflow.training import sparsity

_DEFAULT_RAMP = 1000  # steps; a shorter ramp also speeds up the controller
_LOSS_FRACTION_PER_DECIBEL = 0.23  # ln(10) / 10: converts a penalty in dB to the loss's own units
_REFERENCE_STEPS = 20  # their mean loss is the model's loss before the penalty takes effect
_AVERAGING_STEPS = 50  # of the loss that is compared with the reference


class Sparsifier:
    """Drives a model's activations to a target density of non-zero values.

    Only forward passes in training mode, with gradients enabled, are penalized.

    Args:
        model: The model, to which hooks are attached until `remove` is called.
        density: The target fraction of non-zero values. A number applies to every ReLU, ReLU6 and
            QuantReLU. A mapping selects layers by their names in `model.named_modules()`.
        ramp: The number of steps over which each target falls to its final value.
        max_loss_increase: The fraction by which the task's loss may exceed its mean over the first
            20 steps. Above it, the penalty backs off, and one warning is issued. `math.inf`
            pursues the density at any loss.

    Raises:
        SkipflowError: No layer is selected, a name is unknown, or a number is out of range.
    """

    def __init__(
        self,
        model: nn.Module,
        density: float | Mapping[str, float],
        ramp: int = _DEFAULT_RAMP,
        max_loss_increase: float = 0.1,
    ) -> None:
        if not isinstance(density, Mapping):
            density = dict.fromkeys(_find_relus(model), density)
        if not density:
            raise SkipflowError("the model has no ReLU modules; pass densities by layer name")
        modules = dict(model.named_modules())
        for name, target in density.items():
            if name not in modules:
                raise SkipflowError(f"the model has no layer {name!r}; see its named_modules()")
            if not 0 < target <= 1:
                raise SkipflowError(f"density is {target}; pass a fraction above 0 and at most 1")
        if ramp < 1:
            raise SkipflowError(f"ramp is {ramp}; pass at least 1 step")
        if not max_loss_increase > 0:
            raise SkipflowError(
                f"max_loss_increase is {max_loss_increase}; pass a fraction above 0"
            )
        self._max_loss_increase, self._has_warned = max_loss_increase, False
        self._ramp, self._targets, self._penalties = ramp, dict(density), list[torch.Tensor]()
        self._state: dict[str, Any] = {"step": 0, "loss": 0.0, "layers": {}}
        self._hooks = [model.register_forward_pre_hook(self._clear_penalties)]
        for name in density:
            self._hooks += [modules[name].register_forward_hook(partial(self._add_penalty, name))]

    def __call__(self, loss: torch.Tensor) -> torch.Tensor:
        """Add the penalty of the last forward pass to a loss.

        Args:
            loss: The task's loss. The penalty is scaled by a moving average of its magnitude.

        Returns:
            The loss to backpropagate.

        Raises:
            SkipflowError: There has been no forward pass in training mode since the last call.
        """
        if not self._penalties:
            raise SkipflowError("no forward pass to penalize; run the model in training mode first")
        state, penalty = self._state, sum(term.to(loss.device) for term in self._penalties)
        self._penalties.clear()
        state["step"] += 1
        if loss.isfinite().all():
            self._record_loss(loss.detach())
        # A scale that followed a rising loss would raise the loss further.
        scale = min(state["loss"], state.get("initial_magnitude", math.inf))
        return loss + _LOSS_FRACTION_PER_DECIBEL * scale * penalty

    def densities(self) -> dict[str, float]:
        """Return each layer's fraction of non-zero values in recent steps, by layer name."""
        return {
            name: torch.cat([densities for _, densities in controllers.values()]).mean().item()
            for name, controllers in self._state["layers"].items()
        }

    def remove(self) -> None:
        """Remove the hooks from the model. Call this before exporting or pickling it."""
        for hook in self._hooks:
            hook.remove()

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the state needed to resume training."""
        return deepcopy(self._state)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a `state` that `state_dict` returned."""
        self._state = deepcopy(state)

    def _record_loss(self, loss: torch.Tensor) -> None:
        """Update the loss's moving averages, and warn if it exceeds `max_loss_increase`."""
        state = self._state
        count = state["loss_count"] = state.get("loss_count", 0) + 1
        state["loss"] += (loss.abs().mean().item() - state["loss"]) / min(state["step"], 20)
        mean = state.get("mean_loss", 0.0)
        state["mean_loss"] = mean + (loss.mean().item() - mean) / min(count, _AVERAGING_STEPS)
        if count == _REFERENCE_STEPS:
            state["initial_loss"], state["initial_magnitude"] = state["mean_loss"], state["loss"]
        if self._compute_loss_headroom() < 1 and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"the loss rose from {state['initial_loss']:.3g} to {state['mean_loss']:.3g}, more "
                f"than max_loss_increase = {self._max_loss_increase}, so the penalty backs off and "
                "the density may not be reached; raise density, ramp or max_loss_increase",
                stacklevel=3,
            )

    def _compute_loss_headroom(self) -> float:
        """Return 2 at the initial loss and 1 at the allowed loss, linear in the current loss."""
        state = self._state
        if not state.get("initial_magnitude"):
            return math.inf
        increase = (state["mean_loss"] - state["initial_loss"]) / state["initial_magnitude"]
        return max(0, 2 - increase / self._max_loss_increase)

    def _clear_penalties(self, model: nn.Module, _inputs: object) -> None:
        if model.training and torch.is_grad_enabled():
            self._penalties.clear()

    def _add_penalty(self, name: str, module: nn.Module, _inputs: object, output: Any) -> None:
        if not (module.training and torch.is_grad_enabled()):
            return
        values = torch.atleast_2d(getattr(output, "value", output)).float().abs()
        # A shared module has one controller (log weight, densities) for each channel count.
        channels, controllers = values.shape[1], self._state["layers"].setdefault(name, {})
        initial = sparsity.INITIAL_LOG_WEIGHT, [sparsity.INITIAL_DENSITY] * channels
        state = controllers.get(channels) or map(torch.tensor, initial)
        log_weight, densities = controllers[channels] = [part.to(values.device) for part in state]
        target = sparsity.interpolate_target(self._targets[name], self._state["step"] / self._ramp)
        speedup = min(10, max(1, _DEFAULT_RAMP / self._ramp))
        headroom = self._compute_loss_headroom()
        with torch.autocast(values.device.type, enabled=False):
            term = sparsity.compute_sparsity_penalty(
                values, target, log_weight, densities, speedup, max_ratio=headroom
            )
        self._penalties.append(term)


def _find_relus(model: nn.Module) -> list[str]:
    """Return the names of the ReLU modules, except those nested inside a QuantReLU."""
    names: list[str] = []
    for name, module in model.named_modules():
        is_nested = any(name.startswith(f"{parent}.") for parent in names)
        if isinstance(module, QuantReLU | nn.ReLU | nn.ReLU6) and not is_nested:
            names.append(name)
    return names
