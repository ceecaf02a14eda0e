"""Restores one image on a backend."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from skipflow.apps.deblur.algorithm import run_restoration
from skipflow.apps.deblur.blind.estimate import estimate_kernel
from skipflow.apps.deblur.blind.gamma import decode_gamma, encode_gamma
from skipflow.apps.deblur.blind.kernel_error import add_kernel_error, attenuate_null_frequencies
from skipflow.apps.deblur.learned_edges import edge_strength
from skipflow.apps.deblur.masks import Mask, resolve_mask
from skipflow.apps.deblur.model import Deblurrer, load_deblurrer
from skipflow.apps.deblur.noise import check_noise, estimate_noise
from skipflow.apps.deblur.realtime import backends as realtime_backends
from skipflow.apps.deblur.realtime.frame import start_frame
from skipflow.apps.deblur.status import Status, get_kernel_status
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.tiled_runner import FrameCallback, TiledRunner
from skipflow.apps.deblur.varying_restoration import estimate_field_noise, restore_varying_blur
from skipflow.apps.images.image_files import check_pixels, to_uint8
from skipflow.runtime.backends import find_backend
from skipflow.util.host_time import get_host_seconds

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RestoreResult:
    """The result of `restore`."""

    pixels: np.ndarray  # in the input's shape, from 0 to 1
    cycles: int | None  # of all stages; None if the backend does not count cycles
    kernel: np.ndarray | KernelField  # as passed or estimated
    noise: float  # as passed or estimated
    status: Status = "restored"  # with "sharp" or "failed", `pixels` is the input
    edge_strength: np.ndarray | None = None  # with `with_edges`, if the model has an edge network
    edge_cycles: int | None = None  # None if the edges are part of `frame_cycles`
    deconvolution: Literal["fpga", "host"] | None = None  # which one ran, if any
    frame_cycles: int | None = None  # on the FPGA, from the first input beat to the last output
    host_seconds: float = 0  # CPU time, without simulation, the golden model or waiting for a board
    timestamp: float | None = None  # of a `VideoFrame` that was passed to `restore_frames`


class FrameRecorder:
    """An `on_frames` callback that appends each frame to `frames`, and its bank to `banks`."""

    def __init__(self) -> None:
        self.frames: list[np.ndarray] = []
        self.banks: list[int] = []

    def __call__(self, bank: int, frames: list[np.ndarray]) -> None:
        self.frames += frames
        self.banks += [bank] * len(frames)


def restore(
    pixels: np.ndarray,
    kernel: np.ndarray | KernelField | None = None,
    model: Deblurrer | None = None,
    backend: str = "cpu",
    on_frames: FrameCallback | None = None,
    mask: Mask | None = None,
    noise: float | None = None,
    with_edges: bool = False,
) -> RestoreResult:
    """Remove motion blur from an image.

    Args:
        pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].
        kernel: The point-spread function, at any scale. For a blur that varies, pass a function
            that returns it for a row and a column. By default it is estimated, and an image that is
            sharp, or whose kernel cannot be found, is returned unchanged.
        model: The result of `load_deblurrer`; by default, the shipped `dncnn`.
        backend: "cpu", "rtl", "hls" or "pynq".
        on_frames: Called with the bank index and the input frames of each accelerator run.
            A real-time model has no such run if it deconvolves on the FPGA.
        mask: The pixels for a two-branch model's high-precision branch: booleans, or a function
            that computes them from `pixels`. The default is `edge_neighbourhood`.
        noise: The standard deviation of the noise, as a fraction of full scale, up to 0.25. By
            default it is estimated.
        with_edges: Whether to run the model's edge network on the result, if it has one.

    Returns:
        The restored pixels, the cycle count, the kernel and noise level used, and the status.

    Raises:
        SkipflowError: An argument is invalid, or the backend is unavailable.
    """
    model = model or load_deblurrer()
    start_seconds = get_host_seconds()
    check_backend(model, backend)
    check_pixels(pixels)
    model.config.check_mask(mask)
    check_noise(noise)
    blur, status, gamma, misfit = (
        estimate_kernel(pixels) if kernel is None else (kernel, get_kernel_status(kernel), 1, 0)
    )
    if noise is None:
        noise = estimate_field_noise(pixels) if callable(blur) else estimate_noise(pixels, blur)
    shape = "varying" if callable(blur) else np.shape(blur)
    logger.info("restoring with a kernel of shape %s and noise %g", shape, noise)
    runner = TiledRunner(model, backend, on_frames)

    def run_model(
        pixels: np.ndarray, blur: np.ndarray | KernelField, mask: Mask | None, noise: float
    ) -> np.ndarray:
        return run_restoration(pixels, blur, model.weights, model.config, runner, mask, noise)

    robust_noise = add_kernel_error(noise, misfit)
    if status != "restored":
        result = RestoreResult(pixels.astype(np.float32).clip(0, 1), None, blur, noise, status)
    elif finish := start_on_fpga(pixels, blur, model, backend, robust_noise, with_edges):
        result = replace(finish(), noise=noise)
    else:
        if callable(blur):
            restored = restore_varying_blur(pixels, blur, mask, noise, run_model)
        else:
            region = resolve_mask(pixels, mask) if model.config.branches == 2 else None
            linear = decode_gamma(pixels, robust_noise, gamma)
            restored = encode_gamma(run_model(linear.pixels, blur, region, linear.noise), gamma)
        result = RestoreResult(restored, runner.cycles, blur, noise, deconvolution="host")
    if not callable(blur):
        result = replace(
            result, pixels=attenuate_null_frequencies(result.pixels, pixels, blur, misfit)
        )
    if with_edges and model.edges and result.edge_strength is None:
        strength, edge_cycles = edge_strength(result.pixels, model, backend)
        result = replace(result, edge_strength=strength, edge_cycles=edge_cycles)
    return replace(result, host_seconds=get_host_seconds() - start_seconds)


def check_backend(model: Deblurrer, backend: str) -> None:
    """Raise `SkipflowError` unless `backend` is a backend on which `model` runs."""
    if model.realtime:
        realtime_backends.check_backend(backend)
    find_backend(backend)


def start_on_fpga(
    pixels: np.ndarray,
    kernel: np.ndarray | KernelField,
    model: Deblurrer,
    backend: str,
    noise: float,
    with_edges: bool,
) -> Callable[[], RestoreResult] | None:
    """Start to restore valid uint8 or float `pixels` with a real-time model's own deconvolution.

    Returns:
        The function that waits for the result, whose images have the type of `pixels`. None if the
        model or the frame needs the host's deconvolution.
    """
    if not model.realtime:
        return None
    start_seconds, is_uint8 = get_host_seconds(), pixels.dtype == np.uint8
    levels = pixels if is_uint8 else to_uint8(pixels)
    finish_frame = start_frame(model.realtime, levels, kernel, noise, backend, with_edges)
    if finish_frame is None:
        return None
    input_seconds = get_host_seconds() - start_seconds

    def finish() -> RestoreResult:
        output_start_seconds = get_host_seconds()
        restored, strength, cycles = finish_frame()
        if not is_uint8:
            restored = np.divide(restored, 255, dtype=np.float32)
            strength = None if strength is None else np.divide(strength, 255, dtype=np.float32)
        return RestoreResult(
            restored,
            cycles,
            kernel,
            noise,
            edge_strength=strength,
            deconvolution="fpga",
            frame_cycles=cycles,
            host_seconds=input_seconds + get_host_seconds() - output_start_seconds,
        )

    return finish
