"""`optimize_model`: from a float model and unlabelled frames to a sparse QONNX file."""

import glob
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from skipflow.hardware.boards import BOARDS
from skipflow.training.optimization.config import (
    CLASSIFIER_MAX_LOSS,
    DEFAULT_MAX_LOSS,
    OptimizeSettings,
)
from skipflow.util.errors import SkipflowError, suppress_warnings
from skipflow.util.extras import require_extra
from skipflow.util.files import check_distinct, compute_digest, write_atomically
from skipflow.util.progress import ProgressCallback, ignore_progress

with require_extra("train"):
    import torch

    from skipflow.training.distributed import use_full_precision
    from skipflow.training.optimization import float_model
    from skipflow.training.optimization.conversion import check_conversion
    from skipflow.training.optimization.evaluation import Candidate
    from skipflow.training.optimization.frames import Frames, collect_arrays
    from skipflow.training.optimization.search import Search
    from skipflow.training.optimization.teacher import Teacher

_DEFAULT_SETTINGS = OptimizeSettings()
_BATCH_SIZES, _BATCH_VALUES = (2, 16), 2**19  # the default batch has about this many input values


@dataclass(frozen=True)
class OptimizeResult:
    """The figures of an `optimize_model` run.

    Attributes:
        selected: The model that was written.
        candidates: Every exported model. The first is the untrained INT8 model.
        max_loss: The loss limit that applied.
        held_out_indices: The indices of the frames on which the figures were measured.
    """

    selected: Candidate
    candidates: tuple[Candidate, ...]
    max_loss: float
    held_out_indices: tuple[int, ...]


def optimize_model(
    model: str | PathLike[str] | torch.nn.Module,
    data: np.ndarray | torch.Tensor | Iterable[Any] | Mapping[Any, Any],
    output_path: str | PathLike[str],
    settings: OptimizeSettings = _DEFAULT_SETTINGS,
    *,
    progress: ProgressCallback = ignore_progress,
) -> OptimizeResult:
    """Quantize a float model, and fine-tune it for zeros without labels.

    Checkpoints are written beside `output_path` and deleted at the end. After an interruption, a
    call with the same arguments resumes. A warning is issued if `settings.density` is not reached.

    Args:
        model: A float ONNX file, or a PyTorch module, which is not changed.
        data: Representative inputs: an array with frames on axis 0, or a loader of batches, of
            which the first 2 GiB are read. Of a batch that is a tuple or list, only the first item
            is used. For several model inputs, a mapping from each input's index to its data.
        output_path: The QONNX file to write.
        settings: The options.
        progress: Called with the current step's name, its completed units and its total units,
            outside training. Training draws its own progress bar.

    Returns:
        The figures of the written model, and of the others that were tried.

    Raises:
        SkipflowError: An argument is invalid, a node cannot be trained or cannot run on the FPGA,
            or quantization alone exceeds `max_loss`.
    """
    output_path = Path(output_path)
    check_distinct([] if isinstance(model, torch.nn.Module) else [Path(model)], [output_path])
    if settings.board not in BOARDS:
        raise SkipflowError(f"unknown board {settings.board!r}; choose from {', '.join(BOARDS)}")
    progress("reading the model", 0, 1)
    arrays = collect_arrays(data)
    with suppress_warnings(), use_full_precision():
        source = _load_model(model, arrays)
        frames = Frames(source, arrays, settings.seed)
        check_conversion(source, frames.held_out)
        frame_size = sum(array[0].size for array in arrays)
        batch_size = settings.batch or int(np.clip(_BATCH_VALUES // frame_size, *_BATCH_SIZES))
        teacher = Teacher(source, frames.held_out, batch_size)
        max_loss = settings.max_loss or (
            CLASSIFIER_MAX_LOSS if teacher.is_classifier else DEFAULT_MAX_LOSS
        )
        settings = replace(settings, max_loss=max_loss, batch=batch_size)
        # Other inputs have other checkpoints, so a stale one is never resumed.
        digest = compute_digest([source.SerializeToString(), frames.digest, repr(settings)])
        name = f"{output_path.name}.checkpoint-{digest[:12]}"
        search = Search(source, frames, teacher, settings, output_path.with_name(name), progress)
        selected = search.find_best()
    with write_atomically(output_path) as staged_path:
        staged_path.write_bytes(search.models[selected].SerializeToString())
    for path in output_path.parent.glob(f"{glob.escape(name)}-*.pt"):
        path.unlink()
    if settings.density and selected.density > settings.density:
        warnings.warn(
            f"density {settings.density} was not reached within max_loss {max_loss}; {output_path} "
            f"has density {selected.density:.3f} at a loss of {selected.loss:.3g}; raise "
            "--max-loss or --steps for a lower one",
            stacklevel=2,
        )
    return OptimizeResult(selected, (*search.models,), max_loss, frames.held_out_indices)


def _load_model(
    model: str | PathLike[str] | torch.nn.Module, arrays: list[np.ndarray]
) -> onnx.ModelProto:
    if not isinstance(model, torch.nn.Module):
        return float_model.load_float_model(Path(model))
    with tempfile.TemporaryDirectory() as directory:
        float_model.export_module(model, arrays, path := Path(directory, type(model).__name__))
        return float_model.load_float_model(path)
