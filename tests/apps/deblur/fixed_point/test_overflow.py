"""No input exceeds the width of any stage of sf_fft. The golden model itself has spare bits."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipflow.apps.deblur.fixed_point import domain, fft
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.formats import SPECTRUM_BITS
from skipflow.apps.deblur.fixed_point.model import restore_tile
from skipflow.apps.deblur.fixed_point.program import StageScales, build_program
from skipflow.apps.deblur.fixed_point.tile import Tile, quantize_kernel


def assert_fits(values, bits):
    assert -(2 ** (bits - 1)) <= values.min() and values.max() < 2 ** (bits - 1)


@contextmanager
def check_stage_widths(size):
    """Assert the RTL's widths at the input of each transform, and around each of its stages."""
    stage_count, apply_butterflies = fft.count_position_bits(size), fft._apply_butterflies

    def wrap_transform(transform, input_bits, get_stage_bits):
        def apply_checked_butterflies(values, bit):
            assert_fits(values, get_stage_bits(bit))
            apply_butterflies(values, bit)
            assert_fits(values, get_stage_bits(bit) + 1)

        def run_transform(values):
            assert_fits(values, input_bits)
            with mock.patch.object(fft, "_apply_butterflies", apply_checked_butterflies):
                return transform(values)

        return run_transform

    bits = SPECTRUM_BITS + stage_count
    with mock.patch.multiple(
        domain,
        compute_fft=wrap_transform(fft.compute_fft, SPECTRUM_BITS, lambda bit: bits - bit),
        compute_inverse_fft=wrap_transform(fft.compute_inverse_fft, bits, lambda _bit: bits + 1),
    ):
        yield


@pytest.mark.parametrize("size", [16, 32, 512])
def test_worst_case_sequences_fit_each_stage(size):
    """Each sequence maximises one output: its parts are full scale, with a tone's signs."""
    tones = np.exp(2j * np.pi * np.outer(np.arange(size), np.arange(size)) / size)
    signs = np.stack([tones.real, tones.imag]) >= 0
    signs = np.concatenate([signs, ~signs], 2)
    bits = SPECTRUM_BITS + fft.count_position_bits(size)
    with check_stage_widths(size):
        spectra = domain.compute_fft(signs * (2**SPECTRUM_BITS - 1) - 2 ** (SPECTRUM_BITS - 1))
        reversed_signs = ~signs[::-1, fft.list_reversed_indices(size)]
        values = domain.compute_inverse_fft(reversed_signs * (2**bits - 1) - 2 ** (bits - 1))
    # Both need the guard bit.
    assert np.abs(spectra).max() > 2 ** (bits - 1) and np.abs(values).max() > 2 ** (bits - 1)


@st.composite
def create_extreme_tiles(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    kernel_shape = draw(st.tuples(st.integers(1, 16), st.integers(1, 16)))
    shape = [draw(st.sampled_from([1, 2, 15, 33 - length])) for length in kernel_shape]
    shape += [3] * draw(st.booleans())
    indices, period = np.indices(shape), draw(st.integers(1, 8))
    patterns = [
        np.ones(shape),
        (indices // period).sum(0) % 2,
        indices[1] // period % 2,
        indices.sum(0) == 0,
        rng.integers(0, 2, shape),
    ]
    kernels = [
        quantize_kernel(np.full(kernel_shape, 1 / np.prod(kernel_shape))),  # it has exact zeros
        np.full(kernel_shape, draw(st.sampled_from([-32768, 0, 1, 32767])), np.int16),
        rng.integers(-32768, 32768, kernel_shape, np.int16),
    ]
    pixels = (255 * patterns[draw(st.integers(0, 4))]).astype(np.uint8)
    return Tile(pixels, kernels[draw(st.integers(0, 2))], draw(st.sampled_from([0, 10, 255])))


@settings(max_examples=40)
@given(create_extreme_tiles(), st.sampled_from([0, 0.01, 255]))
def test_extreme_tiles_fit_each_stage(tile, weight):
    program = build_program([weight] * 2, [StageScales(1 / 128, 1 / 16)])
    with check_stage_widths(32):
        restored = restore_tile(CoreConfig(32, 2, 16), program, tile, lambda _stage, codes: codes)
    assert restored.pixels.shape == tile.pixels.shape
