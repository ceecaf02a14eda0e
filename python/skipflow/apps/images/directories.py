"""Lists the images in directories."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from skipflow.apps.images.formats import has_image_suffix, has_video_suffix
from skipflow.apps.images.provenance import is_edge_map
from skipflow.util.errors import SkipflowError


def list_images(directory: Path) -> list[Path]:
    """List the files in `directory` that have an image suffix and are not hidden, sorted by name.

    The list includes formats that `read_image` rejects, so no image is omitted without an error.
    """
    paths = sorted(directory.glob("[!.]*"))
    return [path for path in paths if has_image_suffix(path) and not path.is_dir()]


def list_input_images(directory: Path, hint: str) -> list[Path]:
    """List the images other than `deblur`'s edge maps. If there are none, fail with `hint`."""
    if not (paths := [path for path in list_images(directory) if not is_edge_map(path)]):
        raise SkipflowError(f"{directory} contains no images; pass {hint}")
    return paths


def expand_input_paths(paths: Iterable[str | PathLike[str]], keep_directories: bool) -> list[Path]:
    """Replace each directory in `paths` by the images directly in it, and remove duplicates.

    A directory without images is replaced by its videos. With `keep_directories`, one with images
    is not replaced.
    """
    inputs = []
    for path in map(Path, paths):
        if not path.is_dir():
            inputs.append(path)
            continue
        files = (file for file in sorted(path.glob("[!.]*")) if file.is_file())
        videos = [file for file in files if has_video_suffix(file) and not is_edge_map(file)]
        if videos and not list_images(path):
            inputs += videos
            continue
        images = list_input_images(path, "images or videos, or a directory of them")
        inputs += [path] if keep_directories else images
        if videos:  # a phone stores a photo and its clip under one stem
            warnings.warn(
                f"{path} has images, so {len(videos)} videos in it are skipped; pass them by name",
                stacklevel=1,
            )
    return [*dict.fromkeys(inputs)]


def find_split_directory(data: Path, kind: str, split: str) -> Path | None:
    """Find a directory of BSDS500.

    Args:
        data: The data set's root directory.
        kind: "images" or "groundTruth".
        split: "train", "val" or "test".

    Returns:
        The directory, or None if `data` does not contain it.
    """
    return data / kind / split if (data / kind / split).is_dir() else None


def list_split_images(data: Path, split: str) -> list[Path]:
    """List the images of a data set.

    Args:
        data: BSDS500's root directory, or a directory of images.
        split: "train", "val" or "test". A plain directory has no splits, and ignores this.

    Returns:
        The image files, sorted by name.

    Raises:
        SkipflowError: There are no images.
    """
    directory = find_split_directory(data, "images", split) or data
    return list_input_images(directory, f"a directory of them, or BSDS500 with images/{split}")
