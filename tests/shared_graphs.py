"""Models and small configurations for the shared engine."""

from pathlib import Path
from unittest import mock

import numpy as np

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.compiler import compile as compile_module
from skipflow.design.inputs import validate_frames
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.interpreter import interpret_program
from tests.random_graphs import FeatureMap, RandomGraph

# Their memories are so small that a graph of a few hundred pixels needs passes, tiles and bands.
TINY = EngineConfig(True, 1, lanes=2, weight_rows=64, sum_depth=32, activation_words=768)
TWO_PORTS = EngineConfig(False, 2, lanes=3, weight_rows=128, sum_depth=16, activation_words=384)


def compile_shared(models, config, calibration=None, **options):
    """Compile for the shared engine, with `config` in place of the boards' configuration."""
    with mock.patch.object(compile_module, "EngineConfig", lambda _double_rate: config):
        return skipflow.compile_model(
            models, calibration, board="kv260", architecture="shared", **options
        )


def list_segment_frames(design, inputs):
    """Return each accelerator with each of its integer frames, for the float frames `inputs`."""
    return [
        pair
        for tensors in validate_frames(design.bank_graphs[0], inputs, "the input")
        for pair in zip(
            design.accelerators, design.iter_accelerator_frames(tensors, 0), strict=True
        )
    ]


def check_programs(design, inputs):
    """Compare the interpreted programs with the golden model, and return the runs' cycles."""
    cycles = 0
    for accelerator, frame in list_segment_frames(design, inputs):
        program, workspace = accelerator.get_frame_program(frame), accelerator.encode_frame(frame)
        cycles += sum(interpret_program(program, workspace))
        pairs = zip(program.read_outputs(workspace), accelerator.network(frame), strict=True)
        for actual, expected in pairs:
            np.testing.assert_array_equal(actual, expected)
    return cycles


class SharedGraph(RandomGraph):
    """A random graph within the engine's limits, with more channels and arbitrary scales."""

    def draw_weight_bits(self):
        return self.choose(2, 4, 8, 8, 8, 12, 16)

    def add_quantizer(self, tensor):
        bits, signed = self.choose(2, 4, 7, 8, 8, 8), self.draw_bool(0.5)
        zero_point = self.choose(0, self.draw_integer(0, 2 ** (bits - 1) - 1) * (1 - 2 * signed))
        scale = 4 / 2**bits * self.choose(1, self.rng.uniform(0.5, 1.5))
        int_range = QuantizerRange(bits, signed, False, zero_point)
        return tensor._replace(name=self.add_quant_node(tensor.name, scale, int_range))

    def add_activation(self, tensor):
        if self.draw_bool(0.3):  # any function of a quantized value is a table
            return super().add_activation(self.add_quantizer(tensor))
        name = self.add_node("Relu", [tensor.name]) if self.draw_bool(0.6) else tensor.name
        return self.add_quantizer(tensor._replace(name=name))

    def add_residual(self, tensor):
        other = self.choose_branch(tensor, lambda other: other.shape == tensor.shape)
        name = self.add_node(self.choose("Add", "Add", "Sub"), [tensor.name, other.name])
        return self.add_activation(tensor._replace(name=name))

    def add_concat(self, tensor):
        other = self.choose_branch(tensor, lambda other: other.shape[0] < 50)
        name = self.add_node("Concat", [tensor.name, other.name], axis=1)
        channels = tensor.shape[0] + other.shape[0]
        return self.add_quantizer(FeatureMap(name, (channels, *tensor.shape[1:])))

    def add_conv(self, tensor, outputs, kernel=1, stride=1, groups=1, bits=8):
        """Add a square convolution that has the usual padding, and no activation."""
        channels, *size = tensor.shape
        with mock.patch.object(self, "draw_weight_bits", lambda: bits):
            weights = self.add_weights((outputs, channels // groups, kernel, kernel))
        bias = self.add_constant(self.rng.integers(-16, 17, outputs) / 32)
        options = {"group": groups, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
        name = self.add_node("Conv", [tensor.name, weights, bias], **options)
        return FeatureMap(name, (outputs, *(-(-length // stride) for length in size)))

    def add_wide_layer(self, tensor):
        outputs = self.choose(8, 16, 24, 40, 70)
        if self.is_1d or np.prod(tensor.shape[1:]) > 200:
            return self.add_conv_layer(tensor)
        tensor = self.add_activation(self.add_conv(tensor, outputs, self.choose(1, 3)))
        if self.draw_bool(0.5):
            stride = self.choose(1, 2)
            tensor = self.add_activation(self.add_conv(tensor, outputs, 3, stride, groups=outputs))
        return tensor

    def get_extra_layers(self):
        return [self.add_wide_layer] * 4


class FeatureGraph(SharedGraph):
    """One of each layer that ResNets, MobileNets and YOLOv8 have, and an unquantized output."""

    def __init__(self, seed=0, size=(10, 12)):
        tensor = self.start_model(seed, size)
        tensor = self.add_byte_quantizer(self.add_conv(tensor, 24, 3, stride=2, bits=16))
        silu = self.add_node("Mul", [tensor.name, self.add_node("Sigmoid", [tensor.name])])
        stem = self.add_byte_quantizer(tensor._replace(name=silu))
        branch = self.add_byte_quantizer(self.add_conv(stem, 24, 3, groups=24), "Relu")
        total = stem._replace(name=self.add_node("Add", [stem.name, branch.name]))
        total = self.add_byte_quantizer(total, "Relu")
        pooled = self.add_node("MaxPool", [total.name], kernel_shape=[3, 3], pads=[1] * 4)
        joined = self.add_node("Concat", [total.name, pooled], axis=1)
        tensor = self.add_conv(FeatureMap(joined, (48, *total.shape[1:])), 40, 3, stride=2)
        tensor = self.add_byte_quantizer(tensor, "Relu")
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        name = self.add_node(
            "Resize", [tensor.name, "", self.add_constant([1, 1, 2, 2])], **options
        )
        head = self.add_conv(tensor._replace(name=name), 5, bits=16)
        mean = tensor._replace(name=self.add_node("GlobalAveragePool", [tensor.name]))
        vector = self.add_node("Flatten", [self.add_byte_quantizer(mean).name])
        scores = self.add_node("Gemm", [vector, self.add_weights((10, 40))], transB=1)
        self.outputs = [head.name, self.add_byte_quantizer(FeatureMap(scores, ())).name]

    def start_model(self, seed, size):
        """Return the quantized input of an empty model."""
        self.rng, self.is_1d, self.inputs = np.random.default_rng(seed), False, ["x"]
        ModelBuilder.__init__(self, (1, 3, *size))
        return self.add_byte_quantizer(FeatureMap("x", (3, *size)))

    def add_byte_quantizer(self, tensor, op_type=""):
        name = self.add_node(op_type, [tensor.name]) if op_type else tensor.name
        int_range = QuantizerRange(8, True, False, -128 if op_type else self.draw_integer(-40, 0))
        scale = self.rng.uniform(0.02, 0.04)
        return tensor._replace(name=self.add_quant_node(name, scale, int_range))

    def generate_frames(self, count=2):
        values = self.rng.normal(0, 1.5, (count, *self.shape[1:]))
        return {"x": np.float32(values * (self.rng.random(values.shape) < 0.7))}


def compile_graph(graph, directory: Path, config, **options):
    return compile_shared(graph.write(directory / "graph.onnx"), config, **options)
