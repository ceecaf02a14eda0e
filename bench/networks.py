"""The third-party networks of the benchmarks, with their calibration and test frames."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import skipflow

_SAMPLES = 1024


class Workload(NamedTuple):
    name: str
    path: Path
    calibration: np.ndarray
    test: np.ndarray


def load_small_images(data: Path, split: str, count: int) -> np.ndarray:
    """Colour images at half size, cropped to 128x128, from 0 to 1."""
    frames = []
    for path in sorted((data / "bsds500/images" / split).glob("*.jpg"))[:count]:
        image = skipflow.read_image(path).pixels
        frames.append(cv2.resize(image[:256, :256], (128, 128), interpolation=cv2.INTER_AREA))
    return np.stack(frames).transpose(0, 3, 1, 2)


def generate_radio_signals(_data: Path, split: str, count: int) -> np.ndarray:
    """Synthetic PSK and QAM at 8 samples a symbol, with a carrier offset and 0 to 30 dB of SNR."""
    rng, frames = np.random.default_rng(list(split.encode())), []
    time = np.arange(-32, 33) / 8 + 1e-6
    pulse = np.sinc(time) * np.cos(0.35 * np.pi * time) / (1 - (0.7 * time) ** 2)
    for _ in range(count):
        order, impulses = rng.choice([2, 4, 8]), np.zeros(_SAMPLES, complex)
        levels = rng.integers(order, size=(2, _SAMPLES // 8))
        qam = (levels[0] + 1j * levels[1]) - (order - 1) / 2 * (1 + 1j)
        impulses[::8] = qam if rng.random() < 0.5 else np.exp(2j * np.pi * levels[0] / order)
        carrier = np.exp(2j * np.pi * (rng.random() + rng.normal(0, 1e-3) * np.arange(_SAMPLES)))
        signal = np.convolve(impulses, pulse, "same") * carrier
        noise = rng.normal(size=(2, _SAMPLES)) * signal.std() * 10 ** -rng.uniform(0, 1.5) / 2**0.5
        frame = np.stack([signal.real, signal.imag]) + noise
        frames.append(frame / frame.std() / 2**0.5)
    return np.array(frames, np.float32)


#: The models in `qonnx/`, with the source of their frames and the number of test frames.
_GENERATED_INPUTS: dict[str, tuple[Callable[[Path, str, int], np.ndarray], int]] = {
    "espcn_subpixel_quant": (load_small_images, 8),
    "radioml_vgg10_w8a8": (generate_radio_signals, 64),
}


def list_network_names(data: Path) -> list[str]:
    """Return the names of the directories in `zoo/`, and of the models in `qonnx/`."""
    zoo_names = sorted(path.parent.name for path in data.glob("zoo/*/model.onnx"))
    return [*zoo_names, *_GENERATED_INPUTS]


def load_workloads(data: Path, names: Sequence[str] = ()) -> Iterator[Workload]:
    """Yield the networks `names` from the data directory, or all of them if it is empty."""
    for name in names or list_network_names(data):
        if name in _GENERATED_INPUTS:
            source, count = _GENERATED_INPUTS[name]
            frames = source(data, "train", count // 2), source(data, "test", count)
            yield Workload(name, data / "qonnx" / f"{name}.onnx", *frames)
        else:
            directory = data / "zoo" / name
            calibration, test = (np.load(directory / f"{n}.npy") for n in ("calibration", "test"))
            yield Workload(name, directory / "model.onnx", calibration, test)
