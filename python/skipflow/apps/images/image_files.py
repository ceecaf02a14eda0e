"""Reads and writes image files, and converts pixel formats."""

import io
import struct
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps

from skipflow.apps.images.formats import check_single_image
from skipflow.apps.images.high_depth import decode_high_depth, quantize_to_uint16, write_16_bit_png
from skipflow.apps.images.metadata import ORIENTATION_TAG, Dpi, export_exif, get_dpi
from skipflow.util.errors import SkipflowError, summarize_error, suppress_warnings

MAX_PIXELS = 64_000_000
_BITS_PER_SAMPLE_TAG, _PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 258, 262, 0
_RANGE_TOLERANCE = 0.5 / 65535
# Pillow's plugins raise all of these for damaged files.
_DECODER_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, LookupError, RuntimeError, TypeError),
    *(struct.error, cv2.error),
)


@dataclass(frozen=True)
class DecodedImage:
    """An upright image and the metadata that its results keep, as `read_image` returns it."""

    pixels: np.ndarray  # float32 from 0 to 1: [height, width] if grey, else [height, width, 3]
    alpha: np.ndarray | None = None
    colour_profile: bytes | None = None
    is_high_depth: bool = False  # read from samples of more than 8 bits, and written with 16
    is_float: bool = False  # read from floating-point samples
    exif: bytes | None = None  # without an orientation, because `pixels` is upright
    dpi: Dpi | None = None
    orientation: int = 1  # the EXIF orientation that was applied to the stored pixels


def read_image(path: str | PathLike[str]) -> DecodedImage:
    """Read an image at its full depth, with its EXIF orientation applied.

    Args:
        path: The image file.

    Returns:
        The pixels, from 0 to 1, and the metadata.

    Raises:
        SkipflowError: The file cannot be read completely, or its white level is unknown.
    """
    image = decode_image(path)
    minimum, maximum = image.pixels.min(), image.pixels.max()
    if not (minimum >= -_RANGE_TOLERANCE and maximum <= 1 + _RANGE_TOLERANCE):
        white_level = 1 if image.is_float else 65535
        actual = f"values from {minimum * white_level:g} to {maximum * white_level:g}"
        raise SkipflowError(f"{path} has {actual}; scale it to the range 0 to {white_level}")
    if image.is_high_depth and not image.is_float and 0 < maximum < 2**12 / 65535:
        cause = "uses under 13 of its 16 bits, so its white level is unknown"
        raise SkipflowError(f"{path} {cause}; scale it to 65535")
    return image


def decode_image(path: str | PathLike[str]) -> DecodedImage:
    """As `read_image`, but accept values at any scale, as masks and kernels have."""
    try:
        with suppress_warnings(), Path(path).open("rb") as file:
            return _decode_stream(Path(path), file if file.seekable() else io.BytesIO(file.read()))
    except Image.DecompressionBombError as error:
        raise SkipflowError(f"{path} has over {MAX_PIXELS:,} pixels; crop or shrink it") from error
    except _DECODER_ERRORS as error:
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        cause = "not a supported format" if is_unknown else summarize_error(error)
        hint = "use an 8- or 16-bit PNG, JPEG or TIFF"
        raise SkipflowError(f"cannot read image {path} ({cause}); {hint}") from error


def _decode_stream(path: Path, stream: BinaryIO) -> DecodedImage:
    source = Image.open(stream)
    if source.width * source.height > MAX_PIXELS:
        raise Image.DecompressionBombError  # as Pillow does, at a larger size
    check_single_image(path, source)
    exif = source.getexif()
    orientation = exif.get(ORIENTATION_TAG, 1)
    stored_orientation = orientation if orientation in range(1, 9) else 1
    is_transposed = orientation in (5, 6, 7, 8)
    if source.format == "TIFF":  # both libraries' TIFF decoders apply the orientation
        orientation = 1
    tiff_tags = getattr(source, "tag_v2", {})
    source.load()
    image = source if orientation == 1 else ImageOps.exif_transpose(source)

    samples = None
    if image.mode in ("L", "RGB", "RGBA") and source.format not in ("JPEG", "MPO"):
        stream.seek(0)
        samples = decode_high_depth(stream.read(), image, orientation)
    decoded = _convert_image(image) if samples is None else _convert_samples(samples, image)
    if not decoded.is_high_depth and np.max(tiff_tags.get(_BITS_PER_SAMPLE_TAG, 8)) > 8:
        raise ValueError(f"{image.mode} samples of more than 8 bits are not supported")
    if image.mode.startswith("I;16") and tiff_tags.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO:
        decoded = replace(decoded, pixels=1 - decoded.pixels)  # Pillow inverts only up to 8 bits
    dpi = get_dpi(source, is_transposed)
    exif_block = export_exif(exif, image.size, is_transposed)
    return replace(decoded, exif=exif_block, dpi=dpi, orientation=stored_orientation)


def _convert_samples(samples: np.ndarray, image: Image.Image) -> DecodedImage:
    pixels = samples[..., 0] if image.mode == "L" else samples[..., :3]
    alpha = samples[..., 3].copy() if image.mode == "RGBA" else _get_key_alpha(pixels, image)
    pixels = np.ascontiguousarray(pixels, np.float32)
    pixels /= 65535
    return DecodedImage(pixels, alpha, image.info.get("icc_profile"), is_high_depth=True)


def _get_key_alpha(samples: np.ndarray, image: Image.Image) -> np.ndarray | None:
    """Return the alpha channel that is equivalent to a PNG's transparent colour."""
    if "transparency" not in image.info:
        return None
    is_opaque = np.atleast_3d(samples != image.info["transparency"]).any(axis=2)
    return np.where(is_opaque, np.uint16(65535), np.uint16(0))


def _convert_image(image: Image.Image) -> DecodedImage:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        samples, is_float = np.asarray(image, np.float32), image.mode == "F"
        alpha = _get_key_alpha(samples, image)
        return DecodedImage(samples / (1 if is_float else 65535), alpha, profile, True, is_float)
    if image.mode == "CMYK" and profile:
        image = _convert_to_srgb(image, profile)
        profile = image.info["icc_profile"]
    elif image.mode == "LAB":
        profile = None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = None
    if image.mode in ("LA", "PA", "RGBA") or "transparency" in image.info:
        image = image.convert(mode + "A")
        alpha = np.asarray(image.getchannel("A"))
    return DecodedImage(np.asarray(image.convert(mode), np.float32) / 255, alpha, profile)


def _convert_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A PNG cannot store a CMYK profile, so apply it."""
    from PIL import ImageCms

    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, "CMYK", "RGB").apply(image)
    except ImageCms.PyCMSError as error:
        raise ValueError("its ICC profile is not a valid CMYK profile") from error


def check_shape(pixels: np.ndarray) -> None:
    """Raise `SkipflowError` unless `pixels` has the shape of a grey or RGB image."""
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        expected = "[height, width] or [height, width, 3]"
        raise SkipflowError(f"pixels has shape {pixels.shape}; expected {expected}")


def check_pixels(pixels: np.ndarray) -> None:
    """Raise `SkipflowError` unless `pixels` is a grey or RGB image of floats from about 0 to 1."""
    check_shape(pixels)
    if pixels.dtype.kind != "f":
        raise SkipflowError(f"pixels has dtype {pixels.dtype}; pass floats from 0 to 1")
    if not (pixels.min() >= -1 and pixels.max() <= 2):
        raise SkipflowError(f"pixels spans {pixels.min():g} to {pixels.max():g}; expected 0 to 1")


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Clip the floats `pixels` to the range 0 to 1, and return them as integers from 0 to 255.

    An array that is already uint8 is returned unchanged.
    """
    if pixels.dtype == np.uint8:
        return pixels
    levels = pixels.clip(0, 1) * 255.0
    return np.rint(levels, out=levels).astype(np.uint8)


def to_floats(pixels: np.ndarray) -> np.ndarray:
    """Scale uint8 `pixels` to float32 from 0 to 1. Other types are returned unchanged."""
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return the luma of grey or RGB floats from 0 to 1, as uint8 of shape [height, width]."""
    return compute_luma(to_uint8(pixels))


def compute_luma(levels: np.ndarray) -> np.ndarray:
    """Return the BT.601 luma of grey or RGB uint8, as uint8 of shape [height, width]."""
    return np.asarray(Image.fromarray(levels).convert("L"))


def write_png(path: Path, decoded: DecodedImage) -> None:
    """Write an image and its metadata as a PNG file.

    Args:
        path: The output file.
        decoded: The image. Samples have 16 bits if `is_high_depth` is set, and otherwise 8.
    """
    if decoded.is_high_depth:
        samples = np.atleast_3d(quantize_to_uint16(decoded.pixels))
        if decoded.alpha is not None:  # OpenCV encodes alpha only with three colour channels
            colours = np.broadcast_to(samples, (*decoded.alpha.shape, 3))
            samples = np.dstack([colours, decoded.alpha])
        write_16_bit_png(path, samples, decoded.colour_profile, decoded.exif, decoded.dpi)
        return
    image = Image.fromarray(to_uint8(decoded.pixels))
    if decoded.alpha is not None:
        image.putalpha(Image.fromarray(decoded.alpha))
    save_8_bit_png(path, image, decoded)


def save_8_bit_png(path: Path, image: Image.Image, source: DecodedImage) -> None:
    """Write `image` with the ICC profile, EXIF data and resolution of `source`."""
    metadata = {"icc_profile": source.colour_profile, "exif": source.exif, "dpi": source.dpi}
    image.save(path, "PNG", compress_level=2, **metadata)
