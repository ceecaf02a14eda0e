"""Overlapping tiles that are restored independently, each with its own kernel, and cross-faded.

A deconvolution has an unlimited receptive field, so neighbouring tiles' results differ slightly.
`tiles.py` is the exact tiling of a network alone.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

#: Maps a row and a column of the image, in pixels, to the point-spread function there.
KernelField = Callable[[float, float], np.ndarray]


class _Span(NamedTuple):
    """A tile's extent along one axis."""

    read: slice
    write: slice
    fade_length: int


class GridTile(NamedTuple):
    """One tile. Each field has a value for the rows and a value for the columns."""

    read: tuple[slice, ...]  # the part of the image that is the tile's input
    write: tuple[slice, ...]  # the part of the image that the tile's result contributes to
    fade_lengths: tuple[int, ...]  # pixels at the start of `write` that earlier tiles also write

    @property
    def centre(self) -> tuple[float, ...]:
        """The row and column of the middle of `write`: the arguments of a `KernelField`."""
        return tuple((span.start + span.stop - 1) / 2 for span in self.write)


def plan_tile_grid(
    shape: Sequence[int],
    max_size: Sequence[int],
    margins: Sequence[int],
    fade_length: int,
    alignment: int = 1,
) -> list[GridTile]:
    """Cover an image with the fewest overlapping tiles, of nearly equal size.

    Args:
        shape: The image's height and width.
        max_size: The maximum height and width of a tile's input.
        margins: The rows and the columns of a result that are discarded next to another tile.
        fade_length: The pixels over which neighbouring results are cross-faded.
        alignment: Each tile's input starts at a multiple of this.

    Returns:
        The tiles, in row-major order.

    Raises:
        ValueError: The overlap, which is two margins and `fade_length`, fills a tile.
    """
    axes = [
        _split_axis(length, max_length, margin, fade_length, alignment)
        for length, max_length, margin in zip(shape, max_size, margins, strict=True)
    ]
    return [GridTile(*zip(*spans, strict=True)) for spans in product(*axes)]


def _split_axis(
    length: int, max_length: int, margin: int, fade_length: int, alignment: int
) -> list[_Span]:
    if length <= max_length:
        return [_Span(slice(0, length), slice(0, length), 0)]
    overlap = 2 * margin + fade_length
    if max_length < overlap + alignment:
        raise ValueError(f"max_size is {max_length}; expected at least {overlap + alignment}")
    block_count = -((overlap - length) // alignment)
    count = -(-block_count // ((max_length - overlap) // alignment))
    starts = [block_count * index // count * alignment for index in range(count)]
    stops = [start + overlap for start in starts[1:]] + [length]
    return [
        _Span(
            slice(start, stop),
            slice(start + margin if start else 0, stop - margin if stop < length else length),
            fade_length if start else 0,
        )
        for start, stop in zip(starts, stops, strict=True)
    ]


def blend_tiles(tiles: Sequence[GridTile], results: Iterable[np.ndarray]) -> np.ndarray:
    """Join the tiles' results, with weights that are bilinear where tiles overlap.

    Args:
        tiles: The result of `plan_tile_grid`.
        results: For each tile, uint8 or float32 pixels of the size of its `read`, with or without
            a last axis of channels. They are consumed one at a time.

    Returns:
        The image, with the type and the channels of `results`.
    """
    height, width = (span.stop for span in tiles[-1].write)
    for index, (tile, result) in enumerate(zip(tiles, results, strict=True)):
        (rows, columns), (fade_height, fade_width) = tile.write, tile.fade_lengths
        if index == 0:
            image = np.empty((height, width, *result.shape[2:]), result.dtype)
        if columns.start == 0:  # the top of this row of tiles, until the whole row is joined
            band = np.empty_like(image[:fade_height])
        top, left = rows.start - tile.read[0].start, columns.start - tile.read[1].start
        kept = result[top:, left:][: rows.stop - rows.start, : columns.stop - columns.start]
        _fade_in(band[:, columns], kept[:fade_height], 1, fade_width)
        _fade_in(image[rows, columns][fade_height:], kept[fade_height:], 1, fade_width)
        if columns.stop == width:
            _fade_in(image[rows][:fade_height], band, 0, fade_height)
    return image


def _fade_in(target: np.ndarray, source: np.ndarray, axis: int, fade_length: int) -> None:
    """Copy `source` to `target`, cross-fading over the first `fade_length` indices of `axis`."""
    fade, rest = ((slice(None),) * axis + (s,) for s in np.s_[:fade_length, fade_length:])
    target[rest] = source[rest]
    if source[fade].size:
        weights = _compute_fade_weights(source[fade].shape[:2], axis)
        blended = cv2.blendLinear(target[fade], source[fade], *weights)
        target[fade] = blended.reshape(source[fade].shape)


@lru_cache(maxsize=16)
def _compute_fade_weights(shape: tuple[int, ...], axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of the earlier tile and of the later one."""
    ramp = (np.indices(shape, np.float32)[axis] + 0.5) / shape[axis]
    # blendLinear adds 1e-5 to the sum of the weights, which is negligible at this scale.
    return 1024 * (1 - ramp), 1024 * ramp
