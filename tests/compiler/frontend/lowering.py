"""Runs and inspects lowered graphs, without planning hardware for them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from bench.synthetic import ModelBuilder
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.frontend.load import ORT_DOMAIN
from skipflow.design.inputs import validate_frames
from skipflow.ir.graph import evaluate_nodes
from skipflow.ir.host import Host


def run_lowered(path, frames):
    graph = lower_model(path)
    results = (evaluate_nodes(graph.nodes, frame) for frame in validate_frames(graph, frames, "x"))
    return np.concatenate([tensors[graph.outputs[0]] for tensors in results])


def find_ops(path, op_class):
    return [node.op for node in lower_model(path).nodes if isinstance(node.op, op_class)]


def list_host_op_types(path):
    nodes = lower_model(path).nodes
    return [node.origins[-1].op_type for node in nodes if isinstance(node.op, Host)]


class OrtModel(ModelBuilder):
    """A model that ONNX Runtime can run, with an input of any type."""

    def __init__(self, shape, dtype=np.float32):
        super().__init__(shape)
        self.dtype, self.rng, self.functions = np.dtype(dtype), np.random.default_rng(0), []

    def append_qdq(self, scale=0.25, dtype=np.float32):
        parameters = self.add_constant(scale, dtype), self.add_constant(0, np.int8)
        self.append("QuantizeLinear", *parameters)
        self.append("DequantizeLinear", *parameters)

    def add_qdq_weights(self, shape, dtype=np.float32):
        integers = self.add_constant(self.rng.integers(-2, 3, shape), np.int8)
        return self.add_node("DequantizeLinear", [integers, self.add_constant(0.5, dtype)])

    def write(self, directory):
        element_type = helper.np_dtype_to_tensor_dtype(self.dtype)
        inputs = [helper.make_tensor_value_info("x", element_type, self.shape)]
        outputs = [onnx.ValueInfoProto(name=self.tensor)]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid(*item) for item in (("", 21), (ORT_DOMAIN, 1), ("local", 1))]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        model.functions.extend(self.functions)
        onnx.save(model, directory / "m.onnx")
        return directory / "m.onnx"

    def generate_frames(self):
        shape = (4 * self.shape[0], *self.shape[1:])
        if self.dtype.kind == "f":
            return (self.rng.integers(-64, 64, shape) / 32).astype(self.dtype)
        return self.rng.integers(0, 256, shape).astype(self.dtype)

    def assert_equals_onnxruntime(self, directory, batch_axis=0):
        """Compare with batches of the model's batch size, and return the model's path."""
        path, frames, options = (
            self.write(directory),
            self.generate_frames(),
            onnxruntime.SessionOptions(),
        )
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(path, options)
        results = [session.run(None, {"x": batch})[0] for batch in np.split(frames, 4)]
        parts = (np.split(result, self.shape[0], batch_axis) for result in results)
        expected = np.concatenate([part for batch in parts for part in batch])
        assert len(np.unique(expected)) > 3
        np.testing.assert_array_equal(run_lowered(path, frames), expected)
        return path
