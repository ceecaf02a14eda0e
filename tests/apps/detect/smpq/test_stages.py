"""Tests the SMPQ stages on a small network that is not YOLO."""

from copy import deepcopy
from itertools import combinations, pairwise

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from skipflow.apps.detect.smpq import allocation, bootstrap, confusion, export, significance, tuning
from skipflow.apps.detect.smpq.insert_quantizers import quantize_network
from skipflow.apps.detect.smpq.layers import get_layers, trace_network
from skipflow.apps.detect.smpq.observers import ActivationQuantizer, observe_ranges
from skipflow.apps.detect.smpq.qdq import convert_to_qdq


class BranchedNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.left, self.right = (
            nn.Sequential(nn.Conv2d(channels, 4, 3, padding=1), nn.BatchNorm2d(4), activation)
            for channels, activation in ((3, nn.SiLU(True)), (4, nn.ReLU(True)), (4, nn.SiLU()))
        )
        self.last = nn.Conv2d(8, 2, 1)
        for block in (self.stem, self.left, self.right):
            block[1].weight.data = torch.tensor([1.5, -0.7, 0, 1e-9])
            block[1].bias.data = torch.tensor([0.1, 0.2, 0.9, 1.3])
            block[1].running_mean.normal_(0, 0.2)

    def forward(self, x):
        x = self.stem(x)
        return self.last(torch.cat([self.left(x), x + self.right(x)], 1))


@pytest.fixture
def model():
    torch.manual_seed(0)
    return BranchedNetwork().eval()


@pytest.fixture
def batches():
    rng = torch.Generator().manual_seed(1)
    return [
        (torch.rand(3, 3, 6, 7, generator=rng), torch.rand(3, 2, 6, 7, generator=rng))
        for _ in range(2)
    ]


def compute_errors(outputs, targets):
    return (outputs - targets).square().mean(dim=(1, 2, 3))


def test_confusion_matrix_counts_each_object_once_in_its_true_row():
    ious = np.array([[0.6, 0.9, 0], [0, 0, 0.49], [0.55, 0, 0]])
    with_objects = confusion.ImageDetections(np.array([0, 1, 2]), np.array([1, 0, 1]), ious)
    without_objects = confusion.ImageDetections(np.zeros(0, int), np.array([2]), np.zeros((0, 1)))
    assert confusion.compute_confusion_matrix([with_objects, without_objects], 3).tolist() == [
        [0, 1, 0],
        [0] * 3,
        [0] * 3,
    ]


def test_pair_is_critical_only_above_threshold():
    counts = np.array([[95, 5, 0, 0], [0, 6, 1, 3], [0, 0, 0, 0], [0, 0, 0, 9]])
    pairs = confusion.find_critical_pairs(counts)
    assert pairs == [(1, 3, 0.3), (1, 2, 0.1)]
    assert confusion.list_critical_classes(pairs) == {1, 2, 3}


def test_significance_matches_direct_computation(model, batches):
    network = trace_network(model)
    names, expected = list(get_layers(network)), []
    for name in names:
        probe = deepcopy(model).double()
        weight = probe.get_submodule(name).weight.data
        scale = weight.abs().max() / 127
        weight.copy_((weight / scale).round() * scale)
        losses = (
            compute_errors(probe(x.double()), y) - compute_errors(model(x), y) for x, y in batches
        )
        expected.append(torch.cat(list(losses)).tolist())
    increases = significance.measure_loss_increases(network, names, batches, compute_errors)
    assert np.allclose(increases.T, expected, atol=3e-7) and np.abs(expected).max() > 1e-4
    scores = significance.compute_significance(names, increases)
    assert np.allclose([*scores.values()], np.mean(expected, axis=1).clip(0), atol=3e-7)
    assert significance.compute_significance("ab", np.array([[-3, 3], [1, -1]])) == {"a": 0, "b": 1}


def test_significance_is_measured_without_tf32(model, batches):
    network, tf32_settings = trace_network(model), set()

    def record_tf32_setting(outputs, targets):
        tf32_settings.add(torch.backends.cudnn.allow_tf32)
        return compute_errors(outputs, targets)

    significance.measure_loss_increases(
        network, list(get_layers(network)), batches, record_tf32_setting
    )
    assert tf32_settings == {False} and torch.backends.cudnn.allow_tf32


SCORES = st.dictionaries(st.sampled_from("abcdefg"), st.integers(0, 9), min_size=1)
WEIGHT_COUNTS = dict(zip("abcdefg", (8, 100, 30, 30, 2, 64, 16), strict=True))


@given(SCORES, st.sampled_from([0, 0.25, 0.5, 0.875, 1]))
def test_protected_layers_are_the_fewest_that_reach_alpha(scores, alpha):
    protected, target = (
        allocation.select_protected_layers(scores, alpha),
        alpha * sum(scores.values()),
    )
    assert sum(scores[name] for name in protected) >= target
    assert not protected or all(
        sum(subset) < target for subset in combinations(scores.values(), len(protected) - 1)
    )


@given(SCORES, st.integers(-5, 250), st.integers(0, 9))
def test_every_selection_respects_its_size_limit(scores, limit, seed):
    def count_weights(names):
        return sum(WEIGHT_COUNTS[name] for name in names)

    protected = allocation.select_protected_layers(
        scores, allocation.fit_alpha(scores, WEIGHT_COUNTS, 0.9, limit)
    )
    unlimited = allocation.select_protected_layers(scores, 0.9)
    assert count_weights(protected) <= max(0, limit)
    assert protected == unlimited or count_weights(unlimited[: len(protected) + 1]) > limit
    random_layers = allocation.select_randomly(WEIGHT_COUNTS, count_weights(protected), [seed])
    assert all(
        count_weights(random_layers)
        <= count_weights(protected)
        < count_weights([*random_layers, name])
        for name in WEIGHT_COUNTS
        if name not in random_layers
    )
    bits = allocation.allocate_bits(
        scores, WEIGHT_COUNTS, budget := count_weights(scores) / 2 + max(0, limit)
    )
    assert sum(WEIGHT_COUNTS[name] * bits[name] / 8 for name in scores) <= budget


def test_budget_is_allocated_by_loss_reduction_per_byte():
    scores = {"a": 1.0, "b": 1.0, "c": 0.0, "d": 0.5}
    assert allocation.allocate_bits(scores, WEIGHT_COUNTS, 84 + 19) == {
        "a": 8,
        "b": 4,
        "c": 4,
        "d": 8,
    }
    assert set(allocation.allocate_bits(scores, WEIGHT_COUNTS, 1000).values()) == {16}


@pytest.mark.parametrize("widths", [(8, 8, 8, 8), (32, 4, 8, 16), (4, 16, 32, 4)])
def test_exported_model_matches_quantized_network(model, batches, widths):
    network, x = trace_network(model), batches[0][0]
    bits = dict(zip(get_layers(network), widths, strict=True))
    quantized = quantize_network(network, bits, observe_ranges(network, (x for x, _ in batches)))
    frozen = nn.Sequential(export.freeze_for_export(quantized))
    exported = convert_to_qdq(export.export_qonnx(frozen, x, input_names=["x"], output_names=["y"]))
    (y,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"x": x.numpy()})
    with torch.no_grad():
        assert (
            np.abs(y - quantized(x).numpy()).mean()
            < 1e-3
            < np.abs(y - model(x).numpy()).max()
            < 0.2
        )
    stored_types = [
        tensor.data_type
        for tensor in exported.graph.initializer
        if len(tensor.dims) == 4 and tensor.dims[1] > 1
    ]
    data_types = {32: 1, 16: 5, 8: 2, 4: 22}  # ONNX's FLOAT, INT16, UINT8 and INT4
    assert sorted(stored_types) == sorted(data_types[width] for width in widths)


@torch.no_grad()
def test_onnx_runtime_keeps_16_bit_weights_between_quantizers(model, batches):
    network, (x, _) = trace_network(model), batches[0]
    bits, ranges = dict.fromkeys(get_layers(network), 16), observe_ranges(network, [x])
    quantized = quantize_network(network, bits, ranges, [(-1, 1)])
    frozen = nn.Sequential(export.freeze_for_export(quantized), nn.Tanh())
    exported = convert_to_qdq(export.export_qonnx(frozen, x, input_names=["x"], output_names=["y"]))
    (y,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"x": x.numpy()})
    assert np.isclose(y, frozen(x).numpy(), atol=1e-4).mean() > 0.99


def run_fine_tuning(initial_network, batches, checkpoint_path, interrupt_epoch=None):
    """Return the tuned copy and, for each epoch run but the last, whether the ranges changed."""
    network, ranges = deepcopy(initial_network), []
    quantizers = [module for module in network.modules() if isinstance(module, ActivationQuantizer)]

    def get_batches(epoch):
        if epoch == interrupt_epoch:
            raise KeyboardInterrupt
        ranges.append(torch.cat([quantizer.ranges for quantizer in quantizers]))
        return batches

    def compute_loss(outputs, targets):
        return compute_errors(outputs, targets).sum()

    config = tuning.FineTuningConfig(get_batches, compute_loss, 10, checkpoint_path, 3)
    tuning.fine_tune(network, config, "test")
    return network, [not before.equal(after) for before, after in pairwise(ranges)]


def assert_same_state(actual, expected):
    tensors = actual.state_dict().values(), expected.state_dict().values()
    assert all(map(torch.equal, *tensors, strict=True))


@pytest.fixture
def int8_network(model, batches):
    network = trace_network(model)
    ranges = observe_ranges(network, [batches[0][0]])
    return quantize_network(network, dict.fromkeys(get_layers(network), 8), ranges)


def test_fine_tuning_keeps_statistics_freezes_ranges_and_resumes(
    model, int8_network, batches, tmp_path
):
    tuned, ranges_changed = run_fine_tuning(int8_network, batches, tmp_path / "uninterrupted")
    assert ranges_changed == [True] * 8 + [False]
    assert tuned.get_submodule("stem.0").norm.running_mean.equal(model.stem[1].running_mean)
    inputs, targets = batches[0]
    assert (
        compute_errors(tuned(inputs), targets).sum()
        < compute_errors(int8_network(inputs), targets).sum()
    )
    with pytest.raises(KeyboardInterrupt):
        run_fine_tuning(int8_network, batches, tmp_path / "interrupted", interrupt_epoch=4)
    resumed, ranges_changed = run_fine_tuning(int8_network, batches, tmp_path / "interrupted")
    assert len(ranges_changed) == 5
    assert_same_state(resumed, tuned)


def test_fine_tuning_recomputes_damaged_checkpoint(int8_network, batches, tmp_path):
    expected, _ = run_fine_tuning(int8_network, batches[:1], path := tmp_path / "checkpoint")
    contents = path.read_bytes()
    weight_bytes = expected.get_submodule("last").conv.weight.detach().numpy().tobytes()
    assert weight_bytes in contents
    for damaged in (contents[:-100], contents.replace(weight_bytes, bytes(len(weight_bytes)))):
        path.write_bytes(damaged)
        assert_same_state(run_fine_tuning(int8_network, batches[:1], path)[0], expected)


def test_bootstrap_detects_small_constant_gain_under_shared_noise():
    noise = np.random.default_rng(0).normal(size=(2, 400))

    def sample_means(values):
        def compute_mean(repeats):
            return np.average(values, weights=repeats)[None]

        return bootstrap.resample_statistic(compute_mean, 400, 300)[:, 0]

    baseline = sample_means(noise[0])
    interval = bootstrap.compute_confidence_interval(baseline)
    assert interval.high - interval.low == pytest.approx(2 * 1.96 / 20, rel=0.15)
    same_noise = bootstrap.compute_confidence_interval(sample_means(noise[0] + 0.01) - baseline)
    other_noise = bootstrap.compute_confidence_interval(sample_means(noise[1] + 0.01) - baseline)
    assert not same_noise.within_noise and other_noise.within_noise
