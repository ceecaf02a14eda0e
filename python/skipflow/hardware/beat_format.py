"""How a stream divides a pixel into beats."""

from typing import NamedTuple

from skipflow.hardware.layer import Tensor


class BeatFormat(NamedTuple):
    """A pixel is `beats` beats of `channels` channels. Channels after the pixel's are padding."""

    channels: int
    beats: int

    @classmethod
    def from_tensor(cls, tensor: Tensor, channels: int = 0) -> "BeatFormat":
        """Return the fewest beats of `channels` channels (0: all) that hold a pixel of `tensor`."""
        channels = channels or tensor.shape[0]
        return cls(channels, -(-tensor.shape[0] // channels))


def list_divisors(*counts: int) -> list[int]:
    """Return the common divisors of `counts`, in ascending order."""
    candidates = range(1, max(counts) + 1)
    return [divisor for divisor in candidates if not any(count % divisor for count in counts)]
