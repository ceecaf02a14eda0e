"""The golden model of `sf_tile_restorer`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.fixed_point import planes
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.domain import FixedPointDomain
from skipflow.apps.deblur.fixed_point.formats import (
    CODE_BITS,
    CONSTANT_FRACTION,
    ESTIMATE_BITS,
    saturate,
    shift_rounded,
)
from skipflow.apps.deblur.fixed_point.program import (
    Program,
    compute_noise_factors,
    get_latent_span,
    scale_constant,
)
from skipflow.apps.deblur.fixed_point.tile import Tile
from skipflow.apps.deblur.stage_loop import run_stages

#: Maps a stage's index and its int8 input codes, of shape [height, width], to its output codes.
IntegerNetwork = Callable[[int, np.ndarray], np.ndarray]


class RestoredTile(NamedTuple):
    """The bytes of the `m_pixel` stream."""

    pixels: np.ndarray  # uint8, in the shape of the tile's pixels
    brightness: np.ndarray  # uint8, of shape [height, width]


def restore_tile(
    config: CoreConfig, program: Program, tile: Tile, network: IntegerNetwork
) -> RestoredTile:
    """Deblur one tile, with the same bits as the RTL.

    Args:
        config: The core's parameters.
        program: The result of `build_program`.
        tile: The pixels, the kernel and the noise level.
        network: Runs one stage's network.

    Returns:
        The restored pixels, and their brightness.

    Raises:
        SkipflowError: The tile or its kernel is too large for `config`.
    """
    config.check_tile(tile.pixels.shape, tile.taps.shape)
    domain = FixedPointDomain(config.size, tile.taps, tile.noise_code)
    factors = compute_noise_factors(tile.noise_code)
    image = planes.compute_brightness_plane(tile.pixels)
    frame = np.ix_(*map(get_latent_span, image.shape, tile.taps.shape))  # negative indices wrap

    def run_stage(stage: int, estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        instruction = program.stages[stage]
        inputs = _apply_gain(estimate[frame], instruction.constant, factors.contrast)
        outputs = network(stage, saturate(inputs, CODE_BITS).astype(np.int8))
        correction = _apply_gain(outputs, instruction.output_gain, factors.inverse_contrast)
        estimate[frame] = saturate(estimate[frame] + correction, ESTIMATE_BITS)
        return image, estimate

    estimate = run_stages(domain, image, program.weights, run_stage)[
        : image.shape[0], : image.shape[1]
    ]
    brightness = planes.convert_to_pixels(estimate)
    if not tile.is_colour:
        return RestoredTile(brightness, brightness)
    chroma = domain.restore_chroma(planes.compute_chroma_plane(tile.pixels))
    return RestoredTile(planes.convert_to_pixels(estimate, chroma), brightness)


def _apply_gain(values: np.ndarray, gain: int, factor: int) -> np.ndarray:
    return shift_rounded(values.astype(np.int64) * scale_constant(gain, factor), CONSTANT_FRACTION)
