"""The float model as a reference, and the loss of other outputs against its own."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import Tensor

from skipflow.training.distributed import move_to_device
from skipflow.training.optimization import conversion
from skipflow.training.optimization.frames import iter_batches
from skipflow.util.errors import SkipflowError

_MIN_CONFIDENCE = 0.5  # the mean probability of the top class, for outputs that are logits


class Teacher:
    """The float model, with its outputs on the held-out frames.

    Args:
        model: The float model.
        held_out: The held-out frames of each input.
        batch_size: The number of frames to evaluate at once.

    Attributes:
        is_classifier: Whether the one output is class probabilities, or the logits of confident
            predictions. Its loss is then that of the logits, without each frame's mean.

    Raises:
        SkipflowError: An output is not a finite, varying float tensor with a batch axis.
    """

    def __init__(
        self, model: onnx.ModelProto, held_out: Sequence[np.ndarray], batch_size: int
    ) -> None:
        self._module = move_to_device(conversion.convert_model(model))
        batches = [self.compute_outputs(batch) for batch in iter_batches(held_out, batch_size)]
        self._outputs = [
            torch.cat([*map(torch.atleast_1d, parts)]) for parts in zip(*batches, strict=True)
        ]
        for port, output in zip(model.graph.output, self._outputs, strict=True):
            is_valid = output.is_floating_point() and len(output) == len(held_out[0])
            if not (is_valid and output.std() > 0):  # also false for a NaN
                raise SkipflowError(
                    f"output {port.name!r} is {output.dtype}, with shape {list(output.shape)} for "
                    f"{len(held_out[0])} frames; expected finite floats that vary, for each frame, "
                    "so check data or export the model without that output"
                )
        scores = self._outputs[0].squeeze()
        has_scores = (
            len(self._outputs) == 1 and scores.ndim == 2 and scores.shape[0] == len(held_out[0])
        )
        self._has_probabilities = has_scores and bool(
            scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-3
        )
        self.is_classifier = self._has_probabilities or (has_scores and _are_logits(scores))
        self._deviations = [values.std().item() for values in self._transform(self._outputs)]

    @torch.no_grad()
    def compute_outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the float model's outputs for a batch."""
        return conversion.run_converted(self._module, inputs)

    def _transform(self, outputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the values that the loss compares."""
        if not self.is_classifier:
            return outputs
        scores = outputs[0].reshape(len(outputs[0]), -1)
        logits = scores.clamp(min=1e-30).log() if self._has_probabilities else scores
        return [logits - logits.mean(1, keepdim=True)]

    def compute_squared_losses(
        self, outputs: Sequence[Tensor], expected: Sequence[Tensor]
    ) -> Tensor:
        """Return each output's mean squared error, divided by the float output's variance."""
        triples = zip(
            self._transform(outputs), self._transform(expected), self._deviations, strict=True
        )
        return torch.stack([((a - b) / deviation).square().mean() for a, b, deviation in triples])

    def measure_loss(self, outputs: Sequence[Tensor]) -> float:
        """Return the loss that `max_loss` limits, for the outputs of the first held-out frames."""
        expected = [values[: len(outputs[0])] for values in self._outputs]
        outputs = [a.to(b).reshape(b.shape) for a, b in zip(outputs, expected, strict=True)]
        return self.compute_squared_losses(outputs, expected).max().sqrt().item()

    def measure_agreement(self, outputs: Sequence[Tensor]) -> float | None:
        """Return the fraction of held-out frames with the float model's class, if any."""
        if not self.is_classifier:
            return None
        actual, expected = (
            self._transform(item)[0].argmax(1).cpu() for item in (outputs, self._outputs)
        )
        return (actual == expected).float().mean().item()


def _are_logits(scores: Tensor) -> bool:
    """Return whether `scores`, as [frame, class], select varying classes with confidence."""
    confidences, classes = scores.softmax(1).max(1)
    return len(classes.unique()) > 1 and confidences.mean().item() > _MIN_CONFIDENCE
