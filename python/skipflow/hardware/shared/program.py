"""A program of the engine, and the layout of its two buffers in DDR."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from skipflow.hardware.layer import Tensor
from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.allocation import allocate_buffers
from skipflow.hardware.shared.config import (
    BLOCK_WORDS,
    PORT_BYTES,
    UNIT_BYTES,
    EngineConfig,
    round_up_to_blocks,
)
from skipflow.hardware.shared.instructions import INSTRUCTION_BYTES, End, Instruction, Load
from skipflow.hardware.shared.lowering import LoweredNetwork
from skipflow.hardware.shared.operations import Buffer, EngineLimitError, View
from skipflow.hardware.shared.scheduling import Scheduler


@dataclass(frozen=True, eq=False)
class Program:
    """What the engine runs for each frame of one size and bank.

    Attributes:
        config: The engine.
        instructions: They start at word 0 of the program buffer.
        words: The program buffer, as [word, byte]: the instructions, and then their constants.
        workspace_words: The size of the other buffer, which holds the inputs and the outputs.
        inputs: The input tensors.
        outputs: The output tensors.
        output_tensors: Their shapes and ranges.
        addresses: The word address of each of their buffers, in the workspace.
        layer_starts: The index of each operation's first instruction, with its layer's tensor.
    """

    config: EngineConfig
    instructions: Sequence[Instruction]
    words: np.ndarray
    workspace_words: int
    inputs: Sequence[View]
    outputs: Sequence[View]
    output_tensors: Sequence[Tensor]
    addresses: dict[Buffer, int]
    layer_starts: Sequence[tuple[int, str]]

    @property
    def image(self) -> np.ndarray:
        """The bytes of the program buffer in DDR."""
        return interleave_words(self.words)

    @property
    def workspace_bytes(self) -> int:
        return self.workspace_words * self.config.word_bytes

    def get_byte_range(self, buffer: Buffer) -> slice:
        """Return the whole blocks of the workspace that hold the input or output `buffer`."""
        start, word_bytes = self.addresses[buffer], self.config.word_bytes
        return slice(
            start * word_bytes, (start + round_up_to_blocks(buffer.word_count)) * word_bytes
        )

    def get_output_mask(self) -> np.ndarray:
        """Return a workspace in which the bytes of the outputs are 255, and all others are 0."""
        words = np.zeros((self.workspace_words, self.config.word_bytes), np.uint8)
        for buffer, positions, _ in (item for view in self.outputs for item in view.channels):
            if buffer:
                _view_pixels(words[self.addresses[buffer] :], buffer)[..., positions] = 255
        return interleave_words(words)

    def write_inputs(
        self, workspace: np.ndarray, tensors: Sequence[np.ndarray], fill_values: Sequence[int]
    ) -> None:
        """Write `tensors` to the bytes `workspace`. Unused channels get the `fill_values`."""
        for view, tensor, fill_value in zip(self.inputs, tensors, fill_values, strict=True):
            buffer, _, origin = view.channels[0]
            assert buffer is not None
            shape = round_up_to_blocks(buffer.word_count), self.config.word_bytes
            words = np.full(shape, (fill_value - origin) % 256, np.uint8)
            pixels = _view_pixels(words, buffer)
            for index, plane in enumerate(tensor):  # faster than one transposed assignment
                pixels[..., index] = plane - origin
            workspace[self.get_byte_range(buffer)] = interleave_words(words)

    def read_outputs(self, workspace: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the output tensors in the bytes `workspace`, after the program has run."""
        planes, results = {}, []
        for buffer in list_buffers(self.outputs):
            words = deinterleave_words(workspace[self.get_byte_range(buffer)], self.config)
            planes[buffer] = _view_pixels(words, buffer).transpose(2, 0, 1)
        for (channels, size), tensor in zip(self.outputs, self.output_tensors, strict=True):
            values = np.zeros((len(channels), *size), np.int64)
            for row, (source, positions, origin) in zip(values, channels, strict=True):
                for index, position in enumerate(reversed(positions)):
                    assert source is not None
                    is_sign = index == 0 and len(positions) > 1
                    row[:] = (row << 8) + planes[source][position].view(
                        np.int8 if is_sign else np.uint8
                    )
                row += origin
            results.append(values.reshape(tensor.shape).astype(tensor.value_range.dtype))
        return (*results,)


def build_program(config: EngineConfig, network: LoweredNetwork, is_dense: bool) -> Program:
    """Allocate and schedule `network`. With `is_dense`, the program skips nothing.

    Raises:
        EngineLimitError: An operation exceeds a limit of the engine.
    """
    inputs, outputs = list_buffers(network.inputs), list_buffers(network.outputs)
    allocation = allocate_buffers(config, network.operations, inputs, outputs)
    scheduler, layer_starts = Scheduler(config, allocation, is_dense), []
    assembler = scheduler.assembler
    for operation, staging in zip(network.operations, allocation.stagings, strict=True):
        layer_starts.append((len(assembler.instructions), operation.layer_name))
        scheduler.emit_operation(operation, staging)
    items: list[Instruction] = [*assembler.instructions, End()]
    code_words = -(-len(items) * INSTRUCTION_BYTES // config.word_bytes)
    for index, item in enumerate(items):
        if isinstance(item, Load) and not item.is_workspace:
            items[index] = item._replace(address=item.address + code_words)
    code = b"".join(map(instructions.encode_instruction, items))
    data = code.ljust(code_words * config.word_bytes, b"\0") + b"".join(assembler.constants)
    data += bytes(-len(data) % (BLOCK_WORDS * config.word_bytes))
    words = np.frombuffer(data, np.uint8).reshape(-1, config.word_bytes)
    if (size := max(len(words), allocation.workspace_words)) > instructions.MAX_BUFFER_WORDS:
        largest = max(network.operations, key=lambda operation: operation.output.word_count)
        limit = instructions.MAX_BUFFER_WORDS * config.word_bytes
        problem = f"it needs {size * config.word_bytes:,} bytes of DDR, and the limit is {limit:,}"
        raise EngineLimitError(largest.node_name, problem, "lower --max-size")
    addresses = {buffer: allocation.in_workspace[buffer] for buffer in (*inputs, *outputs)}
    views = network.inputs, network.outputs, network.output_tensors
    return Program(
        config, items, words, allocation.workspace_words, *views, addresses, layer_starts
    )


def list_buffers(views: Iterable[View]) -> list[Buffer]:
    buffers = (channel.buffer for view in views for channel in view.channels)
    return [*dict.fromkeys(filter(None, buffers))]


def interleave_words(words: np.ndarray) -> np.ndarray:
    """Return whole blocks of `words` as they lie in DDR, where each port's beats are contiguous."""
    port_count = words.shape[1] // PORT_BYTES
    return words.reshape(-1, BLOCK_WORDS, port_count, PORT_BYTES).swapaxes(1, 2).ravel()


def deinterleave_words(data: np.ndarray, config: EngineConfig) -> np.ndarray:
    """Return the argument of `interleave_words`, for its result `data`."""
    blocks = data.reshape(-1, config.port_count, BLOCK_WORDS, PORT_BYTES)
    return blocks.swapaxes(1, 2).reshape(-1, config.word_bytes)


def _view_pixels(words: np.ndarray, buffer: Buffer) -> np.ndarray:
    """Return a view of `words` as [row, column, byte]."""
    pixel_bytes = UNIT_BYTES * buffer.pixel_units
    rows = words[: buffer.word_count].reshape(buffer.height, -1)
    return rows[:, : buffer.width * pixel_bytes].reshape(buffer.height, buffer.width, pixel_bytes)
