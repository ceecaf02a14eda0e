import json
import sys
import weakref

import cv2
import numpy as np
import pytest
from PIL import Image

import skipflow
from skipflow.apps.deblur import restore as restore_module
from skipflow.cli import main
from tests.apps.images.videos import (
    compute_psnr,
    decode_video,
    generate_frames,
    read_audio_packets,
    write_video,
)

KERNEL = skipflow.motion_kernel(7, 0)
SHARP = generate_frames(4)
BLURRED = [cv2.filter2D(frame, -1, KERNEL) for frame in SHARP]
LOSSLESS = {"codec": "ffv1", "pix_fmt": "bgr0"}


@pytest.fixture(scope="module")
def deblurrer():
    return skipflow.load_deblurrer()


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mkv", BLURRED, **LOSSLESS)


def run_deblur(path, output, *options):
    return main(["deblur", str(path), "-o", str(output), "--motion=7,0", *options])


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_video_is_restored_with_its_timestamps_and_audio(tmp_path, deblurrer):
    milliseconds = [0, 40, 130, 150]
    options = {"milliseconds": milliseconds, "audio": "aac", **LOSSLESS}
    path, output = write_video(tmp_path / "clip.mkv", BLURRED, **options), tmp_path / "out"
    assert run_deblur(path, output) == 0
    assert list_names(output) == ["clip.edges.mp4", "clip.frames.jsonl", "clip.json", "clip.mp4"]
    source_times = [frame.timestamp for frame in skipflow.read_video(path)]
    assert np.allclose(np.diff(source_times), np.diff(milliseconds) / 1000)
    frames, times = decode_video(output / "clip.mp4")
    lines = read_lines(output / "clip.frames.jsonl")
    assert times == source_times == [line["timestamp"] for line in lines]
    assert compute_psnr(frames, SHARP) > compute_psnr(BLURRED, SHARP) + 3
    results = [*skipflow.restore_frames(BLURRED, KERNEL, deblurrer)]
    assert compute_psnr(frames, [result.pixels for result in results]) > 37
    edges, _ = decode_video(output / "clip.edges.mp4", "gray")
    assert compute_psnr(edges, [result.edge_strength for result in results]) > 37
    assert read_audio_packets(output / "clip.mp4") == read_audio_packets(path)
    report = json.loads((output / "clip.json").read_text())
    assert (report["frame_count"], report["status"], report["truncated"]) == (4, "restored", False)


def test_noise_is_estimated_once_but_not_on_a_blank_frame(deblurrer, monkeypatch):
    estimates = [0.001, 0.02]
    monkeypatch.setattr(restore_module, "estimate_noise", lambda *_: estimates.pop(0))
    results = skipflow.restore_frames([0 * BLURRED[0], *BLURRED[:3]], KERNEL, deblurrer)
    assert [result.noise for result in results] == [0.001, 0.02, 0.02, 0.02]


def test_frames_are_released_as_the_stream_advances(deblurrer):
    references = []

    def capture_frames():
        for index in range(5):
            frame = skipflow.VideoFrame(BLURRED[0][:16, :16, 0].copy(), index / 2)
            references.append(weakref.ref(frame.pixels))
            yield frame

    for index, result in enumerate(skipflow.restore_frames(capture_frames(), KERNEL, deblurrer)):
        assert result.timestamp == index / 2
        assert len(references) == index + 1
        assert sum(reference() is not None for reference in references) <= 1


def test_truncated_video_keeps_its_intact_frames_and_the_earlier_result(tmp_path, clip, capfd):
    output = tmp_path / "out"
    assert run_deblur(clip, output, "--video-format=mkv") == 0
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 5 // 8])
    assert run_deblur(clip, output, "--video-format=mkv") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "clip.mkv is truncated or damaged after 2 frames" in line
    frames, earlier = (decode_video(output / name)[0] for name in ("clip.mkv", "backup/clip.mkv"))
    assert len(earlier) == 4
    assert np.array_equal(frames, earlier[:2])
    assert json.loads((output / "clip.json").read_text())["truncated"]


def test_interrupted_run_writes_nothing(tmp_path, clip, deblurrer):
    def interrupt(_name, completed, total):
        assert total == 4
        if completed == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skipflow.deblur_files([clip], tmp_path / "out", KERNEL, deblurrer, progress=interrupt)
    assert list_names(tmp_path) == ["clip.mkv"]


def test_sequence_results_replace_only_their_own_files(tmp_path, run_cli_expect_error):
    (directory := tmp_path / "shots").mkdir()
    for index, frame in enumerate(BLURRED[:2]):
        Image.fromarray(frame[..., 0]).save(directory / f"{index + 9}.png")
    pattern, output = directory / "%d.png", tmp_path / "out"
    command = ["deblur", pattern, "--motion=7,0", "-o"]
    assert "would replace" in run_cli_expect_error(*command, tmp_path)
    assert run_deblur(pattern, output) == 0
    assert list_names(output / "shots") == ["000000.png", "000001.png"]
    (output / "shots/notes.txt").write_text("mine")
    assert "would replace" in run_cli_expect_error(*command, output)
    (output / "shots/notes.txt").unlink()
    assert run_deblur(directory, output, "--fps=8", "--video-format=mp4", "--edges=canny") == 0
    assert list_names(output) == [
        "shots.edges.mp4",
        "shots.frames.jsonl",
        "shots.json",
        "shots.mp4",
    ]
    assert decode_video(output / "shots.mp4")[1] == [0, 0.125]


def test_invalid_video_arguments_are_rejected(tmp_path, clip, run_cli_expect_error, monkeypatch):
    command = ["deblur", clip, "--motion=7,0", "-o", tmp_path]
    assert "would overwrite an input" in run_cli_expect_error(*command, "--video-format=mkv")
    assert "choose from mp4, mkv, png" in run_cli_expect_error(*command, "--video-format=gif")
    assert "fps is nan" in run_cli_expect_error(*command, "--fps=nan")
    (tmp_path / "clip.mp4").write_text("unrelated")
    assert "would replace" in run_cli_expect_error(*command)
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in run_cli_expect_error(*command[:-1], tmp_path / "out")


def test_directory_yields_its_videos_only_without_images(tmp_path, clip, deblurrer):
    def list_processed(output_name):
        reports = skipflow.deblur_files([tmp_path], tmp_path / output_name, KERNEL, deblurrer)
        return [report["image"] for report in reports]

    assert list_processed("first") == ["clip.mkv"]
    Image.fromarray(BLURRED[0]).save(tmp_path / "clip.png")
    with pytest.warns(UserWarning, match="1 videos in it are skipped"):
        assert list_processed("second") == ["clip.png"]


def test_gyroscope_kernels_follow_the_timestamps_until_the_log_ends(tmp_path, capfd):
    """The camera pans at 7 pixels per exposure from 0.5 s, and the log ends at 1.5 s."""
    times = np.arange(0, 1.5, 0.005)
    rows = np.column_stack([times, 0 * times, 0.7 * (times > 0.5), 0 * times])
    np.savetxt(tmp_path / "log.csv", rows, "%g", ",", header="time,x,y,z", comments="")
    (tmp_path / "camera.yaml").write_text("focal_length: 500\nexposure: 0.02\n")
    frames, milliseconds = [SHARP[0], *BLURRED[1:3]], [100, 1000, 2000]
    path = write_video(tmp_path / "clip.mkv", frames, milliseconds=milliseconds, **LOSSLESS)
    options = [f"--gyro={tmp_path}/log.csv", f"--camera={tmp_path}/camera.yaml"]
    assert main(["deblur", str(path), f"-o{tmp_path}/out", "--video-format=mkv", *options]) == 1
    assert "log does not cover the exposure from 2.0" in capfd.readouterr().err
    (still, panned), _ = decode_video(tmp_path / "out/clip.mkv")
    assert compute_psnr(still, SHARP[0] + 1e-3) > 35
    assert compute_psnr(panned, SHARP[1]) > compute_psnr(BLURRED[1], SHARP[1]) + 3
