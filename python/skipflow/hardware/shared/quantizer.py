"""What the output unit does to a layer's sums."""

from dataclasses import dataclass, replace

import numpy as np

from skipflow.hardware.shared.instructions import FRACTION_BITS, TABLE_SIZE
from skipflow.ir.integers import IntRange
from skipflow.ir.op import Activation
from skipflow.ir.records import stored_record


@stored_record("EngineQuantizer")
@dataclass(frozen=True, eq=False)
class Quantizer:
    """An activation, as a quotient from 0 to 255 in each channel and a table for all channels.

    Attributes:
        params: [channel, (offset, step, tie, flip)] of sf_requant_unit, or one row for all.
        levels: The output for each quotient.
        gains: [operand, channel]. If set, they replace the gains of the layer's Add.
    """

    params: np.ndarray
    levels: np.ndarray
    gains: np.ndarray | None = None

    @classmethod
    def for_range(cls, value_range: IntRange) -> "Quantizer":
        """Return the quantizer that outputs the sums themselves, which must be narrow."""
        origin = get_origin(value_range)
        params = np.array([[-origin << FRACTION_BITS, 1 << FRACTION_BITS, 0, 0]])
        return cls(params, np.arange(origin, origin + TABLE_SIZE))

    def append_lookup(self, activation: Activation, channel_count: int) -> "Quantizer | None":
        """Return this quantizer followed by `activation`, if that is equal in all channels."""
        input_range: IntRange = activation.input_range  # type: ignore[attr-defined]
        inputs = self.levels.clip(input_range.low, input_range.high)
        rows = activation(np.tile(inputs, (channel_count, 1, 1)))[:, 0]
        return replace(self, levels=rows[0].astype(np.int64)) if (rows == rows[0]).all() else None


def compute_quotients(sums: np.ndarray, params: np.ndarray) -> np.ndarray:
    """Return the outputs of sf_requant_unit. The last axis of `params` is that of a Quantizer."""
    offset, step, tie, flip = np.moveaxis(params, -1, 0)
    dividends = ((sums ^ -flip) << FRACTION_BITS) + offset
    quotients, remainders = np.divmod(dividends, np.maximum(step, 1))
    quotients -= quotients & (remainders < tie)  # an odd quotient starts later
    # A channel that only pads a unit has a step of 0.
    return np.where(step == 0, TABLE_SIZE - 1, quotients.clip(0, TABLE_SIZE - 1))


def is_narrow(value_range: IntRange) -> bool:
    """Return whether the activation memory can hold values of `value_range` in one byte."""
    return value_range.high - value_range.low < TABLE_SIZE


def get_origin(value_range: IntRange) -> int:
    """Return the value of the byte 0 in a narrow tensor."""
    usual = -TABLE_SIZE // 2 if value_range.signed else 0
    is_covered = usual <= value_range.low and value_range.high < usual + TABLE_SIZE
    return usual if is_covered else value_range.low
