"""Small models for the FINN tests. Their outputs are integers."""

import numpy as np

from bench.synthetic import ModelBuilder, QuantizerRange

SHAPE = (2, 12, 12)
UNSIGNED, SIGNED = QuantizerRange(), QuantizerRange(signed=True)


class NetworkBuilder(ModelBuilder):
    """Starts with a quantized input. Random scales make rounding ties improbable."""

    def __init__(self, shape=SHAPE, seed=0, quantizer=UNSIGNED):
        super().__init__((1, *shape))
        self.rng, self.channel_count = np.random.default_rng(seed), shape[0]
        self.quantize(1.0, quantizer)

    def add_weights(self, shape, deviation=0.3):
        weights = self.add_constant(self.rng.normal(0, deviation, shape))
        return self.add_quant_node(weights, 1 / 128, QuantizerRange(8, True, True))

    def add_layer(self, channel_count=4, stride=1, group=1, scale=None, quantizer=UNSIGNED):
        weights = self.add_weights((channel_count, self.channel_count // group, 3, 3))
        bias = self.add_constant(self.rng.normal(0, 2, channel_count))
        window = {"kernel_shape": (3, 3), "pads": (1,) * 4, "strides": (stride, stride)}
        self.append("Conv", weights, bias, group=group, **window)
        self.channel_count = channel_count
        self.add_activation(scale, quantizer)

    def add_activation(self, scale=None, quantizer=UNSIGNED):
        if quantizer == UNSIGNED:
            self.append("Relu")
        self.quantize(scale or self.rng.uniform(0.6, 1.5), quantizer)


def write_chain(path, strides, shape=SHAPE, seed=0):
    model = NetworkBuilder(shape, seed)
    for number, stride in enumerate(strides, 1):
        model.add_layer(stride=stride, scale=1.0 if number == len(strides) else None)
    return model.save(path)


def write_residual_network(path, seed=0):
    """Write a strided layer, a depthwise residual block, a pool and a fully connected layer."""
    model = NetworkBuilder(seed=seed)
    model.add_layer(stride=2)
    shortcut = model.tensor
    model.add_layer(group=4, quantizer=SIGNED)
    model.append("Add", shortcut)
    model.add_activation()
    model.append("MaxPool", kernel_shape=(2, 2), strides=(2, 2))
    model.append("Flatten")
    model.append("MatMul", model.add_weights((36, 5), 0.1))
    model.quantize(1.0, SIGNED)
    return model.save(path)
