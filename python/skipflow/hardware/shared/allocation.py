"""Places each buffer in the activation memory or, if it does not fit there, in DDR."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from skipflow.hardware.shared.config import EngineConfig, round_up_to_blocks
from skipflow.hardware.shared.operations import Buffer, EngineLimitError, Operation

_BAND_PIXELS = 512  # enough to hide the time of loading weights, and of each band's barrier
_BAND_HALOS = 4  # a band has at least this many times the rows that its neighbour loads too


class Staging(NamedTuple):
    """The on-chip space through which an operation reads and writes DDR, in bands of rows."""

    row_count: int  # of blocks, in a band
    copy_count: int  # of the input bands; with 2, a band loads while the previous one is computed
    sizes: dict[Buffer, int]  # the words of one band of each of its buffers in DDR
    word_count: int


class Allocation(NamedTuple):
    """Addresses, in words."""

    on_chip: dict[Hashable, int]  # of each buffer, and of each operation's staging space
    in_workspace: dict[Hashable, int]  # of the other buffers
    stagings: list[Staging]  # one for each operation
    workspace_words: int


class _Request(NamedTuple):
    word_count: int
    first: int  # the indices of the operations during which it is live
    last: int


def allocate_buffers(
    config: EngineConfig,
    operations: Sequence[Operation],
    inputs: Collection[Buffer],
    outputs: Collection[Buffer],
) -> Allocation:
    """Keep buffers on the chip, except `inputs`, `outputs`, and the largest where space runs out.

    Raises:
        EngineLimitError: The rows under one window of an operation exceed the activation memory.
    """
    spans = [operation.get_row_spans() for operation in operations]
    lifetimes = {buffer: _Request(buffer.word_count, -1, -1) for buffer in inputs}
    for index, operation in enumerate(operations):
        lifetimes[operation.output] = _Request(operation.output.word_count, index, index)
        lifetimes |= {buffer: lifetimes[buffer]._replace(last=index) for buffer in spans[index]}
    lifetimes |= {buffer: lifetimes[buffer]._replace(last=len(operations)) for buffer in outputs}
    spilled, capacity = {*inputs, *outputs}, config.activation_words
    spilled |= {buffer for buffer in lifetimes if buffer.word_count > capacity}
    while True:
        stagings = [
            _plan_staging(*pair, spilled, capacity) for pair in zip(operations, spans, strict=True)
        ]
        resident = {buffer: item for buffer, item in lifetimes.items() if buffer not in spilled}
        requests: dict[Hashable, _Request] = {
            operation: _Request(staging.word_count, index, index)
            for index, (operation, staging) in enumerate(zip(operations, stagings, strict=True))
            if staging.word_count
        }
        requests |= resident.items()
        addresses, failed = _place_requests(requests, capacity)
        if failed is None:
            break
        conflicts = (buffer for buffer, item in resident.items() if _do_overlap(item, failed))
        spilled.add(max(conflicts, key=lambda buffer: resident[buffer].word_count))
    in_ddr: dict[Hashable, _Request] = {
        buffer: item._replace(word_count=round_up_to_blocks(item.word_count))
        for buffer, item in lifetimes.items()
        if buffer in spilled
    }
    in_workspace, _ = _place_requests(in_ddr, sum(item.word_count for item in in_ddr.values()))
    size = max(address + in_ddr[buffer].word_count for buffer, address in in_workspace.items())
    return Allocation(addresses, in_workspace, stagings, size)


def _plan_staging(
    operation: Operation, spans: Mapping[Buffer, range], spilled: Collection[Buffer], capacity: int
) -> Staging:
    """Return the preferred bands of `operation`, or smaller ones if those exceed `capacity`."""
    (height, width), stride, output = operation.size, operation.strides[0], operation.output
    spans = {buffer: span for buffer, span in spans.items() if buffer in spilled}
    if not spans and output not in spilled:
        return Staging(height, 1, {}, 0)
    halo = max((len(span) - stride for span in spans.values()), default=0)
    row_count = min(height, max(1, _BAND_PIXELS // width, _BAND_HALOS * halo // stride))
    while True:
        sizes = {
            buffer: min(buffer.height, (row_count - 1) * stride + len(span)) * buffer.row_words
            for buffer, span in spans.items()
        }
        output_words = row_count * operation.block[0] * output.row_words * (output in spilled)
        for copy_count in (2, 1) if row_count < height else (1,):
            if (total := copy_count * sum(sizes.values()) + output_words) <= capacity:
                sizes |= {output: output_words} if output_words else {}
                return Staging(row_count, copy_count, sizes, total)
        if row_count == 1:
            word_bytes = 8 * output.word_units
            problem = (
                f"one row of its windows needs {total * word_bytes:,} bytes, and the activation "
                f"memory has {capacity * word_bytes:,}"
            )
            raise EngineLimitError(operation.node_name, problem, "lower --max-size")
        row_count //= 2


def _place_requests(
    requests: Mapping[Hashable, _Request], capacity: int
) -> tuple[dict[Hashable, int], _Request | None]:
    """Give each request the lowest free address, largest first, until one exceeds `capacity`."""
    addresses: dict[Hashable, int] = {}
    live: dict[int, list[tuple[int, int]]] = {}  # the ranges in use during each operation
    for key, request in sorted(requests.items(), key=lambda item: -item[1].word_count):
        times, address = range(request.first, request.last + 1), 0
        for start, stop in sorted({item for time in times for item in live.get(time, ())}):
            if address + request.word_count > start:
                address = max(address, stop)
        if address + request.word_count > capacity:
            return addresses, request
        addresses[key] = address
        for time in times:
            live.setdefault(time, []).append((address, address + request.word_count))
    return addresses, None


def _do_overlap(first: _Request, second: _Request) -> bool:
    return first.first <= second.last and second.first <= first.last
