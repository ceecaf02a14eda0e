"""Overlapping tiles cover an image, and their results are cross-faded."""

import numpy as np
import pytest

from skipflow.apps.deblur.tile_grid import blend_tiles, plan_tile_grid


@pytest.mark.parametrize("seed", range(40))
def test_unchanged_tiles_join_to_the_image_without_their_margins(seed):
    rng = np.random.default_rng(seed)
    shape, margins = rng.integers(1, 150, 2), rng.integers(0, 9, 2)
    fade_length, alignment = int(rng.integers(0, 20)), int(rng.choice([1, 8]))
    max_size = 2 * margins + fade_length + alignment + rng.integers(0, 40, 2)
    image = rng.integers(0, 200, (*shape, *[(), (1,), (3,)][seed % 3]))
    image = image.astype(np.uint8 if seed % 2 else np.float32)
    tiles = plan_tile_grid(shape, max_size, margins, fade_length, alignment)

    def corrupt_margins(tile):
        corrupted = np.full_like(image, 255)
        corrupted[tile.write] = image[tile.write]
        return corrupted[tile.read]

    joined = blend_tiles(tiles, map(corrupt_margins, tiles))
    assert joined.dtype == image.dtype
    np.testing.assert_allclose(joined, image, atol=1e-3)
    for tile in tiles:
        for axis, (read, write) in enumerate(zip(tile.read, tile.write, strict=True)):
            assert read.start % alignment == 0 and read.stop - read.start <= max_size[axis]
            assert write.start == 0 or write.start - read.start == margins[axis]
            assert write.stop == shape[axis] or read.stop - write.stop == margins[axis]


def test_weights_are_bilinear():
    tiles = plan_tile_grid((20, 20), (14, 14), (2, 2), 4)
    results = [np.full((14, 14), value, np.float32) for value in (0, 0, 0, 1)]
    ramp = np.r_[np.zeros(8), 0.125, 0.375, 0.625, 0.875, np.ones(8)]
    np.testing.assert_allclose(blend_tiles(tiles, results), np.outer(ramp, ramp), atol=1e-6)
    assert [tile.centre for tile in tiles] == [(5.5, 5.5), (5.5, 13.5), (13.5, 5.5), (13.5, 13.5)]


def test_an_overlap_that_fills_a_tile_is_rejected():
    with pytest.raises(ValueError, match="max_size is 12; expected at least 13"):
        plan_tile_grid((50, 50), (12, 12), (4, 4), 4)
