"""The outcome of a restoration."""

from typing import Literal

#: "restored": the image was deconvolved. "sharp": it has no motion blur to remove. "failed": it is
#: not sharp, and no kernel that improves it was found. The last two leave the pixels unchanged.
Status = Literal["restored", "sharp", "failed"]


def get_kernel_status(kernel: object) -> Status:
    """Return the outcome that a given kernel allows. A gyroscope's may not match its frame."""
    return getattr(kernel, "status", "restored")
