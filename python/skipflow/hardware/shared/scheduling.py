"""Divides each operation into bands and tiles, and emits their instructions."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.allocation import Allocation, Staging
from skipflow.hardware.shared.assembler import Assembler
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.instructions import Fence, Mode, Run, Store, Tap, Target
from skipflow.hardware.shared.operations import Buffer, EngineLimitError, Group, Operation, Source


class _Placement(NamedTuple):
    """The rows of a buffer that are on the chip."""

    words: range
    first_row: int


class Scheduler:
    """Emits operations in order.

    Args:
        config: The engine.
        allocation: The addresses of the operations' buffers.
        is_dense: Whether to multiply the skip values too.
    """

    def __init__(self, config: EngineConfig, allocation: Allocation, is_dense: bool) -> None:
        self.assembler = Assembler(config)
        self._config, self._allocation, self._is_dense = config, allocation, is_dense
        self._stored_since_fence = set[Buffer]()

    def emit_operation(self, operation: Operation, staging: Staging) -> None:
        """Append the instructions of `operation`, or raise EngineLimitError."""
        spans, output, height = operation.get_row_spans(), operation.output, operation.size[0]
        _check_steps(operation, [*spans])
        if not self._stored_since_fence.isdisjoint(spans):
            self.assembler.instructions.append(Fence())
            self._stored_since_fence.clear()
        table = np.zeros((len(operation.table), self._config.word_bytes), np.uint8)
        table[:, 0] = operation.table
        bands = [*_split_range(range(height), staging.row_count)]
        placements = self._load_band(operation, staging, spans, bands[0], 0)
        for index, rows in enumerate(bands, 1):
            for group in operation.groups:
                for tile in self._list_tiles(operation, group, rows):
                    self._emit_tile(operation, group, table, placements, *tile)
            results = placements[output]
            if index < len(bands):  # the next band loads while this one is computed and stored
                placements = self._load_band(operation, staging, spans, bands[index], index)
            if output in staging.sizes:
                self._store_band(output, results)

    def _load_band(
        self,
        operation: Operation,
        staging: Staging,
        spans: dict[Buffer, range],
        rows: range,
        band_index: int,
    ) -> dict[Buffer, _Placement]:
        """Load the inputs of the block rows `rows`, and return where every buffer's rows are."""
        on_chip, placements = self._allocation.on_chip, {}
        address, stride = on_chip.get(operation, 0), operation.strides[0]
        for buffer in (*spans, operation.output):
            if buffer not in staging.sizes:
                words = range(on_chip[buffer], on_chip[buffer] + buffer.word_count)
                placements[buffer] = _Placement(words, 0)
            elif buffer is operation.output:
                first, stop = (operation.block[0] * row for row in (rows.start, rows.stop))
                words = range(address, address + (stop - first) * buffer.row_words)
                placements[buffer] = _Placement(words, first)
            else:
                first = max(0, rows[0] * stride + spans[buffer].start)
                stop = min(buffer.height, rows[-1] * stride + spans[buffer].stop)
                start = address + band_index % staging.copy_count * staging.sizes[buffer]
                words = range(start, start + (stop - first) * buffer.row_words)
                placements[buffer] = _Placement(words, first)
                address += staging.copy_count * staging.sizes[buffer]
                if words:  # a band may lie entirely in the padding
                    source = self._allocation.in_workspace[buffer] + first * buffer.row_words
                    self.assembler.load_activations(source, words)
        return placements

    def _store_band(self, buffer: Buffer, placement: _Placement) -> None:
        units = self._config.word_units
        offset = self._allocation.in_workspace[buffer] + placement.first_row * buffer.row_words
        for words in _split_range(placement.words, instructions.MAX_RUN_WIDTH):
            address = offset + words.start - placement.words.start
            self.assembler.instructions.append(Store(address, len(words) - 1))
            tap = Tap(words.start * units, units, 0, 0, 0, 0, len(words) * units, units, 0)
            self.assembler.add_run(Run(Mode.STORE, last_x=len(words) - 1), [tap], [words], [])
        self._stored_since_fence.add(buffer)

    def _list_tiles(
        self, operation: Operation, group: Group, rows: range
    ) -> list[tuple[range, range]]:
        """Return the rows and columns of each tile. Partial sums limit a tile's pixels."""
        width = min(operation.size[1], instructions.MAX_RUN_WIDTH)
        height = instructions.MAX_RUN_HEIGHT
        if len(group.passes) > 1:
            beats = 1 if 2 * group.unit_count <= self._config.word_units else 2
            max_pixels = self._config.sum_depth // beats
            width, height = min(width, max_pixels), min(height, max(1, max_pixels // width))
        return [*product(_split_range(rows, height), _split_range(range(operation.size[1]), width))]

    def _emit_tile(
        self,
        operation: Operation,
        group: Group,
        table: np.ndarray,
        placements: dict[Buffer, _Placement],
        rows: range,
        columns: range,
    ) -> None:
        output, (block_height, block_width) = operation.output, operation.block
        x_step, row_units = block_width * output.pixel_units, output.row_words * output.word_units
        address = _get_row_address(output, placements[output], rows[0] * block_height + group.dy)
        run = Run(
            operation.mode,
            is_dense=self._is_dense,
            last_x=len(columns) - 1,
            last_y=len(rows) - 1,
            plane=group.plane,
            unit_count=group.unit_count,
            address=address + columns[0] * x_step + group.unit_offset,
            x_step=x_step,
            y_step=block_height * row_units,
        )
        for index, (sources, weights, shifts) in enumerate(group.passes):
            if operation.mode == Mode.MATRIX:
                weight_address = self.assembler.load_constants(Target.WEIGHTS, weights)
            else:
                gain_address = self.assembler.load_constants(Target.GAINS, weights)
                unused_count = len(sources) - len(weights) // instructions.GAIN_WORDS
                weight_address = gain_address // instructions.GAIN_WORDS - unused_count
            run = run._replace(weight_address=weight_address, accumulates=index > 0, shifts=shifts)
            if index == len(group.passes) - 1:
                if group.requants is not None:
                    slot_address = self.assembler.load_constants(Target.REQUANTS, group.requants)
                    run = run._replace(requant_slot=slot_address // instructions.REQUANT_WORDS)
                self.assembler.load_constants(Target.TABLE, table)
                run = run._replace(is_final=True)
            taps = [
                _build_tap(item, operation, placements[item.buffer], rows, columns)
                for item in sources
            ]
            reads = [*{placements[source.buffer].words for source in sources}]
            self.assembler.add_run(run, taps, reads, [placements[output].words] * run.is_final)


def _build_tap(
    source: Source, operation: Operation, placement: _Placement, rows: range, columns: range
) -> Tap:
    buffer, (y_stride, x_stride) = source.buffer, operation.strides
    row, x_step = rows[0] * y_stride + source.dy, x_stride * buffer.pixel_units
    column = columns[0] * x_step + source.unit_offset
    first_y = max(0, -(row // y_stride))
    last_y = min(len(rows) - 1, (buffer.height - 1 - row) // y_stride)
    return Tap(
        _get_row_address(buffer, placement, row) + column,
        x_step,
        y_stride * buffer.row_words * buffer.word_units,
        *((first_y, last_y) if first_y <= last_y else (1, 0)),
        column,
        buffer.width * buffer.pixel_units,
        source.unit_count,
        source.skip_value,
    )


def _get_row_address(buffer: Buffer, placement: _Placement, row: int) -> int:
    """Return the unit address of `row`, which may be a row of padding."""
    word_address = placement.words.start + (row - placement.first_row) * buffer.row_words
    return word_address * buffer.word_units


def _split_range(items: range, max_size: int) -> Iterator[range]:
    """Yield the fewest parts of at most `max_size` items, with nearly equal sizes."""
    count = -(-len(items) // max_size)
    return (items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count))


def _check_steps(operation: Operation, inputs: list[Buffer]) -> None:
    """Raise EngineLimitError if a row or a step of `operation` exceeds its instruction field."""
    row_units = [buffer.width * buffer.pixel_units for buffer in inputs]
    row_units += [abs(source.unit_offset) for source in operation.iter_sources()]
    if max(row_units) > instructions.MAX_ROW_UNITS:
        limit = 8 * instructions.MAX_ROW_UNITS
        problem = f"a row of its input has {8 * max(row_units):,} bytes, and the limit is {limit:,}"
        raise EngineLimitError(operation.node_name, problem, "lower --max-size")
    steps = [operation.strides[1] * buffer.pixel_units for buffer in inputs]
    step = max(*steps, operation.block[1] * operation.output.pixel_units)
    if step > instructions.MAX_X_STEP and operation.size[1] > 1:
        limit = 8 * instructions.MAX_X_STEP
        problem = f"its channels times its stride are {8 * step:,}, and the limit is {limit:,}"
        raise EngineLimitError(operation.node_name, problem, "use fewer channels")
