"""`skipflow deblur`: from image and video files to result files."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.apps.deblur.edges import CANNY, NETWORK
from skipflow.apps.deblur.frames import restore_frames
from skipflow.apps.deblur.gyro.blur import GyroBlur
from skipflow.apps.deblur.gyro.timestamps import assign_frame_times
from skipflow.apps.deblur.masks import Mask, resolve_mask
from skipflow.apps.deblur.model import Deblurrer, load_deblurrer
from skipflow.apps.deblur.noise import check_noise
from skipflow.apps.deblur.restore import check_backend, restore
from skipflow.apps.deblur.video import DeblurOptions, deblur_video, get_edge_map
from skipflow.apps.images.batch import ImageBatch
from skipflow.apps.images.image_files import (
    DecodedImage,
    read_image,
    to_floats,
    to_uint8,
    write_png,
)
from skipflow.apps.images.provenance import EDGE_MAP_SUFFIX, KERNEL_SUFFIX
from skipflow.apps.images.videos import VideoOptions, is_video
from skipflow.util.arrays import write_array
from skipflow.util.errors import SkipflowError
from skipflow.util.host_time import pause_host_clock
from skipflow.util.progress import ProgressCallback, ignore_progress


def deblur_files(
    images: Sequence[str | PathLike[str]],
    output_directory: str | PathLike[str],
    kernel: np.ndarray | None = None,
    model: Deblurrer | None = None,
    backend: str = "cpu",
    protected: Sequence[Path] = (),
    mask: Mask | None = None,
    noise: float | None = None,
    edges: str | None = None,
    on_photo: Callable[[dict[str, Any]], None] = lambda _report: None,
    *,
    gyro: GyroBlur | None = None,
    timestamps: str | PathLike[str] | None = None,
    fps: float | None = None,
    video_format: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[dict[str, Any]]:
    """Deblur image files, and write `<stem>.png`, `<stem>.edges.png` and `<stem>.json` for each.

    A video gets two videos instead of the PNG files, and `<stem>.frames.jsonl`. An output replaces
    only an unmodified earlier result for the same input.

    Args:
        images: Image and video files, sequence patterns such as `frames/%04d.png`, or directories
            whose images are all processed (not recursively).
        output_directory: The directory for the results. It is created if necessary.
        kernel: The point-spread function. By default, each image's kernel is estimated and written
            to `<stem>.kernel.npy`.
        model: The result of `load_deblurrer`; by default, the shipped `dncnn`.
        backend: "cpu", "rtl", "hls" or "pynq".
        protected: Files besides `images` that no output may replace.
        mask: As for `restore`.
        noise: As for `restore`.
        edges: "network" or "canny"; by default, the model's edge network if it has one.
        on_photo: Called with each image's JSON data once its files are written.
        gyro: Computes each image's kernels from a gyroscope, instead of `kernel`.
        timestamps: For `gyro`, a CSV file with the columns image, time and optionally exposure.
            Without it, a single image's timestamp is 0.
        fps: The frame rate of image sequences. If it is set, a directory is one sequence.
        video_format: "mp4", "mkv" or "png"; by default, "png" for a sequence and else "mp4".
        progress: Called with a video's name, its completed frames and its total frames.

    Returns:
        Each input's JSON data.

    Raises:
        SkipflowError: An argument is invalid, an output would replace another file, or an image
            failed. The other images are still processed; the error has a line for each failure.
    """
    if gyro and kernel is not None:
        raise SkipflowError("both kernel and gyro are set; pass only one")
    if timestamps is not None and not gyro:
        raise SkipflowError(f"timestamps is {timestamps}, but there is no gyro; pass both")
    is_blind = kernel is None and not gyro
    suffixes = [".png", EDGE_MAP_SUFFIX] + [KERNEL_SUFFIX] * is_blind
    protected = [*protected, *([] if timestamps is None else [Path(timestamps)])]
    video_options = VideoOptions(fps, video_format)
    batch = ImageBatch("deblur", images, output_directory, suffixes, protected, video_options)
    deblurrer = model or load_deblurrer()
    check_backend(deblurrer, backend)
    deblurrer.config.check_mask(mask)
    check_noise(noise)
    if edges not in (None, NETWORK, CANNY):
        raise SkipflowError(f"edges is {edges!r}; choose from {NETWORK}, {CANNY}")
    if edges == NETWORK:
        deblurrer.require_edge_network()
    design, detector = deblurrer.design, edges or (NETWORK if deblurrer.edges else CANNY)
    options = DeblurOptions(kernel, deblurrer, backend, mask, noise, detector, gyro, timestamps)
    image_paths = [path for path in batch.inputs if not is_video(path)]
    frame_times = (
        assign_frame_times(image_paths, gyro.log, timestamps) if gyro and image_paths else {}
    )

    def deblur_file(path: Path) -> dict[str, Any]:
        if is_video(path):
            return deblur_video(batch, path, options, progress, on_photo)
        start_time, image, macs = time.perf_counter(), read_image(path), []

        def record_macs(bank: int, frames: list[np.ndarray]) -> None:
            from skipflow.report.summary import count_macs  # imports the planner; a board has none

            with pause_host_clock():
                macs.append(count_macs(design, frames, [bank] * len(frames)))

        # Counting MACs repeats the golden model's work, which is negligible only in a simulation.
        on_frames = record_macs if backend == "rtl" else None
        image_mask = resolve_mask(image.pixels, mask) if deblurrer.config.branches == 2 else None
        field = gyro and gyro.estimate_kernels(image.pixels, *frame_times[path], image.orientation)
        blur = field or kernel
        with_edges = detector == NETWORK
        if deblurrer.realtime and not image.is_high_depth:  # it takes and returns 8-bit samples
            samples = [to_uint8(image.pixels)]
            (result,) = restore_frames(samples, blur, deblurrer, backend, noise, with_edges)
        else:
            arguments = deblurrer, backend, on_frames, image_mask, noise
            result = restore(image.pixels, blur, *arguments, with_edges=with_edges)
        edge_map = to_floats(get_edge_map(result))
        report = {
            "image": path.name,
            "height": image.pixels.shape[0],
            "width": image.pixels.shape[1],
            "backend": backend,
            **options.describe_result(result),
            "mask_share": None if image_mask is None else round(float(image_mask.mean()), 4),
            "dsp": design.dsp_count,
            "macs_dense": sum(count.dense for count in macs) if macs else None,
            "macs_nonzero": sum(count.nonzero for count in macs) if macs else None,
            "peak_macs_per_cycle": design.peak_macs,
            "edges": detector,
            "seconds": round(time.perf_counter() - start_time, 3),
        }
        with batch.write_outputs(path, report) as (image_path, edge_map_path, *kernel_paths):
            write_png(image_path, replace(image, pixels=to_floats(result.pixels)))
            write_png(edge_map_path, DecodedImage(edge_map, dpi=image.dpi))
            if kernel_paths:
                write_array(kernel_paths[0], np.asarray(result.kernel))
        on_photo(report)
        return report

    return batch.process_all(deblur_file)
