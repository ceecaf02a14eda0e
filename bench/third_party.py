"""Unedited third-party networks against qonnx's executor."""

import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

import skipflow
from bench.networks import Workload, load_workloads
from bench.tables import print_table


def run_benchmark(data: Path, names: Sequence[str]) -> None:
    rows = map(_compare_outputs, load_workloads(data, names))
    print_table("Third-party networks: against qonnx's executor", rows)


def _compare_outputs(workload: Workload) -> dict[str, object]:
    design, frames = skipflow.compile_model(workload.path), workload.test
    model = cleanup_model(ModelWrapper(str(workload.path)), override_inpsize=(1, *frames.shape[1:]))
    runs = (partial(skipflow.run, design, frames), partial(_run_qonnx, model, frames))
    seconds = [min(timeit.repeat(run, number=1, repeat=2)) / len(frames) for run in runs]
    result = skipflow.verify(design, workload.path, frames)
    layers = [layer.model for layer in result.layers if layer.is_quantized]
    mismatch_fraction = max(layer.mismatch_count / layer.value_count for layer in layers)
    return {
        "network": workload.name,
        "only float32 rounding differs": "yes" if result.first_fault is None else "no",
        "worst layer: LSBs from qonnx": f"{max(layer.max_error for layer in layers):.0f}",
        "worst layer: values that differ": f"{mismatch_fraction:.4%}",
        "largest difference in the output": f"{result.outputs.max_error:.2g}",
        "`cpu` ms a frame": f"{1000 * seconds[0]:.1f}",
        "qonnx ms": f"{1000 * seconds[1]:.1f}",
    }


def _run_qonnx(model: ModelWrapper, frames: np.ndarray) -> np.ndarray:
    source, result = model.graph.input[0].name, model.graph.output[0].name
    return np.concatenate([execute_onnx(model, {source: frame[None]})[result] for frame in frames])
