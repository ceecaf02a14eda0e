import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from skipflow.apps.images import image_files
from skipflow.cli import main


def run_deblur(directory, *paths):
    return main(["deblur", *map(str, paths), "--motion", "5,30", "-o", str(directory)])


def deblur_to_array(directory, path):
    assert run_deblur(directory, path) == 0
    return image_files.to_uint8(image_files.read_image(directory / f"{path.stem}.png").pixels)


def test_deblur_writes_three_outputs(tmp_path, sample_image):
    assert deblur_to_array(tmp_path / "a" / "b", sample_image).shape == (48, 64)
    assert {path.name for path in (tmp_path / "a/b").iterdir()} == {
        "photo.png",
        "photo.edges.png",
        "photo.json",
    }
    assert len(np.unique(Image.open(tmp_path / "a/b/photo.edges.png"))) > 20
    assert json.loads((tmp_path / "a/b/photo.json").read_text())["cycles"] is None


def test_deblur_result_is_independent_of_input_encoding(tmp_path, sample_image):
    grey, output = Image.open(sample_image), tmp_path / "out"
    expected = deblur_to_array(output, sample_image)
    rotated_exif = Image.Exif()
    rotated_exif[0x0112] = 6
    variants = {
        "sixteen.png": (Image.fromarray(np.asarray(grey) * np.uint16(257)), {}),
        "palette.png": (grey.convert("P"), {}),
        "cmyk.tif": (grey.convert("CMYK"), {}),
        "côté 写真.png": (grey.rotate(90, expand=True), {"exif": rotated_exif}),
    }
    for name, (image, options) in variants.items():
        image.save(tmp_path / name, **options)
        assert (
            np.atleast_3d(deblur_to_array(output, tmp_path / name)) == expected[..., None]
        ).all(), name


def test_deblur_keeps_alpha(tmp_path, sample_image):
    image = Image.open(sample_image).convert("RGB")
    image.putalpha(Image.open(sample_image))
    image.save(tmp_path / "alpha.png")
    assert run_deblur(tmp_path / "out", tmp_path / "alpha.png") == 0
    assert np.array_equal(
        Image.open(tmp_path / "out/alpha.png").getchannel("A"), Image.open(sample_image)
    )


@pytest.mark.parametrize("byte_count", [0, 10, 400])
def test_deblur_rejects_truncated_image(tmp_path, sample_image, run_cli_expect_error, byte_count):
    sample_image.write_bytes(sample_image.read_bytes()[:byte_count])
    assert "cannot read image" in run_cli_expect_error(
        "deblur", sample_image, "--motion", "5,0", "-o", tmp_path / "out"
    )


def test_deblur_rejects_invalid_arguments(
    tmp_path, sample_image, run_cli_expect_error, monkeypatch
):
    common, output = ["--motion", "5,0", "-o"], tmp_path / "out"
    assert "overwrite an input" in run_cli_expect_error("deblur", sample_image, *common, tmp_path)
    assert "two results" in run_cli_expect_error(
        "deblur", sample_image, sample_image.with_suffix(".jpg"), *common, output
    )
    assert "is a file" in run_cli_expect_error("deblur", sample_image, *common, sample_image)
    assert "No such file" in run_cli_expect_error(
        "deblur", tmp_path / "absent.png", *common, output
    )
    assert "one of ['dncnn', 'realtime', 'two-branch']" in run_cli_expect_error(
        "deblur", sample_image, *common, output, "--model", "best"
    )
    assert "not allowed with" in run_cli_expect_error(
        "deblur", sample_image, *common, output, "--kernel", sample_image
    )
    Image.fromarray(np.asarray(Image.open(sample_image)) * np.uint16(16)).save(
        tmp_path / "twelve.tif"
    )
    assert "white level" in run_cli_expect_error("deblur", tmp_path / "twelve.tif", *common, output)
    monkeypatch.setattr(image_files, "MAX_PIXELS", 3000)
    assert "over 3,000 pixels" in run_cli_expect_error("deblur", sample_image, *common, output)


def test_deblur_expands_directory(tmp_path, sample_image, run_cli_expect_error):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "empty").mkdir()
    assert "contains no images" in run_cli_expect_error(
        "deblur", tmp_path / "empty", "-o", tmp_path / "out"
    )
    assert "overwrite an input" in run_cli_expect_error("deblur", tmp_path, "-o", tmp_path)
    assert run_deblur(tmp_path / "out", tmp_path) == 0
    assert {path.name.split(".")[0] for path in (tmp_path / "out").iterdir()} == {"photo"}


def test_deblur_continues_after_unreadable_image(tmp_path, sample_image, capsys):
    assert run_deblur(tmp_path / "out", tmp_path / "absent.png", sample_image) == 1
    stdout, stderr = capsys.readouterr()
    assert "photo.png: " in stdout and "absent.png" in stderr
    assert {path.name.split(".")[0] for path in (tmp_path / "out").iterdir()} == {"photo"}


def test_deblur_escapes_name_for_ascii_terminal(tmp_path, sample_image, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run_deblur(tmp_path / "out", sample_image.rename(tmp_path / "côté.png")) == 0
    terminal.seek(0)
    assert "c\\xf4t\\xe9.png" in terminal.read()


def test_deblur_imports_no_heavy_library(tmp_path, sample_image):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "skipflow",
        "deblur",
        sample_image,
        "--motion=5,0",
    ]
    process = subprocess.run(
        [*command, "-o", tmp_path / "out"], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "finn", "onnx", "scipy"}
