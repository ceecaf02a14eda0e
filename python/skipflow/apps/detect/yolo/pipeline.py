"""Runs the stages of SMPQ on one detector and one dataset, and caches each result."""

import logging
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from torch import Tensor, fx

from skipflow.apps.detect.config import SmpqSettings
from skipflow.apps.detect.smpq import (
    confusion,
    observers,
    qdq,
    relu,
    rounding,
    significance,
    tuning,
)
from skipflow.apps.detect.smpq.insert_quantizers import quantize_network
from skipflow.apps.detect.yolo import loaders, samples, scoring
from skipflow.apps.detect.yolo.model import INPUT_NAME, YoloModel
from skipflow.util.errors import SkipflowError
from skipflow.util.files import hash_files
from skipflow.util.stage_cache import StageCache

logger = logging.getLogger(__name__)

_CONFUSION_IMAGE_FACTOR = 8  # the confusion matrix uses this many times `SmpqSettings.images`
_RELU_EPOCH_FACTOR = 2  # the conversion to ReLU takes this many times `SmpqSettings.epochs`
_WARM_UP_BATCHES = 100  # the initial activation ranges are measured on this many batches
_ROUNDING_BATCHES = 48  # weights are rounded for the least error on this many batches


class Method(NamedTuple):
    """One way to quantize the detector."""

    bits: dict[str, int]  # the weight width of each layer that is not FP32
    is_tuned: bool = True
    density: float | None = None  # if set, ReLU replaces SiLU, with this target non-zero fraction
    for_fpga: bool = False  # all activations and outputs are integers, and weights are GPTQ-rounded


FP32 = Method({}, is_tuned=False)


class SmpqPipeline:
    """A checkpoint, a dataset, and the cached stages that are computed from them.

    A method's `label` argument names the work in progress bars and in the log.

    Raises:
        SkipflowError: The checkpoint, the dataset or `config.imgsz` is invalid.
    """

    def __init__(self, weights: Path, data: Path, cache_path: Path, config: SmpqSettings) -> None:
        self.config, self.model = config, YoloModel(weights)
        self.image_size = size = config.imgsz or int(np.max(self.model.config.imgsz))
        if size % self.model.stride:
            raise SkipflowError(f"imgsz is {size}; choose a multiple of {self.model.stride}")
        self.dataset = loaders.read_dataset(data, self.model.names)
        key = (weights.read_bytes(), self.dataset.hash_contents(), f"{size} {config.seed}")
        self.cache = StageCache(cache_path, *key)
        #: Takes the remaining arguments of `BatchLoader`: `samples`, `seed` and `square`.
        self.create_batches = partial(loaders.BatchLoader, self.model, size)

    def shuffle_split(self, split: str) -> list[samples.Sample]:
        """Return the samples of `split` in a random order, the same on every call."""
        split_samples = getattr(self.dataset, split)
        return random.Random(self.config.seed).sample(split_samples, len(split_samples))

    def load_sample_frames(self, split: str, count: int = 4) -> np.ndarray:
        """Return `count` random images of `split`, as inputs for an exported model."""
        batches = self.create_batches(self.shuffle_split(split)[:count], square=True)
        return np.concatenate([images.cpu().numpy() for images, _ in batches])

    def compute_confusion_matrix(self) -> np.ndarray:
        """Stage 1: return the FP32 model's confusion matrix on the split `config.choose_on`."""
        split, limit = self.config.choose_on, _CONFUSION_IMAGE_FACTOR * self.config.images
        return self.validate(self.export_onnx(FP32), "confusion", split, limit).confusion_matrix

    def measure_significance(
        self,
        pairs: list[confusion.ClassPair],
        names: list[str],
        bits: int,
        image_count: int,
        score_layers: Callable[
            [list[str], np.ndarray], dict[str, float]
        ] = significance.compute_significance,
    ) -> list[dict[str, float]]:
        """Stage 2: measure the significance of the layers `names` at the width `bits`.

        `score_layers` reduces the loss increases, [image, layer], to a score for each layer.

        Returns:
            The significance on `image_count` images that contain a class of `pairs`, then on
            `image_count` images of any class. If no image has such a class, the two are equal.
        """
        split, classes = self.config.choose_on, confusion.list_critical_classes(pairs)
        shuffled = self.shuffle_split(split)
        critical = [i for i, sample in enumerate(shuffled) if classes.intersection(sample.classes)]
        unfiltered = list(range(len(shuffled)))[:image_count]
        subsets = (critical[:image_count] or unfiltered, unfiltered)
        indices = sorted({*subsets[0], *subsets[1]})

        def measure_increases() -> list[np.ndarray]:
            loader = self.create_batches([shuffled[index] for index in indices])
            network, loss = self.model.network, self.model.compute_image_losses
            batches = tuning.show_progress(loader, "significance")
            rows = significance.measure_loss_increases(network, names, batches, loss, bits)
            return [rows[np.argsort(loader.get_sample_indices())]]

        key = (split, indices, names, bits)
        (increases,) = self.cache.get_arrays("increases", measure_increases, *key)
        subset_rows = (increases[np.searchsorted(indices, subset)] for subset in subsets)
        return [score_layers(names, rows) for rows in subset_rows]

    def export_qonnx(self, method: Method, label: str = "") -> Path:
        """Stage 4: return the QONNX file of `method`, fine-tuned if the method requires it."""

        def serialize_model() -> bytes:
            network = self._build_network(method, label)
            return self.model.export_qonnx(network, self.image_size).SerializeToString()

        epochs = self.config.epoch_count * method.is_tuned
        return self.cache.get_file("qonnx", serialize_model, method, epochs)

    def export_onnx(self, method: Method, label: str = "") -> Path:
        """Return the file of `export_qonnx`, converted to standard ONNX."""
        qonnx_path = self.export_qonnx(method, label)

        def convert_model() -> bytes:
            return qdq.convert_to_qdq(onnx.load(qonnx_path, "protobuf")).SerializeToString()

        return self.cache.get_file("onnx", convert_model, hash_files([qonnx_path]))

    def validate(
        self,
        onnx_path: Path,
        label: str,
        split: str = "val",
        limit: int | None = None,
        create_predictor: Callable[[Path], scoring.Predictor] = scoring.create_session,
    ) -> scoring.ValidationStats:
        """Run a model, by default in ONNX Runtime, on `split` or `limit` random images of it."""

        def collect_stats() -> scoring.ValidationStats:
            subset = self.shuffle_split(split)[:limit] if limit else getattr(self.dataset, split)
            batches, names = self.create_batches(subset, square=True), self.model.names
            predict = create_predictor(onnx_path)
            return scoring.collect_validation_stats(predict, batches, names, f"scoring {label}")

        key = (hash_files([onnx_path]), split, limit)
        return scoring.ValidationStats(*self.cache.get_arrays("stats", collect_stats, *key))

    def _build_network(self, method: Method, label: str) -> fx.GraphModule:
        logger.info("building %s: %d quantized layers", label or "a model", len(method.bits))
        network, epochs = self.model.network, self.config.epoch_count
        config = self._configure_tuning(0, epochs, method, epochs)
        relu_key = (method.density, method.for_fpga, epochs) if method.density else ()
        if method.density:
            relu_config = self._configure_tuning(epochs, _RELU_EPOCH_FACTOR * epochs, relu_key)
            names = self.model.all_layers if method.for_fpga else self.model.body
            network = relu.convert_to_relu(network, names, method.density, relu_config)

        def iter_inputs(description: str, batch_count: int) -> Iterator[Tensor]:
            batches = islice(config.get_batches(0), batch_count)
            return (images for images, _ in tuning.show_progress(batches, description))

        def measure_ranges() -> observers.Ranges:
            ranges = observers.observe_ranges(network, iter_inputs("ranges", _WARM_UP_BATCHES))
            return ranges | {INPUT_NAME: (0, 1)}

        ranges = self.cache.get_json("ranges", measure_ranges, relu_key) if method.bits else {}
        output_ranges = self.model.get_output_ranges(ranges) if method.for_fpga else ()
        network = quantize_network(network, method.bits, ranges, output_ranges)
        if method.for_fpga:
            rounding.round_weights(network, iter_inputs("rounding", _ROUNDING_BATCHES))
        if method.is_tuned:
            tuning.fine_tune(network, config, label)
        return network

    def _configure_tuning(self, start: int, count: int, *key: object) -> tuning.FineTuningConfig:
        """Configure `count` epochs, seeded from epoch `start`. `key` names the checkpoint."""

        def get_batches(epoch: int) -> loaders.BatchLoader:
            return self.create_batches(self.dataset.train, 4000 * self.config.seed + start + epoch)

        checkpoint_path = self.cache.get_path("pt", *key)
        return tuning.FineTuningConfig(get_batches, self.model.compute_loss, count, checkpoint_path)
