"""A deblurrer's directory: its QONNX networks, their compiled design, and deblurrer.json."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from skipflow.apps.deblur.edge_pyramid import EdgePyramidConfig
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.realtime.accelerator import (
    RealtimeAccelerator,
    build_realtime_accelerator,
)
from skipflow.apps.deblur.realtime.plans import apply_realtime_plan, get_core_config
from skipflow.apps.deblur.receptive_field import ReceptiveField, compute_receptive_field
from skipflow.apps.deblur.stage_config import StageConfig
from skipflow.compiler.equivalence import hash_graphs, matches_model
from skipflow.design.design import Design
from skipflow.design.store import load_design, save_design
from skipflow.util.errors import SkipflowError, summarize_error
from skipflow.util.files import check_version

FORMAT_VERSION = 4
DEFAULT_MODEL, REALTIME_MODEL = "dncnn", "realtime"
MODELS_DIRECTORY = Path(__file__).with_name("models")
CHECKPOINT_FILE = "checkpoint.pt"
_MANIFEST_FILE, _DESIGN_DIRECTORY = "deblurrer.json", "design"
_REALTIME_NAME = re.compile(r"realtime(?:-(?P<board>zcu102|zcu104|kv260))?(?::(?P<model>.+))?")


@dataclass(frozen=True)
class Deblurrer:
    """A compiled deblurring model, as `load_deblurrer` returns it."""

    design: Design  # one accelerator, with a weight bank for each stage, then for each edge pass
    weights: tuple[float, ...]  # of the prior, in the first deconvolution and in each stage's
    config: StageConfig
    edges: EdgePyramidConfig | None = None  # None if the model has no edge network
    core: CoreConfig | None = None  # the tile restorer of a real-time model

    @cached_property
    def realtime(self) -> RealtimeAccelerator | None:
        """The hardware of a real-time model, which deconvolves on the FPGA."""
        if self.core is None:
            return None
        return build_realtime_accelerator(self.design, self.weights, self.edges, self.core)

    @cached_property
    def receptive_field(self) -> ReceptiveField:
        return compute_receptive_field(self.design.bank_graphs[0])

    def require_realtime(self) -> RealtimeAccelerator:
        """Return `realtime`, or raise `SkipflowError` if this is not a real-time model."""
        if self.realtime is None:
            raise SkipflowError('the model is not a real-time model; load one such as "realtime"')
        return self.realtime

    def require_edge_network(self) -> EdgePyramidConfig:
        """Return `edges`, or raise `SkipflowError` if the model has no edge network."""
        if self.edges is None:
            hint = "use Canny, or add one with `skipflow train --edges-for`"
            raise SkipflowError(f"the model has no edge network; {hint}")
        return self.edges


def _list_shipped_models() -> list[str]:
    return sorted(path.parent.name for path in MODELS_DIRECTORY.glob(f"*/{_MANIFEST_FILE}"))


def _match_realtime_name(model: str | PathLike[str]) -> re.Match[str] | None:
    return _REALTIME_NAME.fullmatch(model) if isinstance(model, str) else None


def resolve_model_directory(model: str | PathLike[str]) -> Path:
    """Return the directory of `model`, which is a shipped model's name or a path."""
    if match := _match_realtime_name(model):
        model = match["model"] or REALTIME_MODEL
    return MODELS_DIRECTORY / model if model in _list_shipped_models() else Path(model)


def is_compiled(model: str | PathLike[str]) -> bool:
    """Return whether the directory of `model` contains deblurrer.json."""
    return (resolve_model_directory(model) / _MANIFEST_FILE).exists()


def find_realtime_model(name: str | PathLike[str], board: str | None = None) -> Deblurrer | None:
    """Load the real-time model that `name` refers to, if it does.

    Args:
        name: A model's name or directory, or the directory of its design.
        board: The target board; by default, the model's.

    Returns:
        The model, or None if `name` is not that of a real-time model.

    Raises:
        SkipflowError: The model is damaged, or does not support `board`.
    """
    model = Path(name).parent if Path(name).name == _DESIGN_DIRECTORY else name
    if not (_match_realtime_name(model) or _has_core(resolve_model_directory(model))):
        return None
    deblurrer = load_deblurrer(model)
    if board in (None, deblurrer.design.board):
        return deblurrer
    return convert_to_realtime(deblurrer, str(board))


def _has_core(directory: Path) -> bool:
    """Return whether `directory` has the manifest of a saved real-time model."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads((directory / _MANIFEST_FILE).read_bytes())["core"])
    return False


def is_checkpoint_only(model: str | PathLike[str]) -> bool:
    """Return whether the directory of `model` has a training checkpoint but is not compiled."""
    return not is_compiled(model) and (resolve_model_directory(model) / CHECKPOINT_FILE).exists()


def list_bank_files(
    directory: Path, config: StageConfig, edges: EdgePyramidConfig | None = None
) -> list[Path]:
    """List a deblurrer's QONNX files.

    Args:
        directory: The deblurrer's directory.
        config: The configuration of its stages.
        edges: The configuration of its edge network, if it has one.

    Returns:
        A path for each weight bank: the stages, then the edge passes.
    """
    counts = {"stage": config.stages, "edges": len(edges.levels) if edges else 0}
    return [directory / f"{stem}{index}.onnx" for stem in counts for index in range(counts[stem])]


def save_deblurrer(deblurrer: Deblurrer, directory: Path) -> None:
    """Write the design and deblurrer.json. The caller writes the QONNX files.

    Args:
        deblurrer: The model to save.
        directory: The deblurrer's directory.
    """
    save_design(deblurrer.design, directory / _DESIGN_DIRECTORY, hdl=False)
    manifest = {"version": FORMAT_VERSION, "weights": deblurrer.weights}
    manifest["form"] = asdict(deblurrer.config)
    manifest["edges"] = asdict(deblurrer.edges) if deblurrer.edges else None
    manifest["core"] = asdict(deblurrer.core) if deblurrer.core else None
    manifest["graph_digest"] = hash_graphs(deblurrer.design.bank_graphs)
    (directory / _MANIFEST_FILE).write_text(json.dumps(manifest, indent=1) + "\n")


def load_deblurrer(model: str | PathLike[str] = DEFAULT_MODEL) -> Deblurrer:
    """Load a compiled deblurring model.

    Args:
        model: "dncnn", "two-branch", or a directory that `skipflow train` wrote. "realtime" also
            deconvolves on the FPGA, and "realtime-kv260" is its configuration for a KV260. Append
            ":MODEL" to either to use the weights of another model.

    Returns:
        The model, for `restore`, `edge_strength` and `deblur_files`.

    Raises:
        SkipflowError: The model is missing, damaged or not compiled, or its design was compiled
            from another model.
    """
    directory = resolve_model_directory(model)
    if is_checkpoint_only(model):
        hint = "run `skipflow train` to completion, with quantization steps"
        raise SkipflowError(f"{model} is not compiled: it is a float or unfinished run; {hint}")
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        check_version(directory, "model", manifest["version"], FORMAT_VERSION)
        weights = tuple(map(float, manifest["weights"]))
        stage_count = len(weights) - 1
        fields = {"stages": stage_count} if manifest["version"] == 1 else manifest["form"]
        levels = {key: tuple(value) for key, value in dict(manifest.get("edges") or {}).items()}
        config, edges = StageConfig(**fields), EdgePyramidConfig(**levels) if levels else None
        core = CoreConfig(**manifest["core"]) if manifest.get("core") else None
    except (OSError, ValueError, LookupError, TypeError) as error:
        hint = f"pass a directory that `skipflow train` wrote, or one of {_list_shipped_models()}"
        cause = summarize_error(error)
        raise SkipflowError(f"cannot read model {model} ({cause}); {hint}") from error
    deblurrer = Deblurrer(load_design(directory / _DESIGN_DIRECTORY), weights, config, edges, core)
    design, model_paths = deblurrer.design, list_bank_files(directory, config, edges)
    min_size = 2 * deblurrer.receptive_field.halo + deblurrer.receptive_field.block_size
    if (
        stage_count != config.stages
        or len(design.bank_graphs) != len(model_paths)
        or design.bank_graphs[0].inputs[0].shape[0] != config.branches * config.input_channels
        or min(design.max_size) < min_size
    ):
        hint = f"compile {stage_count} stages and any edge passes with max_size {min_size} or more"
        raise SkipflowError(f"the design in {directory} does not fit its model; {hint}")
    if not _is_design_of(design, model_paths, manifest.get("graph_digest")):
        hint = f"compile {' '.join(path.name for path in model_paths)} of {directory} into it"
        raise SkipflowError(f"{directory / _DESIGN_DIRECTORY} is from another model; {hint}")
    if match := _match_realtime_name(model):
        return convert_to_realtime(deblurrer, match["board"] or design.board)
    return deblurrer


def convert_to_realtime(deblurrer: Deblurrer, board: str) -> Deblurrer:
    """Return a real-time model with the weights of `deblurrer`.

    Args:
        deblurrer: A model whose stages have one input and one output channel.
        board: The target board.

    Returns:
        The model, with `core` set.

    Raises:
        SkipflowError: The real-time deblurrer does not support `board` or the model's network.
    """
    core = get_core_config(board)
    deblurrer = replace(deblurrer, design=apply_realtime_plan(deblurrer.design, board), core=core)
    deblurrer.require_realtime()  # rejects an unsupported network now, not at the first frame
    return deblurrer


def _is_design_of(design: Design, model_paths: list[Path], graph_digest: str | None) -> bool:
    """Return whether `design` is the saved one, or was recompiled from `model_paths`."""
    if graph_digest == hash_graphs(design.bank_graphs):
        return True
    if find_spec("qonnx") and all(path.is_file() for path in model_paths):
        return all(matches_model(design, path, index) for index, path in enumerate(model_paths))
    return graph_digest is None  # before format version 4, there is nothing else to compare with
