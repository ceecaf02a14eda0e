"""The user's frames: validation, the held-out split, and augmented batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper

from skipflow.training.distributed import get_device
from skipflow.util.arrays import iter_frames
from skipflow.util.errors import SkipflowError, summarize_error
from skipflow.util.files import compute_digest

_MIN_FRAME_COUNT = 4
_HELD_OUT_FRACTION, _HELD_OUT_COUNTS = 0.1, (32, 500)
_MAX_LOADER_BYTES = 2**31  # a loader may be endless
_MAX_SHIFT = 0.125  # of a frame's height or width
_MIXED_FRACTION = 0.5  # of the frames, which are blended with another


def collect_arrays(data: Any) -> list[np.ndarray]:
    """Return an array of frames for each model input. See `optimize_model` for the forms of `data`.

    Raises:
        SkipflowError: `data` has another form, too few frames, or a value that is not finite.
    """
    try:
        arrays = (
            [*map(_to_array, data.values())] if isinstance(data, Mapping) else [_to_array(data)]
        )
    except (TypeError, ValueError, KeyError) as error:
        cause = f"cannot read frames from data ({summarize_error(error)})"
        raise SkipflowError(
            f"{cause}; pass an array, or a loader of batches of one size"
        ) from error
    shapes = [list(array.shape) for array in arrays]
    if not arrays or any(len(shape) < 2 or shape[0] != shapes[0][0] for shape in shapes):
        raise SkipflowError(f"data has shapes {shapes}; expected [frames, ...] for each input")
    if len(arrays[0]) < _MIN_FRAME_COUNT:
        raise SkipflowError(f"data has {len(arrays[0])} frames; pass at least {_MIN_FRAME_COUNT}")
    for array in arrays:
        if array.dtype.kind not in "biuf" or not all(
            np.isfinite(x).all() for x in iter_frames(array)
        ):
            raise SkipflowError(f"data ({array.dtype}) must contain only finite real numbers")
    return arrays


def _to_array(data: np.ndarray | torch.Tensor | Iterable[Any]) -> np.ndarray:
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, torch.Tensor):
        return data.detach().cpu().numpy()
    if isinstance(data, str | Mapping):
        raise TypeError(f"found a {type(data).__name__}")
    batches, byte_count = [], 0
    for batch in data:
        batches.append(_to_array(batch[0] if isinstance(batch, tuple | list) else batch))
        if (byte_count := byte_count + batches[-1].nbytes) > _MAX_LOADER_BYTES:
            break
    return np.concatenate(batches)


class Frames:
    """Frames for a model, split at random into a training set and a held-out set.

    Args:
        model: The float model.
        arrays: The result of `collect_arrays`.
        seed: Selects the split.

    Attributes:
        held_out: The held-out frames of each input, in random order.
        held_out_indices: Their indices in `arrays`.
        digest: A hash of all frames, whatever their order.

    Raises:
        SkipflowError: The arrays do not match the model's inputs.
    """

    def __init__(self, model: onnx.ModelProto, arrays: Sequence[np.ndarray], seed: int) -> None:
        ports = model.graph.input
        if len(ports) != len(arrays):
            raise SkipflowError(
                f"the model has the inputs {[port.name for port in ports]}, but data has "
                f"{len(arrays)} array(s); pass --data once for each input"
            )
        for port, array in zip(ports, arrays, strict=True):
            dims = [dim.dim_value for dim in port.type.tensor_type.shape.dim[1:]]
            pairs = zip(dims, array.shape[1:], strict=False)
            if len(dims) != array.ndim - 1 or any(0 < dim != size for dim, size in pairs):
                expected = ", ".join(["frames", *(str(dim) if dim > 0 else "any" for dim in dims)])
                found = f"data has shape {list(array.shape)}"
                raise SkipflowError(f"{found}; expected [{expected}] for {port.name!r}")
        types = (port.type.tensor_type.elem_type for port in ports)
        self._arrays, self._dtypes = arrays, [*map(helper.tensor_dtype_to_np_dtype, types)]
        # Ordered by content, so that a shuffling loader gives the same split when a run resumes.
        rows = zip(*map(iter_frames, arrays), strict=True)
        digests = [compute_digest([str(seed), *(frame.tobytes() for frame in row)]) for row in rows]
        order, self.digest = np.argsort(digests, stable=True), compute_digest(sorted(digests))
        count = int(
            min(np.clip(_HELD_OUT_FRACTION * len(order), *_HELD_OUT_COUNTS), len(order) / 4)
        )
        self.held_out, self._training_indices = self._select(order[:count]), order[count:]
        self.held_out_indices = tuple(order[:count].tolist())

    def _select(self, indices: np.ndarray) -> list[np.ndarray]:
        pairs = zip(self._arrays, self._dtypes, strict=True)
        return [np.asarray(array[indices], dtype) for array, dtype in pairs]

    def get_training_frames(self, count: int) -> list[np.ndarray]:
        """Return up to `count` training frames for each input, always the same ones."""
        return self._select(self._training_indices[:count])

    def sample_batch(self, size: int, rng: np.random.Generator) -> list[torch.Tensor]:
        """Return shifted, mirrored and blended training frames.

        The float model labels each frame, so no augmentation can make a label wrong.
        """
        batches, seed = self._select(rng.choice(self._training_indices, size)), rng.integers(2**63)
        # The same seed keeps several inputs aligned.
        return [_to_tensor(_augment(batch, np.random.default_rng(seed))) for batch in batches]


def iter_batches(arrays: Sequence[np.ndarray], size: int) -> Iterator[list[torch.Tensor]]:
    """Yield consecutive batches of `size` frames, on the training device."""
    for start in range(0, len(arrays[0]), size):
        yield [_to_tensor(array[start : start + size]) for array in arrays]


def _to_tensor(batch: np.ndarray) -> torch.Tensor:
    layout = torch.channels_last if batch.ndim == 4 else torch.contiguous_format
    return torch.from_numpy(batch).to(get_device()).contiguous(memory_format=layout)


def _augment(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weights = rng.uniform(0, 0.5, len(batch)) * (rng.random(len(batch)) < _MIXED_FRACTION)
    if batch.ndim == 4:
        is_channels_last = batch.shape[3] < batch.shape[1] and batch.shape[3] <= 4
        images = np.moveaxis(batch, 3, 1) if is_channels_last else batch
        images[:] = [_shift_and_mirror(image, rng) for image in images]
    if batch.dtype.kind == "f":
        batch += (np.roll(batch, 1, 0) - batch) * weights.reshape(-1, *[1] * (batch.ndim - 1))
    return batch


def _shift_and_mirror(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shift a [channel, height, width] image, and mirror it half of the time if it is RGB."""
    for axis in (1, 2):
        size = image.shape[axis]
        indices = np.arange(size) + round(rng.uniform(-_MAX_SHIFT, _MAX_SHIFT) * size)
        image = image.take(size - 1 - abs(size - 1 - abs(indices)), axis)  # reflects at the borders
    return image[..., ::-1] if rng.random() < 0.5 and len(image) == 3 else image.copy()
