import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skipflow.hardware.digital_line import find_hull_indices

INTEGERS = st.integers(-500, 500) | st.integers(-(2**40), 2**40)


@settings(max_examples=300)
@given(INTEGERS, INTEGERS, INTEGERS.map(lambda m: abs(m) + 1), st.integers(1, 400))
def test_indices_include_the_extreme_points_for_every_nearby_slope(a, b, m, count):
    indices, k = sorted(find_hull_indices(a, b, m, count)), np.arange(count)
    assert set(indices) <= set(range(count))
    assert len(indices) <= 8 * count.bit_length()
    residues = -(a * k + b) % m * 64
    for tilt in (0, *(sign * (m >> shift) for sign in (-1, 1) for shift in range(14))):
        distances = residues + tilt * k
        assert distances[indices].min() == distances.min()
        assert distances[indices].max() == distances.max()
