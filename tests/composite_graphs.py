"""Random graphs of the layers that lower to several ops, or that select channels or pixels."""

import math

import numpy as np
from onnx import numpy_helper

from bench.synthetic import QuantizerRange
from tests.random_graphs import FeatureMap, RandomGraph


class CompositeGraph(RandomGraph):
    """Every layer of it runs on the FPGA."""

    def get_extra_layers(self):
        return [
            self.add_conv_transpose,
            self.add_slice,
            self.add_cropped_skip,
            self.add_channel_pad,
            self.add_shuffle,
            self.add_gather,
            self.add_sum,
            self.add_scaled_concat,
            self.add_product,
        ] * 2

    def create_first_layer(self, tensor):
        self.feature_maps[:] = [*map(self.add_conv_layer, self.feature_maps)]
        return self.choose(*self.get_extra_layers())(self.feature_maps[-1])

    def add_host_op(self, tensor):
        return self.add_conv_layer(tensor)

    def add_integers(self, values):
        return self.add_constant(values, np.int64)

    def add_conv_transpose(self, tensor):
        if math.prod(tensor.shape[1:]) > 150:
            return self.add_slice(tensor)
        axes = []
        for length in tensor.shape[1:][self.is_1d :]:
            kernel, stride = self.draw_integer(1, 5), self.draw_integer(1, 3)
            dilation, output_pad = self.choose(1, 1, 1, 2, 3), self.draw_integer(0, stride - 1)
            size = (length - 1) * stride + (kernel - 1) * dilation + 1 + output_pad
            pads = [self.draw_integer(0, min(kernel + 1, (size - 1) // 2)) for _ in range(2)]
            axes.append((kernel, stride, dilation, output_pad, *pads, size - sum(pads)))
        kernel, strides, dilations, output_pads, pad_begin, pad_end, size = zip(*axes, strict=True)
        channels = tensor.shape[0]
        groups = self.choose(1, *(n for n in range(1, channels + 1) if channels % n == 0))
        shape = (channels, self.draw_integer(1, 4 if groups == 1 else 2), *kernel)
        bits, outputs = self.draw_weight_bits(), groups * shape[1]
        scales = self.rng.choice([1, 0.5, -1], (shape[1], *[1] * len(kernel))) / 2**bits
        values = self.add_constant(self.rng.normal(0, 2**bits / 4, shape) * scales)
        weights = self.add_quant_node(values, scales, QuantizerRange(bits, True, False))
        bias = [self.add_constant(self.rng.integers(-16, 17, outputs) / 32)] * self.draw_bool(0.7)
        name = self.add_node(
            "ConvTranspose",
            [tensor.name, weights, *bias],
            group=groups,
            strides=strides,
            dilations=dilations,
            pads=pad_begin + pad_end,
            output_padding=output_pads,
        )
        result = FeatureMap(name, (outputs, *(1, *size)[-2:]))
        if self.draw_bool(0.2):
            self.outputs.append(name)
        return self.add_activation(result)

    def add_slice(self, tensor):
        """Slice any of the axes, before or after a quantizer."""
        is_quantized = self.draw_bool(0.6)
        tensor = tensor if is_quantized else self.add_convolution(tensor)
        shape, rows = list(tensor.shape), []
        for axis, index in enumerate((0, 2) if self.is_1d else (0, 1, 2), 1):
            length = shape[index]
            start = self.draw_integer(0, (length - 1) // 2)
            stop, step = self.draw_integer(length // 2 + 1, length), self.choose(1, 1, 2, 3)
            end = self.choose(stop, stop - length or 2**40, stop - length or 2**40)
            if self.draw_bool(0.7) or (not rows and index == 2):
                rows.append((start, end, axis, step))
                shape[index] = len(range(start, stop, step))
        name = self.add_node("Slice", [tensor.name, *map(self.add_integers, np.transpose(rows))])
        result = FeatureMap(name, tuple(shape))
        return result if is_quantized else self.add_activation(result)

    def add_cropped_skip(self, tensor):
        """Add an unpadded convolution to any crop of its input, as in the original U-Net."""
        channels, size = tensor.shape[0], np.array(tensor.shape[1:][self.is_1d :])
        kernel = self.rng.integers(1, np.minimum(size, 4) + 1)
        starts, axes = self.rng.integers(0, kernel), 2 + np.arange(len(size))
        bounds = map(self.add_integers, (starts, starts + size - kernel + 1, axes))
        cropped = self.add_node("Slice", [tensor.name, *bounds])
        name = self.add_node("Conv", [tensor.name, self.add_weights((channels, channels, *kernel))])
        shape = (channels, *(1, *(size - kernel + 1).tolist())[-2:])
        return self.add_activation(FeatureMap(self.add_node("Add", [name, cropped]), shape))

    def add_channel_pad(self, tensor):
        pads = np.zeros((2, 4 - self.is_1d), int)
        pads[:, 1] = self.choose((0, 2), (1, 0), (2, 1))
        value = self.add_constant(self.choose(0, 0, 0.25, -100))
        name = self.add_node("Pad", [tensor.name, self.add_integers(pads.ravel()), value])
        shape = (tensor.shape[0] + int(pads.sum()), *tensor.shape[1:])
        self.feature_maps.append(self.add_quantizer(FeatureMap(name, shape)))
        return self.add_residual(self.feature_maps[-1])

    def add_shuffle(self, tensor):
        """Add a channel shuffle, or a pixel shuffle, as PyTorch exports them."""
        groups, channels = self.draw_integer(2, 3), self.draw_integer(2, 3)
        size = tensor.shape[1:][self.is_1d :]
        shape = (groups * channels, *tensor.shape[1:])
        split, permutation = (1, groups, channels, *size), (0, 2, 1, 3, 4)[: 3 + len(size)]
        if not self.is_1d and math.prod(size) < 100 and self.draw_bool(0.3):
            split, permutation = (1, channels, 2, 2, *size), (0, 1, 4, 2, 5, 3)
            shape = (channels, 2 * size[0], 2 * size[1])
        source = self.add_activation(self.add_convolution(tensor, math.prod(split[: -len(size)])))
        name = self.add_node("Reshape", [source.name, self.add_integers(split)])
        name = self.add_node("Transpose", [name], perm=permutation)
        merged = self.add_integers((1, *self.to_model_axes(shape[1:], shape[0])))
        return FeatureMap(self.add_node("Reshape", [name, merged]), shape)

    def add_gather(self, tensor):
        indices = self.rng.integers(-tensor.shape[0], tensor.shape[0], self.draw_integer(1, 7))
        name = self.add_node("Gather", [tensor.name, self.add_integers(indices)], axis=1)
        return FeatureMap(name, (len(indices), *tensor.shape[1:]))

    def add_branch(self, tensor, channels):
        return self.add_activation(self.add_convolution(tensor, channels))

    def add_sum(self, tensor):
        """Add three or more tensors, of which some are not quantized."""
        name = tensor.name
        for _ in range(self.draw_integer(2, 4)):
            add_term = self.choose(self.add_branch, self.add_convolution)
            names = [name, add_term(tensor, tensor.shape[0]).name][:: self.choose(1, -1)]
            name = self.add_node(self.choose("Add", "Add", "Sub"), names)
        return self.add_activation(tensor._replace(name=name))

    def add_scaled_concat(self, tensor):
        """Concatenate a chain of convolutions, as YOLOv8's C2f does."""
        branches = [tensor]
        for _ in range(self.draw_integer(2, 5)):
            branches.append(self.add_branch(branches[-1], self.draw_integer(1, 3)))
        name = self.add_node("Concat", [branch.name for branch in branches], axis=1)
        shape = (sum(branch.shape[0] for branch in branches), *tensor.shape[1:])
        is_quantized = self.draw_bool(0.3)
        result = FeatureMap(name, shape)
        return self.add_quantizer(result) if is_quantized else self.add_branch(result, 3)

    def add_product(self, tensor):
        """Multiply or add two tensors. One may have a single pixel, a single channel, or both."""
        other = tensor
        if self.draw_bool(0.6):
            pooled = self.add_node("GlobalMaxPool", [tensor.name])
            other = FeatureMap(pooled, (tensor.shape[0], 1, 1))
            other = other if self.draw_bool(0.5) else self.add_quantizer(other)
        other = self.add_branch(other, self.choose(1, tensor.shape[0], tensor.shape[0]))
        names = [tensor.name, other.name][:: self.choose(1, -1)]
        name = self.add_node(self.choose("Mul", "Mul", "Add", "Sub"), names)
        return self.add_activation(tensor._replace(name=name))


class PreciseGraph(CompositeGraph):
    """It has arbitrary scales and up to 16 bits, so only float64 evaluates it without error."""

    def __init__(self, seed, max_size=(12, 16)):
        self.max_bits = (8, 12, 16)[seed % 3]
        super().__init__(seed, max_size)

    def draw_weight_bits(self):
        return self.choose(4, 8, self.max_bits)

    def add_quant_node(self, tensor, scale, quantizer):
        if tensor.startswith("constant"):  # both float types must round it to the same integers
            constant = self.constants[int(tensor.removeprefix("constant"))]
            integers = np.rint(numpy_helper.to_array(constant) / scale)
            scale = scale * self.rng.uniform(0.7, 1.4, np.shape(scale))
            return super().add_quant_node(self.add_constant(integers * scale), scale, quantizer)
        is_silu = self.nodes and self.nodes[-1].op_type == "Mul"  # a wide one runs on the host
        bits = quantizer.bits if is_silu else self.choose(quantizer.bits, self.max_bits)
        scale *= self.rng.uniform(0.7, 1.4) * 2.0 ** (quantizer.bits - bits)
        wide = QuantizerRange(bits, quantizer.signed, quantizer.narrow, quantizer.zero_point)
        return super().add_quant_node(tensor, scale, wide)
