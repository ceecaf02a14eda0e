"""The `verify` call."""

from contextlib import suppress
from os import PathLike
from pathlib import Path

from skipflow.compiler.frontend.importer import ImportedModel, import_model
from skipflow.design.design import Design
from skipflow.design.inputs import Inputs, validate_frames
from skipflow.design.store import load_design
from skipflow.ir.graph import Graph
from skipflow.ir.integers import Shape
from skipflow.runtime.backends import find_backend
from skipflow.runtime.saturation import warn_if_saturated
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback, ignore_progress
from skipflow.verification.hardware import compare_backend
from skipflow.verification.layers import LayerComparer
from skipflow.verification.results import Verification


def verify(
    design: Design | str | PathLike[str],
    model: str | PathLike[str],
    frames: Inputs,
    backend: str = "cpu",
    *,
    bank: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Verification:
    """Compare a design with its source model, layer by layer.

    The reference is the ONNX file in ONNX Runtime and qonnx. Each layer of the golden model
    receives the reference's input, so that differences do not propagate. Each layer of another
    backend is compared with the golden model.

    Args:
        design: A design, or its directory. With a directory, "rtl" simulates the files in `hdl/`.
        model: The path of the ONNX model.
        frames: Float inputs, in any form that `run` accepts.
        backend: "cpu", "rtl", "hls" or "pynq".
        bank: The weight bank that was compiled from `model`.
        progress: Called with the current step's name, its completed units and its total units.

    Returns:
        The comparison of each layer. Its `first_fault` is None unless a layer differs by more than
        float32 rounding explains.

    Raises:
        SkipflowError: An argument is invalid, the model's inputs or outputs are not the design's,
            or the backend is unavailable or fails.
    """
    find_backend(backend)
    directory = None if isinstance(design, Design) else Path(design)
    design = design if isinstance(design, Design) else load_design(design)
    design.validate_banks([bank], 1)
    graph = design.bank_graphs[bank]
    inputs = validate_frames(graph, frames, "the input")
    progress("reading the model", 0, 1)
    comparer = LayerComparer(_import_like(Path(model), graph, design.max_size), graph)
    warn_if_saturated(design.bank_graphs, ((frame, bank) for frame in inputs), "the input")
    for index, frame in enumerate(inputs):
        progress("comparing with the model", index, len(inputs))
        comparer.add_frame(frame)
    if backend != "cpu":
        samples = ((frame, bank) for frame in inputs)
        compare_backend(design, directory, samples, backend, comparer.layers_by_tensor, progress)
    return Verification(backend, tuple(comparer.layers), comparer.outputs)


def _import_like(path: Path, graph: Graph, max_size: tuple[int, int]) -> ImportedModel:
    """Import the model at `path` for the frame size of `graph`, and check their interfaces."""
    examples: dict[str | int, Shape] = dict(enumerate(port.shape for port in graph.inputs))
    models, expected = [import_model(path, examples=examples)], _get_interface(graph)
    is_fixed = bool(models[0].graph.fixed_size_node)
    if _get_interface(models[0].graph) != expected or (is_fixed and not graph.fixed_size_node):
        with suppress(SkipflowError):  # the design may have been compiled with --max-size
            models.append(import_model(path, max_size))
    for model in reversed(models):
        if _get_interface(model.graph) == expected:
            return model
    raise SkipflowError(
        f"{path} has {_get_interface(models[0].graph)}, and the design has {expected}; pass the "
        "model that the design was compiled from"
    )


def _get_interface(graph: Graph) -> str:
    shapes = graph.infer_shapes()
    input_shapes = ", ".join(str(list(shapes[port.name])) for port in graph.inputs)
    output_shapes = ", ".join(str(list(shapes[name])) for name in graph.outputs)
    return f"inputs {input_shapes} and outputs {output_shapes}"
