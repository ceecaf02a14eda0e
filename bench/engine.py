"""The shared engine on a KV260, against the DPU's published cycles for three ImageNet networks."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

import skipflow
from bench.tables import print_table

_SIZE, _CALIBRATION_COUNT, _FRAME_COUNT = 224, 8, 1
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
_DPU_CLOCK_HZ = 300e6
#: timm's name of each network, and the frames a second of Vitis AI's model zoo on a KV260.
_DPU_FRAME_RATES = {"resnet18.a1_in1k": 240, "resnet50.a1_in1k": 99, "mobilenetv2_100.ra_in1k": 337}


def load_photos(data: Path, split: str, count: int) -> np.ndarray:
    """Return the first `count` photos of a split of BSDS500, as the networks' inputs."""
    paths = sorted((data / "bsds500/images" / split).glob("*.jpg"))[:count]
    photos = (skipflow.read_image(path).pixels for path in paths)
    resized = [cv2.resize(photo, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA) for photo in photos]
    return ((np.stack(resized) - _MEAN) / _DEVIATION).transpose(0, 3, 1, 2).astype(np.float32)


def write_quantized_model(directory: Path, name: str, calibration: np.ndarray) -> Path:
    """Download a timm network, and quantize it with ONNX Runtime's default settings."""
    # Imported here because the other benchmarks do not need them.
    import timm
    import torch
    from onnxruntime import quantization

    frames = ({"x": frame[None]} for frame in calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(frames, None)

    float_path, path = directory / "float.onnx", directory / f"{name}.onnx"
    network = timm.create_model(name, pretrained=True).eval()
    example = (torch.from_numpy(calibration[:1]),)
    torch.onnx.export(network, example, float_path, input_names=["x"], dynamo=False)
    quantization.quantize_static(float_path, path, Reader())
    return path


def run_benchmark(data: Path, split: str, checks: Sequence[str]) -> None:
    """Print each network's cycles. `checks` may have "rtl" to simulate, and "yosys"."""
    calibration = load_photos(data, "train", _CALIBRATION_COUNT)
    frames, designs = load_photos(data, split, _FRAME_COUNT), []

    def iter_rows(directory: Path) -> Iterator[dict[str, object]]:
        for name, frame_rate in _DPU_FRAME_RATES.items():
            path, start = write_quantized_model(directory, name, calibration), time.process_time()
            designs.append(
                design := skipflow.compile_model(
                    path, frames, board="kv260", architecture="shared", double_rate=True
                )
            )
            row: dict[str, object] = {
                "network": name,
                "compile s": round(time.process_time() - start),
            }
            row["modelled cycles"] = cycles = skipflow.summarize_design(design).cycles_per_frame
            if "rtl" in checks:
                result = skipflow.run(design, frames, "rtl")
                np.testing.assert_array_equal(result.outputs, skipflow.run(design, frames).outputs)
                row["simulated cycles"] = cycles = (result.cycles or 0) // len(frames)
            yield row | {"DPU's cycles / ours": round(_DPU_CLOCK_HZ / frame_rate / cycles, 2)}

    with tempfile.TemporaryDirectory() as directory:
        print_table("The shared engine at double rate", iter_rows(Path(directory)))
    if "yosys" in checks:
        print_table("Its resources, by Yosys", [asdict(skipflow.synth(designs[0]))])
