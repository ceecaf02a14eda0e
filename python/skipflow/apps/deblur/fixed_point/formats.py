"""The number formats of `sf_deblur_pkg`, which derives their widths, and their rounding."""

import numpy as np

# A level is a step of an 8-bit pixel. Zero is mid-grey (127.5 levels), or no colour.
SAMPLE_BITS, SAMPLE_FRACTION = 9, 1  # of an observed pixel's brightness or chroma, in levels
ESTIMATE_BITS, ESTIMATE_FRACTION = 12, 3  # of a restored pixel's brightness, in levels
SPECTRUM_BITS, SPECTRUM_FRACTION = 17, 7  # of the transposition memory, in levels
TAP_BITS, TAP_FRACTION = 16, 14
BLUR_BITS, BLUR_FRACTION = 13, 11  # of the kernel's transfer function
FILTER_BITS, FILTER_FRACTION = 18, 12  # of a frequency response
TWIDDLE_FRACTION = 16
RAMP_FRACTION = 16
CONSTANT_BITS, CONSTANT_FRACTION = 26, 18  # of a prior's weight or a network's gain; unsigned
FACTOR_BITS, FACTOR_FRACTION = 22, 12  # of a noise level's factor for a constant; unsigned
STEP_BITS, STEP_FRACTION = 8, 4  # of a border step's size; unsigned
NOISE_BITS, NOISE_FRACTION = 8, 10  # of the noise level, as a fraction of full scale; unsigned
CODE_BITS = 8  # of the network's input and output


def saturate(values: np.ndarray, bits: int) -> np.ndarray:
    """Clip `values` to the range of a signed integer of `bits` bits."""
    return np.clip(values, -(1 << bits - 1), (1 << bits - 1) - 1)


def shift_rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """Divide `values` by 2**`bits`, and round half up."""
    return (values + (1 << bits - 1)) >> bits


def halve_to_odd(values: np.ndarray) -> np.ndarray:
    """Divide `values` by 2, and round a tie to the odd neighbour, which has no bias."""
    return (values >> 1) | (values & 1)


def multiply_complex(values: np.ndarray, factors: np.ndarray, fraction_bits: int) -> np.ndarray:
    """Return the rounded products, as int64. Axis 0 has the real and the imaginary part."""
    values = values.astype(np.int64)
    products = values * factors[0]
    values *= factors[1]
    products[0] -= values[1]
    products[1] += values[0]
    products += 1 << fraction_bits - 1
    products >>= fraction_bits
    return products
