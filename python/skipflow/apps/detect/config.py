"""The options of `skipflow smpq`. `--help` imports this module, so it needs no other library."""

from dataclasses import dataclass

from skipflow.util.errors import SkipflowError
from skipflow.util.options import check_options, define_option

PAPER_ALPHA, PAPER_EPOCHS = 0.9, 10
DEFAULT_FPS, FPGA_EPOCHS = 200, 0


@dataclass(frozen=True)
class SmpqSettings:
    """The options of `quantize_detector`. Each field is also an option of `skipflow smpq`.

    Raises:
        SkipflowError: A value is out of range or does not apply to `target`, or `relu` is set and
            `epochs` is 0.
    """

    imgsz: int | None = define_option(
        None, "input height and width (default: the checkpoint's training size)", (32, 4096)
    )
    epochs: int | None = define_option(
        None, "epochs of each fine-tuning run (default: 10, or 0 for fpga without relu)", (0, 1000)
    )
    alpha: float | None = define_option(
        None, "significance to keep in FP32 or 16 bits (default: 0.9, lowered for size)", (0, 1)
    )
    threshold: float = define_option(0.05, "confusion rate above which a pair is critical", (0, 1))
    choose_on: str = define_option("train", "split that selects the layers", None, ("train", "val"))
    images: int = define_option(512, "images on which significance is measured", (1, 1_000_000))
    controls: int = define_option(1, "random layer selections; 0 skips all controls", (0, 100))
    budget: float | None = define_option(  # an ONNX file holds at most 2 GiB
        None, "file size in MiB, to reach with 4-, 8- and 16-bit weights", (0.001, 2047)
    )
    relu: float | None = define_option(
        None, "replace SiLU with ReLU, with this target non-zero fraction, such as 0.3", (0.01, 1)
    )
    seed: int = define_option(0, "random seed of the sampling and augmentation", (0, 1_000_000))
    target: str = define_option(
        "cpu", "fpga puts the whole detector on a ZCU102, and compiles it", None, ("cpu", "fpga")
    )
    fps: float | None = define_option(
        None, "frames a second of the fpga design (default: 200, if reachable)", (0.001, 1_000_000)
    )

    @property
    def epoch_count(self) -> int:
        """`epochs`, or its default."""
        if self.epochs is not None:
            return self.epochs
        return PAPER_EPOCHS if self.target == "cpu" or self.relu else FPGA_EPOCHS

    def __post_init__(self) -> None:
        check_options(self)
        name, value = ("fps", self.fps) if self.target == "cpu" else ("budget", self.budget)
        if value:
            cause = f"{name} is {value:g}, but it does not apply to target {self.target!r}"
            raise SkipflowError(f"{cause}; omit --{name}, or change --target")
        if self.relu and not self.epoch_count:
            raise SkipflowError(f"epochs is 0, but relu={self.relu} needs 1 or more; increase it")
