"""The lowering function of each ONNX op type.

A lowering function receives a `NodeContext`, and returns the node's output tensor, or a list of
them. It raises `Unsupported` to assign the node to the host. To add an op, add it to `LOWERINGS`.
"""

from collections.abc import Callable

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops import (
    arithmetic,
    casts,
    conv,
    conv_transpose,
    layout,
    nonlinear,
    quantizers,
    selection,
    spatial,
    thresholds,
)
from skipflow.compiler.frontend.values import HostQuantizedTensor, LoweredTensor

Lowering = Callable[[NodeContext], LoweredTensor | HostQuantizedTensor | list[LoweredTensor]]

LOWERINGS: dict[str, Lowering] = {}
for _module in (
    arithmetic,
    casts,
    conv,
    conv_transpose,
    layout,
    nonlinear,
    quantizers,
    selection,
    spatial,
    thresholds,
):
    LOWERINGS |= _module.LOWERINGS
