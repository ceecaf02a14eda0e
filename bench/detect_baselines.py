"""SMPQ's baselines: ONNX Runtime's static INT8 and NNCF's accuracy-aware quantization.

Both start from SMPQ's FP32 file. As in SMPQ, the head stays in FP32, so the file sizes are
comparable, and only the `train` split is used.
"""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from skipflow.apps.detect.yolo import scoring
from skipflow.apps.detect.yolo.model import INPUT_NAME
from skipflow.apps.detect.yolo.pipeline import SmpqPipeline
from skipflow.apps.detect.yolo.samples import Sample

_IMAGE_COUNT = 300  # NNCF's default, for both calibration and validation
_Feed = dict[str, np.ndarray]  # the inputs of one ONNX Runtime call


def _load_feeds(pipeline: SmpqPipeline, samples: list[Sample]) -> list[_Feed]:
    images = (
        image for batch, _ in pipeline.create_batches(samples, square=True) for image in batch
    )
    return [{INPUT_NAME: image[None].cpu().contiguous().numpy()} for image in images]


def _list_head_nodes(pipeline: SmpqPipeline, model: onnx.ModelProto) -> list[str]:
    """Return the names of the head's convolutions and of all nodes downstream of them."""
    head_layers = pipeline.model.all_layers.keys() - pipeline.model.body.keys()
    names, head_tensors = [], set[str]()
    for node in model.graph.node:
        if node.name in head_layers or head_tensors.intersection(node.input):
            names.append(node.name)
            head_tensors.update(node.output)
    return names


def quantize_with_onnx_runtime(pipeline: SmpqPipeline, fp32_path: Path) -> bytes:
    """The weights are unsigned, as ONNX Runtime's documentation advises to avoid overflow."""
    feeds = iter(_load_feeds(pipeline, pipeline.shuffle_split("train")[:_IMAGE_COUNT]))

    class FeedReader(quantization.CalibrationDataReader):
        def get_next(self) -> _Feed | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as directory:
        quantization.quantize_static(
            model := onnx.load(fp32_path),
            output_path := Path(directory, "model.onnx"),
            FeedReader(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=_list_head_nodes(pipeline, model),
        )
        return output_path.read_bytes()


def quantize_with_nncf(pipeline: SmpqPipeline, fp32_path: Path) -> bytes:
    """NNCF reverts layers to FP32 until the mAP50 drop is within SMPQ's tolerance of 1.4%."""
    os.environ["NNCF_CI"] = "1"  # disables NNCF's telemetry
    import nncf

    samples = pipeline.shuffle_split("train")
    validation_samples = samples[_IMAGE_COUNT : 2 * _IMAGE_COUNT] or samples

    def compute_map50(model: onnx.ModelProto, pairs: Iterable[tuple]) -> tuple[float, None]:
        batches = pipeline.create_batches([sample for sample, _ in pairs], square=True)
        contents, names = model.SerializeToString(), pipeline.model.names
        stats = scoring.collect_validation_stats(
            scoring.create_session(contents), batches, names, "NNCF"
        )
        return float(scoring.compute_scores(stats).map50), None

    pairs = [(sample, *_load_feeds(pipeline, [sample])) for sample in validation_samples]
    return nncf.quantize_with_accuracy_control(
        model := onnx.load(fp32_path),
        nncf.Dataset(_load_feeds(pipeline, samples[:_IMAGE_COUNT])),
        nncf.Dataset(pairs, lambda pair: pair[1]),
        compute_map50,
        max_drop=0.014,
        drop_type=nncf.DropType.RELATIVE,
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(names=_list_head_nodes(pipeline, model), validate=False),
    ).SerializeToString()


#: Each function returns the quantized ONNX file's contents.
BASELINES = {"onnx_runtime": quantize_with_onnx_runtime, "nncf_accuracy_aware": quantize_with_nncf}
