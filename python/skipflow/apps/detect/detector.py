"""Loads the QONNX file that `skipflow smpq` wrote, and runs it on an image."""

import ast
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skipflow.apps.detect.boxes import Detection, Letterbox, decode_detections
from skipflow.apps.detect.packed_head import METADATA_KEY, PackedHead
from skipflow.compiler.equivalence import matches_model
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.frontend.load import load_model
from skipflow.design.design import Design
from skipflow.design.directory import is_replaceable
from skipflow.design.store import load_design, save_design
from skipflow.hardware.network import Frame
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.graph import Graph, evaluate_nodes
from skipflow.runtime.backends import find_backend
from skipflow.runtime.overlap import PendingOutputs, start_design, start_segment
from skipflow.util.errors import SkipflowError
from skipflow.util.files import check_cache_writable, get_cache_path

QONNX_FILE, DESIGN_DIRECTORY = "model.qonnx.onnx", "design"


class DetectionResult(NamedTuple):
    """The detections in one image."""

    objects: list[Detection]  # in order of decreasing confidence
    cycles: int | None  # None if the backend does not count cycles


class QuantizedDetector:
    """A callable that detects the objects in an image. `load_detector` creates it.

    Attributes:
        path: The QONNX file.
        names: The class names, by class index.
        design: The compiled model, or None to compile it on first use.
        head: The output's layout after `smpq --target fpga`, and otherwise None.
    """

    def __init__(
        self,
        path: Path,
        names: list[str],
        design: Design | None = None,
        head: PackedHead | None = None,
    ) -> None:
        self.path, self.names, self.design, self.head = path, names, design, head

    def __call__(
        self, pixels: np.ndarray, backend: str = "cpu", confidence: float = 0.25
    ) -> DetectionResult:
        """Detect the objects in one image.

        Args:
            pixels: A uint8 array: [height, width, 3] for RGB, or [height, width] for greyscale.
            backend: The backend that runs the integer layers.
            confidence: The score, from 0 to 1, above which a detection is kept.

        Returns:
            The detected objects and the cycle count.

        Raises:
            SkipflowError: An argument is invalid.
        """
        return self.start(pixels, backend, confidence)()

    def start(
        self, pixels: np.ndarray, backend: str, confidence: float
    ) -> Callable[[], DetectionResult]:
        """As a call, but return the function that waits for the result. A board runs meanwhile."""
        self.check(backend, confidence)
        is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,)) and pixels.size
        if pixels.dtype != np.uint8 or not is_image:
            raise SkipflowError(f"pixels is {pixels.dtype} {pixels.shape}; pass uint8 RGB or grey")
        # The cpu backend evaluates the graph, so it needs no compiled design.
        design = self.design or (None if backend == "cpu" else self._default_design)
        graph = design.bank_graphs[0] if design else self._graph
        letterbox = Letterbox(pixels.shape[:2], graph.inputs[0].shape[1:])
        frame = letterbox.create_frame(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))
        pending = _start_frame(design, frame, backend) if design else None

        def finish() -> DetectionResult:
            (output,), cycles = pending() if pending else ([_evaluate(graph, frame)], None)
            if self.head:
                output = self.head.decode(output, confidence)
            objects = decode_detections(output, letterbox, self.names, confidence)
            return DetectionResult(objects, cycles)

        return finish

    def check(self, backend: str, confidence: float) -> None:
        """Raise `SkipflowError` if this detector cannot run with `backend` and `confidence`."""
        find_backend(backend)
        if backend == "pynq" and not self.design:
            raise SkipflowError("pynq needs the bitstream's design; add --design model/design")
        if not 0 <= confidence <= 1:
            raise SkipflowError(f"confidence is {confidence}; choose from 0 to 1")

    @cached_property
    def _graph(self) -> Graph:
        return lower_model(self.path)

    @cached_property
    def _default_design(self) -> Design:
        from skipflow.compiler.compile import compile_model  # a board does not have the planner

        design_directory = get_cache_path("detectors", [self.path.read_bytes()])
        with suppress(SkipflowError):  # a missing or damaged entry is compiled again
            return load_design(design_directory)
        check_cache_writable(design_directory)
        design = compile_model(self.path, architecture="dataflow", split=True)
        if not is_replaceable(design_directory):
            shutil.rmtree(design_directory)
        save_design(design, design_directory, hdl=False)
        return design


def run_frame(design: Design, frame: np.ndarray, backend: str) -> tuple[np.ndarray, int | None]:
    """Return a detector's output for the uint8 `frame`, and the cycle count."""
    (output,), cycles = _start_frame(design, frame, backend)()
    return output, cycles


def _start_frame(design: Design, frame: np.ndarray, backend: str) -> PendingOutputs:
    """If the host would only convert the frame and the output to floats and back, skip both."""
    if _has_integer_ports(design):
        return start_segment(design, 0, Frame((frame,)), backend)
    return start_design(design, _to_model_input(frame), backend)


def _has_integer_ports(design: Design) -> bool:
    """Return whether one accelerator reads the 8-bit pixels, and writes the model's output."""
    nodes, segment = design.bank_graphs[0].nodes, design.segments[0]
    is_whole = (segment.start, segment.stop) == (1, len(nodes) - 1)
    return is_whole and _are_identity_conversions(nodes[0].op, nodes[-1].op)


@lru_cache(maxsize=4)  # it would otherwise be a fifth of the host's time for a frame
def _are_identity_conversions(first: object, last: object) -> bool:
    if not (isinstance(first, Quantize) and isinstance(last, Dequantize)):
        return False
    pixels = np.arange(256).reshape(1, 16, 16)
    is_identity = last.slopes.count(1) == last.offsets.count(0) == len(last.slopes)
    return is_identity and np.array_equal(first(_to_model_input(pixels)), pixels)


def _evaluate(graph: Graph, frame: np.ndarray) -> np.ndarray:
    (port,), (output_name,) = graph.inputs, graph.outputs
    tensors = evaluate_nodes(graph.nodes, {port.name: _to_model_input(frame)}, [output_name])
    return tensors[output_name][0]


def _to_model_input(frame: np.ndarray) -> np.ndarray:
    return frame[None].astype(np.float32) / 255


def load_detector(
    model_path: str | PathLike[str], design: str | PathLike[str] | None = None
) -> QuantizedDetector:
    """Load a quantized detector.

    Args:
        model_path: The directory that `skipflow smpq` wrote, or the QONNX file in it.
        design: The directory of a design compiled from that file. The default is the one that
            `smpq --target fpga` stored with it. Without either, the model is compiled when a
            backend first needs a design.

    Returns:
        A detector to call on an image, or to pass to `detect_files`.

    Raises:
        SkipflowError: The model is not a detector, or `design` was compiled from another model.
    """
    path = Path(model_path, QONNX_FILE) if Path(model_path).is_dir() else Path(model_path)
    metadata = {entry.key: entry.value for entry in load_model(path).metadata_props}
    try:
        names_by_index = ast.literal_eval(metadata["names"])
        names = [str(names_by_index[index]) for index in range(len(names_by_index))]
        head = PackedHead.from_json(metadata[METADATA_KEY]) if METADATA_KEY in metadata else None
    except (LookupError, ValueError, SyntaxError, TypeError) as error:
        raise SkipflowError(f"{path} is not a detector; pass `smpq`'s output directory") from error
    if design is None and head and path.name == QONNX_FILE:
        design = next(filter(Path.exists, [path.with_name(DESIGN_DIRECTORY)]), None)
    if compiled := None if design is None else load_design(design):
        graph, row_count = compiled.bank_graphs[0], head.channel_count if head else 4 + len(names)
        if [graph.infer_shapes()[name][1:2] for name in graph.outputs] != [(row_count,)]:
            raise SkipflowError(f"{design} does not detect {len(names)} classes; compile {path}")
        if not matches_model(compiled, path):
            raise SkipflowError(f"design {design} was compiled from another model; compile {path}")
    return QuantizedDetector(path, names, compiled, head)
