"""The hardware of each op: one module an op, with its descriptor and its own kernels.

Importing a module registers its descriptor. The functions here apply descriptors to a whole layer.
"""

import numpy as np

from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.shape_transform import DimensionMap, ShapeTransformKernel
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops import (  # noqa: F401
    activation,
    add,
    conv,
    multiply,
    pool,
    routing,
    selection,
    upsample,
)
from skipflow.hardware.ops.descriptor import build_kernel_chain, get_descriptor  # noqa: F401
from skipflow.hardware.stages import StageWorkload


def build_shape_transform(layer: Layer) -> ShapeTransformKernel:
    """Return the kernel that maps the input frame header of `layer` to its output frame header."""
    pairs = zip(get_descriptor(layer.op).map_dimensions(layer), layer.output.shape[1:], strict=True)
    maps = (DimensionMap(multiply=0, add=1) if size == 1 else mapping for mapping, size in pairs)
    height, width = maps
    return ShapeTransformKernel(height, width, layer.first_input.shape[1:], layer.bank_count)


def compute_workloads(
    layer: Layer, plan: LayerPlan, source: np.ndarray, result: np.ndarray, bank: int
) -> list[StageWorkload]:
    """Return the workload of each stage of `layer`, for first input `source` and its `result`."""
    pixels = np.ones(result.shape[1:], bool)
    return get_descriptor(layer.op).compute_workloads(layer, plan, source, pixels, bank)
