import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import skipflow
from skipflow.cli import main
from skipflow.compiler.compile import compile_model
from skipflow.training.optimization import distillation, float_model, search
from skipflow.training.optimization.conversion import check_conversion
from skipflow.training.optimization.evaluation import (
    Evaluator,
    check_one_segment,
    compute_layer_costs,
)
from skipflow.training.optimization.frames import Frames, iter_batches
from skipflow.training.optimization.network import BitWidths, Network
from skipflow.training.optimization.placement import mark_quantizers
from skipflow.training.optimization.teacher import Teacher
from tests.training import float_models
from tests.training.float_models import create_conv, create_frames, create_plain, write_model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


def measure_loss(path, module, frames):
    """Return the documented loss and the density, through the public API alone."""
    design = skipflow.compile_model(path, frames)
    expected = module(torch.from_numpy(frames)).detach().numpy()
    errors = np.stack(skipflow.run(design, frames).outputs) - expected
    macs = skipflow.count_macs(design, frames)
    return np.sqrt(np.mean(errors**2)) / expected.std(), macs.nonzero / macs.dense


@pytest.mark.parametrize(
    ("create_module", "shapes", "batch_size"),
    [
        (float_models.create_residual_classifier, [(3, 8, 8)], 4),
        (float_models.create_inverted_residual, [(3, 4, 4)], 1),
        (float_models.create_unet, [(3, 8, 8)], 2),
        (float_models.create_two_headed, [(2, 8), (2, 8)], 1),
    ],
)
def test_export_is_one_segment_that_equals_trained_network(
    tmp_path, create_module, shapes, batch_size
):
    module = create_module()
    arrays = [create_frames(8, shape, seed) for seed, shape in enumerate(shapes)]
    path = write_model(tmp_path / "model.onnx", module, *arrays, batch_size=batch_size)
    model, (batch,) = float_model.load_float_model(path), iter_batches(arrays, 8)
    check_conversion(model, arrays)
    network = Network(mark_quantizers(model)).clone()
    for parameter, magnitude in network.measure_magnitudes(batch).items():  # as training would
        parameter.data += 0.3 * magnitude * torch.randn_like(parameter)
    network.quantize(BitWidths(5, 7), [batch])
    check_one_segment(exported := network.export(), arrays)
    path.write_bytes(exported.SerializeToString())
    design = compile_model(path, dict(enumerate(arrays)), dsp=16)
    result = skipflow.run(design, dict(enumerate(arrays)))
    assert len(design.segments) == 1
    for actual, expected in zip(
        (result.outputs, *result.other_outputs), network(batch), strict=True
    ):
        assert np.isclose(actual, expected.detach().cpu(), rtol=1e-3, atol=1e-5).mean() > 0.97
    costs = compute_layer_costs(design)
    assert costs.keys() == {node.name for node in float_model.list_layers(model)}
    depthwise_count = create_module is float_models.create_inverted_residual
    assert sum(cost.slope == 0 for cost in costs.values()) == depthwise_count


def test_conversion_to_relu_keeps_gates(tmp_path):
    path = write_model(
        tmp_path / "a.onnx", float_models.create_inverted_residual(), create_frames()
    )
    converted = float_model.convert_to_relu(float_model.load_float_model(path))
    op_types = [node.op_type for node in converted.graph.node]
    assert [op_types.count(name) for name in ("Relu", "Sigmoid", "Mul")] == [2, 1, 1]
    assert float_model.convert_to_relu(converted) is None


def test_command_reports_figures_of_written_model(tmp_path, capsys):
    module, frames, output = create_plain(), create_frames(), tmp_path / "sparse.onnx"
    np.save(tmp_path / "x.npy", frames)
    arguments = [write_model(tmp_path / "float.onnx", module, frames), "--data", tmp_path / "x.npy"]
    arguments += ["-o", output, "--json", tmp_path / "result.json", "--max-loss", 0.25]
    assert main(["optimize", *map(str, arguments), "--steps", "250", "--density", "0.01"]) == 0
    result = json.loads((tmp_path / "result.json").read_text())
    baseline, selected = result["candidates"][0], result["selected"]
    loss, density = measure_loss(output, module, frames[result["held_out_indices"]])
    assert (loss, density) == pytest.approx((selected["loss"], selected["density"]), rel=1e-3)
    assert loss <= 0.25
    assert density < 0.9 * baseline["density"] and selected["cost"] < baseline["cost"]
    assert f"{density:.1%} non-zero MACs" in capsys.readouterr().out
    assert not [*tmp_path.glob("*.pt")]


def test_unreachable_density_warns_and_keeps_loss_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_MAX_EXCESS", 0)  # every training result is rejected
    module, frames, path = create_plain(), create_frames(), tmp_path / "sparse.onnx"
    settings = skipflow.OptimizeSettings(max_loss=0.004, density=0.05, steps=10)
    with pytest.warns(UserWarning, match="density 0.05 was not reached within max_loss 0.004"):
        result = skipflow.optimize_model(module, frames, path, settings)
    assert result.candidates[0].loss > 0.004 and result.selected.weight_bits == 12
    assert measure_loss(path, module, frames[[*result.held_out_indices]])[0] <= 0.004


@pytest.mark.slow
def test_interrupted_run_resumes_from_shuffling_loader(tmp_path, monkeypatch):
    module, frames = create_plain(), torch.from_numpy(create_frames(16, (3, 4, 4)))
    loader = DataLoader(TensorDataset(frames, torch.zeros(16)), 5, shuffle=True)
    settings = skipflow.OptimizeSettings(max_loss=0.3, steps=20, batch=4)
    steps, train_step = [], distillation.Distiller.train_step

    def interrupt_once(self, batch, step):
        steps.append(step)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return train_step(self, batch, step)

    monkeypatch.setattr(distillation.Distiller, "checkpoint_interval", 5)
    skipflow.optimize_model(module, loader, tmp_path / "expected.onnx", settings)
    monkeypatch.setattr(distillation.Distiller, "train_step", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        skipflow.optimize_model(module, loader, tmp_path / "actual.onnx", settings)
    assert not (tmp_path / "actual.onnx").exists()
    result = skipflow.optimize_model(module, loader, tmp_path / "actual.onnx", settings)
    assert steps[7:9] == [7, 5] and result.selected.name == "trained"
    assert (tmp_path / "actual.onnx").read_bytes() == (tmp_path / "expected.onnx").read_bytes()


def test_back_off_repeats_training_with_lower_limit_and_more_bits(tmp_path, monkeypatch):
    evaluate_model, stages = Evaluator.evaluate_model, []
    run_stage = search.Search._run_stage

    def record_stage(self, stage, *arguments):
        stages.append(stage)
        return run_stage(self, stage, *arguments)

    def inflate_loss(self, model, name, widths):
        candidate, design = evaluate_model(self, model, name, widths)
        return (candidate if name.endswith("2") else replace(candidate, loss=0.6)), design

    monkeypatch.setattr(search.Search, "_run_stage", record_stage)
    monkeypatch.setattr(Evaluator, "evaluate_model", inflate_loss)
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    settings = skipflow.OptimizeSettings(max_loss=0.5, steps=4)
    result = skipflow.optimize_model(module, create_frames(16, (4,)), tmp_path / "a.onnx", settings)
    assert [item.activation_bits for item in result.candidates] == [8, 4, 4, 5]
    assert result.selected.name == "trained, back-off 2"
    assert stages[1].max_loss > stages[2].max_loss > stages[3].max_loss


def test_classifier_loss_is_on_logits_with_or_without_softmax(tmp_path):
    linear, frames = nn.Linear(4, 3), 20 * create_frames(32, (4,))
    logits = linear(torch.from_numpy(frames)).detach()
    centred = logits - logits.mean(1, keepdim=True)
    for last in (nn.Identity(), nn.Softmax(1)):
        path = write_model(tmp_path / "a.onnx", nn.Sequential(linear, last), frames)
        teacher = Teacher(float_model.load_float_model(path), [frames], 8)
        assert teacher.measure_loss([last(1.1 * centred + 5)]) == pytest.approx(0.1, rel=0.02)
        assert teacher.measure_agreement([last(-logits)]) == 0
    path = write_model(tmp_path / "a.onnx", linear, frames)
    assert not Teacher(float_model.load_float_model(path), [frames / 200], 8).is_classifier


def test_held_out_frames_are_never_sampled(tmp_path):
    frames = np.eye(40, dtype=np.float32)
    model = float_model.load_float_model(write_model(tmp_path / "a.onnx", nn.Linear(40, 2), frames))
    split = Frames(model, [frames], seed=3)
    (batch,) = split.sample_batch(999, np.random.default_rng(0))
    assert (batch.sum(0) == 0).nonzero().flatten().tolist() == sorted(split.held_out_indices)
    assert len(split.held_out_indices) == 10


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.ELU(), r"node '/1/Elu' \(Elu\) cannot run on the FPGA"),
        (nn.Upsample(scale_factor=2, mode="bilinear"), r"'/1/Resize' \(Resize\) cannot run on"),
        (float_models.Composite(lambda x: x - x.mean(0, keepdim=True)), "'/1/Sub'.*in PyTorch"),
    ],
)
def test_unsupported_node_is_named(tmp_path, layer, message):
    module = nn.Sequential(create_conv(3, 2), layer, create_conv(2, 2))
    with pytest.raises(skipflow.SkipflowError, match=message):
        skipflow.optimize_model(module, create_frames(), tmp_path / "sparse.onnx")
    assert not [*tmp_path.iterdir()]


def test_invalid_arguments_are_rejected(tmp_path):
    frames, output = create_frames(), tmp_path / "sparse.onnx"
    path = write_model(tmp_path / "float.onnx", create_plain(), frames)
    for arguments, message in (
        ((path, frames[:3], output), "data has 3 frames"),
        ((path, frames[:, :2], output), r"shape \[48, 2, 8, 8\]; expected \[frames, 3, 8, 8\]"),
        ((path, frames * np.inf, output), "only finite"),
        ((path, {0: frames, 1: frames}, output), "data has 2 array"),
        ((path, "x.npy", output), "cannot read frames"),
        ((path, frames, path), "would overwrite an input"),
        ((tmp_path / "missing.onnx", frames, output), "cannot read"),
        ((nn.ReLU(), frames, output), "no convolution"),
        ((nn.Linear(5, 2), frames, output), "cannot export Linear"),
    ):
        with pytest.raises(skipflow.SkipflowError, match=message):
            skipflow.optimize_model(*arguments)
    with pytest.raises(skipflow.SkipflowError, match="max_loss is 2; choose from"):
        skipflow.OptimizeSettings(max_loss=2)
