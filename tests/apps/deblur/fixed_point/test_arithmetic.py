"""The fixed-point FFT and filters, against floating point."""

import numpy as np
import pytest

from skipflow.apps.deblur import deconvolution
from skipflow.apps.deblur.fixed_point import formats
from skipflow.apps.deblur.fixed_point.fft import (
    compute_fft,
    compute_inverse_fft,
    list_reversed_indices,
)
from skipflow.apps.deblur.fixed_point.filters import compute_filter
from skipflow.apps.deblur.fixed_point.program import Instruction, Operation


def to_complex(values):
    return values[0] + 1j * values[1]


@pytest.mark.parametrize("size", [16, 32, 256, 512])
def test_transforms_match_numpy_without_bias(size):
    values = np.random.default_rng(size).integers(-(2**14), 2**14, (2, size, 100))
    order = list_reversed_indices(size)
    spectra = compute_fft(values)
    error = to_complex(spectra)[order] - np.fft.fft(to_complex(values), axis=0)
    assert np.abs(error).max() < 3 * size**0.5
    error = to_complex(compute_inverse_fft(spectra) - values)
    assert np.abs(error).max() < 4
    assert abs(error.mean()) < 0.05


@pytest.mark.parametrize("weight", [0.003, 0.5, 200])
def test_filters_match_floating_point(weight):
    size, rng = 32, np.random.default_rng(0)
    shape = (2, size, size // 2 + 1)
    codes = rng.choice([-1, 1], shape) * rng.integers(100, 2048, shape)  # so no gain saturates
    blur = to_complex(codes) / 2**formats.BLUR_FRACTION
    highpass = deconvolution.compute_highpass_power((size, size))[list_reversed_indices(size)]
    inverse = deconvolution.compute_inverse_filter(blur, weight * highpass)
    expected_responses = {
        Instruction(Operation.APPLY_BLUR): blur,
        Instruction(Operation.APPLY_INVERSE): inverse,
        Instruction(Operation.STEP_BORDER, step=8): 1 - 0.5 * (1 - blur * inverse),
    }
    for instruction, expected in expected_responses.items():
        response = compute_filter(codes, instruction, int(weight * 2**formats.CONSTANT_FRACTION))
        actual = to_complex(response) / 2**formats.FILTER_FRACTION
        np.testing.assert_allclose(actual, expected, rtol=0.01, atol=0.002)


def test_zero_kernel_and_zero_weight_give_a_zero_inverse():
    blur = np.zeros((2, 16, 9), np.int32)
    assert not compute_filter(blur, Instruction(Operation.APPLY_INVERSE), 0).any()
