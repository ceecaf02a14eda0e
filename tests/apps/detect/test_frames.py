import json
from pathlib import Path

import numpy as np
import pytest

import skipflow
from skipflow.cli import main
from skipflow.runtime.backends import cpu, pynq_driver
from tests.apps.images.videos import decode_video, write_video

MODEL = Path(__file__).parents[2] / "released/v3/smpq"


@pytest.fixture(scope="module")
def frames():
    pixels = np.load(MODEL.with_suffix(".npz"))["pixels"]
    return [pixels, pixels[::-1].copy(), pixels[:, ::-1].copy()]


@pytest.fixture(scope="module")
def expected_objects(frames):
    detector = skipflow.load_detector(MODEL)
    objects = [detector(pixels).objects for pixels in frames]
    assert objects[0] != objects[1]
    return objects


def test_video_frames_have_the_objects_of_the_same_images(tmp_path, frames, expected_objects):
    path = write_video(tmp_path / "clip.mkv", frames, "ffv1", "bgr0", milliseconds=[0, 70, 90])
    for _ in range(2):  # the second run replaces the first one's results
        assert main(["detect", str(path), f"--model={MODEL}", f"-o{tmp_path}/out"]) == 0
    lines = [*map(json.loads, (tmp_path / "out/clip.frames.jsonl").read_text().splitlines())]
    actual = [[tuple(item["box"]) for item in line["objects"]] for line in lines]
    assert actual == [[tuple(item.box) for item in objects] for objects in expected_objects]
    annotated, times = decode_video(tmp_path / "out/clip.mp4")
    assert times == [line["timestamp"] for line in lines] == [0, 0.07, 0.09]
    assert abs(annotated[0] - frames[0].astype(int)).max() > 64
    report = json.loads((tmp_path / "out/clip.json").read_text())
    assert report["object_count"] == sum(map(len, expected_objects))


@pytest.mark.slow
def test_board_starts_each_frame_before_the_previous_result(frames, expected_objects, monkeypatch):
    events = []

    def start_on_golden_model(accelerator, frame):
        events.append("start")
        (outputs,), _ = cpu.run_cpu(accelerator, [frame])
        return lambda: events.append("wait") or (outputs, 100)

    monkeypatch.setattr(pynq_driver, "start_pynq", start_on_golden_model)
    detector = skipflow.load_detector(MODEL)
    detector.design = skipflow.compile_model(detector.path, dsp=64)
    segment_count = sum(segment.in_bitstream for segment in detector.design.segments)
    items = [skipflow.VideoFrame(pixels / 255, index) for index, pixels in enumerate(frames)]
    for index, (item, result) in enumerate(skipflow.detect_frames(items, detector, "pynq")):
        assert item is items[index]
        assert result == (expected_objects[index], 100 * segment_count)
        assert events.count("start") - events.count("wait") == (index < 2)
