"""The options of `skipflow optimize`. This module does not import PyTorch."""

from dataclasses import dataclass

from skipflow.util.options import check_options, define_option

CLASSIFIER_MAX_LOSS, DEFAULT_MAX_LOSS = 0.3, 0.03


@dataclass(frozen=True)
class OptimizeSettings:
    """The options of `optimize_model`. docs/how-to/sparsity.md describes them.

    Raises:
        SkipflowError: An option is outside its range.
    """

    max_loss: float | None = define_option(
        None,
        "the allowed RMS error of the outputs on held-out frames, as a fraction of their standard "
        f"deviation (default: {CLASSIFIER_MAX_LOSS} for a classifier, else {DEFAULT_MAX_LOSS})",
        (1e-4, 0.9),
    )
    density: float | None = define_option(
        None,
        "the target fraction of non-zero MACs (default: the lowest that --max-loss allows)",
        (1e-3, 1),
    )
    steps: int = define_option(2000, "training steps; 0 only quantizes", (0, 10**7))
    batch: int | None = define_option(
        None, "frames in each step (default: 16, or fewer for large frames)", (1, 4096)
    )
    board: str = define_option("zcu102", "the board whose cost is modelled, as for `compile`")
    seed: int = define_option(0, "selects the held-out frames and the batches", (0, 2**32 - 1))

    def __post_init__(self) -> None:
        check_options(self)
