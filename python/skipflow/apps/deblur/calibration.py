"""Compiles a deblurrer's stages into one accelerator, planned for the activations of real images.

Only a host imports this module: it needs the compiler, which a board does not have.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from skipflow.apps.deblur.edge_pyramid import EdgePyramidConfig
from skipflow.apps.deblur.learned_edges import edge_strength
from skipflow.apps.deblur.model import Deblurrer, list_bank_files
from skipflow.apps.deblur.noise import TRAINED_NOISE
from skipflow.apps.deblur.restore import FrameRecorder, restore
from skipflow.apps.deblur.shake import blur_image, sample_shake_kernel
from skipflow.apps.deblur.stage_config import StageConfig
from skipflow.compiler.compile import compile_model
from skipflow.compiler.planner import fit
from skipflow.compiler.planner.profile import profile_accelerator
from skipflow.compiler.planner.refit import choose_weight_memories, extend_fifos_to_rows
from skipflow.compiler.planner.skip_values import choose_skip_values
from skipflow.hardware.boards import BOARDS
from skipflow.report.summary import iter_accelerator_inputs
from skipflow.util.errors import SkipflowError

logger = logging.getLogger(__name__)
_MAX_IMAGE_COUNT = 12


def compile_deblurrer(
    directory: Path,
    weights: tuple[float, ...],
    config: StageConfig,
    images: Sequence[np.ndarray] = (),
    board: str = "zcu102",
    dsp: int | None = None,
    edges: EdgePyramidConfig | None = None,
    double_rate: bool = False,
) -> Deblurrer:
    """Compile a deblurrer's QONNX files.

    Args:
        directory: Contains the files of `list_bank_files`.
        weights: The prior's weight in the first deconvolution, then in each stage's.
        config: The configuration of the stages.
        images: Sharp, grey uint8 images for calibration; by default, synthetic ones.
        board: The name of the target board.
        dsp: The DSP budget, as for `compile_model`.
        edges: The configuration of the edge network, if there is one.
        double_rate: Whether MAC arrays may use the doubled clock.

    Returns:
        The compiled model.

    Raises:
        SkipflowError: A file cannot be compiled, or the design does not fit the board.
    """
    paths = list_bank_files(directory, config, edges)
    compile_banks = partial(
        compile_model, paths, board=board, architecture="dataflow", dsp=dsp, double_rate=double_rate
    )
    draft = Deblurrer(compile_banks(), weights, config, edges)
    recorder, rng = FrameRecorder(), np.random.default_rng(0)
    images = images or [_generate_dead_leaves(rng) for _ in range(3)]
    height, width = draft.design.max_size
    for index in rng.permutation(len(images))[:_MAX_IMAGE_COUNT]:
        kernel = sample_shake_kernel(rng)
        blurred = blur_image(images[index][:height, :width] / 255, kernel, TRAINED_NOISE, rng)
        restored = restore(blurred, kernel, draft, on_frames=recorder)
        if edges:
            edge_strength(restored.pixels, draft, on_frames=recorder)
    design = compile_banks(recorder.frames, banks=recorder.banks)
    ((planned, frames),) = iter_accelerator_inputs(design, recorder.frames, recorder.banks)
    # Real images vary more along a row than the one strip that the planner models.
    if (extended := extend_fifos_to_rows(planned)).plans != planned.plans:
        profile = profile_accelerator(extended, frames)
        segment = replace(design.segments[0], plans=extended.plans, profile=profile)
        design = replace(design, segments=(segment,))
    return replace(draft, design=design)


def add_edge_network(
    model: Deblurrer, directory: Path, edges: EdgePyramidConfig, images: Sequence[np.ndarray]
) -> Deblurrer:
    """Add edge passes to a deblurrer as further weight banks, with the same multipliers and FIFOs.

    If the result does not fit the board, the accelerator is planned again with the same DSP budget.

    Args:
        model: The compiled deblurrer.
        directory: Contains the QONNX files of its stages and of the edge passes.
        edges: The configuration of the edge network.
        images: Grey uint8 images for calibration.

    Returns:
        The model with the edge network.

    Raises:
        SkipflowError: A file cannot be compiled, or no plan fits the board.
    """
    design, config = model.design, model.config
    paths, board, dsp = list_bank_files(directory, config, edges), design.board, design.dsp_count
    # The draft's plan is discarded, so calibrate it on the smallest possible frame.
    zeros = np.zeros((1, config.input_channels, *[model.receptive_field.block_size] * 2))
    draft = compile_model(
        paths, zeros, board=board, architecture="dataflow", dsp=dsp, max_size=design.max_size
    )
    recorder, model = FrameRecorder(), replace(model, design=draft, edges=edges)
    for image in images:
        edge_strength(image / 255, model, on_frames=recorder)
    ((accelerator, frames),) = iter_accelerator_inputs(draft, recorder.frames, recorder.banks)
    (segment,), skip_values = design.segments, choose_skip_values(accelerator.network, frames)
    plans = tuple(
        replace(plan, skip_values=plan.skip_values[: config.stages] + values[config.stages :])
        for plan, values in zip(segment.plans, skip_values, strict=True)
    )
    plans = choose_weight_memories(replace(accelerator, plans=plans)).plans
    segment = replace(segment, plans=plans)
    design = replace(design, bank_graphs=draft.bank_graphs, segments=(segment,))
    budget = fit.get_usable_resources(BOARDS[board])._replace(dsp=dsp)
    try:
        fit.check_fit(design.accelerators[0], budget)
    except SkipflowError as error:
        logger.info("planning the accelerator again for the edge network: %s", error)
        return compile_deblurrer(directory, model.weights, config, images, board, dsp, edges)
    return replace(model, design=design)


def _generate_dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Draw the dead-leaves model: overlapping discs with a natural image's edge statistics."""
    image = np.full((240, 400), 128, np.uint8)
    for radius in 2 / np.sqrt(rng.uniform(0.001, 1, 4000)):
        centre = (int(rng.integers(400)), int(rng.integers(240)))
        cv2.circle(image, centre, round(radius), (rng.normal(128, 35),), -1, cv2.LINE_AA)
    return image
