"""Any activation, monotonic or not, as a table of the inputs at which its output changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.ir.integers import IntRange
from skipflow.ir.op import Activation
from skipflow.ir.records import stored_record
from skipflow.util.parallel import map_spans

_CELL_COUNT = 2**14  # cells in the golden model's lookup index for one row


@stored_record("Steps", thresholds="edges", output_values="levels")
@dataclass(frozen=True, eq=False)
class ThresholdTable(Activation):
    """Outputs output_values[n], where n is the number of thresholds that the input reaches.

    The tables have one row for each channel, or one row for all channels.
    """

    thresholds: np.ndarray  # [rows, n], ascending
    output_values: np.ndarray  # [rows, n + 1]
    input_range: IntRange
    output_range: IntRange

    def __call__(self, values: np.ndarray) -> np.ndarray:
        result = np.empty(values.shape, self.output_range.dtype)

        def apply_channels(start: int, stop: int) -> None:
            for channel in range(start, stop):
                result[channel] = self._apply_row(channel % len(self.thresholds), values[channel])

        map_spans(apply_channels, len(values), max(1, 50_000 // values[0].size))
        return result

    def _apply_row(self, row: int, values: np.ndarray) -> np.ndarray:
        """Apply table row `row`. Values in an index cell with no threshold need no search."""
        thresholds, outputs = self.thresholds[row], self.output_values[row]
        if values.size < _CELL_COUNT // 8:
            return outputs[np.searchsorted(thresholds, values, "right")]
        first, shift, cells = self._index[row]
        result = cells.take((values.astype(np.int64) - first) >> shift, mode="clip")
        misses = np.flatnonzero(result == np.iinfo(cells.dtype).min)
        result.flat[misses] = outputs[np.searchsorted(thresholds, values.flat[misses], "right")]
        return result

    @cached_property
    def _index(self) -> list[tuple[int, int, np.ndarray]]:
        index = []
        for thresholds, outputs in zip(self.thresholds, self.output_values, strict=True):
            shift = (int(thresholds[-1] - thresholds[0]) // _CELL_COUNT).bit_length()
            starts = np.arange(thresholds[0] - 2**shift, thresholds[-1] + 2**shift + 1, 2**shift)
            cell_limits = [starts, starts + 2**shift - 1]
            low, high = np.searchsorted(thresholds, cell_limits, "right")
            dtype = self.output_range.dtype  # its minimum means a search, even if it is an output
            cells = np.where(low == high, outputs[low].astype(dtype), np.iinfo(dtype).min)
            index.append((int(starts[0]), shift, cells))
        return index
