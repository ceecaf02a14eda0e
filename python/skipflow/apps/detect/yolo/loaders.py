"""Loads batches with Ultralytics' dataset class and augmentation, from validated samples."""

import os
import random
from collections.abc import Iterator
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from ultralytics.data import YOLODataset

from skipflow.apps.detect.smpq.significance import Batch
from skipflow.apps.detect.yolo.data_yaml import read_data_yaml
from skipflow.apps.detect.yolo.mio_tcd import read_mio_tcd
from skipflow.apps.detect.yolo.model import YoloModel
from skipflow.apps.detect.yolo.samples import Dataset, Sample
from skipflow.training.distributed import get_device
from skipflow.util.errors import SkipflowError
from skipflow.util.parallel import count_cores

_BATCH_SIZE = 8


def read_dataset(path: Path, model_names: list[str]) -> Dataset:
    """Read and validate a dataset.

    Args:
        path: A data.yaml, a gt_train.csv, or a directory that contains either.
        model_names: The model's class names, whose indices the samples use.

    Raises:
        SkipflowError: A file is missing or invalid, or the classes differ from the model's.
    """
    if path.is_dir():
        candidates = [path / name for name in ("data.yaml", "data.yml", "gt_train.csv")]
        path = next(filter(Path.exists, candidates), candidates[0])
    if not path.is_file():
        raise SkipflowError(f"{path} does not exist; pass a data.yaml or MIO-TCD's gt_train.csv")
    dataset = (read_mio_tcd if path.suffix.lower() == ".csv" else read_data_yaml)(path, model_names)
    for split, samples in dataset._asdict().items():
        if not any(len(sample.classes) for sample in samples):
            raise SkipflowError(f"{path} has no labelled object in `{split}`; add the labels")
    return dataset


class _SampleDataset(YOLODataset):
    """A `YOLODataset` whose `img_path` is a list of samples, so that it reads no label files."""

    labels: list[dict[str, Any]]

    def get_img_files(self, img_path: list[Sample]) -> list[str]:
        return [str(sample.path) for sample in img_path]

    def get_labels(self) -> list[dict[str, Any]]:
        box_format = {"keypoints": None, "normalized": True, "bbox_format": "xywh"}
        return [
            {"im_file": str(path), "shape": shape, "cls": classes[:, None].astype(np.float32)}
            | {"bboxes": boxes, "segments": [], "sample_index": index, **box_format}
            for index, (path, shape, classes, boxes) in enumerate(self.img_path)
        ]

    def set_rectangle(self) -> None:
        """Compute a padded shape per image. Ultralytics' loop would take quadratic time."""
        shapes = np.array([label.pop("shape") for label in self.labels])
        order = (shapes[:, 0] / shapes[:, 1]).argsort()
        self.labels = [self.labels[index] for index in order]
        self.im_files = [label["im_file"] for label in self.labels]
        ratios = shapes[order] / shapes[order].max(axis=1, keepdims=True)
        self.batch_shapes = np.ceil(ratios * self.imgsz / self.stride).astype(int) * self.stride
        self.batch = np.arange(len(order))


class BatchLoader:
    """Batches of images of equal shape, each padded only to a multiple of the model's stride.

    Args:
        model: The source of the stride, the class names and the augmentation's hyperparameters.
        image_size: The length to which an image's longer dimension is scaled.
        samples: The images and their labels.
        seed: If not None, the images are augmented and shuffled with this seed.
        square: Pad the images to squares, as an exported model requires.
    """

    def __init__(
        self,
        model: YoloModel,
        image_size: int,
        samples: list[Sample],
        seed: int | None = None,
        square: bool = False,
    ) -> None:
        metadata, self._seed = {"names": dict(enumerate(model.names))}, seed
        options = {"augment": seed is not None, "hyp": model.config, "stride": model.stride}
        options |= {"rect": not square, "batch_size": 1, "data": metadata}
        self.dataset = _SampleDataset(samples, image_size, **options)
        # Ultralytics treats a .npy file next to an image as its own cache, and may overwrite it.
        self.dataset.npy_files = [Path(os.devnull, "none")] * len(samples)
        shapes = [0] * len(samples) if square else self.dataset.batch_shapes.tolist()
        rng, order, self._batches = random.Random(seed), list(range(len(samples))), []
        if seed is not None:
            rng.shuffle(order)
        for _, indices in groupby(sorted(order, key=shapes.__getitem__), shapes.__getitem__):
            self._batches += [list(batch) for batch in batched(indices, _BATCH_SIZE, strict=False)]
        if seed is not None:
            rng.shuffle(self._batches)

    def get_sample_indices(self) -> list[int]:
        """Return each image's index in `samples`, in iteration order."""
        return [self.dataset.labels[i]["sample_index"] for batch in self._batches for i in batch]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Batch]:
        if self._seed is not None:  # Ultralytics' augmentation uses the global generators
            random.seed(self._seed)
            np.random.seed(self._seed)  # noqa: NPY002
        worker_count = min(8, count_cores() - 1) if get_device().type == "cuda" else 0
        for batch in DataLoader(
            self.dataset,
            batch_sampler=self._batches,
            collate_fn=self.dataset.collate_fn,
            num_workers=worker_count,
            # A fork server would import the caller's script again, and PyTorch on every pass.
            multiprocessing_context="fork" if worker_count else None,
            generator=torch.Generator().manual_seed(self._seed or 0),
        ):
            batch = copy_to_device(batch, get_device())
            yield batch["img"].contiguous(memory_format=torch.channels_last) / 255, batch


def copy_to_device(batch: dict[str, Any], device: torch.device | str) -> dict[str, Any]:
    """Return a copy of an Ultralytics batch with its tensors on `device`."""
    return {key: item.to(device) if torch.is_tensor(item) else item for key, item in batch.items()}
