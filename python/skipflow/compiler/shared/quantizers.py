"""Converts each activation to the engine's requantizer and table, exactly."""

from dataclasses import replace
from itertools import filterfalse

import numpy as np

from skipflow.compiler.frontend.uniform_thresholds import fit_exact_requant
from skipflow.compiler.shared.residual_sums import MAX_GAIN, fit_sum
from skipflow.hardware.layer import Layer
from skipflow.hardware.requant_params import fit_requant_params
from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.operations import EngineLimitError, describe_wide_input
from skipflow.hardware.shared.quantizer import Quantizer, is_narrow
from skipflow.ir.add import Add
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable


def fit_quantizer(layer: Layer, bank: int) -> Quantizer | None:
    """Return the activation of `layer` in `bank`; None if it has none, or is only a lookup.

    Raises:
        EngineLimitError: The engine cannot compute the activation exactly.
    """
    if not layer.activations:
        return None
    activation, channel_count = layer.activations[bank], layer.output.shape[0]
    if not is_narrow(activation.output_range):
        problem = f"its activation has {activation.output_range.bits} bits, and the limit is 8"
        raise EngineLimitError(layer.name, problem, "quantize it to 8 bits or fewer")
    input_range = layer.accumulator_range if layer.ops else layer.first_input.value_range
    identity = Quantizer.for_range(input_range) if is_narrow(input_range) else None
    if lookup := identity and identity.append_lookup(activation, channel_count):
        return lookup if layer.ops else None
    op, values = layer.get_bank_ops(bank)[0], None
    requant = activation if isinstance(activation, Requant) else None
    if isinstance(op, Add):
        for operand_range in filterfalse(is_narrow, op.input_ranges):
            raise describe_wide_input(layer.name, operand_range)
        needs_other_gains = requant is None or np.abs(op.gains).max() > MAX_GAIN
        if needs_other_gains and (fitted := fit_sum(op, activation, channel_count)):
            return fitted
    if requant is None and isinstance(activation, ThresholdTable):
        requant, values = _fit_table(activation)
    if requant is None:
        problem = "the thresholds of its activation are not evenly spaced"
        fix = "quantize the input of the activation function to 8 bits, with one scale"
        raise EngineLimitError(layer.name, problem, fix)
    quantizer = _convert_requant(layer.name, requant)
    levels = quantizer.levels if values is None else values[quantizer.levels]
    return replace(quantizer, levels=levels)


def _convert_requant(node_name: str, op: Requant) -> Quantizer:
    low, high = op.output_range.low, op.output_range.high
    if op.output_range.bits > 8:  # such as -3 to 252; an even shift keeps the direction of ties
        shift = low - low % 2 if high - low + low % 2 < instructions.TABLE_SIZE else None
        if shift is None:
            problem = f"its activation has the range {low} to {high}, which needs 9 bits"
            raise EngineLimitError(node_name, problem, "quantize it to 8 bits or fewer")
        offsets = tuple(offset - shift for offset in op.offsets)
        shifted = replace(op, offsets=offsets, output_range=IntRange(low - shift, high - shift))
        quantizer = _convert_requant(node_name, shifted)
        return replace(quantizer, levels=quantizer.levels + shift)
    fitted = fit_requant_params([op])
    shift = instructions.FRACTION_BITS - fitted.fraction_bits
    _, step_bits, tie_bits, _ = fitted.field_bits
    tie_bits *= any(params.tie for params in fitted.banks[0])
    excess = max(
        -shift, step_bits + shift - instructions.STEP_BITS, tie_bits + shift - instructions.TIE_BITS
    )
    if excess > 0:
        problem = f"its requantizer needs {excess} more bits of precision or range than there are"
        raise EngineLimitError(node_name, problem, "use fewer weight bits")
    params = np.array(fitted.banks[0], np.int64) << np.array([shift, shift, shift, 0])
    first_level = -(2 ** (op.output_range.bits - 1)) if op.output_range.signed else 0
    return Quantizer(params, (first_level + np.arange(instructions.TABLE_SIZE)).clip(low, high))


def _fit_table(table: ThresholdTable) -> tuple[Requant | None, np.ndarray | None]:
    """Return a Requant that equals `table`, or one that gives indices into the returned values."""
    if requant := fit_exact_requant(table):
        return requant, None
    values, indices = np.unique(table.output_values, return_inverse=True)
    index_range = IntRange(0, max(1, len(values) - 1))
    ranks = replace(
        table, output_values=indices.reshape(table.output_values.shape), output_range=index_range
    )
    return fit_exact_requant(ranks), np.append(values, values[-1]).astype(np.int64)
