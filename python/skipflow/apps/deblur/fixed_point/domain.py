"""The golden model of `sf_deconvolver`: row and column passes over a transposition memory."""

from collections.abc import Iterable

import numpy as np

from skipflow.apps.deblur.fixed_point import formats, program
from skipflow.apps.deblur.fixed_point.fft import (
    compute_fft,
    compute_inverse_fft,
    count_position_bits,
    list_reversed_indices,
)
from skipflow.apps.deblur.fixed_point.filters import compute_filter
from skipflow.apps.deblur.fixed_point.formats import halve_to_odd, saturate, shift_rounded
from skipflow.apps.deblur.fixed_point.planes import compute_tap_plane
from skipflow.apps.deblur.fixed_point.program import Instruction, Operation

_SAMPLE_SHIFT = formats.SPECTRUM_FRACTION - formats.SAMPLE_FRACTION
_ESTIMATE_SHIFT = formats.SPECTRUM_FRACTION - formats.ESTIMATE_FRACTION
_BLUR_SHIFT = formats.TAP_FRACTION + 1 - formats.BLUR_FRACTION


class FixedPointDomain:
    """The `Deconvolver` of the FPGA. Images are samples and grids are estimates; see `formats`.

    The image is in the grid's top left corner. Rows 2 r and 2 r + 1 are the real and imaginary
    parts of one sequence. A row pass runs the forward transform first, as a column pass does, so
    the horizontal frequencies have the opposite sign.

    Args:
        size: The grid's height and width.
        taps: The kernel, from `quantize_kernel`.
        noise_code: The noise level, from `quantize_noise`.
    """

    def __init__(self, size: int, taps: np.ndarray, noise_code: int) -> None:
        self._size, self._taps = size, taps
        self._factors = program.compute_noise_factors(noise_code)
        self._transform_bits = formats.SPECTRUM_BITS + count_position_bits(size)
        self._spectra = np.zeros((2, size, size // 2), np.int32)  # by frequency, then by row pair
        self._blur = np.zeros((2, size, size // 2 + 1), np.int32)

    def deconvolve(
        self, image: np.ndarray, weight: float, prior: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the grid that best explains `image`, with high frequencies near `prior`'s.

        A call with a prior reuses the transfer function from the call without one.
        """
        if prior is not None:
            return self._run_passes(program.list_update_passes(weight), image, prior)
        passes = program.list_kernel_passes() + program.list_first_passes(weight)
        return self._run_passes(passes, image)

    def restore_chroma(self, chroma: np.ndarray) -> np.ndarray:
        """Return the deconvolved samples of the plane `chroma`."""
        grid = self._run_passes(program.list_chroma_passes(), chroma)
        return grid[: chroma.shape[0], : chroma.shape[1]]

    def _run_passes(
        self, passes: Iterable[Instruction], image: np.ndarray, prior: np.ndarray | None = None
    ) -> np.ndarray:
        grid = np.zeros((self._size, self._size), np.int32) if prior is None else prior.copy()
        for instruction in passes:
            rows = instruction.window.get_rows(self._size, len(image), len(self._taps))
            if instruction.operation.is_row_pass:
                self._run_row_pass(instruction, np.array(rows) % self._size, image, grid)
            else:
                self._run_column_pass(instruction, np.array(rows) % self._size)
        return grid

    def _run_row_pass(
        self, instruction: Instruction, rows: np.ndarray, image: np.ndarray, grid: np.ndarray
    ) -> None:
        """Process each pair of rows that has one of `rows`. A result goes to `grid`."""
        operation, size, pairs = instruction.operation, self._size, np.unique(rows // 2)
        rows = (2 * pairs[:, None] + [0, 1]).ravel()
        order, inside = list_reversed_indices(size), np.s_[: image.shape[0], : image.shape[1]]

        def read_values() -> np.ndarray:
            values = compute_fft(self._spectra[:, :, pairs])[:, order]
            return values.transpose(2, 0, 1).reshape(-1, size)

        values = np.zeros((len(rows), size), np.int32)
        match operation:
            case Operation.LOAD_TAPS:
                plane = compute_tap_plane(self._taps, size, instruction.is_chroma)
                values = plane[rows] << count_position_bits(size) + 1
            case Operation.LOAD_IMAGE:
                values[inside] = image << _SAMPLE_SHIFT
                _fill_ramp(values.T, image.shape[1], 1 + instruction.is_chroma)
            case Operation.RESET_IMAGE:
                values = read_values()
                values[inside] = image << _SAMPLE_SHIFT
            case Operation.LOAD_ESTIMATE:
                values = grid[rows] << _ESTIMATE_SHIFT
            case Operation.SUBTRACT_FROM_IMAGE:
                values[inside] = (image << _SAMPLE_SHIFT) - read_values()[inside]
            case Operation.STORE_RESULT if instruction.is_chroma:
                values = shift_rounded(read_values(), _SAMPLE_SHIFT)
                grid[rows] = saturate(values, formats.SAMPLE_BITS)
                return
            case _:
                values = shift_rounded(read_values(), _ESTIMATE_SHIFT)
                if operation == Operation.ADD_TO_ESTIMATE:
                    values += grid[rows]
                grid[rows] = saturate(values, formats.ESTIMATE_BITS)
                return
        values = values.reshape(-1, 2, size).transpose(1, 2, 0)[:, order]
        spectra = compute_inverse_fft(saturate(values, self._transform_bits))
        self._spectra[:, :, pairs] = saturate(spectra, formats.SPECTRUM_BITS)

    def _run_column_pass(self, instruction: Instruction, rows: np.ndarray) -> None:
        """Filter each column of the half spectrum."""
        frequencies = np.arange(self._size // 2 + 1)
        columns = _split_row_pairs(self._spectra[:, frequencies], self._spectra[:, -frequencies])
        if instruction.has_ramp:
            _fill_ramp(columns.swapaxes(0, 1), len(rows))
        else:
            columns[:, np.setdiff1d(np.arange(self._size), rows)] = 0
        spectrum = compute_fft(columns)
        if instruction.operation == Operation.STORE_BLUR:
            self._blur = saturate(shift_rounded(spectrum, _BLUR_SHIFT), formats.BLUR_BITS)
            return
        factors = self._factors
        factor = factors.colour_weight if instruction.is_chroma else factors.prior_weight
        weight = program.scale_constant(instruction.constant, factor)
        response = compute_filter(self._blur, instruction, weight)
        spectrum = formats.multiply_complex(spectrum, response, formats.FILTER_FRACTION)
        columns = compute_inverse_fft(saturate(spectrum, self._transform_bits))
        positive, negative = _merge_row_pairs(saturate(columns, formats.SPECTRUM_BITS))
        self._spectra[:, frequencies] = positive
        self._spectra[:, -frequencies] = negative  # frequencies 0 and size / 2 keep this value


def _fill_ramp(values: np.ndarray, length: int, channel_count: int = 1) -> None:
    """Interpolate `values[length:]` from each interleaved channel's last value to its first."""
    indices = np.arange(length, len(values))
    step = ((1 << formats.RAMP_FRACTION) - 1) // (len(indices) + 1)
    fractions = ((indices - length + 1) * step).reshape(-1, *[1] * (values.ndim - 1))
    channels = indices % channel_count
    first, last = values[channels], values[length - channel_count + channels]
    values[length:] = last + shift_rounded((first - last) * fractions, formats.RAMP_FRACTION)


def _split_row_pairs(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Return [2, rows, frequencies] from the [2, frequencies, pairs] spectra at +f and -f."""
    real = [positive[0] + negative[0], positive[1] + negative[1]]
    imaginary = [positive[1] - negative[1], negative[0] - positive[0]]
    rows = halve_to_odd(np.array([real, imaginary])).transpose(0, 3, 1, 2)
    return rows.reshape(2, -1, positive.shape[1])


def _merge_row_pairs(rows: np.ndarray) -> np.ndarray:
    """Invert `_split_row_pairs`, with saturation."""
    even, odd = rows[:, ::2].swapaxes(1, 2), rows[:, 1::2].swapaxes(1, 2)
    spectra = [[even[0] - odd[1], even[1] + odd[0]], [even[0] + odd[1], odd[0] - even[1]]]
    return saturate(np.array(spectra), formats.SPECTRUM_BITS)
