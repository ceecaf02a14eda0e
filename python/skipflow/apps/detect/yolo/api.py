"""`skipflow smpq`: runs the stages, compares the methods, and writes the model and its report."""

import json
import shutil
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from skipflow.apps.detect.config import SmpqSettings
from skipflow.apps.detect.detector import DESIGN_DIRECTORY, QONNX_FILE
from skipflow.apps.detect.smpq import allocation, confusion
from skipflow.apps.detect.smpq.layers import FLOAT_BITS, MAX_INT_BITS
from skipflow.apps.detect.yolo import comparison, fpga_target
from skipflow.apps.detect.yolo.findings import Report, summarize_findings
from skipflow.apps.detect.yolo.html_report import render_report
from skipflow.apps.detect.yolo.methods import BitAllocationResult, allocate_method_bits
from skipflow.apps.detect.yolo.pipeline import SmpqPipeline
from skipflow.design.design import Design
from skipflow.design.directory import check_replaceable
from skipflow.design.store import save_design
from skipflow.util.files import check_distinct, write_atomically, write_json
from skipflow.util.progress import ProgressCallback, ignore_progress

REPORT_VERSION, CACHE_DIRECTORY = 1, "cache"
_ONNX_FILE, _JSON_FILE, _HTML_FILE = "model.onnx", "report.json", "report.html"


def quantize_detector(
    weights: str | PathLike[str],
    data: str | PathLike[str],
    output_directory: str | PathLike[str],
    settings: SmpqSettings = SmpqSettings(),  # noqa: B008 (it is frozen)
    *,
    progress: ProgressCallback = ignore_progress,
) -> Report:
    """Quantize a YOLOv8 detector with SMPQ, and compare the result with other methods.

    Each stage is cached in `output_directory`/cache, so a second call resumes the first.

    Args:
        weights: An Ultralytics checkpoint (.pt).
        data: A data.yaml, MIO-TCD's gt_train.csv, or a directory that contains either.
        output_directory: Receives model.onnx, model.qonnx.onnx, report.json and report.html.
            For the target "fpga", it also receives the compiled design, in design/.
        settings: The options of the run.
        progress: Called with the compiler's current step, its completed units and its total units.

    Returns:
        The contents of report.json.

    Raises:
        SkipflowError: The checkpoint or the dataset is invalid, `settings.budget` is too small,
            fine-tuning diverges, or the detector does not fit the FPGA or reach `settings.fps`.
    """
    weights, data, directory = Path(weights), Path(data), Path(output_directory)
    outputs = [directory / name for name in (_ONNX_FILE, QONNX_FILE, _JSON_FILE, _HTML_FILE)]
    check_distinct([weights, data], outputs)
    if settings.target == "fpga":
        check_replaceable(directory / DESIGN_DIRECTORY)
    pipeline = SmpqPipeline(weights, data, directory / CACHE_DIRECTORY, settings)
    result = allocate_method_bits(pipeline)
    exported, design = result.methods[result.exported], None
    qonnx_path = pipeline.export_qonnx(exported, result.exported)
    if exported.for_fpga:
        qonnx_path = fpga_target.export_packed_qonnx(pipeline, exported)
        design = fpga_target.compile_detector(pipeline, qonnx_path, progress)
    report = _build_report(pipeline, result, design)
    with write_atomically(directory) as staging_directory:
        staging_directory.mkdir()
        shutil.copy(pipeline.export_onnx(exported), staging_directory / _ONNX_FILE)
        shutil.copy(qonnx_path, staging_directory / QONNX_FILE)
        if design:
            save_design(design, staging_directory / DESIGN_DIRECTORY, hdl=False)
        write_json(staging_directory / _JSON_FILE, report)
        html = render_report(report, weights.name)
        (staging_directory / _HTML_FILE).write_text(html, encoding="utf-8", errors="replace")
    return report


def _build_report(
    pipeline: SmpqPipeline, result: BitAllocationResult, design: Design | None
) -> Report:
    """Fine-tune, export and evaluate every method. docs/reference/formats.md describes the keys."""
    config, names, weight_counts = pipeline.config, pipeline.model.names, pipeline.model.all_layers
    critical = confusion.list_critical_classes(result.pairs)
    paths, methods, draws = {}, dict[str, comparison.Metrics](), {}
    for name, method in result.methods.items():
        path = paths[name] = pipeline.export_onnx(method, name)
        if design and method.for_fpga:
            stats = fpga_target.validate_design(pipeline, method, design)
        else:
            stats = pipeline.validate(path, name)
        metrics, draws[name] = comparison.compute_metrics(pipeline, path, stats, critical)
        bits = dict.fromkeys(weight_counts, FLOAT_BITS) | method.bits
        methods[name] = metrics | {"bits": bits, "file": f"{CACHE_DIRECTORY}/{path.name}"}
    for name in ("budget" if config.budget else "smpq", "relu") if "relu" in methods else ():
        if min(methods[name]["bits"].values()) <= MAX_INT_BITS:
            methods[name] |= comparison.estimate_accelerator_cost(pipeline, result.methods[name])
    for name, milliseconds in comparison.measure_latencies(paths, pipeline.image_size).items():
        methods[name]["latency_ms"] = milliseconds

    def describe_pairs(pairs: list[confusion.ClassPair]) -> list[dict[str, object]]:
        return [{"true": names[i], "predicted": names[j], "rate": rate} for i, j, rate in pairs]

    val_matrix = pipeline.validate(paths["fp32"], "fp32").confusion_matrix
    report = {
        "version": REPORT_VERSION,
        "settings": asdict(config) | {"imgsz": pipeline.image_size, "epochs": config.epoch_count},
        "images": {split: len(samples) for split, samples in pipeline.dataset._asdict().items()},
        "names": names,
        "confusion": result.confusion_matrix.tolist(),
        "critical_pairs": describe_pairs(result.pairs),
        "critical_classes": [names[index] for index in sorted(critical)],
        "val_confusion": val_matrix.tolist(),
        "val_pairs": describe_pairs(confusion.find_critical_pairs(val_matrix, config.threshold)),
        "weights": weight_counts,
        "significance": result.significance,
        "alpha": result.alpha,
        "protected": allocation.select_protected_layers(result.significance, result.alpha),
        "exported": result.exported,
        "methods": methods,
        "advantage": comparison.compute_advantages(draws),
        **({"design": fpga_target.describe_design(pipeline, design)} if design else {}),
    }
    return json.loads(json.dumps(report | {"findings": summarize_findings(report)}))
