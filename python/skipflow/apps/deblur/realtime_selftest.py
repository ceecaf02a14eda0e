"""Checks a real-time deblurrer on a backend against the golden model, on generated tiles."""

import numpy as np

from skipflow.apps.deblur.fixed_point.tile import Tile, quantize_kernel, quantize_noise
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.realtime.accelerator import RealtimeAccelerator
from skipflow.apps.deblur.realtime.backends import start_packets
from skipflow.apps.deblur.realtime.packets import Packet
from skipflow.util.errors import SkipflowError


def selftest_realtime(model: Deblurrer, backend: str) -> int:
    """Run tiles of extreme shapes, kernels and values, back to back.

    `selftest` checks the model's network alone.

    Args:
        model: A real-time model, from `load_deblurrer`.
        backend: "cpu", "rtl" or "pynq".

    Returns:
        The number of tiles that were checked.

    Raises:
        SkipflowError: A result differs from the golden model, or the backend is unavailable.
    """
    accelerator = model.require_realtime()
    packets = generate_packets(accelerator)
    with (
        start_packets(accelerator, packets, backend)() as (actual, _),
        start_packets(accelerator, packets, "cpu")() as (expected, _),
    ):
        if mismatch_count := np.count_nonzero(actual != expected):
            raise SkipflowError(
                f"{backend} differs from the golden model in {mismatch_count:,} of the "
                f"{expected.size:,} bytes of {len(packets)} restored tiles; do not use its results"
            )
    return len(packets)


def generate_packets(accelerator: RealtimeAccelerator) -> list[Packet]:
    """Return a wide grey tile, a tall colour one, a saturated one without edges, and one pixel."""
    size, kernel_size = accelerator.core.size, accelerator.core.max_kernel_size
    rng, packets = np.random.default_rng(0), []
    cases = [  # the tile's shape, the kernel's shape, the step between values, and the noise
        ((9, size - 6), (5, 7), 1, 0.01),
        ((size - 2, 13, 3), (3, 2), 1, 0.03),
        ((7, 6), (kernel_size, kernel_size), 255, 0),
        ((1, 1, 3), (1, 1), 1, 0.25),
    ]
    for shape, kernel_shape, step, noise in cases:
        pixels = (rng.integers(0, 255 // step + 1, shape) * step).astype(np.uint8)
        kernel = rng.random(kernel_shape) ** 4
        tile = Tile(pixels, quantize_kernel(kernel / kernel.sum()), quantize_noise(noise))
        packets.append(Packet(tile, accelerator.pyramid is not None and step == 1))
    return packets
