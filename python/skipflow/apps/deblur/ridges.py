"""Non-maximum suppression: thins half-size boundary logits to their ridges at full size.

This is the golden model of `rtl/deblur/sf_edge_ridges.sv`. For logits that are multiples of
`LOGIT_STEP`, every float32 operation here is exact.
"""

import cv2
import numpy as np

from skipflow.apps.deblur.edge_pyramid import PRIOR_LOGIT

LOGIT_STEP = 1 / 128  # the least significant bit of a logit
_TABLE_SIZE, _TABLE_STEP = 1024, 1 / 64  # centred on PRIOR_LOGIT
_MIN_PROBABILITY = 0.04  # below this, every ripple would be a ridge
_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))  # across a ridge, in rows and columns, by direction


def _build_strength_table() -> np.ndarray:
    logits = PRIOR_LOGIT + (np.arange(_TABLE_SIZE) - _TABLE_SIZE // 2 + 0.5) * _TABLE_STEP
    probability = 1 / (1 + np.exp(-logits))
    return np.rint(255 * probability * (probability >= _MIN_PROBABILITY)).astype(np.uint8)


#: The sigmoid, from 0 to 255, at the centre of each interval of logits.
STRENGTH_TABLE = _build_strength_table()


def compute_ridge_strength(logits: np.ndarray) -> np.ndarray:
    """Upsample `logits` by 2, and keep the maxima across the boundaries.

    Args:
        logits: float32 of shape [height, width].

    Returns:
        uint8 of shape [2 * height, 2 * width]: the boundary probability on a ridge, and else 0.
    """
    height, width = 2 * logits.shape[0], 2 * logits.shape[1]
    bordered = cv2.copyMakeBorder(logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    upsampled = cv2.resize(bordered, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)

    def shift(rows: int, columns: int) -> np.ndarray:
        return upsampled[2 + rows : 2 + rows + height, 2 + columns : 2 + columns + width]

    directions = cv2.resize(
        _find_directions(logits), (width, height), None, 0, 0, cv2.INTER_NEAREST
    )
    centre, is_ridge = shift(0, 0), np.zeros((height, width), bool)
    for direction, (rows, columns) in enumerate(_STEPS):
        is_maximum = (centre > shift(rows, columns)) & (centre >= shift(-rows, -columns))
        is_ridge |= is_maximum & (directions == direction)
    indices = np.floor((centre[is_ridge] - PRIOR_LOGIT) / _TABLE_STEP).astype(np.intp)
    strength = np.zeros((height, width), np.uint8)
    strength[is_ridge] = STRENGTH_TABLE.take(indices + _TABLE_SIZE // 2, mode="clip")
    return strength


def _find_directions(logits: np.ndarray) -> np.ndarray:
    """Return the index in `_STEPS` that is nearest to the most negative curvature's direction."""
    xx, xy, yy = (
        cv2.Sobel(logits, -1, 2 - order, order, ksize=5, borderType=cv2.BORDER_REPLICATE)
        for order in range(3)
    )
    axial = yy - xx  # with -2 * xy, a vector at twice that direction's angle
    is_diagonal = 2 * abs(xy) > abs(axial)
    return 2 * is_diagonal.view(np.uint8) + np.where(is_diagonal, xy > 0, axial < 0)
