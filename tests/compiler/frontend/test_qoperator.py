"""Models of integer tensors, against ONNX Runtime. Scales are powers of two, so all is exact."""

import numpy as np
import pytest
from onnx import TensorProto

import skipflow
from skipflow.compiler.frontend.load import ORT_DOMAIN
from tests.compiler.frontend.lowering import OrtModel, list_host_op_types


class IntegerModel(OrtModel):
    """`parameters` are the scale and zero-point of `tensor`."""

    def __init__(self, dtype, zero_point=4, is_quantized_input=False):
        super().__init__((1, 4, 6, 6), dtype if is_quantized_input else np.float32)
        self.integer_type = dtype
        self.parameters = self.add_parameters(1 / 32, zero_point)
        if not is_quantized_input:
            self.append("QuantizeLinear", *self.parameters)

    def add_parameters(self, scale, zero_point):
        offset = 100 * (self.integer_type == np.uint8)
        zero_points = np.broadcast_to(zero_point + offset, np.shape(scale))
        return [self.add_constant(scale), self.add_constant(zero_points, self.integer_type)]

    def add_weights(self, shape, channel_count=None):
        """Return the integers, scale and zero-point."""
        offset = 100 * (self.integer_type == np.uint8)
        values = self.add_constant(self.rng.integers(-9, 9, shape) + offset, self.integer_type)
        exponents = self.rng.integers(-5, -3, channel_count or ())
        return [values, *self.add_parameters(2.0**exponents, 0)]

    def add_bias(self, length):
        return self.add_constant(self.rng.integers(-99, 99, length), np.int32)

    def append_quantized(self, op_type, *inputs, suffix=(), scale=1 / 16, **attributes):
        output_parameters = self.add_parameters(scale, -6)
        domain = "" if op_type in ("QLinearConv", "QLinearMatMul") else ORT_DOMAIN
        inputs = *self.parameters, *inputs, *output_parameters, *suffix
        self.append(op_type, *inputs, **({"domain": domain} | attributes))
        self.parameters = output_parameters

    def append_conv(self, **attributes):
        weights, bias = self.add_weights((4, 4, 3, 3), 4), self.add_bias(4)
        self.append_quantized("QLinearConv", *weights, suffix=[bias], pads=[1] * 4, **attributes)

    def check(self, directory, host_op_types=()):
        self.append("DequantizeLinear", *self.parameters, domain=ORT_DOMAIN)
        path = self.assert_equals_onnxruntime(directory)
        assert list_host_op_types(path) == [*host_op_types]


def append_binary(model, op_type):
    other = model.tensor, *model.parameters
    model.append_conv()
    model.append_quantized(op_type, *other, scale=1 / 4)


def append_concat(model):
    other = model.tensor, *model.parameters
    model.append_conv()
    first, model.parameters = (model.tensor, *model.parameters), model.add_parameters(1 / 16, 2)
    inputs = *model.parameters, *first, *other
    model.tensor = model.add_node("QLinearConcat", inputs, domain=ORT_DOMAIN, axis=1)


def append_split_and_concat(model):
    model.append("Split", model.add_constant([1, 3], np.int64), axis=1)
    model.nodes[-1].output.append("second")
    model.tensor = model.add_node("Concat", ["second", model.tensor], axis=1)
    model.append_conv()


def append_channels_last(model):
    model.append("Transpose", perm=(0, 2, 3, 1))
    model.append_conv(domain=ORT_DOMAIN, channels_last=1)


def append_gemm(model, transpose):
    model.append("Flatten")
    weights = model.add_weights((5, 144) if transpose else (144, 5), 5)
    attributes = {"alpha": 0.5, "transB": transpose, "scale": 1 / 4}
    model.append_quantized("QGemm", *weights, model.add_bias(5), **attributes)


def append_matmul(model):
    model.append("Reshape", model.add_constant([1, -1], np.int64))
    model.append_quantized("QLinearMatMul", *model.add_weights((144, 5), 5), scale=1 / 2)


LAYERS = {
    "conv": IntegerModel.append_conv,
    "channels_last": append_channels_last,
    "add": lambda model: append_binary(model, "QLinearAdd"),
    "mul": lambda model: append_binary(model, "QLinearMul"),
    "concat": append_concat,
    "integer_split": append_split_and_concat,
    "max_pool": lambda model: model.append("MaxPool", kernel_shape=(2, 2)),
    "average_pool": lambda model: model.append_quantized(
        "QLinearAveragePool", kernel_shape=(2, 2), scale=1 / 64
    ),
    "global_pool": lambda model: (
        model.append("MaxPool", kernel_shape=(3, 3)),
        model.append_quantized("QLinearGlobalAveragePool"),
    ),
    "sigmoid": lambda model: model.append_quantized("QLinearSigmoid", scale=1 / 64),
    "leaky_relu": lambda model: model.append_quantized(
        "QLinearLeakyRelu", alpha=0.25, scale=1 / 64
    ),
    "gemm": lambda model: append_gemm(model, 0),
    "transposed_gemm": lambda model: append_gemm(model, 1),
    "matmul": append_matmul,
}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("layer", LAYERS)
def test_integer_layer_runs_on_the_fpga(tmp_path, dtype, layer):
    model = IntegerModel(dtype)
    model.append_conv()
    LAYERS[layer](model)
    model.check(tmp_path)


def test_unlisted_integer_op_runs_on_the_host_between_convolutions(tmp_path):
    model = IntegerModel(np.uint8)
    model.append_conv()
    model.append("Add", model.add_constant(200, np.uint8))  # wraps around
    model.append_conv()
    model.check(tmp_path, ["QuantizeLinear", "Add"])


def test_dequantize_with_other_parameters_than_its_quantize(tmp_path):
    model = IntegerModel(np.int8)
    model.append_conv()
    model.parameters = model.add_parameters(1 / 4, 3)
    model.append_conv()
    model.check(tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_integer_input_feeds_the_fpga(tmp_path, dtype):
    model = IntegerModel(dtype, zero_point=3, is_quantized_input=True)
    model.append_conv()
    model.check(tmp_path)
    design = skipflow.compile_model(tmp_path / "m.onnx", dsp=4)
    with pytest.raises(
        skipflow.SkipflowError, match=f"contains 300, but the type {dtype.__name__}"
    ):
        skipflow.run(design, np.full((1, 4, 6, 6), 300))


@pytest.mark.parametrize("op_type", ["ConvInteger", "MatMulInteger"])
@pytest.mark.parametrize("is_cast", [True, False])
def test_integer_product_with_constant_zero_points_runs_on_the_fpga(tmp_path, op_type, is_cast):
    model = IntegerModel(np.uint8, is_quantized_input=True)
    weights, _, zero_point = model.add_weights((2, 4, 3, 3) if op_type == "ConvInteger" else (6, 2))
    attributes = {"pads": [1] * 4} if op_type == "ConvInteger" else {}
    model.append(op_type, weights, model.parameters[1], zero_point, **attributes)
    model.append("Add", model.add_bias(()))
    if is_cast:
        model.append("Cast", to=TensorProto.FLOAT)
    path = model.assert_equals_onnxruntime(tmp_path)
    assert list_host_op_types(path) == ([] if is_cast else ["Cast", "Add"])


def test_int32_output_beyond_float32_is_exact(tmp_path):
    model = OrtModel((1, 2001), np.uint8)
    model.append("MatMulInteger", model.add_constant(np.full((2001, 2), 255), np.uint8))
    model.assert_equals_onnxruntime(tmp_path)
