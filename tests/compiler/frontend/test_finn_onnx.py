"""FINN-ONNX's ops and datatype annotations, against qonnx's executor."""

import numpy as np
import onnx
import pytest
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.hardware.requant_params import fit_requant_params
from skipflow.ir.conv import Conv
from skipflow.ir.host import QONNX_DOMAIN
from skipflow.ir.requant import Requant
from tests.compiler.frontend.lowering import find_ops, list_host_op_types, run_lowered
from tests.reference import run_qonnx


class FinnModel(ModelBuilder):
    """A channels-last model whose input and weights are integers only by annotation."""

    def __init__(self, datatype="UINT4", shape=(5, 6, 3)):
        super().__init__((1, *shape))
        self.rng, self.datatypes = np.random.default_rng(0), {"x": datatype}
        self.frames = self.sample_values(datatype, (3, *shape))

    def sample_values(self, datatype, shape):
        if datatype == "BIPOLAR":
            return np.float32(self.rng.choice([-1, 1], shape))
        bounds = DataType[datatype].min(), DataType[datatype].max() + 1
        return np.float32(self.rng.integers(*bounds, shape))

    def add_weights(self, shape, datatype="INT3", mask=1):
        name = self.add_constant(self.sample_values(datatype, shape) * mask)
        self.datatypes[name] = datatype
        return name

    def append_custom(self, op_type, *inputs, **attributes):
        self.append(op_type, *inputs, domain=QONNX_DOMAIN, **attributes)

    def append_im2col(self, shape=(5, 6, 3), **attributes):
        self.datatypes.setdefault(self.tensor, "FLOAT32")
        attributes = {"kernel_size": (2, 3), "stride": (1, 1)} | attributes
        self.append_custom("Im2Col", input_shape=str((1, *shape)), **attributes)

    def write(self, directory):
        path = self.save(directory / "m.onnx")
        wrapper = ModelWrapper(onnx.load(path))
        for name, datatype in self.datatypes.items():
            wrapper.set_tensor_datatype(name, DataType[datatype])
        wrapper.save(path)
        return path

    def check(self, directory, host_op_types=()):
        path = self.write(directory)
        expected = run_qonnx(path, self.frames)
        assert len(np.unique(expected)) > 2
        np.testing.assert_array_equal(run_lowered(path, self.frames), expected)
        assert list_host_op_types(path) == [*host_op_types]
        return path


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"stride": (2, 1), "pad_amount": (1, 0, 0, 2)},
        {"dilations": (2, 2), "pad_amount": (1, 1, 1, 1), "pad_value": 3},
    ],
)
@pytest.mark.parametrize("datatype", ["UINT8", "INT4"])
def test_im2col_and_matmul_become_one_convolution(tmp_path, datatype, attributes):
    model = FinnModel(datatype)
    model.append_im2col(**attributes)
    model.append("MatMul", model.add_weights((18, 4)))
    (conv,) = find_ops(model.check(tmp_path), Conv)
    assert conv.weights.shape == (4, 3, 2, 3)


def test_sparse_matrix_becomes_a_depthwise_convolution(tmp_path):
    model = FinnModel()
    model.append_im2col(depthwise=1)
    model.append("MatMul", model.add_weights((18, 3), mask=np.tile(np.eye(3), (6, 1))))
    assert find_ops(model.check(tmp_path), Conv)[0].groups == 3


def test_im2col_without_matmul_runs_on_the_host(tmp_path):
    model = FinnModel()
    model.append_im2col(pad_amount=(1, 1, 1, 1))
    model.check(tmp_path, ["Im2Col"])


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("row_count", [1, 4])
@pytest.mark.parametrize(
    ("count", "scale", "bias", "datatype"),
    [(7, 1.0, -4.0, "INT3"), (5, -0.5, 1.0, "FLOAT32"), (1, 2.0, -1.0, "BIPOLAR")],
)
def test_multi_threshold_equals_qonnx(tmp_path, layout, row_count, count, scale, bias, datatype):
    """The thresholds are unsorted, and many sums equal one. Zero padding follows."""
    model = FinnModel("UINT2")
    model.append("MatMul", model.add_weights((3, 4)))
    if layout == "NCHW":
        model.append("Transpose", perm=(0, 3, 1, 2))
    thresholds = model.add_constant(model.rng.integers(-12, 6, (row_count, count)) / 2)
    attributes = {"out_scale": scale, "out_bias": bias, "out_dtype": datatype}
    model.append_custom("MultiThreshold", thresholds, data_layout=layout, **attributes)
    if layout == "NHWC":
        model.append("Transpose", perm=(0, 3, 1, 2))
    model.append("Conv", model.add_weights((2, 4, 2, 2)), pads=(1, 1, 1, 1))
    model.check(tmp_path)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_uniform", [True, False])
def test_evenly_spaced_thresholds_become_a_requant(tmp_path, seed, is_uniform):
    """One channel is constant, and the others have gains of both signs and any size."""
    model, rng = FinnModel("UINT8"), np.random.default_rng(seed)
    model.append("MatMul", model.add_weights((3, 6)))
    model.append("Mul", model.add_constant([1, -1, 1, -1, 1, 0]))
    steps = np.arange(255) if is_uniform else np.arange(255) ** 1.01
    thresholds = np.ceil((steps - rng.uniform(0, 255, (6, 1))) * rng.lognormal(0, 2, (6, 1)))
    attributes = {"data_layout": "NHWC", "out_dtype": "UINT8"}
    model.append_custom("MultiThreshold", model.add_constant(thresholds), **attributes)
    requants = find_ops(model.check(tmp_path), Requant)
    assert len(requants) == is_uniform
    if requants:
        fit_requant_params(requants)  # raises unless the hardware's constants are exact


def test_multi_threshold_on_a_float_input_feeds_the_fpga(tmp_path):
    model = FinnModel()
    del model.datatypes["x"]
    model.frames = model.frames / 3
    thresholds = model.add_constant([[0.5, 1, 2.1]])
    model.append_custom("MultiThreshold", thresholds, out_bias=-2.0, out_dtype="INT2")
    model.append("MatMul", model.add_weights((3, 4)))
    model.check(tmp_path, ["MultiThreshold"])


@pytest.mark.parametrize("has_im2col", [False, True])
def test_xnor_popcount_has_one_bit_inputs(tmp_path, has_im2col):
    model = FinnModel("BINARY")
    if has_im2col:
        model.append_im2col(pad_amount=(1, 0, 0, 1))
    weights = model.add_weights((18 if has_im2col else 3, 4), "BINARY")
    model.append_custom("XnorPopcountMatMul", weights)
    assert find_ops(model.check(tmp_path), Conv)[0].input_range.bits == 1


@pytest.mark.parametrize("datatype", ["UINT4", "INT4"])
@pytest.mark.parametrize("op_type", ["MaxPoolNHWC", "NCHW", "NHWC"])
def test_pools_equal_qonnx(tmp_path, datatype, op_type):
    model = FinnModel(datatype, (6, 6, 6))
    if op_type == "MaxPoolNHWC":
        model.append_custom(op_type, kernel_shape=(2, 3), strides=(2, 1), pads=(1, 0, 1, 0))
    else:
        attributes = {"kernel": 3, "stride": 2, "ibits": 4, "obits": 6, "data_layout": op_type}
        model.append_custom("QuantAvgPool2d", signed=int(datatype == "INT4"), **attributes)
    model.check(tmp_path)


@pytest.mark.parametrize(
    ("datatype", "value", "expected_message"),
    [
        ("UINT8", 0.5, "contains 0.5, but the datatype annotation of 'x' allows only the integers"),
        ("UINT8", 256, "contains 256, .* 0 to 255"),
        ("INT8", -129, "contains -129, .* -128 to 127"),
        ("BIPOLAR", 0, "contains 0, .* only -1 and 1"),
    ],
)
def test_stored_design_rejects_values_outside_the_annotation(
    tmp_path, datatype, value, expected_message
):
    model = FinnModel(datatype)
    model.append("MatMul", model.add_weights((3, 4)))
    path = model.write(tmp_path)
    skipflow.save_design(skipflow.compile_model(path, dsp=4), tmp_path / "design", hdl=False)
    design = skipflow.load_design(tmp_path / "design")
    outputs = skipflow.run(design, model.frames).outputs
    np.testing.assert_array_equal(outputs, run_qonnx(path, model.frames))
    model.frames[1, 2, 3, 0] = value
    with pytest.raises(skipflow.SkipflowError, match=expected_message):
        skipflow.run(design, model.frames)


def test_normalized_integer_input_enters_a_perceptron_as_few_pixels(tmp_path):
    model = FinnModel("UINT8")
    model.append("Div", model.add_constant(256))
    model.quantize(0.25, QuantizerRange(2))
    model.append("Flatten")
    model.append("MatMul", model.add_weights((90, 4)))
    assert find_ops(model.check(tmp_path), Conv)[0].weights.shape == (4, 90, 1, 1)
