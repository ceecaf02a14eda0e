"""The configuration of a deblurrer's training run.

Field names are command-line options and checkpoint keys. `--help` imports this module, so it must
not import NumPy or PyTorch.
"""

from dataclasses import dataclass, replace

from skipflow.util.errors import SkipflowError
from skipflow.util.options import check_options, define_option

_STEPS, _BITS, _UNIT = (0, 10**9), (2, 8), (0, 1)  # the limits that several options have


@dataclass(frozen=True)
class Recipe:
    """The network, data and schedule of `train_deblurrer`. The defaults train `realtime`'s stages.

    `skipflow train --help` lists the fields.

    Raises:
        SkipflowError: A field is outside its limits, or two fields are incompatible.
    """

    stages: int = define_option(3, "number of networks, each followed by a deconvolution", (1, 16))
    depth: int = define_option(5, "number of convolutions in each DnCNN", (2, 32))
    channels: int = define_option(32, "channels in each hidden layer of the DnCNN", (1, 256))
    weight_bits: int = define_option(5, "bit width of the weights", _BITS)
    activation_bits: int = define_option(7, "bit width of the hidden activations", _BITS)
    density: float = define_option(0.14, "non-zero activation fraction; 1: no penalty", (0.01, 1))
    float_steps: int = define_option(7_000, "number of floating-point steps", _STEPS)
    quant_steps: int = define_option(1_000, "number of quantization-aware steps", _STEPS)
    batch: int = define_option(4, "crops per step, summed over all processes", (1, 4096))
    learning_rate: float = define_option(2e-3, "Adam's peak learning rate", (1e-7, 1))
    seed: int = define_option(0, "seed of the weights, crops, kernels and noise", (0, 2**32 - 1))
    history: int = define_option(0, "1: the DnCNN's input includes all earlier estimates", _UNIT)
    unet_channels: int = define_option(0, "channels at the U-Net's top; 0: no U-Net", (0, 256))
    unet_levels: int = define_option(2, "number of 2x downsamplings in the U-Net", (1, 5))
    unet_convs: int = define_option(1, "number of convolutions in each U-Net block", (1, 4))
    kernel_error: float = define_option(0.0, "maximum kernel error; 1 is about 0.5 px", (0, 4))
    edge_loss: float = define_option(0.0, "loss weight of the gradient error on edges", (0, 100))
    free_scales: int = define_option(0, "1: the paper's quantizers; 0: power-of-two scales", _UNIT)
    joint_steps: int = define_option(0, "final steps, with a low-precision branch too", _STEPS)
    low_bits: int = define_option(4, "bit width of the low-precision branch", _BITS)
    margin: int = define_option(2, "pixels that each branch reads beyond its own region", (0, 64))
    constant_rate: int = define_option(0, "1: no learning-rate warm-up or cosine decay", _UNIT)
    pretrain_steps: int = define_option(0, "float pretraining steps, if no --start is set", _STEPS)
    blind_share: float = define_option(0.0, "fraction of kernels like blind estimates", _UNIT)
    soft_share: float = define_option(0.0, "fraction of crops with simulated lens blur", _UNIT)
    layer_bits: str = define_option("", "a digit per convolution; overrides both bit widths")
    wide_ends: int = define_option(1, "1: the DnCNN's first and last weights have 8 bits", _UNIT)
    clip_weights: int = define_option(1, "1: power-of-two scales may clip large weights", _UNIT)
    soap: int = define_option(1, "1: SOAP optimizes the convolution weights; 0: Adam does", _UNIT)
    crop_size: int = define_option(64, "height and width of a crop, a multiple of 32", (64, 512))
    loss_margin: int = define_option(0, "pixels at a crop's border that the loss ignores", (0, 16))
    error_floor: float = define_option(3e-4, "added to each crop's squared error", (1e-6, 1))
    min_noise: float = define_option(0.005, "lowest noise level of a crop", (0, 0.25))
    max_noise: float = define_option(0.014, "highest noise level of a crop", (0, 0.25))

    def __post_init__(self) -> None:
        check_options(self)
        if not self.steps:
            raise SkipflowError("the recipe has 0 steps; increase float_steps or quant_steps")
        if self.min_noise > self.max_noise:
            raise SkipflowError(f"min_noise is {self.min_noise}; pass at most {self.max_noise}")
        if self.crop_size % 32:
            raise SkipflowError(f"crop_size is {self.crop_size}; pass a multiple of 32")
        digits, count = self.layer_bits, self.conv_count
        if digits and (len(digits) != count or digits.strip("2345678")):
            raise SkipflowError(f"layer_bits is {digits!r}; it needs {count} digits from 2 to 8")
        if self.unet_channels and not self.free_scales:
            raise SkipflowError("free_scales is 0, but a U-Net needs the paper's quantizers; set 1")

    def derive_pretraining(self) -> Recipe:
        """Return the recipe of the float run that this one starts from.

        Pretraining has up to two runs. The first uses sharp crops and sensor kernels only. If
        `blind_share` or `soft_share` is set, a second run, a quarter as long, adds those samples.
        """
        recipe = replace(self, float_steps=self.pretrain_steps, quant_steps=0, joint_steps=0)
        if self.steps > self.float_steps and (self.blind_share or self.soft_share):
            step_count = 1 + (self.pretrain_steps - 1) // 4
            return replace(recipe, float_steps=step_count, learning_rate=Recipe.learning_rate / 2)
        recipe = replace(recipe, blind_share=0.0, soft_share=0.0)
        return replace(recipe, pretrain_steps=0, learning_rate=Recipe.learning_rate)

    @property
    def steps(self) -> int:
        """The number of steps in all phases."""
        return self.float_steps + self.quant_steps + self.joint_steps

    @property
    def conv_count(self) -> int:
        """The number of convolutions in one stage."""
        unet_conv_count = (3 * self.unet_levels + 1) * self.unet_convs + 1
        return self.depth + (unet_conv_count if self.unet_channels else 0)
