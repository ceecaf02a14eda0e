"""Decodes the single 8-bit tensor in which an FPGA detector outputs all its scales.

A bitstream has one output stream. So the model joins each scale's box bins and class logits, pads
them to a multiple of b x b channels, and spreads each pixel over a block of b x b pixels, where b
is the ratio of that scale's stride to the finest stride. That is ONNX's DepthToSpace in DCR mode.
The scales then have one height and width, and are concatenated along the channels.
"""

import json
from functools import lru_cache
from typing import NamedTuple

import numpy as np

METADATA_KEY = "packed_head"  # of the QONNX file; the value is `PackedHead` as a JSON object


class PackedHead(NamedTuple):
    """The layout and the scales of the output. A logit is (integer - zero-point) * scale."""

    strides: tuple[int, ...]  # in the order of the output's channels
    bin_count: int  # logits for each side of a box
    class_count: int
    box_scale: float  # a softmax does not depend on the zero-point
    score_scale: float
    score_zero_point: int

    @classmethod
    def from_json(cls, text: str) -> "PackedHead":
        """Parse the value of `METADATA_KEY`. Invalid text raises ValueError or TypeError."""
        head = cls(**json.loads(text))
        return head._replace(strides=tuple(head.strides))

    @property
    def channel_count(self) -> int:
        return sum(count for _, count in self.list_blocks())

    @property
    def anchor_channel_count(self) -> int:
        return 4 * self.bin_count + self.class_count

    def list_blocks(self) -> list[tuple[int, int]]:
        """Return each scale's block size, and its number of channels in the output."""
        sizes = (stride // min(self.strides) for stride in self.strides)
        return [(size, -(-self.anchor_channel_count // size**2)) for size in sizes]

    def decode(self, output: np.ndarray, confidence: float) -> np.ndarray:
        """Decode the anchors of `output`, [channel, row, column], that score above `confidence`.

        Returns:
            One column per anchor: the box's centre and size, then each class's score.
        """
        anchors, values = _index_anchors(self, output.shape), output.transpose(1, 2, 0).ravel()
        levels = values.take(anchors.score_indices)
        min_level = np.searchsorted(anchors.level_scores, confidence, "right")
        (kept,) = np.nonzero(levels.max(axis=0) >= min_level)
        logits = values.take(anchors.box_indices[:, :, kept]) * np.float32(self.box_scale)
        odds = np.exp(logits - logits.max(axis=0))
        bins = np.arange(self.bin_count, dtype=np.float32)[:, None, None]
        distances = (odds * bins).sum(axis=0) / odds.sum(axis=0) * anchors.strides[kept]
        centres = anchors.centres[:, kept] + (distances[2:] - distances[:2]) / 2
        scores = anchors.level_scores[levels[:, kept].astype(int)]
        return np.concatenate([centres, distances[:2] + distances[2:], scores])


class _Anchors(NamedTuple):
    """The last axis of each array but `level_scores` is the anchor, in Ultralytics' order."""

    box_indices: np.ndarray  # [bin, side], into the output as a flat [row, column, channel]
    score_indices: np.ndarray  # [class], into the same
    centres: np.ndarray  # [x and y], in pixels
    strides: np.ndarray
    level_scores: np.ndarray  # the score of each 8-bit value


@lru_cache(maxsize=4)
def _index_anchors(head: PackedHead, shape: tuple[int, ...]) -> _Anchors:
    channel_count, height, width = shape
    remaining = np.arange(height * width * channel_count).reshape(height, width, channel_count)
    indices, centres, strides = [], [], []
    for stride, (size, count) in zip(head.strides, head.list_blocks(), strict=True):
        blocks, remaining = remaining[..., :count], remaining[..., count:]
        blocks = blocks.reshape(height // size, size, width // size, size, count)
        indices.append(blocks.transpose(1, 3, 4, 0, 2).reshape(size * size * count, -1))
        centres.append(
            (np.indices((height // size, width // size))[::-1].reshape(2, -1) + 0.5) * stride
        )
        strides.append(np.full(centres[-1].shape[1], stride))
    by_channel = np.hstack([rows[: head.anchor_channel_count] for rows in indices])
    box_indices, score_indices = np.split(by_channel, [4 * head.bin_count])
    logits = (np.arange(256) - head.score_zero_point) * head.score_scale
    return _Anchors(
        box_indices.reshape(4, head.bin_count, -1).swapaxes(0, 1),
        score_indices,
        np.hstack(centres),
        np.hstack(strides),
        1 / (1 + np.exp(-logits)),
    )
