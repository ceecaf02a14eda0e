"""Divides a frame into tiles, each with its own kernel, and joins their results."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.tile import quantize_kernel
from skipflow.apps.deblur.kernel_fields import measure_field
from skipflow.apps.deblur.kernels import validate_kernel
from skipflow.apps.deblur.tile_grid import GridTile, KernelField, blend_tiles, plan_tile_grid
from skipflow.util.errors import SkipflowError

_ALIGNMENT = 8  # so that the tiles' edge pyramids coincide
_FADE_LENGTH = 16
_MIN_MARGIN = 12  # the edge network's context, with half of the fade
# Where the kernel varies: the change between neighbouring kernels, in pixels, and the minimum
# distance between tiles. Each tile takes the column passes of a whole grid, however small it is.
_KERNEL_STEP, _MIN_STRIDE = 1.5, 32


class FrameTiling(NamedTuple):
    """The tiles of one frame."""

    tiles: list[GridTile]
    edge_tiles: list[GridTile]  # the same inputs, but a fade would draw a thinned edge twice
    taps: list[np.ndarray]  # each tile's quantized kernel

    def join_pixels(self, results: Iterable[np.ndarray]) -> np.ndarray:
        return blend_tiles(self.tiles, results)

    def join_edges(self, results: Iterable[np.ndarray]) -> np.ndarray:
        return blend_tiles(self.edge_tiles, results)


def plan_tiling(
    core: CoreConfig, pixels: np.ndarray, kernel: np.ndarray | KernelField
) -> FrameTiling | None:
    """Plan the tiles of a frame.

    Args:
        core: The tile restorer's parameters.
        pixels: The frame.
        kernel: Its point-spread function, or a function that gives one for each tile's centre.

    Returns:
        The tiles, or None if a kernel is too large or too negative for `core`.

    Raises:
        SkipflowError: A kernel is invalid.
    """
    shape = pixels.shape[:2]
    if not callable(kernel):
        if (taps := _quantize_for_core(kernel, pixels, core)) is None:
            return None
        tiles, edge_tiles = _plan_grids(shape, taps.shape, core.size, core.size)
        return FrameTiling(tiles, edge_tiles, [taps] * len(tiles))
    # The kernels depend on the tiles, whose size depends on the largest of the kernels.
    slope, kernel_shape = measure_field(kernel, shape).slope, [1, 1]
    stride = max(_MIN_STRIDE, int(_KERNEL_STEP / max(slope, _KERNEL_STEP / core.size)))
    while True:
        tiles, edge_tiles = _plan_grids(shape, kernel_shape, core.size, stride)
        results = (_quantize_for_core(kernel(*tile.centre), pixels, core) for tile in tiles)
        if len(tile_taps := [taps for taps in results if taps is not None]) < len(tiles):
            return None
        largest_shape = np.max([kernel_shape, *(taps.shape for taps in tile_taps)], 0).tolist()
        if largest_shape == kernel_shape:
            return FrameTiling(tiles, edge_tiles, tile_taps)
        kernel_shape = largest_shape


def _plan_grids(
    shape: Sequence[int], kernel_shape: Sequence[int], grid_size: int, max_stride: int
) -> tuple[list[GridTile], list[GridTile]]:
    # Errors from a tile's unknown surroundings reach about a kernel's length into it.
    margins = [max(_MIN_MARGIN, min(length, (grid_size - length) // 4)) for length in kernel_shape]
    edge_margins = [margin + _FADE_LENGTH // 2 for margin in margins]
    max_size = [
        min(grid_size + 1 - length, max_stride + 2 * margin)
        for length, margin in zip(kernel_shape, edge_margins, strict=True)
    ]
    return (
        plan_tile_grid(shape, max_size, margins, _FADE_LENGTH, _ALIGNMENT),
        plan_tile_grid(shape, max_size, edge_margins, 0, _ALIGNMENT),
    )


def _quantize_for_core(
    kernel: np.ndarray, pixels: np.ndarray, core: CoreConfig
) -> np.ndarray | None:
    """Return the taps without any border of zeros, or None if `core` does not accept them."""
    kernel = validate_kernel(kernel, pixels)
    try:
        taps = quantize_kernel(kernel)
    except SkipflowError:
        return None
    for axis in range(2):
        offsets = np.flatnonzero(taps.any(1 - axis)) - taps.shape[axis] // 2
        centre, radius = taps.shape[axis] // 2, max(-offsets[0], offsets[-1])
        taps = taps[(slice(None),) * axis + (slice(centre - radius, centre + radius + 1),)]
    return taps if max(taps.shape) <= core.max_kernel_size else None
