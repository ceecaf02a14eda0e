"""YOLO11 and YOLO26, with random weights."""

import json

import numpy as np
import onnx
import pytest
import torch

import skipflow
from bench.shapes import NAMES, SIZE
from skipflow.apps.detect.smpq.qdq import convert_to_qdq
from skipflow.apps.detect.yolo import scoring
from skipflow.apps.detect.yolo.model import YoloModel

ARCHITECTURES = ["yolo11n", "yolo26n"]


def write_random_detector(path, architecture, is_fused=False):
    """Save a model whose batch norms have real statistics, so that its outputs follow its input."""
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    model = DetectionModel(f"{architecture}.yaml", nc=len(NAMES), verbose=False)
    model.names = dict(enumerate(NAMES))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)
    with torch.no_grad():
        model.train()(torch.rand(8, 3, SIZE, SIZE))
    model.eval()
    if is_fused:
        model.model[-1].end2end = True
        model.fuse(verbose=False)
    torch.save({"model": model, "train_args": {"imgsz": SIZE}}, path)
    return model


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_exported_float_model_equals_ultralytics(tmp_path, architecture):
    reference = write_random_detector(tmp_path / "model.pt", architecture)
    reference.model[-1].end2end, images = False, torch.rand(2, 3, SIZE, SIZE)
    model = YoloModel(tmp_path / "model.pt")
    contents = convert_to_qdq(model.export_qonnx(model.network, SIZE)).SerializeToString()
    expected = reference(images)[0].detach()
    assert (expected[0] - expected[1]).abs().max() > 0.1
    torch.testing.assert_close(
        scoring.create_session(contents)(images), expected, atol=1e-2, rtol=1e-3
    )


def test_fused_yolo26_is_rejected(tmp_path):
    write_random_detector(tmp_path / "model.pt", "yolo26n", is_fused=True)
    with pytest.raises(skipflow.SkipflowError, match="removed the one-to-many head"):
        YoloModel(tmp_path / "model.pt")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_smpq_quantizes_all_but_the_attention_products(
    tmp_path, weights, architecture, monkeypatch
):
    monkeypatch.setattr("skipflow.apps.detect.yolo.comparison.DRAW_COUNT", 10)
    write_random_detector(path := tmp_path / "model.pt", architecture)
    with pytest.raises(skipflow.SkipflowError, match="use --target cpu"):
        skipflow.quantize_detector(
            path, weights.parent, tmp_path, skipflow.SmpqSettings(target="fpga")
        )
    settings = skipflow.SmpqSettings(epochs=1, images=1, controls=0, alpha=0)
    skipflow.quantize_detector(path, weights.parent, tmp_path, settings)
    bits = json.loads((tmp_path / "report.json").read_text())["methods"]["smpq"]["bits"]
    assert {width for name, width in bits.items() if ".attn." in name} == {8}
    assert "Softmax" in {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    pixels = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), np.uint8)
    best, *_ = skipflow.load_detector(tmp_path)(pixels, confidence=0).objects
    (expected,) = scoring.create_session(tmp_path / "model.onnx")(
        torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    )
    assert best.confidence == pytest.approx(expected[4:].max().item(), rel=0.1)
