"""The deblurring algorithm's stage loop, over any implementation of the deconvolution."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

#: Maps a stage's index and the latest estimate to the next deconvolution's image and prior. It may
#: overwrite the estimate.
Stage = Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Deconvolver(Protocol):
    """A regularised deconvolution with one kernel, on a periodic grid that contains the image.

    `PaddedDomain` implements it in floats on the host, and `FixedPointDomain` as the FPGA does.
    Each has its own grid and number format.
    """

    def deconvolve(
        self, image: np.ndarray, weight: float, prior: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the grid that best explains `image`, with high frequencies near `prior`'s."""
        ...


def run_stages(
    deconvolver: Deconvolver, image: np.ndarray, weights: Sequence[float], run_stage: Stage
) -> np.ndarray:
    """Deconvolve `image`, then run a network and another deconvolution for each stage.

    Args:
        deconvolver: The implementation of the deconvolution.
        image: One blurred channel, in the format of `deconvolver`.
        weights: The prior's weight in the first deconvolution, then in each stage's.
        run_stage: Runs one stage's network.

    Returns:
        The last estimate, on the grid of `deconvolver`.
    """
    estimate = deconvolver.deconvolve(image, weights[0])
    for stage, weight in enumerate(weights[1:]):
        observed, prior = run_stage(stage, estimate)
        estimate = deconvolver.deconvolve(observed, weight, prior)
    return estimate
