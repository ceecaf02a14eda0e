import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

import skipflow
from skipflow.apps.deblur.learned_edges import edge_strength
from skipflow.apps.deblur.model import MODELS_DIRECTORY
from skipflow.apps.images.image_files import to_uint8
from skipflow.cli import main


@pytest.fixture(scope="module")
def deblurrer():
    return skipflow.load_deblurrer()


def test_edge_network_finds_thin_outline_and_ignores_texture(deblurrer):
    rows, columns = np.indices((151, 203))
    distance = np.hypot(rows - 70, columns - 110) - 45
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(size=rows.shape), (0, 0), 1)
    pixels = np.where(distance < 0, 0.9, 0.35 + 0.45 * texture).clip(0, 1)
    strength = edge_strength(pixels, deblurrer).strength
    assert skipflow.find_edges(pixels)[distance > 5].mean() > 0.1
    strong = strength > strength[distance > 5].max()
    assert 0.7 < strong.sum() / (2 * np.pi * 45) < 1.3
    assert abs(distance[strong]).mean() < 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (30, 2), (50, 61, 3)])
def test_flat_image_has_no_edges(deblurrer, shape):
    strength = edge_strength(np.full(shape, 0.2), deblurrer).strength
    assert strength.shape == shape[:2]
    assert not strength.any()


def test_edge_strength_is_independent_of_tiling(deblurrer, monkeypatch):
    pixels = data.camera()[60:210, 150:340] / 255
    expected = edge_strength(pixels, deblurrer).strength
    monkeypatch.setattr(type(deblurrer.design), "max_size", (40, 57))
    assert np.array_equal(expected, edge_strength(pixels, deblurrer).strength)


def test_edge_detector_defaults_to_network(tmp_path, sample_image, deblurrer):
    def run_deblur(*options):
        assert (
            main(["deblur", str(sample_image), "--motion=5,30", f"-o{tmp_path}/out", *options]) == 0
        )
        detector = json.loads((tmp_path / "out/photo.json").read_text())["edges"]
        restored = skipflow.read_image(tmp_path / "out/photo.png").pixels
        return detector, restored, np.asarray(Image.open(tmp_path / "out/photo.edges.png"))

    detector, restored, saved = run_deblur()
    assert detector == "network"
    assert np.array_equal(saved, to_uint8(edge_strength(restored, deblurrer).strength))
    for option in ("--edges=canny", "--model=two-branch"):
        detector, restored, saved = run_deblur(option)
        assert detector == "canny"
        assert np.array_equal(saved, 255 * skipflow.find_edges(restored))


def test_edge_detection_rejects_invalid_arguments(
    tmp_path, sample_image, run_cli_expect_error, deblurrer
):
    command = ["deblur", sample_image, "--motion=5,30", "-o", tmp_path / "out"]
    assert "choose from network, canny" in run_cli_expect_error(*command, "--edges=sobel")
    with pytest.raises(skipflow.SkipflowError, match="no edge network"):
        skipflow.deblur_files(
            [sample_image], tmp_path / "out", model=replace(deblurrer, edges=None), edges="network"
        )
    with pytest.raises(skipflow.SkipflowError, match="pixels has dtype"):
        edge_strength(np.full((9, 9), 200), deblurrer)
    manifest = shutil.copytree(MODELS_DIRECTORY / "dncnn", tmp_path / "model") / "deblurrer.json"
    stored = json.loads(manifest.read_text())
    for levels, cause in (([2, 1], "cannot read"), ([], "cannot read"), ([1], "does not fit")):
        stored["edges"]["photo_levels"] = levels
        manifest.write_text(json.dumps(stored))
        assert cause in run_cli_expect_error(*command, "--model", manifest.parent)
