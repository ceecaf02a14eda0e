"""Recognises image and video files, and rejects images with more than Pillow's first frame."""

from pathlib import Path
from typing import Any

from PIL import Image, ImageSequence

from skipflow.util.errors import SkipflowError

_RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq"),
    *(".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2"),
    *(".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
#: Image formats without a decoder. A directory listing includes them, so that they are reported.
UNSUPPORTED_SUFFIXES = _RAW_SUFFIXES | {
    *(".heic", ".heics", ".heif", ".hif", ".jxl", ".jxr", ".exr", ".hdr", ".dpx", ".dcm", ".psb")
}
_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".m2v", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".nut", ".y4m", ".ivf"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}
_IGNORED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "ICNS", "ICO", "MPEG", "PDF", "WMF"}
_SUBFILE_TYPE_TAG, _DNG_VERSION_TAG, _MP_ENTRY_TAG = 254, 50706, 0xB002


def has_image_suffix(path: Path) -> bool:
    """Return whether the suffix of `path` is that of a raster image format, supported or not."""
    Image.init()
    suffix = path.suffix.lower()
    if suffix in Image.EXTENSION:
        return Image.EXTENSION[suffix] not in _IGNORED_FORMATS
    return suffix in {*UNSUPPORTED_SUFFIXES, ".avif", ".jif"}  # older Pillow has no AVIF plugin


def has_video_suffix(path: Path) -> bool:
    """Return whether the suffix of `path` is that of a video container or a raw video stream."""
    return path.suffix.lower() in _VIDEO_SUFFIXES


def check_single_image(path: Path, image: Any) -> None:
    """Check that the first frame of `image`, opened by Pillow from `path`, is the whole image.

    Raises:
        SkipflowError: The file is a camera raw file, or has several pages or frames.
    """
    is_dng = _DNG_VERSION_TAG in getattr(image, "tag_v2", {})
    if path.suffix.lower() in _RAW_SUFFIXES or is_dng or _is_preview(image):
        hint = "export the full-size image as a 16-bit TIFF or PNG"
        raise SkipflowError(f"{path} is a camera raw file or begins with a preview; {hint}")
    if (frame_count := _count_frames(image)) > 1:
        raise SkipflowError(f"{path} has {frame_count} pages or frames; save each in its own file")


def _is_preview(image: Any) -> bool:
    return bool(getattr(image, "tag_v2", {}).get(_SUBFILE_TYPE_TAG, 0) & 1)


def _count_frames(image: Any) -> int:
    """Thumbnails, a JPEG's gain and depth maps, and layers under a composite are not frames."""
    if image.format == "MPO":
        entries = image.mpinfo[_MP_ENTRY_TAG][1:]
        return 1 + sum(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)
    if image.format == "TIFF":
        frame_count = sum(not _is_preview(page) for page in ImageSequence.Iterator(image))
        image.seek(0)
        return frame_count
    return 1 if image.format == "PSD" else getattr(image, "n_frames", 1)
