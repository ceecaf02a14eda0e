"""The inputs and outputs of an edge network, shared by training (PyTorch) and inference (NumPy).

One pass through the accelerator has a small receptive field. So each pass, with its own weight
bank, runs on one level of an image pyramid, and adds its output to the boundary logits.
"""

from collections.abc import Callable
from dataclasses import dataclass

from skipflow.apps.deblur.stage_config import Array

#: Pixels of edge padding around a pass's input, so that the frame's border is not an edge.
BORDER_WIDTH = 4
PRIOR_LOGIT = -2.0  # before any pass
_OUTPUT_GAIN = 8.0  # the logit for a network output of 1
_LOGIT_RANGE = 6.0  # a logit this far from PRIOR_LOGIT is a network input of 1
_MAX_LEVEL = 6


@dataclass(frozen=True)
class EdgePyramidConfig:
    """The pyramid level of each pass. Level n has 1 / 2**n of the image's height and width.

    The first level is the finest. The field names are keys of deblurrer.json.
    """

    photo_levels: tuple[int, ...] = (1, 2, 3)  # passes whose input is the image
    context_levels: tuple[int, ...] = (2, 3)  # later passes, whose input is the logits so far

    def __post_init__(self) -> None:
        if not all(
            level in range(max(0, self.finest_level), _MAX_LEVEL + 1) for level in self.levels
        ):
            raise ValueError(f"edge levels {self.levels} must be from the first to {_MAX_LEVEL}")

    @property
    def levels(self) -> tuple[int, ...]:
        return self.photo_levels + self.context_levels

    @property
    def finest_level(self) -> int:
        return self.photo_levels[0]

    def compute_logits(
        self,
        grey: Array,
        run: Callable[[int, Array], Array],
        resize: Callable[[Array, float], Array],
    ) -> Array:
        """Run all passes.

        Args:
            grey: The image, from 0 to 1.
            run: Maps a pass's index and its input to its output.
            resize: Scales an image by a factor: down by averaging, and up bilinearly to the
                finest level's size.

        Returns:
            The boundary logits at the finest level.
        """
        image = resize(2 * grey - 1, 0.5**self.finest_level)
        logits: Array = 0
        for index, level in enumerate(self.levels):
            source, scale = (image, 1) if index < len(self.photo_levels) else (logits, _LOGIT_RANGE)
            factor = 2 ** (level - self.finest_level)
            outputs = run(index, resize(source, 1 / factor) / scale)
            logits = logits + resize(_OUTPUT_GAIN * outputs, factor)
        return logits + PRIOR_LOGIT
