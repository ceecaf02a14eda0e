"""Brevitas' QuantLSTMCell op, which neither ONNX Runtime nor qonnx implements."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_GATES = ("input", "forget", "cell", "output")  # in the order of the weights and biases
#: In the order of the node's last inputs, which are a scale, zero-point and bit width for each.
_QUANTIZERS = (
    *("output", "cell_state", "input_acc", "forget_acc", "cell_acc", "output_acc"),
    *("input_sigmoid", "forget_sigmoid", "cell_tanh", "output_sigmoid", "hidden_state_tanh"),
)
_FIRST_QUANTIZER_INPUT = 15


def run_quant_lstm(
    inputs: Sequence[np.ndarray], attributes: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run one direction of one LSTM layer over a whole sequence, in float32.

    Args:
        inputs: The sequence, the initial hidden and cell states, each gate's input weights, each
            gate's hidden weights, each gate's bias, and the parameters of the quantizers.
        attributes: The node's attributes, by name.

    Returns:
        The hidden state of every step, the last hidden state and the last cell state.
    """
    from qonnx.custom_op.general.intquant import int_quant

    def quantize(name: str, values: np.ndarray) -> np.ndarray:
        start = _FIRST_QUANTIZER_INPUT + 3 * _QUANTIZERS.index(name)
        narrow = attributes.get(f"{name}_narrow", attributes.get(f"{name}_narrow_range"))
        signed, mode = attributes[f"{name}_signed"], attributes[f"{name}_rounding_mode"].decode()
        result = int_quant(values, *inputs[start : start + 3], signed, narrow, mode)
        return np.asarray(result, np.float32)

    def compute_gate(gate: str, step: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        input_weights, hidden_weights, bias = inputs[3 + _GATES.index(gate) :: len(_GATES)][:3]
        sums = quantize(f"{gate}_acc", step @ input_weights.T + hidden @ hidden_weights.T + bias)
        if gate == "cell":
            return quantize("cell_tanh", np.tanh(sums))
        return quantize(f"{gate}_sigmoid", np.exp(-np.logaddexp(0, -sums)))

    sequence, hidden, cell = inputs[:3]
    time_axis, order = attributes["batch_first"], -1 if attributes["reverse_input"] else 1
    outputs = []
    for step in np.moveaxis(sequence, time_axis, 0)[::order]:
        input_gate = compute_gate("input", step, hidden)
        if attributes["cifg"]:  # the input and forget gates are coupled
            forget_gate = quantize("input_sigmoid", np.ones_like(input_gate)) - input_gate
        else:
            forget_gate = compute_gate("forget", step, hidden)
        update = quantize("cell_state", input_gate * compute_gate("cell", step, hidden))
        cell = quantize("cell_state", quantize("cell_state", forget_gate * cell) + update)
        activation = quantize("hidden_state_tanh", np.tanh(cell))
        hidden = quantize("output", compute_gate("output", step, hidden) * activation)
        outputs.append(hidden)
    return np.stack(outputs[::order], time_axis), hidden, cell
