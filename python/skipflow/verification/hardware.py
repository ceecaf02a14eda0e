"""Compares a backend with the golden model, at each stream that the backend can show."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skipflow.design.design import Design
from skipflow.design.directory import HDL_DIRECTORY
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.runtime.backends import find_backend
from skipflow.util.progress import ProgressCallback
from skipflow.verification.parameters import compare_memory_files
from skipflow.verification.results import Difference, LayerComparison


class _Streams(NamedTuple):
    """One frame's tensors in the hardware. Each field is empty if the backend does not show it."""

    ports: Sequence[np.ndarray]
    layers: Sequence[np.ndarray]


def compare_backend(
    design: Design,
    design_directory: Path | None,
    samples: Iterable[tuple[dict[str, np.ndarray], int]],
    backend: str,
    layers_by_tensor: Mapping[str, LayerComparison],
    progress: ProgressCallback,
) -> None:
    """Run each segment on `backend`, and record its differences in the layers' `hardware`.

    Args:
        design: The design.
        design_directory: Where it is stored. On "rtl", the files in its `hdl/` are simulated.
        samples: Each frame's input tensors, with its bank index.
        backend: "rtl" and "hls" show every layer's output, and "pynq" a segment's outputs or,
            on the shared engine, every layer's too.
        layers_by_tensor: The layer to which each of the design's tensors belongs.
        progress: Receives the progress of each segment.
    """
    by_segment = zip(*(design.iter_accelerator_frames(*item) for item in samples), strict=True)
    for index, frames in enumerate(by_segment):
        if backend == "pynq" and not design.segments[index].in_bitstream:
            continue
        network, segment_name = design.networks[index], f"segment{index}"
        hdl_directory = design_directory and design_directory / HDL_DIRECTORY / segment_name
        if backend == "rtl" and hdl_directory and not design.engine_config:
            for name, fault in compare_memory_files(design.accelerators[index], hdl_directory):
                layers_by_tensor[name].parameter_faults.append(fault)
        observations = _observe_streams(design, index, frames, backend, hdl_directory, progress)
        for frame, streams in zip(frames, observations, strict=True):
            for stream, name, actual, expected in _pair_with_golden(network, frame, streams):
                differences = layers_by_tensor[name].hardware
                difference = differences.setdefault(f"{segment_name}/{stream}", Difference())
                difference.add_frame(actual, expected)


def _observe_streams(
    design: Design,
    index: int,
    frames: Sequence[Frame],
    backend: str,
    hdl_directory: Path | None,
    progress: ProgressCallback,
) -> Iterator[_Streams]:
    """Yield each frame's observed tensors."""
    accelerator, step = design.accelerators[index], f"running segment {index} on {backend}"
    progress(step, 0, 1)
    if isinstance(accelerator, SharedAccelerator):
        yield from _observe_engine(accelerator, frames, backend)
        return
    if backend == "pynq":
        results, _ = find_backend(backend)(accelerator, frames)
        yield from (_Streams(outputs, ()) for outputs in results)
        return
    # Imported here because a board has no simulators.
    from skipflow.runtime.backends import tapped

    if backend == "rtl":
        simulator = tapped.build_rtl_simulator(accelerator, hdl_directory)
    else:
        simulator = tapped.build_hls_simulator(accelerator)
    with simulator.run(frames, lambda *counts: progress(step, *counts)) as (outputs, _):
        count = len(accelerator.network.layers)
        yield from (_Streams(tensors[:-count], tensors[-count:]) for tensors in outputs)


def _observe_engine(
    accelerator: SharedAccelerator, frames: Sequence[Frame], backend: str
) -> Iterator[_Streams]:
    """Run the design's program, and then one that also writes every layer's output to DDR."""
    run, network = find_backend(backend), accelerator.network
    outputs = tuple(layer.output for layer in network.layers)
    tapped = replace(accelerator, network=replace(network, outputs=outputs))
    for frame in frames:
        (ports,), _ = run(accelerator, [frame])
        (layers,), _ = run(tapped, [frame])
        yield _Streams(ports, layers)


def _pair_with_golden(
    network: Network, frame: Frame, streams: _Streams
) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Yield each observed stream's label, tensor name, values and expected values."""
    port_values, layer_values = streams
    tensors = dict(zip((tensor.name for tensor in network.inputs), frame.tensors, strict=True))
    for index, layer in enumerate(network.layers):
        result = layer(frame.bank, *(tensors[tensor.name] for tensor in layer.inputs))
        if layer_values:
            yield f"layer{index}", layer.output_name, layer_values[index], result
            result = layer_values[index].astype(result.dtype)
        tensors[layer.output_name] = result
    for index, (tensor, values) in enumerate(zip(network.outputs, port_values, strict=False)):
        yield f"out{index}_V", tensor.name, values, tensors[tensor.name]
