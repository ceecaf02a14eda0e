from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage import data

from experiments import bit_search, edge_noise, hawq, layerwise, sparsity_sweep
from experiments.context import ExperimentContext
from skipflow.apps.deblur.training.loop import train_network
from skipflow.apps.deblur.training.presets import preset


def test_hutchinson_estimate_matches_trace_of_each_tensor():
    first, second = (torch.ones(size, requires_grad=True) for size in (3, 5))
    loss = first.square().sum() + 4 * second.square().sum() + 0.2 * first.sum() * second.sum()
    assert hawq.estimate_curvatures(loss, [first, second], 300) == pytest.approx([2, 8], abs=0.1)


def test_knapsack_and_search_beat_greedy_assignment():
    gains, costs = np.array([3, 5, 1]), np.array([2, 4, 3])
    assert hawq.solve_knapsack(gains, costs, 4).tolist() == [False, True, False]
    assert bit_search.search_assignments(lambda choice: -gains[list(choice)].sum(), costs, 4) == {1}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", [hawq, bit_search])
@pytest.mark.slow
def test_bit_assignment_is_valid_and_within_budget(tmp_path, method):
    recipe = preset("two-branch-float", stages=1, depth=3, channels=4, unet_channels=0)
    network = train_network(
        [data.coins()],
        replace(recipe, pretrain_steps=0, float_steps=200),
        tmp_path / "checkpoint.pt",
    )
    bits = replace(recipe, layer_bits=method.assign_bits(network, [data.coins()])).layer_bits
    costs, budget = layerwise.compute_upgrade_costs(network)
    assert 0 < costs[[digit == "8" for digit in bits]].sum() <= budget


@pytest.mark.parametrize("block", [1, 8])
def test_binary_frame_has_requested_zero_fraction(block):
    frame = sparsity_sweep.create_binary_frame(75, block)
    assert (frame.shape, frame.mean()) == ((1, 64, 64), 0.25)
    assert not np.ptp(frame.reshape(64 // block, block, -1, block), axis=(1, 3)).any()


def test_noise_is_confined_to_its_region():
    inside = np.arange(40_000).reshape(200, 200) < 8_000
    within, same_energy, same_level = (
        edge_noise.sample_noise(inside, region, 10, 0) for region in edge_noise.REGIONS
    )
    assert not (within[~inside].any() or same_energy[inside].any() or same_level[inside].any())
    assert np.square(same_energy).sum() == pytest.approx(np.square(within).sum(), rel=0.05)
    assert same_level[~inside].std() == pytest.approx(10 / 255, rel=0.05)


def test_context_caches_results(tmp_path):
    context = ExperimentContext(tmp_path, tmp_path)
    assert [context.cache.get_json("a/b", lambda value=value: value) for value in (1, 2)] == [1, 1]
