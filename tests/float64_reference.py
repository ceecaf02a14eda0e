"""Evaluates a model in float64. The ops here replace those of ONNX's evaluator that lack cases."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tests.reference import load_standard_model


def pool(x, reduce, pad_value, kernel_shape, strides, pads, **_):
    rank = len(kernel_shape)
    margins = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(x, margins, constant_values=pad_value)
    windows = sliding_window_view(padded, kernel_shape, tuple(range(2, x.ndim)))
    steps = (slice(None, None, stride) for stride in (1, 1, *strides))
    return (reduce(windows[*steps], axis=tuple(range(-rank, 0))),)


class MaxPool(OpRun):
    def _run(self, x, **attributes):
        return pool(x, np.max, -np.inf, **attributes)


class AveragePool(OpRun):
    def _run(self, x, **attributes):
        return pool(x, np.mean, 0, **attributes)


class GlobalMaxPool(OpRun):
    def _run(self, x):
        return (x.max(axis=tuple(range(2, x.ndim)), keepdims=True),)


class BatchNormalization(OpRun):
    def _run(self, x, *parameters, epsilon, **_):
        gamma, beta, mean, variance = (p.reshape(-1, *[1] * (x.ndim - 2)) for p in parameters)
        return ((x - mean) / np.sqrt(variance + epsilon) * gamma + beta,)


class ConvTranspose(OpRun):
    def _run(self, x, weights, bias=0, *, group, strides, dilations, pads, output_padding, **_):
        rank, kernel = len(strides), np.array(weights.shape[2:])
        spans = (np.array(x.shape[2:]) - 1) * strides + 1
        y = np.zeros(
            (group, weights.shape[1], *(spans + (kernel - 1) * dilations + output_padding))
        )
        x, weights = (array.reshape(group, -1, *array.shape[1:]) for array in (x[0], weights))
        for tap in np.ndindex(*kernel):
            starts = np.multiply(tap, dilations)
            targets = map(slice, starts, starts + spans, strides, strict=True)
            y[..., *targets] += np.einsum("gi...,gio->go...", x, weights[..., *tap])
        y = np.concatenate(y)[None]
        crop = (slice(pads[axis], -pads[rank + axis] or None) for axis in range(rank))
        return (y[..., *crop] + np.reshape(bias, (-1, *[1] * rank)),)


def run_in_float64(path, inputs):
    """Return every output of ONNX's reference evaluator, with float64 in place of float32."""
    model = load_standard_model(path)
    for tensor in model.graph.initializer:
        if (array := numpy_helper.to_array(tensor)).dtype == np.float32:
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float64), tensor.name))
    for node in model.graph.node:
        if node.op_type == "Constant":
            value = numpy_helper.from_array(np.array(node.attribute.pop().f, np.float64))
            node.attribute.append(helper.make_attribute("value", value))
    evaluator = ReferenceEvaluator(
        model, new_ops=[AveragePool, BatchNormalization, ConvTranspose, GlobalMaxPool, MaxPool]
    )
    results = [
        evaluator.run(
            None, {name: np.float64(x[None]) for name, x in zip(inputs, row, strict=True)}
        )
        for row in zip(*inputs.values(), strict=True)
    ]
    return [np.concatenate(tensors) for tensors in zip(*results, strict=True)]
