"""Chooses a testbench's frames, and encodes them and the golden model's results as beats."""

import math
from collections.abc import Sequence

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.bits import pack_rows
from skipflow.hardware.layer import Tensor
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.streams import OutputStream, encode_frame_headers
from skipflow.ir.integers import Shape
from skipflow.runtime.selftest import choose_frame_shapes, generate_pattern_tensors

# Each bank gets textured frames until it has this many output values, within the two limits.
_TARGET_OUTPUT_COUNT = 4096
_MAX_TEXTURED_FRAMES, _MAX_TEXTURED_MACS = 12, 200_000_000


def generate_test_frames(network: Network, is_fixed_size: bool) -> list[Frame]:
    """Generate frames that multiply every weight, in every bank.

    Args:
        network: The accelerator's layers.
        is_fixed_size: Whether the accelerator accepts only its largest frame size.

    Returns:
        For each bank: a frame of uniform noise, textured frames, and a sparse, an extreme-valued
        and an empty frame. They include the largest width, the largest height and the least size.
    """
    rng, sizes = np.random.default_rng(0), choose_frame_shapes(network, is_fixed_size)
    wide, smallest, tall = sizes if len(sizes) > 1 else sizes * 3
    patterns = (("full", wide), ("sparse", tall), ("extreme", wide), ("empty", smallest))
    frames = []
    for bank in range(network.layers[0].bank_count):
        for pattern, shapes in patterns:
            frames.append(Frame(generate_pattern_tensors(network, shapes, pattern, rng), bank))
        for _ in range(_count_textured_frames(network, wide)):
            pairs = zip(network.inputs, wide, strict=True)
            frames.append(Frame(tuple(_generate_texture(*pair, rng) for pair in pairs), bank))
    return frames


def _count_textured_frames(network: Network, input_shapes: Sequence[Shape]) -> int:
    shapes = network.infer_shapes(input_shapes)
    output_count = sum(math.prod(shapes[tensor.name]) for tensor in network.outputs)
    mac_count = sum(
        layer.op.weights.size * math.prod(shapes[layer.output_name][1:])
        for layer in network.conv_layers
    )
    counts = (_TARGET_OUTPUT_COUNT // output_count, _MAX_TEXTURED_MACS // max(1, mac_count))
    return max(1, min(*counts, _MAX_TEXTURED_FRAMES))


def _generate_texture(tensor: Tensor, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Return noise on constant blocks. Uniform noise can saturate a network trained on photos."""
    channels, height, width = shape
    block_size, (low, high) = rng.integers(2, 9), (tensor.value_range.low, tensor.value_range.high)
    blocks = rng.uniform(low, high, (channels, -(-height // block_size), -(-width // block_size)))
    values = blocks.repeat(block_size, 1).repeat(block_size, 2)[:, :height, :width]
    values = values + rng.normal(0, (high - low) * rng.uniform(0.02, 0.2), shape)
    return np.clip(np.rint(values), low, high).astype(tensor.value_range.dtype)


def encode_vectors(accelerator: Accelerator, frames: Sequence[Frame]) -> dict[str, np.ndarray]:
    """Encode frames as input beats, and the golden model's results as the expected output beats.

    Args:
        accelerator: The accelerator.
        frames: The input frames.

    Returns:
        For each port, an array with one row of bytes per beat. Padding channels are zero.
    """
    beats = {}
    for source in accelerator.input_streams:
        inputs = [(tensors[source.port_index], bank) for tensors, bank in frames]
        if source.frame_port in accelerator.input_ports:
            beats[source.frame_port] = encode_frame_headers(inputs)
        beats[source.port] = np.concatenate([source.encode(tensor) for tensor, _ in inputs])
    by_output = zip(*map(accelerator.network, frames), strict=True)
    for sink, results in zip(accelerator.output_streams, by_output, strict=True):
        beats[sink.port] = np.concatenate([_encode_result(sink, result) for result in results])
    return beats


def _encode_result(stream: OutputStream, values: np.ndarray) -> np.ndarray:
    pixels = values.reshape(len(values), -1).T
    padding = stream.pixel_beats * stream.beat_channels - len(values)
    rows = np.pad(pixels, ((0, 0), (0, padding))).reshape(-1, stream.beat_channels)
    return pack_rows(rows, stream.tensor.value_range.bits)
