"""Run by simulated_board.py: streams the frames of an .npz file, and compares them with cpu."""

import sys

import numpy as np

import skipflow

frames, started_counts = list(np.load(sys.argv[1]).values()), []
options = {"kernel": skipflow.motion_kernel(7, 20), "model": skipflow.load_deblurrer("model")}
options["noise"] = 0.01

# An abandoned stream leaves a frame in the hardware, which must not disturb the next stream.
next(skipflow.restore_frames([frames[0]] * 2, backend="pynq", **options))
source = iter(frames)
actual = []
for result in skipflow.restore_frames(source, backend="pynq", **options):
    actual.append(result)
    started_counts.append(len(frames) - source.__length_hint__())
for result, expected in zip(actual, skipflow.restore_frames(frames, **options), strict=True):
    np.testing.assert_array_equal(result.pixels, expected.pixels)
    np.testing.assert_array_equal(result.edge_strength, expected.edge_strength)
print(f"{len(actual)} frames equal cpu; started before each result: {started_counts}")
