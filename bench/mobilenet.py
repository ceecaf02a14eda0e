"""MobileNet-v1 at 4 bits and 224x224, as in FINN's examples, but with random weights."""

import tempfile
from collections.abc import Sequence
from configparser import ConfigParser
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from bench import zoo
from bench.networks import Workload

_SIZE, _CALIBRATION_COUNT = 224, 2
_CONFIG = {"MODEL": {"WIDTH_SCALE": 1}, "QUANT": {"BIT_WIDTH": 4, "ROUND_AVG_POOL": False}}
_ACTIVATION_DEVIATION = 2  # of each batch norm's output; the activations span 0 to 6


def load_sample_frames() -> np.ndarray:
    """Return four of scikit-image's colour photos, from 0 to 1."""
    names = ("astronaut", "coffee", "chelsea", "rocket")
    photos = (getattr(skimage.data, name)() for name in names)
    resized = [cv2.resize(photo, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA) for photo in photos]
    return np.stack(resized).transpose(0, 3, 1, 2) / np.float32(255)


def write_mobilenet(path: Path, frames: np.ndarray) -> Path:
    """Save the network with an 8-bit input quantizer, and batch norm calibrated on `frames`."""
    # Imported here because the other benchmarks do not need PyTorch.
    import torch
    from brevitas.export import export_qonnx
    from brevitas.nn import QuantIdentity
    from brevitas_examples.imagenet_classification.models import common, mobilenetv1

    torch.manual_seed(0)
    (config := ConfigParser()).read_dict(_CONFIG)
    input_quantizer = QuantIdentity(common.CommonUintActQuant, bit_width=8, max_val=1.0)
    network = torch.nn.Sequential(input_quantizer, mobilenetv1.quant_mobilenet_v1(config)).eval()
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.train().momentum = 1.0
                module.weight.fill_(_ACTIVATION_DEVIATION)
        network(inputs := torch.from_numpy(frames))
    export_qonnx(network.eval(), inputs[:1], str(path), dynamo=False)
    return path


def run_benchmark(rates: Sequence[str], checks: Sequence[str]) -> None:
    frames = load_sample_frames()
    with tempfile.TemporaryDirectory() as directory:
        path = write_mobilenet(Path(directory, "mobilenet_v1_w4a4.onnx"), frames)
        workload = Workload(path.stem, path, *np.split(frames, [_CALIBRATION_COUNT]))
        for rate in rates:
            zoo.compare_workloads([workload], rate, checks)
