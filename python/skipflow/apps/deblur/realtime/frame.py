"""The host's work for one frame of the real-time deblurrer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.clipping import has_clipped_highlights
from skipflow.apps.deblur.fixed_point.tile import Tile, quantize_noise
from skipflow.apps.deblur.realtime.accelerator import RealtimeAccelerator
from skipflow.apps.deblur.realtime.backends import start_packets
from skipflow.apps.deblur.realtime.packets import Packet, view_outputs
from skipflow.apps.deblur.realtime.tiling import plan_tiling
from skipflow.apps.deblur.tile_grid import KernelField


class FrameOutput(NamedTuple):
    """The result of one frame."""

    pixels: np.ndarray  # uint8, in the input's shape
    edge_strength: np.ndarray | None  # uint8, of shape [height, width], if it was requested
    cycles: int | None  # from the first input beat to the last output beat


def start_frame(
    accelerator: RealtimeAccelerator,
    pixels: np.ndarray,
    kernel: np.ndarray | KernelField,
    noise: float,
    backend: str,
    with_edges: bool,
) -> Callable[[], FrameOutput] | None:
    """Send a frame's tiles to the hardware, which processes them without the host.

    Args:
        accelerator: The hardware.
        pixels: uint8, of shape [height, width] or [height, width, 3]. They are copied.
        kernel: The point-spread function, or a function that gives one for each tile's centre.
        noise: The standard deviation of the noise, as a fraction of full scale.
        backend: "cpu", "rtl" or "pynq".
        with_edges: Whether to run the edge engine, if there is one.

    Returns:
        The function that waits for the result, or None if the frame needs the host's deconvolution:
        it has clipped highlights, or a kernel that does not fit the hardware.

    Raises:
        SkipflowError: A kernel is invalid, or the backend is unavailable or fails.
    """
    tiling = plan_tiling(accelerator.core, pixels, kernel)
    if tiling is None or has_clipped_highlights(pixels, tiling.taps[len(tiling.taps) // 2]):
        return None
    has_edges = with_edges and accelerator.pyramid is not None
    packets = [
        Packet(Tile(pixels[tile.read], taps, quantize_noise(noise)), has_edges)
        for tile, taps in zip(tiling.tiles, tiling.taps, strict=True)
    ]
    wait_for_output = start_packets(accelerator, packets, backend)

    def finish_frame() -> FrameOutput:
        with wait_for_output() as (beats, cycles):
            restored, *edge_maps = zip(*view_outputs(packets, beats), strict=True)
            strength = tiling.join_edges(edge_maps[0]) if has_edges else None
            return FrameOutput(tiling.join_pixels(restored), strength, cycles)

    return finish_frame
