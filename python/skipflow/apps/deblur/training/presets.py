"""Named recipes. `--help` imports this module, so it must not import NumPy or PyTorch."""

from dataclasses import replace
from typing import Any

from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.util.errors import SkipflowError

# The paper's quantization, and then its method: dense activations, Adam and an edge loss.
_PAPER_BITS = Recipe(weight_bits=8, activation_bits=8, wide_ends=0, free_scales=1)
_PAPER_METHOD = replace(_PAPER_BITS, density=1, soap=0, history=1, kernel_error=2.0, edge_loss=0.5)

# The shipped model: a small network with more varied data, and then its schedule.
_SMALL = replace(_PAPER_METHOD, channels=16, unet_channels=8, blind_share=0.5, soft_share=0.5)
_PRETRAINED = replace(_SMALL, pretrain_steps=14_000, float_steps=0, learning_rate=5e-4)
_TWO_BRANCH = replace(_PRETRAINED, quant_steps=200, joint_steps=800)

# The published size, and then the published float schedule.
_EPOCH = 48_000 // _PAPER_METHOD.batch  # steps
_LARGE_UNET = replace(_PAPER_METHOD, unet_channels=48, unet_levels=3, unet_convs=2)
_LARGE = replace(_LARGE_UNET, stages=4, depth=17, channels=64)
_PAPER = replace(_LARGE, learning_rate=1e-4, constant_rate=1, float_steps=100 * _EPOCH)

# Larger crops without their borders, and the noise range in which a model runs unscaled.
_MATCHED_DATA = Recipe(crop_size=96, batch=3, loss_margin=6, min_noise=0.008, max_noise=0.012)
_FINE_TUNING = replace(_MATCHED_DATA, error_floor=1.5e-3, learning_rate=6e-4, density=0.135)

PRESETS = {
    "dncnn": Recipe(),
    "dncnn-fine-tune": replace(_FINE_TUNING, stages=5, float_steps=2_000, quant_steps=400),
    "two-branch": _TWO_BRANCH,
    "two-branch-float": _TWO_BRANCH.derive_pretraining(),
    "paper": replace(_PAPER, quant_steps=0, joint_steps=50 * _EPOCH),
    "paper-progressive": replace(_PAPER, quant_steps=25 * _EPOCH, joint_steps=25 * _EPOCH),
}


def preset(name: str, **changes: Any) -> Recipe:
    """Return a named recipe.

    Args:
        name: "dncnn", "dncnn-fine-tune", "two-branch", "two-branch-float", "paper" or
            "paper-progressive".
        **changes: New values for fields of `Recipe`.

    Returns:
        The recipe, with `changes` applied.

    Raises:
        SkipflowError: `name` is unknown, or a changed value is invalid.
    """
    if name not in PRESETS:
        raise SkipflowError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return replace(PRESETS[name], **changes)
