"""Reads numbered image files as the frames of a video."""

import re
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path

from skipflow.apps.images.directories import list_input_images
from skipflow.apps.images.image_files import read_image, to_uint8
from skipflow.apps.images.video_source import (
    VideoFrame,
    VideoProperties,
    VideoSource,
)
from skipflow.util.errors import SkipflowError

DEFAULT_FRAME_RATE = 25
_MIN_FRAME_RATE, _MAX_FRAME_RATE = 0.001, 100_000
_PATTERN = re.compile(r"(.*)%(?:0([1-9]\d?))?d(.*)", re.DOTALL)  # prefix, digit count, suffix


def is_sequence_pattern(path: Path) -> bool:
    """Return whether the name of `path` has a number format, such as %04d, and is not a file's."""
    return bool(_PATTERN.fullmatch(path.name)) and not path.exists()


def get_output_stem(path: Path) -> str:
    """Return the stem of the results for an input: a file, a directory or a sequence pattern."""
    if is_sequence_pattern(path):
        return _PATTERN.sub(r"\1", path.name).strip("._- ") or get_output_stem(path.parent)
    return (path.resolve().name or "frames") if path.is_dir() else path.stem


def list_sequence_files(path: Path) -> dict[int, Path]:
    """Return the files of a pattern or a directory in order, by frame number.

    A directory's images are numbered consecutively, with `9.png` before `10.png`.
    """
    if not (match := _PATTERN.fullmatch(path.name)) or path.is_dir():
        images = list_input_images(path, "a directory of frames")
        return dict(enumerate(sorted(images, key=_split_numbers)))
    prefix, digit_count, suffix = match.groups("1")
    name_pattern = re.compile(f"{re.escape(prefix)}([0-9]+){re.escape(suffix)}")
    matches = (name_pattern.fullmatch(file.name) for file in path.parent.glob("*"))
    numbers = (found[1] for found in matches if found)
    return {
        int(number): path.with_name(prefix + number + suffix)
        for number in sorted(numbers, key=int)
        if number == str(int(number)).zfill(int(digit_count))
    }


def _split_numbers(path: Path) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", path.name)]


def check_frame_rate(frame_rate: float | None) -> None:
    """Raise `SkipflowError` unless `frame_rate` is None or within the limits."""
    if frame_rate is not None and not _MIN_FRAME_RATE <= frame_rate <= _MAX_FRAME_RATE:
        limits = f"from {_MIN_FRAME_RATE} to {_MAX_FRAME_RATE:,}"
        raise SkipflowError(f"fps is {frame_rate:g}; choose {limits} frames a second")


class ImageSequence(VideoSource):
    """The images of `path`, a pattern or a directory. A missing number is a gap in time.

    Attributes:
        files: The image files, by frame number.

    Raises:
        SkipflowError: There are no such images, or `frame_rate` is invalid.
    """

    def __init__(self, path: Path, frame_rate: float | None = None) -> None:
        check_frame_rate(frame_rate)
        self._path, self.files = path, list_sequence_files(path)
        if not self.files:
            raise SkipflowError(f"{path} matches no images; pass a pattern such as frames/%04d.png")
        rate = Fraction(frame_rate or DEFAULT_FRAME_RATE).limit_denominator(1001)
        self.frame_count, self.properties = len(self.files), VideoProperties(rate, 1 / rate)

    def read_frames(self) -> Generator[VideoFrame, None, None]:
        first_number, first_shape = min(self.files), None
        for index, (number, file) in enumerate(self.files.items()):
            try:
                image = read_image(file)
                if image.pixels.shape != (first_shape := first_shape or image.pixels.shape):
                    shapes = f"{image.pixels.shape}, and the first frame has {first_shape}"
                    raise SkipflowError(f"{file} has shape {shapes}")
            except SkipflowError as error:
                if index == 0:
                    raise
                message = f"{self._path} is damaged after {index} frames ({error})"
                raise SkipflowError(message) from error
            pixels = image.pixels if image.is_high_depth else to_uint8(image.pixels)
            timestamp = float((number - first_number) / self.properties.frame_rate)
            yield VideoFrame(pixels, timestamp, image.orientation)
