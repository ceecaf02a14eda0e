import pytest
import torch
from torch import nn

from skipflow.apps.detect.smpq.insert_quantizers import quantize_network
from skipflow.apps.detect.smpq.layers import get_layers, trace_network
from skipflow.apps.detect.smpq.observers import observe_ranges
from skipflow.apps.detect.smpq.rounding import round_weights


@pytest.mark.parametrize(
    ("geometry", "has_norm"),
    [
        ({"kernel_size": 3, "padding": 1}, True),
        ({"kernel_size": 1}, False),
        ({"kernel_size": (3, 2), "stride": 2, "dilation": (1, 2), "groups": 2}, True),
    ],
)
@torch.no_grad()
def test_rounding_halves_the_error_on_other_correlated_inputs(geometry, has_norm):
    torch.manual_seed(0)
    norms = [nn.BatchNorm2d(8)] * has_norm
    network = trace_network(nn.Sequential(nn.Conv2d(12, 8, bias=not has_norm, **geometry), *norms))
    mixed = nn.functional.conv2d(torch.randn(16, 3, 5, 5), torch.randn(12, 3, 1, 1))
    calibration, unseen = (nn.functional.interpolate(mixed, 16, mode="bilinear") + 2).split(8)
    ranges = observe_ranges(network, [torch.cat([calibration, unseen])])
    quantized = quantize_network(network, {"0": 4}, ranges, [[*ranges.values()][-1]])

    def measure_error():
        return (quantized(unseen) - network(unseen)).square().mean().sqrt()

    nearest_error = measure_error()
    round_weights(quantized, [calibration])
    assert measure_error() < nearest_error / 2
    weights = (conv := get_layers(quantized)["0"].conv).quant_weight()
    assert torch.allclose(weights.value, conv.weight, atol=1e-6)
    assert (weights.value / weights.scale).round().abs().max() == 7
