"""Casts that change no value."""

import numpy as np
from onnx import TensorProto

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.values import HostQuantizedTensor, LoweredTensor, Unsupported


def _lower_cast(context: NodeContext) -> LoweredTensor | HostQuantizedTensor:
    """Lower a Cast to float32, or a Cast of integers to int32, which follows a ConvInteger."""
    target, host = (
        context.get_attribute("to"),
        context.scope.host_quantized.get(context.get_name(0)),
    )
    if target == TensorProto.FLOAT:
        return host.add_origins(context.origin) if host else context.get_tensor()
    if target == TensorProto.INT32 and not host:
        tensor = context.get_tensor()
        for group in tensor.groups:
            slopes, offsets = group.affine.slopes, group.affine.offsets
            magnitude = max(np.abs(slopes) * group.int_range.magnitude + np.abs(offsets))
            if (slopes % 1).any() or (offsets % 1).any() or magnitude >= 2**31:
                raise Unsupported("its input is not an integer of 32 bits")
        return tensor
    raise Unsupported("its result is not float32")


LOWERINGS = {"Cast": _lower_cast}
