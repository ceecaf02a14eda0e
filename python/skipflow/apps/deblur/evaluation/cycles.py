"""Estimates a deblurrer's cycles without a simulation.

The cycle model takes a minute for a full image, so it runs on strips and the result is scaled.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from skipflow.apps.deblur.dataset.trial import MIN_IMAGE_SIZE, EvaluationSample, Trial
from skipflow.apps.deblur.fixed_point.rtl import estimate_core_cycles
from skipflow.apps.deblur.fixed_point.tile import Tile
from skipflow.apps.deblur.masks import Mask
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.realtime.tiling import plan_tiling
from skipflow.apps.deblur.restore import FrameRecorder, restore
from skipflow.apps.deblur.tiles import plan_tiles
from skipflow.report.summary import estimate_cycles

_STRIP_COUNT = 9  # with fewer, the pipeline's fill time would weigh more than in a full image
_STRIP_HEIGHT = 32  # a multiple of any U-Net's block size


def estimate_image_cycles(model: Deblurrer, data: Path, trial: Trial, mask: Mask | None) -> int:
    """Model the cycles to restore one image, from strips of different images, rows and stages.

    Args:
        model: The compiled deblurrer.
        data: BSDS500, or a directory of sharp images.
        trial: The configuration of the evaluation set.
        mask: As for `restore`. A model with one branch ignores it.

    Returns:
        The cycles of all stages, for an image of the mean size. For a real-time model they include
        the deconvolutions.
    """
    trial = replace(trial, count=min(trial.count or _STRIP_COUNT, _STRIP_COUNT))
    samples, stage_count, strips = list(trial.iter_samples(data)), model.config.stages, []
    stages = [*range(stage_count)] * -(-_STRIP_COUNT // stage_count)
    mask = mask if model.config.branches == 2 else None
    for index, stage in enumerate(stages):
        sample, recorder = samples[index % len(samples)], FrameRecorder()
        top = int((len(sample.blurred) - MIN_IMAGE_SIZE) * (index + 0.5) / len(stages))
        band = sample.blurred[top : top + MIN_IMAGE_SIZE, : model.design.max_size[1] // 2]
        restore(band, sample.kernel, replace(model, core=None), "cpu", recorder, mask)
        frame = recorder.frames[recorder.banks.index(stage)]
        strips.append(frame[:, (frame.shape[1] - _STRIP_HEIGHT) // 2 :][:, :_STRIP_HEIGHT])
    cycles = estimate_cycles(model.design, strips, stages)
    rate = cycles / np.mean([strip[0].size for strip in strips])
    return round(np.mean([_scale_cycles(model, sample, rate * stage_count) for sample in samples]))


def _scale_cycles(model: Deblurrer, sample: EvaluationSample, pixel_cycles: float) -> float:
    """Return the cycles for `sample`, if the network takes `pixel_cycles` for each pixel."""
    hardware, pixels = model.realtime, sample.blurred
    if not (hardware and (tiling := plan_tiling(hardware.core, pixels, sample.kernel))):
        return pixel_cycles * _count_pixels(model, sample)
    pairs = zip(tiling.tiles, tiling.taps, strict=True)
    return sum(
        pixel_cycles * tile.pixels.size
        + estimate_core_cycles(hardware.core, hardware.program, tile)
        for tile in (Tile(pixels[item.read], taps, 0) for item, taps in pairs)
    )


def _count_pixels(model: Deblurrer, sample: EvaluationSample) -> int:
    """Count the pixels in one stage's tiles, including their halos."""
    shape = np.add(sample.blurred.shape, sample.kernel.shape) - 1
    shape += -shape % model.receptive_field.block_size
    tiles = plan_tiles(shape.tolist(), model.design.max_size, model.receptive_field)
    return sum((y.stop - y.start) * (x.stop - x.start) for (y, x), _, _ in tiles)
