"""The instructions that `sf_tile_restorer` runs on each tile, and their constants.

A filter is a row pass, a column pass and a row pass. Between passes, the transposition memory holds
the DFT of each row. A row pass returns to pixels, edits them and transforms them again, so
consecutive filters share one.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from skipflow.apps.deblur.fixed_point.formats import (
    CONSTANT_BITS,
    CONSTANT_FRACTION,
    ESTIMATE_FRACTION,
    FACTOR_BITS,
    FACTOR_FRACTION,
    NOISE_FRACTION,
    STEP_FRACTION,
)
from skipflow.apps.deblur.noise import compute_noise_scaling
from skipflow.util.errors import SkipflowError

# The prior's weight and the size of each gradient step on the pixels outside the image. They were
# fitted by gradient descent on the PSNR of validation images with simulated kernels.
_BORDER_STEPS = ((1.0, 1.25), (0.16, 8.0), (0.14, 1.125), (0.015, 3.25))
_CHROMA_BORDER_STEPS = ((0.5, 1.5),)
_CHROMA_WEIGHT = 0.16
#: The network also denoises up to this many latent pixels outside the image, on each side.
NETWORK_MARGIN = 2
_ESTIMATE_FULL_SCALE = 255 << ESTIMATE_FRACTION


class Operation(IntEnum):
    """The values of `sf_deblur_pkg::operation_e`."""

    # Row passes.
    LOAD_TAPS = 0  # the kernel, and zeros around it
    LOAD_IMAGE = 1  # the image, and a ramp from each row's last pixel to its first
    RESET_IMAGE = 2  # the image, and the previous values around it
    LOAD_ESTIMATE = 3
    SUBTRACT_FROM_IMAGE = 4  # the image minus the previous values, and zeros around it
    STORE_RESULT = 5  # as the estimate, or as the restored chroma
    ADD_TO_ESTIMATE = 6
    # Column passes. K is the kernel's transfer function, and R the prior's weight by frequency.
    STORE_BLUR = 8  # as K
    APPLY_BLUR = 9  # K
    STEP_BORDER = 10  # 1 - step R / (|K|^2 + R)
    APPLY_INVERSE = 11  # conj(K) / (|K|^2 + R)
    # Streams.
    RUN_NETWORK = 12
    SEND_PIXELS = 13

    @property
    def is_row_pass(self) -> bool:
        return self < Operation.STORE_BLUR


class Window(IntEnum):
    """The rows that a pass reads. In a column pass, the other rows are zero or a ramp."""

    KERNEL = 0
    IMAGE = 1
    LATENT = 2  # the rows that contribute to the blurred image
    GRID = 3

    def get_rows(self, size: int, height: int, kernel_height: int) -> range:
        """Return the row indices, modulo `size`. The image and the kernel's origin are at row 0."""
        kernel_rows = range(-(kernel_height // 2), (kernel_height + 1) // 2)
        latent_rows = get_latent_span(height, kernel_height, size)
        return (kernel_rows, range(height), latent_rows, range(size))[self]


def get_latent_span(length: int, tap_count: int, margin: int = NETWORK_MARGIN) -> range:
    """Return `length` pixels, and those that a kernel blurs into them, to `margin` on each side."""
    return range(-min((tap_count - 1) // 2, margin), length + min(tap_count // 2, margin))


class Instruction(NamedTuple):
    """The fields of `sf_deblur_pkg::instruction_t`. The noise level scales both constants."""

    operation: Operation
    window: Window = Window.IMAGE
    has_ramp: bool = False  # a column pass fills the other rows from the last row to the first
    is_chroma: bool = False  # it works on the chroma plane, and a grey tile skips it
    step: int = 1 << STEP_FRACTION
    constant: int = 0  # the prior's weight, or the gain from an estimate to a network's input
    output_gain: int = 0  # from a network's output to an estimate


class StageScales(NamedTuple):
    """The value of one code of a stage's input and output, as a fraction of full scale."""

    input_scale: float
    output_scale: float


class Program(NamedTuple):
    """A deblurrer's constants, as `build_program` returns them."""

    weights: tuple[float, ...]
    stages: tuple[Instruction, ...]  # each stage's RUN_NETWORK

    def list_instructions(self) -> list[Instruction]:
        """Return the contents of the program ROM: `run_stages`, then the chroma and the output."""
        instructions = list_kernel_passes() + list_first_passes(self.weights[0])
        for stage, weight in zip(self.stages, self.weights[1:], strict=True):
            instructions += [stage, *list_update_passes(weight)]
        return [*instructions, *list_chroma_passes(), Instruction(Operation.SEND_PIXELS)]


class NoiseFactors(NamedTuple):
    """A word of the noise ROM: `NoiseScaling`, with `FACTOR_FRACTION` fraction bits."""

    prior_weight: int
    colour_weight: int
    contrast: int
    inverse_contrast: int


def build_program(weights: Sequence[float], scales: Sequence[StageScales]) -> Program:
    """Build the program of a deblurrer whose stages have one input and one output channel.

    Args:
        weights: The prior's weight in the first deconvolution, then in each stage's.
        scales: The quantization of each stage's input and output.

    Returns:
        The program, for `restore_tile` and `build_rtl_instance`.

    Raises:
        SkipflowError: The two lengths disagree, or a value does not fit its format.
    """
    if len(weights) != len(scales) + 1:
        raise SkipflowError(f"weights has {len(weights)} values; pass {len(scales) + 1}")
    for weight in weights:
        _quantize_constant("a prior's weight", weight)
    stages = (
        Instruction(
            Operation.RUN_NETWORK,
            constant=_quantize_constant("an input gain", 1 / (_ESTIMATE_FULL_SCALE * input_scale)),
            output_gain=_quantize_constant("an output gain", _ESTIMATE_FULL_SCALE * output_scale),
        )
        for input_scale, output_scale in scales
    )
    return Program(tuple(weights), tuple(stages))


def list_kernel_passes() -> list[Instruction]:
    """Return the passes that compute the kernel's transfer function."""
    return [Instruction(op, Window.KERNEL) for op in (Operation.LOAD_TAPS, Operation.STORE_BLUR)]


def list_first_passes(
    weight: float, border_steps: Sequence[tuple[float, float]] = _BORDER_STEPS
) -> list[Instruction]:
    """Return the passes of a deconvolution without a prior.

    The unknown pixels around the image start as a ramp. Gradient steps of fixed sizes then reduce
    the objective that `PaddedDomain` minimises.
    """
    filters = [_build_filter(Operation.STEP_BORDER, *step) for step in border_steps]
    filters.append(_build_filter(Operation.APPLY_INVERSE, weight))
    passes = [Instruction(Operation.LOAD_IMAGE), filters[0]._replace(has_ramp=True)]
    for column_pass in filters[1:]:
        passes += [Instruction(Operation.RESET_IMAGE), column_pass._replace(window=Window.GRID)]
    return [*passes, Instruction(Operation.STORE_RESULT, Window.LATENT)]


def list_update_passes(weight: float) -> list[Instruction]:
    """Return the passes that add the deconvolved residual to the estimate, which is the prior."""
    return [
        Instruction(Operation.LOAD_ESTIMATE, Window.LATENT),
        Instruction(Operation.APPLY_BLUR, Window.LATENT),
        Instruction(Operation.SUBTRACT_FROM_IMAGE),
        _build_filter(Operation.APPLY_INVERSE, weight),
        Instruction(Operation.ADD_TO_ESTIMATE, Window.LATENT),
    ]


def list_chroma_passes() -> list[Instruction]:
    """Return the passes that restore the chroma plane."""
    passes = list_kernel_passes() + list_first_passes(_CHROMA_WEIGHT, _CHROMA_BORDER_STEPS)
    passes[-1] = passes[-1]._replace(window=Window.IMAGE)
    return [instruction._replace(is_chroma=True) for instruction in passes]


@cache
def compute_noise_factors(noise_code: int) -> NoiseFactors:
    """Return the noise ROM's word for `noise_code`."""
    scaling = compute_noise_scaling(noise_code / 2**NOISE_FRACTION)
    contrast = float(scaling.contrast)
    factors = (scaling.prior_weight, scaling.colour_weight, contrast, 1 / contrast)
    return NoiseFactors(*(min(round(x * 2**FACTOR_FRACTION), 2**FACTOR_BITS - 1) for x in factors))


def scale_constant(constant: int, factor: int) -> int:
    """Multiply an instruction's constant by one of the `NoiseFactors`, with saturation."""
    return min(constant * factor >> FACTOR_FRACTION, 2**CONSTANT_BITS - 1)


def _build_filter(operation: Operation, weight: float, step: float = 1) -> Instruction:
    constant = _quantize_constant("a prior's weight", weight)
    return Instruction(operation, step=round(step * 2**STEP_FRACTION), constant=constant)


def _quantize_constant(name: str, value: float) -> int:
    if not 0 <= value < (limit := 2 ** (CONSTANT_BITS - CONSTANT_FRACTION)):
        raise SkipflowError(f"{name} is {value:g}; use a model in which it is from 0 to {limit}")
    return int(value * 2**CONSTANT_FRACTION)
