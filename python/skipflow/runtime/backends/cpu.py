"""The golden model as a backend."""

from collections.abc import Sequence

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.layer import Layer
from skipflow.hardware.network import Frame
from skipflow.ir.conv import Conv
from skipflow.ir.requant import Requant
from skipflow.runtime.backends import qlinear

_MIN_QLINEAR_PIXELS = 8_192  # on a smaller frame, creating the session takes longer than it saves


def run_cpu(accelerator: Accelerator, frames: Sequence[Frame]) -> tuple[list, None]:
    """Evaluate an accelerator's network on the CPU.

    Args:
        accelerator: The accelerator to evaluate.
        frames: The integer input frames.

    Returns:
        Each frame's tuple of output tensors, and None as the cycle count.
    """
    return [accelerator.network(frame, _run_layer) for frame in frames], None


def _run_layer(layer: Layer, bank: int, *inputs: np.ndarray) -> np.ndarray:
    match layer.get_bank_ops(bank), inputs:
        case [Conv() as conv, Requant() as requant], [frame]:
            if frame[0].size >= _MIN_QLINEAR_PIXELS and qlinear.is_supported(conv, requant):
                return qlinear.run_qlinear_conv(conv, requant, frame)
    return layer(bank, *inputs)
