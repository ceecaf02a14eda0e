"""The integer encodings of a bipolar activation, whose only values are -1 and +1 times a scale.

It takes one bit, as the integers 0 and 1, unless a consumer needs an integer that represents 0.0.
Then it takes two bits, as the integers -1 and +1.
"""

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, Chain, Clamp, Round
from skipflow.compiler.frontend.load import QUANTIZERS
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.ir.integers import IntRange

_BINARY, _TERNARY = IntRange(0, 1), IntRange(-1, 1)
_WINDOW_OPS = ("Conv", "AveragePool", "Im2Col")
_ZERO_PRODUCING_OPS = ("Pad", "Relu", "ConvTranspose")
# The encoding of these ops' inputs does not reach their consumers.
_ENCODING_OPS = (
    *("Conv", "Gemm", "MatMul", "XnorPopcountMatMul", "Shape", "Size"),
    *(*QUANTIZERS, "BipolarQuant", "QuantizeLinear", "MultiThreshold"),
)


def choose_encoding(
    context: NodeContext, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, IntRange]:
    """Return the scale, zero-point and range of the integers of a bipolar quantizer's output."""
    zero_point = context.get_floats(2, 0)
    if requires_zero(context):
        return scale, zero_point, _TERNARY
    return 2 * scale, (zero_point + 1) / 2, _BINARY


def build_chain(
    context: NodeContext, scales: np.ndarray, zero_points: np.ndarray, int_range: IntRange
) -> Chain:
    """Return the functions from a quantizer's input to the integers of `choose_encoding`.

    `scales` and `zero_points` hold that encoding's fraction for each channel.
    """
    ones, step = scales / scales, int_range.high - int_range.low
    # The midpoint of the two integers is the decision boundary. BipolarQuant ignores its scale.
    offsets = zero_points - ones * (int_range.low + int_range.high) / 2
    slopes = ones if context.op_type == "BipolarQuant" else 1 / scales
    return Affine(slopes, offsets), Clamp(-1, 0), Round("FLOOR"), Affine(ones * step, ones)


def requires_zero(context: NodeContext) -> bool:
    """Return whether a node's output reaches an op that inserts 0.0 or multiplies activations."""
    scope, stack, visited = context.scope, [context.node.output[0]], {""}
    while stack:
        for node in scope.consumers[stack.pop()]:
            consumer = NodeContext(scope, node)
            pads = consumer.get_attribute("pads") or consumer.get_attribute("pad_amount", ())
            is_padded = any(pads) and not consumer.get_attribute("pad_value", 0)
            is_padded |= consumer.get_attribute("auto_pad", "").startswith("SAME")
            is_product = node.op_type == "Mul" and not any(map(consumer.is_constant, (0, 1)))
            if is_product or node.op_type in _ZERO_PRODUCING_OPS + _WINDOW_OPS * is_padded:
                return True
            if node.op_type not in _ENCODING_OPS:
                stack += {*node.output} - visited
                visited.update(node.output)
    return False
