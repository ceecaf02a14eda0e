"""The golden model of `sf_filter_generator`: frequency responses from a kernel's spectrum."""

import numpy as np

from skipflow.apps.deblur.fixed_point.fft import compute_cosines, list_reversed_indices
from skipflow.apps.deblur.fixed_point.formats import (
    BLUR_FRACTION,
    CONSTANT_FRACTION,
    FILTER_BITS,
    FILTER_FRACTION,
    TWIDDLE_FRACTION,
    saturate,
    shift_rounded,
)
from skipflow.apps.deblur.fixed_point.program import Instruction, Operation

_DENOMINATOR_FRACTION = 2 * BLUR_FRACTION
_MIN_DENOMINATOR = 64  # keeps a kernel's exact zero from dividing by zero
_INDEX_BITS = 9  # of the denominator, after its leading one
# The reciprocal of the middle of each interval from 1 to 2, with 12 fraction bits.
_RECIPROCALS = (2**23 // (2 * np.arange(2**_INDEX_BITS, 2 ** (_INDEX_BITS + 1)) + 1) + 1) >> 1
_GAIN_SHIFT = 3  # a reciprocal times a step then fits a DSP's 18-bit operand


def compute_filter(blur: np.ndarray, instruction: Instruction, weight: int) -> np.ndarray:
    """Compute the frequency response of a column pass.

    Args:
        blur: The kernel's transfer function, of shape [2, size, size / 2 + 1]: its real and
            imaginary parts, by bit-reversed vertical frequency and by horizontal frequency.
        instruction: An APPLY_BLUR, STEP_BORDER or APPLY_INVERSE.
        weight: The prior's weight, scaled for the noise level.

    Returns:
        The response, in the layout of `blur`, with `FILTER_FRACTION` fraction bits.
    """
    blur = blur.astype(np.int64)
    if instruction.operation == Operation.APPLY_BLUR:
        return blur << FILTER_FRACTION - BLUR_FRACTION
    regulariser = weight * _compute_highpass_power(blur.shape[1], instruction.is_chroma)
    regulariser >>= CONSTANT_FRACTION + TWIDDLE_FRACTION - _DENOMINATOR_FRACTION
    denominator = blur[0] ** 2 + blur[1] ** 2 + regulariser + _MIN_DENOMINATOR
    exponent = np.frexp(denominator)[1] - 1
    reciprocal = _RECIPROCALS[(denominator << _INDEX_BITS >> exponent) - 2**_INDEX_BITS]
    gain = reciprocal * instruction.step >> _GAIN_SHIFT

    def divide(numerator: np.ndarray) -> np.ndarray:  # it has CONSTANT_FRACTION fraction bits
        return numerator * gain >> exponent - _GAIN_SHIFT

    if instruction.operation == Operation.STEP_BORDER:
        cost = divide(-(regulariser >> _DENOMINATOR_FRACTION - CONSTANT_FRACTION))
        response = np.stack([(1 << FILTER_FRACTION) + cost, np.zeros_like(cost)])
    else:
        blur[1] *= -1
        response = divide(blur << CONSTANT_FRACTION - BLUR_FRACTION)
    return saturate(response, FILTER_BITS)


def _compute_highpass_power(size: int, is_chroma: bool) -> np.ndarray:
    """Return the fixed-point `compute_highpass_power`. Chroma has every second column."""
    frequencies = list_reversed_indices(size), np.arange(size // 2 + 1) << is_chroma
    one = 1 << TWIDDLE_FRACTION
    vertical, horizontal = (
        shift_rounded((one + compute_cosines(axis, size)) ** 2, TWIDDLE_FRACTION + 2)
        for axis in frequencies
    )
    return one - (np.outer(vertical, horizontal) >> TWIDDLE_FRACTION)
