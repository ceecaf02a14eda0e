"""The optimizer: Adam, optionally with SOAP (Vyas et al., ICLR 2025) for convolution weights."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import nn

_BETAS = (0.9, 0.99)
_SOAP_OPTIONS: dict[str, Any] = {"weight_decay": 0.03, "precondition_frequency": 20}
# SOAP's learning rates, as multiples of Adam's. A high rate makes an output layer noisy, and the
# preceding layer's ReLUs then die, because that suppresses the noise.
_HIDDEN_RATE_SCALE, _OUTPUT_RATE_SCALE = 3.0, 0.4


class Optimizer:
    """Updates all parameters of a network, with gradient clipping.

    Checkpoints store the keys "optimiser" (Adam), "soap" and "pace" (a group's rate scale).

    Args:
        network: The module to optimize. A convolution with one output channel is an output layer.
        use_soap: Whether SOAP, instead of Adam, updates the convolution weights.
    """

    def __init__(self, network: nn.Module, use_soap: bool) -> None:
        self._parameters = [*network.parameters()]
        convs = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
        soap_weights = {conv.weight for conv in convs if use_soap}
        others = [parameter for parameter in self._parameters if parameter not in soap_weights]
        adam = torch.optim.Adam(others, betas=_BETAS, fused=True)
        self._optimizers: dict[str, Any] = {"optimiser": adam}
        if use_soap:
            hidden = [conv.weight for conv in convs if conv.out_channels > 1]
            outputs = [conv.weight for conv in convs if conv.out_channels == 1]
            groups = [{"params": hidden, "pace": _HIDDEN_RATE_SCALE}]
            groups += [{"params": outputs, "pace": _OUTPUT_RATE_SCALE}]
            self._optimizers["soap"] = SOAP(groups, betas=_BETAS, **_SOAP_OPTIONS)

    def step(self, learning_rate: float) -> None:
        """Clip the gradient's norm to 1, and update the parameters at Adam's `learning_rate`."""
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        for optimizer in self._optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group.get("pace", 1)
            optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        """Return the state of each optimizer, by checkpoint key."""
        return {key: optimizer.state_dict() for key, optimizer in self._optimizers.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Load the entries of `state` that `state_dict` wrote. Other entries are ignored."""
        for key, optimizer in self._optimizers.items():
            optimizer.load_state_dict(state[key])


class RelativeOptimizer(Optimizer):
    """SOAP without weight decay, with each learning rate relative to its parameter's magnitude.

    This suits a trained network, whose magnitudes are arbitrary once batch norm is folded.

    Args:
        magnitudes: The typical magnitude of each parameter to update.
    """

    def __init__(self, magnitudes: Mapping[nn.Parameter, float]) -> None:
        self._parameters = [*magnitudes]
        groups = [{"params": [tensor], "pace": value} for tensor, value in magnitudes.items()]
        options: dict[str, Any] = _SOAP_OPTIONS | {"weight_decay": 0, "max_precondition_dim": 512}
        self._optimizers = {"soap": SOAP(groups, betas=_BETAS, **options)}
