"""A frame below the maximum size produces the model's result, or an error that names the node."""

import numpy as np
import pytest

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.util.errors import SkipflowError
from tests.reference import run_onnxruntime

MAX_SIZE = (8, 8)


class SymbolicModel(ModelBuilder):
    def __init__(self):
        super().__init__((1, 4, "height", "width"))
        self.quantize(1.0, QuantizerRange())
        self.sources = {"input": "x", "quantizer": self.tensor}
        self.sources["transposed"] = self.add_node("Transpose", [self.tensor], perm=(0, 2, 3, 1))
        self.append_conv()
        self.quantize(8.0, QuantizerRange(signed=True))
        self.sources["activation"] = self.tensor

    def add_integers(self, *values):
        return self.add_constant(values, np.int64)

    def append_conv(self):
        weights = self.add_constant(np.random.default_rng(0).integers(-3, 4, (4, 4, 3, 3)))
        self.append(
            "Conv", self.add_quant_node(weights, 1.0, QuantizerRange(signed=True)), pads=(1,) * 4
        )

    def read_dimension(self, source, axis):
        """The length of `axis`, after ops that must track each element of the shape separately."""
        shape = self.add_node("Shape", [self.sources.get(source, source)])
        shape = self.add_node("Mul", [shape, self.add_integers(1)])
        shape = self.add_node("Concat", [self.add_integers(7), shape], axis=0)
        shape = self.add_node("Slice", [shape, self.add_integers(1), self.add_integers(5)])
        return self.add_node("Gather", [shape, self.add_integers(axis)])

    def multiply_by(self, integer):
        self.append("Mul", self.add_node("Cast", [integer], to=1))


def check_size(path, design, size):
    frames = np.random.default_rng(0).integers(0, 9, (2, 4, *size))
    actual = skipflow.run(design, frames).outputs
    np.testing.assert_array_equal(actual, run_onnxruntime(path, {"x": frames})[0])


def compile_and_check(directory, model):
    path = model.save(directory / "model.onnx")
    design = skipflow.compile_model(path, max_size=MAX_SIZE, dsp=8)
    check_size(path, design, MAX_SIZE)
    return path, design


def assert_size_is_fixed(directory, model, op_type):
    path, design = compile_and_check(directory, model)
    with pytest.raises(SkipflowError, match=rf"node '{op_type}_\d+' .* --max-size"):
        check_size(path, design, (5, 6))


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("source", ["input", "quantizer", "transposed", "activation"])
def test_only_a_spatial_axis_fixes_the_size(tmp_path, source, axis):
    model = SymbolicModel()
    model.multiply_by(model.read_dimension(source, axis))
    if axis in ((1, 2) if source == "transposed" else (2, 3)):
        assert_size_is_fixed(tmp_path, model, "Shape")
    else:
        check_size(*compile_and_check(tmp_path, model), (5, 6))


def append_padding_to_multiple(model, source):
    negated = model.add_node("Neg", [model.read_dimension(source, 3)])
    amount = model.add_node("Mod", [negated, model.add_integers(4)])
    model.append("Pad", model.add_node("Concat", [model.add_integers(*[0] * 7), amount], axis=0))
    model.append_conv()


@pytest.mark.parametrize("source", ["input", "activation"])
def test_padding_to_a_multiple_and_cropping_follow_the_size(tmp_path, source):
    model = SymbolicModel()
    append_padding_to_multiple(model, source)
    width = model.read_dimension("input", 3)
    model.append("Slice", model.add_integers(1), width, model.add_integers(3))
    path, design = compile_and_check(tmp_path, model)
    skipflow.save_design(design, tmp_path / "design", hdl=False)
    assert len(design.segments) == 2
    for size in ((5, 6), (8, 3), (2, 4)):
        check_size(path, skipflow.load_design(tmp_path / "design"), size)


def test_padding_by_another_activations_shape_fixes_the_size(tmp_path):
    model = SymbolicModel()
    model.append_conv()
    model.quantize(8.0, QuantizerRange(signed=True))
    append_padding_to_multiple(model, "activation")
    assert_size_is_fixed(tmp_path, model, "Shape")


def test_smaller_frame_that_is_padded_beyond_the_maximum_is_rejected(tmp_path):
    model = SymbolicModel()
    amount = model.add_node("Mod", [model.read_dimension("input", 3), model.add_integers(8)])
    model.append("Pad", model.add_node("Concat", [model.add_integers(*[0] * 7), amount], axis=0))
    model.append_conv()
    path, design = compile_and_check(tmp_path, model)
    check_size(path, design, (8, 3))
    with pytest.raises(SkipflowError, match=r"shape \(4, 8, 14\), but .* at most \(4, 8, 8\)"):
        check_size(path, design, (8, 7))


def test_size_op_fixes_the_size(tmp_path):
    model = SymbolicModel()
    model.multiply_by(model.add_node("Size", [model.tensor]))
    assert_size_is_fixed(tmp_path, model, "Size")


def test_length_of_a_size_dependent_constant_fixes_the_size(tmp_path):
    model = SymbolicModel()
    zeros = model.add_node("ConstantOfShape", [model.read_dimension("input", 2)])
    model.multiply_by(model.add_node("Size", [zeros]))
    assert_size_is_fixed(tmp_path, model, "Shape")


def test_shape_of_a_tensor_that_is_never_computed_fixes_the_size(tmp_path):
    model = SymbolicModel()
    reshaped = model.add_node("Reshape", [model.tensor, model.add_integers(1, -1, 1, 1)])
    model.multiply_by(model.read_dimension(reshaped, 1))
    assert_size_is_fixed(tmp_path, model, "Reshape")


def test_unused_shape_does_not_fix_the_size(tmp_path):
    model = SymbolicModel()
    model.read_dimension("activation", 2)
    check_size(*compile_and_check(tmp_path, model), (5, 6))


def test_data_dependent_shape_is_not_folded(tmp_path):
    model = SymbolicModel()
    model.multiply_by(model.add_node("Size", [model.add_node("NonZero", [model.tensor])]))
    assert_size_is_fixed(tmp_path, model, "NonZero")


def test_input_scale_for_each_pixel_fixes_the_size(tmp_path):
    model = SymbolicModel()
    model.tensor = model.add_quant_node("x", np.ones((1, 1, *MAX_SIZE)), QuantizerRange())
    model.append_conv()
    assert_size_is_fixed(tmp_path, model, "Quant")


def test_shape_after_a_slice_with_a_computed_end_is_not_folded(tmp_path):
    model = SymbolicModel()
    end = model.add_node("ArgMax", [model.add_node("Reshape", ["x", model.add_integers(-1)])])
    sliced = model.add_node(
        "Slice", [model.tensor, model.add_integers(0), end, model.add_integers(3)]
    )
    model.multiply_by(model.add_node("Size", [sliced]))
    assert_size_is_fixed(tmp_path, model, "Reshape")
