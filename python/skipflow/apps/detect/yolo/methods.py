"""Defines the quantization methods that a run compares, and allocates each one's bit widths."""

import math
from typing import NamedTuple

import numpy as np

from skipflow.apps.detect.config import PAPER_ALPHA
from skipflow.apps.detect.smpq import allocation
from skipflow.apps.detect.smpq.confusion import ClassPair, find_critical_pairs
from skipflow.apps.detect.smpq.significance import compute_sensitivity
from skipflow.apps.detect.yolo import fpga_target
from skipflow.apps.detect.yolo.pipeline import FP32, Method, SmpqPipeline
from skipflow.util.errors import SkipflowError

MIB = 2**20
#: The default alpha limits the file to this fraction of the FP32 file: the paper's 6.3 MB of 12 MB.
MAX_SIZE_RATIO = 0.525

_MIN_BITS = allocation.BIT_WIDTHS[0]
_BUDGET_IMAGE_FRACTION = 1 / 4  # a loss increase at 4 bits is far above the noise
#: On an FPGA, the default alpha limits the 16-bit layers to this fraction of the weights. They are
#: usually the first layers, which have many more MACs a weight, and a DSP does one such MAC.
MAX_WIDE_FRACTION = 0.005


class BitAllocationResult(NamedTuple):
    """The results of stages 1 to 3."""

    confusion_matrix: np.ndarray
    pairs: list[ClassPair]  # the critical pairs
    significance: dict[str, float]
    alpha: float
    methods: dict[str, Method]
    exported: str  # the name of the method that becomes model.onnx


def allocate_method_bits(pipeline: SmpqPipeline) -> BitAllocationResult:
    """Run stages 1 to 3, and return the bit widths of SMPQ and of each method it is compared with.

    Raises:
        SkipflowError: The size budget is too small even for the narrowest weights, or the detector
            does not fit the FPGA.
    """
    if pipeline.config.target == "fpga":
        return _allocate_fpga_bits(pipeline)
    config, body, all_layers = pipeline.config, pipeline.model.body, pipeline.model.all_layers
    ptq = Method(dict.fromkeys(body, 8), is_tuned=False)
    weight_bytes = _compute_weight_budget(pipeline, config.budget) if config.budget else 0
    confusion_matrix = pipeline.compute_confusion_matrix()
    pairs = find_critical_pairs(confusion_matrix, config.threshold)
    scores, all_image_scores = pipeline.measure_significance(pairs, list(body), 8, config.images)

    def create_method(protected_layers: list[str]) -> Method:
        return Method({name: 8 for name in body if name not in protected_layers})

    if (alpha := config.alpha) is None:
        fp32_size, ptq_size = (pipeline.export_onnx(base).stat().st_size for base in (FP32, ptq))
        max_weights = (MAX_SIZE_RATIO * fp32_size - ptq_size) / 3  # FP32 adds 3 bytes per weight
        alpha = allocation.fit_alpha(scores, body, PAPER_ALPHA, max_weights)
    protected = allocation.select_protected_layers(scores, alpha)
    methods = {"fp32": FP32, "fp32_tuned": Method({}), "ptq": ptq, "qat": create_method([])}
    methods[exported := "smpq"] = create_method(protected)
    if config.controls:
        if config.alpha is None and alpha < PAPER_ALPHA:
            paper_layers = allocation.select_protected_layers(scores, PAPER_ALPHA)
            methods["paper_alpha"] = create_method(paper_layers)
        limit = sum(body[name] for name in protected)  # no control has more FP32 weights than SMPQ
        ranking = list(allocation.compute_cumulative_fractions(all_image_scores))
        methods["all_images"] = create_method(allocation.select_greedily(ranking, body, limit))
        for index in range(config.controls):
            random_layers = allocation.select_randomly(body, limit, (config.seed, index))
            methods[f"random_{index + 1}"] = create_method(random_layers)
    if config.budget:
        image_count = math.ceil(config.images * _BUDGET_IMAGE_FRACTION)
        int4_scores, _ = pipeline.measure_significance(pairs, [*all_layers], _MIN_BITS, image_count)
        bits = allocation.allocate_bits(int4_scores, all_layers, weight_bytes)
        methods[exported := "budget"] = Method(bits)
    if config.relu:
        methods["relu"], exported = methods[exported]._replace(density=config.relu), "relu"
    return BitAllocationResult(confusion_matrix, pairs, scores, alpha, methods, exported)


def _allocate_fpga_bits(pipeline: SmpqPipeline) -> BitAllocationResult:
    """Give the protected layers 16 bits, and share the remaining memory among the others."""
    config, layers, widths = pipeline.config, pipeline.model.all_layers, fpga_target.NARROW_BITS
    byte_count = fpga_target.compute_weight_budget(pipeline)
    confusion_matrix = pipeline.compute_confusion_matrix()
    pairs = find_critical_pairs(confusion_matrix, config.threshold)
    image_count = math.ceil(config.images * _BUDGET_IMAGE_FRACTION)
    probes = pairs, [*layers], widths[0], image_count
    scores, _ = pipeline.measure_significance(*probes)
    sensitivities, _ = pipeline.measure_significance(*probes, compute_sensitivity)
    total = sum(layers.values())
    max_weights = (8 * byte_count - widths[0] * total) / (fpga_target.WIDE_BITS - widths[0])
    if (alpha := config.alpha) is None:
        limit = min(max_weights, MAX_WIDE_FRACTION * total)
        alpha = allocation.fit_alpha(scores, layers, PAPER_ALPHA, limit)
    elif (max_alpha := allocation.fit_alpha(scores, layers, alpha, max_weights)) < alpha:
        cause = f"alpha is {alpha}, but the board has no memory for that many 16-bit weights"
        raise SkipflowError(f"{cause}; choose at most {math.floor(1000 * max_alpha) / 1000}")
    bits = dict.fromkeys(allocation.select_protected_layers(scores, alpha), fpga_target.WIDE_BITS)
    byte_count -= sum(layers[name] * width / 8 for name, width in bits.items())
    narrow_scores = {name: sensitivities[name] for name in layers if name not in bits}
    bits |= allocation.allocate_bits(narrow_scores, layers, byte_count, widths)
    methods = {"fp32": FP32, "smpq": Method(bits, density=config.relu, for_fpga=True)}
    return BitAllocationResult(confusion_matrix, pairs, scores, alpha, methods, "smpq")


def _compute_weight_budget(pipeline: SmpqPipeline, budget_mib: float) -> float:
    """Return the bytes left for weights. The rest of a file is largest at the narrowest width."""
    weight_counts = pipeline.model.all_layers
    narrowest = Method(dict.fromkeys(weight_counts, _MIN_BITS), is_tuned=False)
    # Add 16 bytes per layer, because fine-tuning may separate constants that were equal and merged.
    min_size = pipeline.export_onnx(narrowest).stat().st_size + 16 * len(weight_counts)
    if min_size > budget_mib * MIB:
        cause = f"with {_MIN_BITS}-bit weights, the file needs {min_size / MIB + 0.0005:.3f} MiB"
        raise SkipflowError(f"{cause}, over the budget of {budget_mib:g} MiB; increase --budget")
    return budget_mib * MIB - min_size + sum(weight_counts.values()) * _MIN_BITS / 8
