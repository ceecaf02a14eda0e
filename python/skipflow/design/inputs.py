"""Validates the user's frames against the inputs of a model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skipflow.ir.boundary import Quantize
from skipflow.ir.graph import Graph, Port
from skipflow.ir.integers import Shape
from skipflow.util.arrays import iter_frames
from skipflow.util.errors import SkipflowError

#: Frames in the model's layout, along the first axis of an array or in a list.
Frames = Sequence[np.ndarray] | np.ndarray
#: For a model with several inputs, a mapping from each input's name or index to its frames.
Inputs = Frames | Mapping[Any, Frames]


def get_example_shapes(inputs: Inputs | None) -> dict[str | int, Shape]:
    """Return each input's maximum frame shape, for dimensions that the model leaves dynamic."""
    mapping = inputs if isinstance(inputs, Mapping) else {} if inputs is None else {0: inputs}
    max_shapes = {}
    for key, frames in mapping.items():
        shapes = [frames.shape[1:]] if isinstance(frames, np.ndarray) else map(np.shape, frames)
        max_shapes[key] = tuple(map(max, zip(*shapes, strict=False)))
    return max_shapes


class FrameTensors:
    """A re-iterable view of each frame's tensors by input name, with a batch size of 1."""

    def __init__(self, frames_by_name: Mapping[str, Frames]) -> None:
        self._frames_by_name = frames_by_name

    def __len__(self) -> int:
        return min(map(len, self._frames_by_name.values()))

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        for row in zip(*map(iter_frames, self._frames_by_name.values()), strict=True):
            yield {name: frame[None] for name, frame in zip(self._frames_by_name, row, strict=True)}


def validate_frames(graph: Graph, inputs: Inputs, label: str) -> FrameTensors:
    """Check `inputs` against `graph`, and split them into frames.

    Args:
        graph: The graph that will receive the frames.
        inputs: The frames of each model input.
        label: Names `inputs` in error messages, such as "the calibration input".

    Returns:
        Each frame's tensors by input name, with a batch size of 1.

    Raises:
        SkipflowError: An input is missing or unknown, or has invalid shapes or values.
    """
    names = [port.name for port in graph.inputs]
    mapping = inputs if isinstance(inputs, Mapping) else {0: inputs}
    by_name = {dict(enumerate(names)).get(key, key): frames for key, frames in mapping.items()}
    if set(by_name) != set(names):
        raise SkipflowError(f"the model has the inputs {names}, but {label} is for {[*by_name]}")
    for port in graph.inputs:
        frames = by_name[port.name]
        has_wrong_rank = isinstance(frames, np.ndarray) and frames.ndim != len(port.shape) + 1
        if has_wrong_rank or not len(frames):
            expected = f"[frames, {', '.join(map(str, port.shape))}] for {port.name!r}"
            raise SkipflowError(f"{label} has shape {np.shape(frames)}; expected {expected}")
    counts = {name: len(frames) for name, frames in by_name.items()}
    if len(set(counts.values())) > 1:
        raise SkipflowError(f"{label} has the frame counts {counts}; they must be equal")
    rows = zip(*(by_name[name] for name in names), strict=True)
    for shapes in dict.fromkeys(tuple(frame.shape for frame in row) for row in rows):
        _check_shapes(graph, shapes, label)
    for port in graph.inputs:
        for frame in iter_frames(by_name[port.name]):
            _check_values(port, frame, label)
    return FrameTensors({name: by_name[name] for name in names})


def _check_values(port: Port, frame: np.ndarray, label: str) -> None:
    if frame.dtype.kind not in "biuf" or not np.isfinite(frame).all():
        raise SkipflowError(f"{label} ({frame.dtype}) must contain only finite real numbers")
    if port.value_range:
        low, high, source = port.value_range.low, port.value_range.high, "datatype annotation"
    elif port.dtype.startswith(("int", "uint")):
        low, high, source = np.iinfo(port.dtype).min, np.iinfo(port.dtype).max, f"type {port.dtype}"
    else:
        return
    values = frame.astype(np.float64)
    is_invalid = (values < low) | (values > high) | ((values - low % 2) % port.value_step != 0)
    if is_invalid.any():
        allowed = "the integers {} to {}" if port.value_step == 1 else "{} and {}"
        raise SkipflowError(
            f"{label} contains {values[is_invalid][0]:g}, but the {source} of {port.name!r} allows "
            f"only {allowed.format(low, high)}; convert the frames to those values"
        )


def _check_shapes(graph: Graph, shapes: Sequence[Shape], label: str) -> None:
    for port, shape in zip(graph.inputs, shapes, strict=True):
        found, axes = f"{label} has frames of shape {shape}", graph.get_channel_axes(port)
        if len(shape) != len(port.shape) or any(shape[axis] != port.shape[axis] for axis in axes):
            raise SkipflowError(f"{found}; expected {list(port.shape)} for {port.name!r}")
        if graph.fixed_size_node and shape != port.shape:
            found += f", but node {graph.fixed_size_node!r} is built for exactly {port.shape}"
            raise SkipflowError(f"{found}; resize them, or compile with their size as --max-size")
        if any(size > max_size for size, max_size in zip(shape, port.shape, strict=True)):
            found += f", but the design is built for at most {port.shape}"
            raise SkipflowError(f"{found}; compile with a larger --max-size")
    try:
        _check_stream_shapes(graph, graph.infer_shapes(shapes))
    except SkipflowError as error:
        raise SkipflowError(f"{label} has frames of shape {shapes[0]}: {error}") from error


def _check_stream_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> None:
    """Check what enters the FPGA, because the host may pad a smaller frame to a larger one."""
    max_shapes = graph.infer_shapes()
    for node in (node for node in graph.nodes if isinstance(node.op, Quantize)):
        shape, max_shape = shapes[node.output], max_shapes[node.output]
        if shape[0] != max_shape[0] or np.greater(shape, max_shape).any():
            raise SkipflowError(
                f"node {node.name!r} would receive shape {shape}, but it is built for at most "
                f"{max_shape}; compile with the frames' size as --max-size"
            )
