"""`skipflow optimize` on a classifier and a denoiser, scored on data that it has not seen."""

import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torch import nn

import skipflow
from bench.tables import print_table
from skipflow.training.optimization.float_model import export_module

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CROP_SIZE, _CROPS_PER_IMAGE, _NOISE_SIGMA = 24, 10, 25 / 255
_DENOISER_STEPS = 600
_MODELLED_COUNT = 200  # test frames on which MACs are counted


class Workload(NamedTuple):
    """A float model, its unlabelled training frames, and a test of outputs for `test_frames`."""

    name: str
    path: Path
    training_frames: np.ndarray
    test_frames: np.ndarray
    format_score: Callable[[np.ndarray], str]


def run_benchmark(data: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sparse.onnx")
        for workload in (load_classifier(data), train_denoiser(data, Path(directory))):
            start = time.process_time()
            result = skipflow.optimize_model(workload.path, workload.training_frames, path)
            title = f"{workload.name}: optimized in {time.process_time() - start:.0f} CPU seconds"
            print_table(title, map(vars, result.candidates))
            print_table(f"{workload.name}: on the test frames", score_model(workload, path))


def score_model(workload: Workload, path: Path) -> Iterator[dict[str, object]]:
    """Yield the scores of the float model and of the optimized model `path`."""
    frames, session = workload.test_frames, onnxruntime.InferenceSession(workload.path)
    name = session.get_inputs()[0].name
    outputs = np.concatenate([session.run(None, {name: frame[None]})[0] for frame in frames])
    yield {"model": "float", "score": workload.format_score(outputs), "non-zero MACs": ""}
    design = skipflow.compile_model(path, workload.training_frames[:16])
    score = workload.format_score(np.stack(skipflow.run(design, frames).outputs))
    macs = skipflow.count_macs(design, frames[:: max(1, len(frames) // _MODELLED_COUNT)])
    yield {
        "model": "optimized",
        "score": score,
        "non-zero MACs": f"{macs.nonzero / macs.dense:.1%}",
    }


def load_classifier(data: Path) -> Workload:
    with zipfile.ZipFile(data / "cifar10/images.zip") as archive:
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
        images = (Image.open(archive.open(name)).convert("RGB") for name in names)
        pixels = np.stack([*map(np.asarray, images)]) / 255
    frames = ((pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).transpose(0, 3, 1, 2).astype("f4")
    is_test = np.char.startswith(names, "val/")
    labels = np.unique([name.split("/")[1] for name in names], return_inverse=True)[1][is_test]

    def format_accuracy(outputs: np.ndarray) -> str:
        return f"{np.mean(outputs.argmax(1) == labels):.2%}"

    path = data / "cifar10/resnet20_float.onnx"
    return Workload("ResNet-20", path, frames[~is_test], frames[is_test], format_accuracy)


class _Denoiser(nn.Module):
    """A DnCNN of five layers and 16 channels."""

    def __init__(self) -> None:
        super().__init__()
        convs = (nn.Conv2d(inputs, 16, 3, padding=1) for inputs in (1, 16, 16, 16))
        layers = [layer for conv in convs for layer in (conv, nn.ReLU())]
        self.layers = nn.Sequential(*layers, nn.Conv2d(16, 1, 3, padding=1))

    def forward(self, noisy: torch.Tensor) -> torch.Tensor:
        return noisy - self.layers(noisy - 0.5)


def train_denoiser(data: Path, directory: Path) -> Workload:
    """Train a float denoiser on BSDS500's training images, and write it into `directory`."""
    rng = np.random.default_rng(0)
    splits = (sorted((data / "bsds500/images" / name).glob("*.jpg")) for name in ("train", "val"))
    (clean, noisy), (test_clean, test_noisy) = (_crop_images(paths, rng) for paths in splits)
    torch.manual_seed(0)
    network = _Denoiser()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, _DENOISER_STEPS)
    for indices in rng.integers(len(clean), size=(_DENOISER_STEPS, 16)):
        errors = network(torch.from_numpy(noisy[indices])) - torch.from_numpy(clean[indices])
        optimizer.zero_grad()
        errors.square().mean().log().backward()
        optimizer.step()
        schedule.step()
    export_module(network, [noisy], path := directory / "denoiser.onnx")

    def format_psnr(outputs: np.ndarray) -> str:
        return f"{-10 * np.log10(np.mean((outputs - test_clean) ** 2)):.2f} dB"

    return Workload("Denoiser", path, noisy, test_noisy, format_psnr)


def _crop_images(paths: Sequence[Path], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return random grey crops of each image, without and with noise."""
    crops = []
    for path in paths:
        image = np.asarray(Image.open(path).convert("L"), np.float32) / 255
        corners = rng.integers(np.subtract(image.shape, _CROP_SIZE), size=(_CROPS_PER_IMAGE, 2))
        crops += [image[None, y : y + _CROP_SIZE, x : x + _CROP_SIZE] for y, x in corners]
    clean = np.stack(crops)
    return clean, clean + _NOISE_SIGMA * rng.standard_normal(clean.shape, np.float32)
