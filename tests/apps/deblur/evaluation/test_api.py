import json

import numpy as np
import pytest
from PIL import Image

import skipflow
from skipflow.cli import main
from tests.apps.deblur.evaluation.discs import save_truth, write_bsds


@pytest.fixture
def bsds(tmp_path):
    return write_bsds(tmp_path / "bsds", "test")


@pytest.mark.slow
def test_eval_ranks_models_and_baselines(tmp_path, bsds, capsys):
    models, output = ["inverse", "wiener", "two-branch", "sharp"], tmp_path / "out"
    assert main(["eval", str(bsds), "-o", str(output), "--thresholds=5", "--model", *models]) == 0
    scores = json.loads((output / "eval.json").read_text())["methods"]
    for measure in ("psnr", "ssim"):
        assert sorted(scores, key=lambda name: scores[name][measure])[-2:] == models[-2:]
    assert scores["wiener"]["psnr"] > scores["inverse"]["psnr"] > scores["blurred"]["psnr"]
    assert scores["sharp"]["ods"] > 0.9
    assert scores["two-branch"]["ods"] > scores["blurred"]["ods"]
    assert scores["two-branch"]["cycles"] is None
    assert scores["two-branch"]["modelled_cycles"] > 3 * 120 * 160
    assert f"{scores['two-branch']['psnr']:.2f}" in capsys.readouterr().out
    assert Image.open(output / "precision_recall.png").format == "PNG"


@pytest.mark.slow
def test_modelled_cycles_match_rtl_cycles(tmp_path, bsds):
    trial = skipflow.Trial(count=1, thresholds=2)
    scores = skipflow.evaluate_deblurrers(
        bsds, tmp_path / "out", trial=trial, backend="rtl", edges="canny"
    )
    assert scores["dncnn"]["modelled_cycles"] == pytest.approx(scores["dncnn"]["cycles"], rel=0.08)


def test_edge_detector_defaults_to_each_models_own(tmp_path, bsds, monkeypatch):
    monkeypatch.setattr("skipflow.apps.deblur.evaluation.api.estimate_image_cycles", lambda *_: 0)

    def evaluate_with(edges):
        trial = skipflow.Trial(count=1, thresholds=5)
        return skipflow.evaluate_deblurrers(bsds, tmp_path / "out", trial=trial, edges=edges)

    own, canny, network = map(evaluate_with, (None, "canny", "dncnn"))
    assert (own["blurred"], own["dncnn"]) == (canny["blurred"], network["dncnn"])
    assert (own["blurred"]["edges"], own["dncnn"]["edges"]) == ("canny", "network")
    assert network["blurred"]["threshold"] < 1 < canny["dncnn"]["threshold"]
    assert own["dncnn"]["ods"] > 0.8


def test_plain_directory_has_no_edge_scores_and_blur_is_seeded_per_image(tmp_path, bsds):
    def score_images(**options):
        trial = skipflow.Trial(**options)
        scores = skipflow.evaluate_deblurrers(bsds / "images/test", tmp_path / "out", [], trial)
        assert scores["blurred"]["ods"] is None
        return scores["blurred"]["photos"]

    assert score_images(count=1) == score_images()[:1] != score_images(count=1, seed=1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["eval.json"]


def test_evaluate_edge_maps_scores_existing_maps(tmp_path):
    strength, truth = np.zeros((2, 100, 100), np.uint8)
    strength[20], strength[50], strength[80], truth[[20, 50]] = 255, 128, 64, 1
    Image.fromarray(strength).save(tmp_path / "a.png")
    save_truth(tmp_path / "a.mat", truth)
    trial = skipflow.Trial(thresholds=3)
    (scores,) = skipflow.evaluate_edge_maps(tmp_path, tmp_path, tmp_path / "out", trial).values()
    assert (scores["recall"], scores["precision"]) == ([1, 1, 0.5], [2 / 3, 1, 1])
    assert (scores["ods"], scores["threshold"]) == (1, 0.5)


def test_eval_rejects_invalid_arguments(tmp_path, bsds, run_cli_expect_error):
    command = ["eval", bsds, "-o", tmp_path / "out"]
    assert "images/val" in run_cli_expect_error(*command, "--split=val")
    assert "split is 'all'; choose from train, val, test" in run_cli_expect_error(
        *command, "--split=all"
    )
    assert "thresholds is 0" in run_cli_expect_error(*command, "--thresholds=0")
    assert "odd size" in run_cli_expect_error(*command, "--neighbourhood=4")
    assert "cannot read model best" in run_cli_expect_error(*command, "--model=best")
    assert "no edge network" in run_cli_expect_error(*command, "--edges=two-branch")
    assert "contains no images" in run_cli_expect_error(
        *command, "--edge-maps", tmp_path / "absent"
    )
    assert "inside a file" in run_cli_expect_error("eval", bsds, "-o", bsds / "images/test/1.png")
    truth = bsds / "groundTruth/test/1.mat"
    save_truth(truth, np.ones((9, 9)))
    assert "do not resize" in run_cli_expect_error(*command)
    truth.write_bytes(truth.read_bytes()[:150])
    assert "cannot read boundaries" in run_cli_expect_error(*command)
    Image.new("L", (40, 90)).save(bsds / "images/test/0.png")
    assert "under 64 pixels" in run_cli_expect_error(*command)
