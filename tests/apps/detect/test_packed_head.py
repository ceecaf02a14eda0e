import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from skipflow.apps.detect.packed_head import PackedHead


def spread_pixels(values, size):
    """Pad the channels, and apply DepthToSpace as the ONNX specification gives it for DCR."""
    channel_count, height, width = values.shape
    padded = np.pad(values, ((0, -channel_count % size**2), (0, 0), (0, 0)))
    blocks = padded.reshape(size, size, -1, height, width).transpose(2, 3, 0, 4, 1)
    return blocks.reshape(-1, height * size, width * size)


@settings(max_examples=30)
@given(
    strides=st.sampled_from([(8,), (8, 16), (16, 8, 32), (4, 8, 16, 32)]),
    bin_count=st.integers(2, 16),
    class_count=st.integers(1, 20),
    size=st.tuples(st.sampled_from([32, 96]), st.sampled_from([32, 64])),
    confidence=st.sampled_from([0, 0.25, 0.5, 0.999, 1]),
)
def test_decode_equals_a_float_decoder(strides, bin_count, class_count, size, confidence):
    head, rng = (
        PackedHead(strides, bin_count, class_count, 0.1, 1 / 16, 128),
        np.random.default_rng(0),
    )
    scales, columns = [], []
    for stride in strides:
        values = rng.integers(0, 256, (4 * bin_count + class_count, *np.floor_divide(size, stride)))
        scales.append(spread_pixels(values, stride // min(strides)))
        for row, column in np.ndindex(values.shape[1:]):
            bins, logits = np.split(values[:, row, column], [4 * bin_count])
            left, top, right, bottom = softmax(0.1 * bins.reshape(4, -1), 1) @ range(bin_count)
            centre = column + 0.5 + (right - left) / 2, row + 0.5 + (bottom - top) / 2
            box = stride * np.array([*centre, left + right, top + bottom])
            columns.append([*box, *expit((logits - 128) / 16)])
    expected = np.transpose(columns)
    expected = expected[:, expected[4:].max(axis=0) > confidence]
    for dtype in (np.int16, np.float32):
        actual = head.decode(np.concatenate(scales).astype(dtype), confidence)
        np.testing.assert_allclose(actual, expected, atol=1e-3)
