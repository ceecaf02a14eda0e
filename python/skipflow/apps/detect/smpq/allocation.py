"""Stage 3: selects each layer's bit width from its significance.

Throughout, `scores` maps a layer's name to its significance, and `weight_counts` maps it to the
layer's number of weights. A protected layer is one that stays in FP32.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

BIT_WIDTHS = (4, 8, 16)  # the choices under a size budget

Scores = Mapping[str, float]
WeightCounts = Mapping[str, int]


def compute_cumulative_fractions(scores: Scores) -> dict[str, float]:
    """Return the cumulative fraction of the total score, in order of decreasing score.

    Layers with a score of zero are omitted.
    """
    names = sorted((name for name in scores if scores[name] > 0), key=lambda name: -scores[name])
    sums = np.cumsum([scores[name] for name in names])
    return dict(zip(names, (sums / sums[-1:]).tolist(), strict=True))


def select_protected_layers(scores: Scores, alpha: float) -> list[str]:
    """Return the fewest layers that hold the fraction `alpha` of the total score (none if 0)."""
    fractions = compute_cumulative_fractions(scores)
    return list(fractions)[: sum(fraction < alpha for fraction in [0, *fractions.values()])]


def fit_alpha(scores: Scores, weight_counts: WeightCounts, alpha: float, limit: float) -> float:
    """Return `alpha`, lowered until the protected layers have at most `limit` weights."""
    names = select_protected_layers(scores, alpha)
    layer_count = int((np.cumsum([weight_counts[name] for name in names]) <= limit).sum())
    fractions = [0.0, *compute_cumulative_fractions(scores).values()]
    return alpha if layer_count == len(names) else fractions[layer_count]


def select_greedily(names: list[str], weight_counts: WeightCounts, limit: int) -> list[str]:
    """Select layers in order, skipping any that would bring the total above `limit` weights."""
    selected = []
    for name in names:
        if weight_counts[name] <= limit:
            selected.append(name)
            limit -= weight_counts[name]
    return selected


def select_randomly(weight_counts: WeightCounts, limit: int, seed: Sequence[int]) -> list[str]:
    """Select random layers until no other fits within a total of `limit` weights."""
    names = np.random.default_rng(seed).permutation(list(weight_counts)).tolist()
    return select_greedily(names, weight_counts, limit)


def allocate_bits(
    scores: Scores,
    weight_counts: WeightCounts,
    byte_count: float,
    widths: Sequence[int] = BIT_WIDTHS,
) -> dict[str, int]:
    """Choose a width for each layer, to minimize the loss within a size budget.

    The loss is proportional to the square of the quantization step, so each extra bit divides it by
    four. Layers are widened greedily, in order of loss reduction per byte.

    Args:
        scores: The significance at the narrowest width.
        weight_counts: The number of weights in each layer.
        byte_count: The budget for all weights. It must suffice for the narrowest width.
        widths: The choices, in ascending order.

    Returns:
        The bit width of each layer.
    """
    bits, upgrades = dict.fromkeys(scores, widths[0]), []
    spare_bytes = byte_count - sum(weight_counts[name] for name in scores) * widths[0] / 8
    # A score that was clamped to zero counts as a small loss increase, rather than none.
    min_score = min((score for score in scores.values() if score > 0), default=1) / 2
    for name, score in scores.items():
        for narrow, wide in pairwise(widths):
            cost = weight_counts[name] * (wide - narrow) / 8
            reduction = max(score, min_score) * 4.0 ** widths[0] * (4.0**-narrow - 4.0**-wide)
            upgrades.append((-reduction / cost, name, narrow, wide, cost))
    for _, name, narrow, wide, cost in sorted(upgrades):
        if bits[name] == narrow and cost <= spare_bytes:
            bits[name], spare_bytes = wide, spare_bytes - cost
    return bits
