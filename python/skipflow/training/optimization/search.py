"""The sequence of training stages, and the back-off from a result that exceeds the loss limit."""

import math
from dataclasses import replace
from pathlib import Path

import onnx

from skipflow.training import checkpoint
from skipflow.training.optimization import evaluation, float_model
from skipflow.training.optimization.config import OptimizeSettings
from skipflow.training.optimization.distillation import Distiller, Stage, Task, measure_loss
from skipflow.training.optimization.evaluation import Candidate, Evaluator
from skipflow.training.optimization.frames import Frames, iter_batches
from skipflow.training.optimization.network import BitWidths, Network
from skipflow.training.optimization.placement import mark_quantizers
from skipflow.training.optimization.teacher import Teacher
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback

_INT8 = BitWidths(8, 8)
#: Narrowest first. A DSP48E2 holds 4, 3, 3, 2, 1 and 1 such weights.
_WIDTHS = tuple(map(BitWidths._make, ((4, 4), (5, 5), (5, 7), _INT8, (12, 12), (16, 16))))
_CALIBRATION_COUNT = 64  # training frames to which activation ranges are fitted
_PROBE_COUNT = 128  # held-out frames on which widths are compared
_REMAINING_SHARE = 0.5  # of the quantization's loss, after training
_MARGIN = 0.95  # on the limits at which training aims
_QUANTIZED_FRACTION = 0.12  # of the steps
#: The learning rate adds noise to the weights, as quantization does. So the rate is the loss limit
#: divided by the loss at these widths, times `_RATE_SCALE`, and at most `_MAX_RATE`.
_REFERENCE_WIDTHS, _RATE_SCALE, _MAX_RATE = BitWidths(5, 7), 0.008, 0.015
_NOISE_ALLOWANCE = 0.18  # that noise raises the loss by about this fraction
_QUANTIZED_RATE_FACTOR = 0.25
_INITIAL_LOG_WEIGHT = -1.0
_BACK_OFF_COUNT = 2
_MAX_EXCESS = 1.3  # quantized training rarely recovers from a loss above this multiple of the limit


def _get_wider(widths: BitWidths) -> BitWidths:
    return _WIDTHS[_WIDTHS.index(widths) + 1]


class Search:
    """Finds a cheap model within the loss limit.

    Args:
        model: The result of `load_float_model`.
        frames: The training and held-out frames.
        teacher: The float model's outputs.
        settings: The options, with a `max_loss` and a `batch`.
        checkpoint_prefix: The start of each checkpoint's path. Existing checkpoints are resumed.
        progress: Reports the steps between training stages.

    Attributes:
        models: Each exported model, by its figures. The first is the untrained INT8 model.

    Raises:
        SkipflowError: The model does not compile to one segment.
    """

    def __init__(
        self,
        model: onnx.ModelProto,
        frames: Frames,
        teacher: Teacher,
        settings: OptimizeSettings,
        checkpoint_prefix: Path,
        progress: ProgressCallback,
    ) -> None:
        assert settings.max_loss and settings.batch
        self._batch_size, self._progress = settings.batch, progress
        self._probed_losses: dict[BitWidths, float] = {}
        self._model, self._settings, self._max_loss = model, settings, settings.max_loss
        self._checkpoint_prefix, self._stage_count = checkpoint_prefix, 0
        calibration_frames = frames.get_training_frames(_CALIBRATION_COUNT)
        self._calibration = [*iter_batches(calibration_frames, settings.batch)]
        self._evaluator = Evaluator(teacher, frames.held_out, settings.board, progress)
        self._original = Network(mark_quantizers(model))
        baseline = self._quantize(self._original, _INT8).export()
        evaluation.check_one_segment(baseline, frames.held_out)
        candidate, design = self._evaluator.evaluate_model(baseline, "untrained", _INT8)
        self._task = Task(teacher, frames, evaluation.compute_layer_costs(design))
        self.models = {candidate: baseline}

    def find_best(self) -> Candidate:
        """Return the cheapest model within the loss limit, with the target density if one has it.

        Raises:
            SkipflowError: Even the untrained 16-bit model exceeds the limit.
        """
        widths = self._choose_widths()
        starts = {"trained": self._original}
        if relu_model := float_model.convert_to_relu(self._model):
            starts = {"trained with ReLU": Network(mark_quantizers(relu_model))} | starts
        results = (self._train(start, name, widths) for name, start in starts.items())
        if not (self._settings.steps and any(results)):
            self._evaluate_untrained(widths)
        if not (valid := [item for item in self.models if item.loss <= self._max_loss]):
            raise self._create_limit_error(min(item.loss for item in self.models))
        density = self._settings.density or 1
        return min(valid, key=lambda item: (item.density > density, item.cost))

    def _create_limit_error(self, loss: float) -> SkipflowError:
        cause = f"max_loss is {self._max_loss}, but quantization alone has a loss of {loss:.2g}"
        return SkipflowError(f"{cause}; raise --max-loss, or pass more frames")

    def _estimate_loss(self, network: Network, widths: BitWidths) -> float:
        """Return the loss of `network` at `widths` on a few frames, without compiling it."""
        quantized = self._quantize(network, widths)
        return measure_loss(self._task, quantized, self._batch_size, _PROBE_COUNT)

    def _probe_widths(self, widths: BitWidths) -> float:
        """Return the cached `_estimate_loss` of the untrained model."""
        if widths not in self._probed_losses:
            self._probed_losses[widths] = self._estimate_loss(self._original, widths)
        return self._probed_losses[widths]

    def _choose_widths(self) -> BitWidths:
        """Return the narrowest widths at which the untrained model is within the limit."""
        for widths in _WIDTHS:
            if (loss := self._probe_widths(widths)) <= self._max_loss:
                return widths
        raise self._create_limit_error(loss)

    def _evaluate_untrained(self, narrowest: BitWidths) -> None:
        """Evaluate the untrained model at increasing widths, until it is within the limit."""
        for widths in _WIDTHS[_WIDTHS.index(narrowest) :]:
            if widths == _INT8:
                loss = next(iter(self.models)).loss
            else:
                loss = self._evaluate(self._quantize(self._original, widths), "untrained", widths)
            if loss <= self._max_loss:
                return

    def _plan_stages(self, widths: BitWidths) -> tuple[Stage, Stage]:
        """Return the float stage and the quantized stage."""
        settings, max_loss = self._settings, _MARGIN * self._max_loss
        steps = math.ceil(_QUANTIZED_FRACTION * settings.steps)
        reference_loss = max(self._probe_widths(_REFERENCE_WIDTHS), 1e-9)
        rate = min(_MAX_RATE, _RATE_SCALE * self._max_loss / reference_loss)
        # The errors of sparsity and of quantization are independent, so their squares add.
        float_limit = math.sqrt(max_loss**2 - (_REMAINING_SHARE * self._probe_widths(widths)) ** 2)
        shared = _MARGIN * (settings.density or 0), self._batch_size, settings.seed
        float_steps, factor = max(1, settings.steps - steps), _QUANTIZED_RATE_FACTOR
        return (
            Stage("float", float_steps, rate, float_limit, _NOISE_ALLOWANCE, *shared),
            Stage("quantized", steps, factor * rate, max_loss, factor * _NOISE_ALLOWANCE, *shared),
        )

    def _train(self, start: Network, name: str, widths: BitWidths) -> bool:
        """Train in float and then quantized. Return whether a result is within the loss limit."""
        float_stage, stage = self._plan_stages(widths)
        network, log_weight = self._run_stage(float_stage, start, _INITIAL_LOG_WEIGHT)
        loss = measure_loss(self._task, network, self._batch_size)
        if not loss < _MAX_EXCESS * self._max_loss:  # also true for a NaN
            return False
        # Training can make the network several times more sensitive to rounding.
        while (
            widths < _INT8 and self._estimate_loss(network, widths) > _MAX_EXCESS * self._max_loss
        ):
            widths = _get_wider(widths)
        network = self._quantize(network, widths)
        for attempt in range(1 + _BACK_OFF_COUNT):
            network, log_weight = self._run_stage(stage, network, log_weight)
            label = f"{name}, back-off {attempt}" if attempt else name
            if (loss := self._evaluate(network, label, widths)) <= self._max_loss:
                return True
            limit, log_weight = stage.max_loss * _MARGIN * self._max_loss / loss, log_weight - 1
            rate = float_stage.learning_rate / 2  # at a lower one, the density barely rises again
            stage = replace(
                stage, name=f"back-off {attempt + 1}", max_loss=limit, learning_rate=rate
            )
            if attempt and widths < _INT8:
                network = self._quantize(network, widths := _get_wider(widths))
        return False

    def _run_stage(self, stage: Stage, start: Network, log_weight: float) -> tuple[Network, float]:
        """Run or resume `stage`, and return its network and its penalty's log weight."""
        self._progress("training", 0, 1)
        self._stage_count += 1
        path = Path(f"{self._checkpoint_prefix}-{self._stage_count}.pt")
        stage = replace(stage, seed=stage.seed + self._stage_count)  # other batches
        distiller = Distiller(self._task, stage, start, log_weight)
        if path.exists():
            state = checkpoint.load_tensors(path, "delete it to repeat that stage")
            distiller.config = Stage(**state["recipe"])  # its limits depend on rounding errors
            distiller.resume(path, state)
        distiller.run(self._task.frames.sample_batch, path)
        return distiller.network, distiller.controller.log_weight.item()

    def _quantize(self, network: Network, widths: BitWidths) -> Network:
        (network := network.clone()).quantize(widths, self._calibration)
        return network

    def _evaluate(self, network: Network, name: str, widths: BitWidths) -> float:
        """Add the exported `network` to `models`, and return its loss."""
        candidate, _ = self._evaluator.evaluate_model(model := network.export(), name, widths)
        self.models[candidate] = model
        return candidate.loss
