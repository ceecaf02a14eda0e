"""Scores an ONNX model with Ultralytics' validator, keeping per-image results for the bootstrap."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils.metrics import ap_per_class, box_iou

from skipflow.apps.detect.smpq import confusion, tuning
from skipflow.apps.detect.yolo.loaders import BatchLoader, copy_to_device
from skipflow.apps.detect.yolo.model import INPUT_NAME

_MIN_CONFIDENCE = 0.25  # the same threshold as in Ultralytics' confusion matrix

#: Maps a batch of images to boxes and scores, in the output format of Ultralytics' models.
Predictor = Callable[[torch.Tensor], torch.Tensor]


class ValidationStats(NamedTuple):
    """The validator's results, with one row per detection or per labelled object."""

    is_correct: np.ndarray  # at each of the ten IoU thresholds from 0.5 to 0.95
    confidences: np.ndarray
    predicted_classes: np.ndarray
    true_classes: np.ndarray
    detection_images: np.ndarray  # the image index of each detection
    object_images: np.ndarray  # the image index of each object
    confusion_matrix: np.ndarray


class Scores(NamedTuple):
    """As in Ultralytics, recall and F1 are at the confidence threshold with the best mean F1."""

    map50: float
    map50_95: float
    classes: list[int]  # those that have objects; `recall` and `f1` have one entry for each
    recall: np.ndarray
    f1: np.ndarray
    precisions: np.ndarray  # the mean over the classes, at 1,000 evenly spaced recalls

    def compute_mean_f1(self, classes: Iterable[int]) -> float:
        """Return the mean F1 of `classes`, or of all classes if none of `classes` has objects."""
        mask = np.isin(self.classes, [*classes])
        return float((self.f1[mask] if mask.any() else self.f1).mean())


def create_session(model: Path | bytes) -> Predictor:
    """Return a function that runs the ONNX `model` on a batch, one image at a time."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def predict(images: torch.Tensor) -> torch.Tensor:
        feeds = ({INPUT_NAME: image[None]} for image in images.cpu().contiguous().numpy())
        return torch.from_numpy(np.concatenate([session.run(None, feed)[0] for feed in feeds]))

    return predict


@torch.no_grad()
def collect_validation_stats(
    predict: Predictor, batches: BatchLoader, class_names: list[str], label: str
) -> ValidationStats:
    """Run `predict` on square `batches`, with a progress bar named `label`."""
    loader, matches = SimpleNamespace(dataset=batches.dataset), []
    validator = DetectionValidator(loader, Path(), {"plots": False, "mode": "val"})
    validator.device, validator.data, validator.training = torch.device("cpu"), {}, False
    validator.init_metrics(SimpleNamespace(names=dict(enumerate(class_names))))
    for images, batch in tuning.show_progress(batches, label):
        # One image per call, because Ultralytics drops the rest of a batch if its NMS times out.
        predictions = [validator.postprocess(output[None])[0] for output in predict(images)]
        validator.update_metrics(predictions, batch := copy_to_device(batch, "cpu"))
        for index, prediction in enumerate(predictions):
            truth = validator._prepare_batch(index, batch)
            mask = prediction["conf"] > _MIN_CONFIDENCE
            ious = box_iou(truth["bboxes"], prediction["bboxes"][mask]).numpy()
            classes = truth["cls"].int().numpy(), prediction["cls"][mask].int().numpy()
            matches.append(confusion.ImageDetections(*classes, ious))
    stats = validator.metrics.stats  # each value is a list with one array per image
    columns = [np.concatenate(stats[key]) for key in ("tp", "conf", "pred_cls", "target_cls")]
    for key in ("conf", "target_cls"):
        columns.append(np.repeat(np.arange(len(stats[key])), [*map(len, stats[key])]))
    columns.append(confusion.compute_confusion_matrix(matches, len(class_names)))
    return ValidationStats(*columns)


def compute_scores(
    stats: ValidationStats, image_repeats: np.ndarray | None = None, iou_count: int = 10
) -> Scores:
    """Score with image i counted `image_repeats[i]` times, at the first `iou_count` thresholds."""
    detection_rows, object_rows = (
        np.repeat(np.arange(len(images)), 1 if image_repeats is None else image_repeats[images])
        for images in (stats.detection_images, stats.object_images)
    )
    columns = (stats.is_correct[:, :iou_count], stats.confidences, stats.predicted_classes)
    detections = (column[detection_rows] for column in columns)
    results = ap_per_class(*detections, stats.true_classes[object_rows])
    recall, f1, ap, classes = results[3:7]
    if not len(classes):  # a resample in which no image has objects
        return Scores(0, 0, [], np.zeros(1), np.zeros(1), np.zeros(1000))
    return Scores(ap[:, 0].mean(), ap.mean(), classes.tolist(), recall, f1, results[-1].mean(0))
