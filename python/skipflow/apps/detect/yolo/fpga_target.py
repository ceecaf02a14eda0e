"""The steps of `smpq --target fpga`: the weights' memory budget, the design, and its scores."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from skipflow.apps.detect.config import DEFAULT_FPS
from skipflow.apps.detect.detector import QONNX_FILE, load_detector, run_frame
from skipflow.apps.detect.smpq import observers
from skipflow.apps.detect.smpq.insert_quantizers import quantize_network
from skipflow.apps.detect.yolo.head_packing import pack_head
from skipflow.apps.detect.yolo.model import INPUT_NAME
from skipflow.apps.detect.yolo.pipeline import Method, SmpqPipeline
from skipflow.apps.detect.yolo.scoring import ValidationStats
from skipflow.compiler.compile import compile_model
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.planner import fit
from skipflow.compiler.planner.budgets import FrameRateError
from skipflow.design.design import Design, Segment
from skipflow.design.store import load_design, save_design
from skipflow.hardware.boards import BOARDS
from skipflow.ir.host import Host
from skipflow.report.performance import summarize_design
from skipflow.report.summary import count_macs
from skipflow.util.errors import SkipflowError
from skipflow.util.files import hash_files
from skipflow.util.progress import ProgressCallback

BOARD = "zcu102"
NARROW_BITS, WIDE_BITS = (4, 5, 6, 7, 8), 16

# The fraction of the spare block RAM's bits that wider weights can use. The rest is lost because
# memories have whole blocks, and because a faster design has more and shallower memories.
_MEMORY_EFFICIENCY = 0.5
_BRAM_BYTES = 36 * 1024 // 8
_DENSITY_FRAME_COUNT = 16  # images of `val` on which the non-zero MACs are counted
_SUMMARY_KEYS = (
    *("board", "clock_mhz", "segment_count", "fpga_mac_fraction", "cycles_per_frame"),
    *("latency_cycles", "frames_per_second", "lut", "dsp", "bram36"),
)


def compute_weight_budget(pipeline: SmpqPipeline) -> float:
    """Return the bytes of weights for which the board has room beside the detector's buffers.

    Raises:
        SkipflowError: A layer cannot run on the FPGA, or even the narrowest weights do not fit.
    """
    if pipeline.model.bin_count == 1:
        cause = (
            "the head regresses distances without DFL bins, as in YOLO26, and 8 bits are too few"
        )
        raise SkipflowError(f"target is 'fpga', but {cause}; use --target cpu")
    usable = fit.get_usable_resources(BOARDS[BOARD])
    needed = pipeline.cache.get_json("minimum", partial(_estimate_min_resources, pipeline))
    for name, count, available in zip(fit.RESOURCE_NAMES, needed, usable, strict=True):
        if count > available:
            raise SkipflowError(
                f"at imgsz {pipeline.image_size} with {NARROW_BITS[0]}-bit weights, the detector "
                f"needs about {count:,.0f} {name}, and a {BOARD} has {available:,.0f} available; "
                "lower --imgsz, or pass a smaller model"
            )
    spare_bytes = _MEMORY_EFFICIENCY * _BRAM_BYTES * (usable.bram36 - needed[2])
    return sum(pipeline.model.all_layers.values()) * NARROW_BITS[0] / 8 + spare_bytes


def _estimate_min_resources(pipeline: SmpqPipeline) -> tuple[float, ...]:
    """Model the smallest design with the narrowest weights. One image suffices for its ranges."""
    model, ((images, _),) = pipeline.model, pipeline.create_batches(pipeline.dataset.train[:1])
    ranges = observers.observe_ranges(model.network, [images]) | {INPUT_NAME: (0, 1)}
    bits = dict.fromkeys(model.all_layers, NARROW_BITS[0])
    network = quantize_network(model.network, bits, ranges, model.get_output_ranges(ranges))
    pack_head(qonnx_model := model.export_qonnx(network, pipeline.image_size), model)
    with tempfile.TemporaryDirectory() as directory:
        onnx.save(qonnx_model, path := Path(directory, QONNX_FILE))
        graph = lower_model(path)
    layer_name = "the input"
    for node in graph.nodes:
        if isinstance(node.op, Host):
            raise SkipflowError(
                f"target is 'fpga', but no kernel computes the {node.origins[-1].op_type} after "
                f"{layer_name} (attention, as in YOLO11, is not supported); use --target cpu"
            )
        layer_name = node.name if node.name in model.all_layers else layer_name
    (segment,) = Design((graph,), BOARD, "value", (Segment(1, len(graph.nodes) - 1, ()),)).networks
    return fit.estimate_min_resources(segment)


def export_packed_qonnx(pipeline: SmpqPipeline, method: Method) -> Path:
    """Return the QONNX file of `method`, with `pack_head` applied."""
    qonnx_path = pipeline.export_qonnx(method)

    def pack_model() -> bytes:
        pack_head(model := onnx.load(qonnx_path, "protobuf"), pipeline.model)
        return model.SerializeToString()

    return pipeline.cache.get_file("packed", pack_model, hash_files([qonnx_path]))


def compile_detector(
    pipeline: SmpqPipeline, qonnx_path: Path, progress: ProgressCallback
) -> Design:
    """Plan the smallest design that reaches `fps` one frame at a time, as the driver runs it.

    If `fps` is not specified and its default is out of reach, the result is the fastest design.

    Raises:
        SkipflowError: The design does not fit the board, or cannot reach a specified `fps`.
    """
    frames, fps = pipeline.load_sample_frames("train"), pipeline.config.fps
    path = pipeline.cache.get_path("design", hash_files([qonnx_path]), fps)
    with suppress(SkipflowError):  # a missing or damaged entry is compiled again
        return load_design(path)
    try:
        design = compile_model(
            qonnx_path,
            frames,
            board=BOARD,
            architecture="dataflow",
            fps=fps or DEFAULT_FPS,
            overlap=False,
            progress=progress,
        )
    except FrameRateError as error:
        if fps or not error.design:
            raise
        design = error.design
    shutil.rmtree(path, ignore_errors=True)
    save_design(design, path, hdl=False)
    return design


def validate_design(pipeline: SmpqPipeline, method: Method, design: Design) -> ValidationStats:
    """Score the design's own outputs on `val`, with the golden model and the host's decoder."""
    head = load_detector(qonnx_path := export_packed_qonnx(pipeline, method)).head

    def predict(images: torch.Tensor) -> torch.Tensor:
        assert head is not None
        frames = (255 * images).round().byte().cpu().numpy()
        outputs = (run_frame(design, frame, "cpu")[0] for frame in frames)
        return torch.from_numpy(np.stack([head.decode(output, 0) for output in outputs])).float()

    return pipeline.validate(qonnx_path, "the design", create_predictor=lambda _path: predict)


def describe_design(pipeline: SmpqPipeline, design: Design) -> dict[str, Any]:
    """Return the `design` key of report.json."""
    summary = asdict(summarize_design(design))
    macs = count_macs(design, pipeline.load_sample_frames("val", _DENSITY_FRAME_COUNT))
    figures = {key: summary[key] for key in _SUMMARY_KEYS}
    return figures | {"nonzero_share": macs.nonzero / macs.dense}
