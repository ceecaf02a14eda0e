"""`skipflow train`: trains a deblurrer on images, and writes its model directory."""

from os import PathLike, fspath
from pathlib import Path

from skipflow.apps.deblur.model import (
    CHECKPOINT_FILE,
    is_checkpoint_only,
    is_compiled,
    resolve_model_directory,
)
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.apps.images.directories import list_split_images
from skipflow.util.errors import SkipflowError
from skipflow.util.extras import require_extra
from skipflow.util.files import compute_digest, hash_files


def train_deblurrer(
    data: str | PathLike[str],
    output_directory: str | PathLike[str],
    recipe: Recipe | None = None,
    dsp: int | None = None,
    start: str | PathLike[str] | None = None,
) -> bool:
    """Train a deblurrer, and compile it for `skipflow deblur --model`.

    An interrupted run resumes from its checkpoint in `output_directory`, provided that the images,
    `recipe` and `start` are unchanged.

    Args:
        data: A directory of sharp images, or BSDS500, of which only the training split is read.
        output_directory: A new or empty directory, or that of the run to resume.
        recipe: The network, data and schedule. The default is `Recipe()`.
        dsp: The maximum number of DSPs in the accelerator.
        start: The source of the initial weights: the directory of a float run, or the name or
            directory of a compiled one-branch DnCNN, which may have another number of stages.

    Returns:
        Whether this process compiled the model. A float run writes only a checkpoint, and under
        `torchrun` only the first process writes files.

    Raises:
        SkipflowError: An argument is invalid or differs from the checkpoint's, or the trained
            network does not compile.
    """
    with require_extra("train"):
        from skipflow.apps.deblur.training import export, loop
        from skipflow.apps.deblur.training.data import read_training_images
        from skipflow.apps.deblur.training.network import DeblurNetwork
        from skipflow.apps.deblur.training.warm_start import load_compiled_network
        from skipflow.training import checkpoint, distributed
    directory, path = Path(output_directory), Path(output_directory, CHECKPOINT_FILE)
    check_output_directory(directory, CHECKPOINT_FILE, loop.PRETRAINING_DIRECTORY)
    recipe = recipe or Recipe()
    images = read_training_images(Path(data), recipe.crop_size)
    inputs = {"images": hash_files(list_split_images(Path(data), "train"))}
    source: Path | DeblurNetwork | None = None
    if start is not None:
        if is_compiled(fspath(start)) and not is_checkpoint_only(Path(start)):
            source = load_compiled_network(resolve_model_directory(fspath(start)), recipe)
            weights = source.state_dict()
        else:
            source = Path(start, CHECKPOINT_FILE)
            weights = checkpoint.load_checkpoint(source)["network"]
        inputs["start"] = compute_digest(weights[key].numpy().tobytes() for key in sorted(weights))
    with distributed.join_process_group():
        network = loop.train_network(images, recipe, path, source, inputs)
        should_compile = distributed.get_rank() == 0 and network.branches > 0
    if should_compile:
        export.export_model(network.cpu(), images, directory, dsp)
    return should_compile


def check_output_directory(directory: Path, checkpoint_name: str, nested_name: str = "") -> None:
    """Check that training cannot overwrite unrelated files.

    Args:
        directory: The output directory. It must be absent, be empty, or hold a checkpoint.
        checkpoint_name: The checkpoint's file name.
        nested_name: A subdirectory that may exist without the checkpoint, if it passes this check.

    Raises:
        SkipflowError: `directory` is a file, is inside a file, or holds unrelated files.
    """
    if any(path.is_file() for path in (directory, *directory.parents)):
        raise SkipflowError(f"{directory} is a file, or inside one; train into a new directory")
    if (directory / checkpoint_name).exists():
        return
    for path in directory.glob("[!.]*"):
        if path.name != nested_name:
            raise SkipflowError(f"{directory} holds other files but no checkpoint; use a new one")
        check_output_directory(path, checkpoint_name, nested_name)
