import av
import numpy as np
import pytest
from PIL import Image

import skipflow
from skipflow.apps.images.video_encoder import open_writer
from skipflow.apps.images.videos import open_video
from tests.apps.images.videos import (
    FRAME_RATE,
    compute_psnr,
    decode_video,
    generate_frames,
    read_audio_packets,
    write_video,
)

MJPEG = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}
LOSSLESS = {"codec": "ffv1", "pix_fmt": "bgr0"}


def copy_video(path, video_format):
    source, output_path = open_video(path), path.with_name(f"copy.{video_format}")
    with open_writer(output_path, video_format, source.properties) as write_frame:
        for frame in source.read_frames():
            write_frame(frame.pixels, frame.timestamp)
    return output_path


def read_until_error(path, **options):
    frames = []
    with pytest.raises(skipflow.SkipflowError) as error:
        frames.extend(skipflow.read_video(path, **options))
    return frames, str(error.value)


@pytest.mark.parametrize("video_format", ["mp4", "mkv"])
def test_copy_keeps_irregular_timestamps_and_odd_size(tmp_path, video_format):
    frames, milliseconds = generate_frames(6, 47, 61), [500, 533, 600, 601, 1700, 1750]
    path = write_video(tmp_path / "a:b.mkv", frames, milliseconds=milliseconds, **LOSSLESS)
    actual, times = decode_video(copy_video(path, video_format))
    assert np.allclose(times, np.divide(milliseconds, 1000), rtol=0, atol=1e-9)
    if video_format == "mkv":
        assert np.array_equal(actual, frames)
    else:
        assert compute_psnr(actual, frames) > 40


@pytest.mark.parametrize("matrix", [None, 1, 9], ids=["unspecified", "bt709", "bt2020"])
def test_copy_keeps_colours_and_audio(tmp_path, matrix):
    frames = [np.full((32, 32, 3), (200, 60, 30), np.uint8)] * 12
    path = write_video(tmp_path / "clip.mp4", frames, audio="aac", matrix=matrix)
    assert abs(next(skipflow.read_video(path)).pixels - frames[0].astype(int)).max() <= 2
    output_path = copy_video(path, "mp4")
    planes = [np.array(decode_video(file, "yuv420p")[0], int) for file in (path, output_path)]
    assert abs(planes[0] - planes[1]).max() <= 1
    with av.open(str(output_path)) as container:
        assert container.streams.video[0].codec_context.colorspace == (matrix or 2)
    assert read_audio_packets(output_path) == read_audio_packets(path) != []


def test_audio_that_mp4_cannot_store_is_reported(tmp_path):
    path = write_video(tmp_path / "clip.avi", generate_frames(2), audio="pcm_u8", **MJPEG)
    with pytest.warns(UserWarning, match="audio stream 1 .* is omitted"):
        copy_video(path, "mp4")


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_frames_are_upright(tmp_path, quarter_turns, is_mirrored):
    (stored,), rotation = generate_frames(1), (90 * quarter_turns, is_mirrored)
    path = write_video(tmp_path / "clip.mov", [stored], "png", "rgb24", rotation=rotation)
    (frame,) = skipflow.read_video(path)
    expected = np.rot90(stored, quarter_turns)[:, :: -1 if is_mirrored else 1]
    assert np.array_equal(frame.pixels, expected)
    exif = Image.Exif()
    exif[0x0112] = frame.orientation
    Image.fromarray(stored).save(tmp_path / "frame.png", exif=exif)
    assert np.array_equal(
        np.rint(255 * skipflow.read_image(tmp_path / "frame.png").pixels), expected
    )


def test_high_depth_grey_video_keeps_its_depth(tmp_path):
    frame = (np.arange(32 * 48).reshape(32, 48) * 37).astype(np.uint16)
    path = write_video(tmp_path / "clip.mkv", [frame], "ffv1", "gray16le")
    assert np.array_equal(decode_video(copy_video(path, "mkv"), "gray16le")[0][0], frame)
    assert np.array_equal(Image.open(copy_video(path, "png") / "000000.png"), frame)
    (lossy,) = skipflow.read_video(copy_video(path, "mp4"))
    assert len(np.unique(lossy.pixels)) > 256
    assert abs(lossy.pixels[..., 1] - frame / 65535).mean() < 0.5 / 255


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("index_first.mp4", {"movflags": "+faststart", "audio": "aac"}),
        ("fragments.mp4", {"movflags": "frag_every_frame+empty_moov"}),
        ("clip.mkv", {"audio": "aac"}),
        ("no_duration.mkv", {"live": "1", **LOSSLESS}),
        ("clip.ts", {}),
        ("b_frames.avi", {}),
        ("clip.avi", {"audio": "pcm_u8", **MJPEG}),
        ("clip.y4m", {"codec": "wrapped_avframe"}),
    ],
)
def test_truncated_video_yields_only_intact_frames_and_then_raises(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 40, (20, 48, 64, 1), np.uint8)
    path = write_video(tmp_path / name, np.array(generate_frames(20)) // 4 * 3 + noise, **options)
    expected = {frame.timestamp: frame.pixels for frame in skipflow.read_video(path)}
    assert np.allclose(np.diff([*expected]), [1 / FRAME_RATE] * 19)
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
    contents = path.read_bytes()
    for index, offset in ((6, 20), (11, 1), (15, -9)):
        path.write_bytes(contents[: packets[index].pos + offset])
        frames, message = read_until_error(path)
        assert f"{name} is truncated or damaged after {len(frames)} frames" in message
        assert index - 3 <= len(frames) <= index
        # With B-frames, the frames before the last one may be missing.
        for frame in frames:
            assert any(np.array_equal(frame.pixels, pixels) for pixels in expected.values())
        assert np.array_equal(frames[1].pixels, expected[frames[1].timestamp])


def test_corrupt_frame_is_not_concealed(tmp_path):
    path = write_video(tmp_path / "clip.avi", generate_frames(6), **MJPEG)
    with av.open(str(path)) as container:
        packet = [*container.demux(video=0)][4]
    contents = bytearray(path.read_bytes())
    contents[packet.pos + packet.size - 200 : packet.pos + packet.size - 100] = b"\xff\x00" * 50
    path.write_bytes(contents)
    assert "damaged after 4 frames" in read_until_error(path)[1]


def test_unreadable_videos_are_rejected(tmp_path):
    path = write_video(tmp_path / "clip.mp4", generate_frames(3))
    (tmp_path / "playlist.mkv").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    assert "cannot read video" in read_until_error(tmp_path / "playlist.mkv")[1]
    assert "No such file" in read_until_error(tmp_path / "missing.mp4")[1]
    path.write_bytes(path.read_bytes()[:1500])
    assert "truncated before its index" in read_until_error(path)[1]


def test_sequence_is_read_in_numeric_order(tmp_path):
    for number in (8, 9, 10, 12):
        Image.new("L", (4, 3), number).save(tmp_path / f"shot[1]_{number}.png")

    def read_frames(path, **options):
        frames = skipflow.read_video(path, **options)
        return [(frame.pixels[0, 0], frame.timestamp) for frame in frames]

    pattern = tmp_path / "shot[1]_%d.png"
    assert read_frames(pattern, fps=10) == [(8, 0), (9, 0.1), (10, 0.2), (12, 0.4)]
    assert read_frames(tmp_path) == [(8, 0), (9, 0.04), (10, 0.08), (12, 0.12)]
    assert read_frames(tmp_path / "shot[1]_%02d.png") == [(10, 0), (12, 0.08)]
    assert "matches no images" in read_until_error(tmp_path / "%04d.png")[1]
    assert "fps is 0" in read_until_error(pattern, fps=0)[1]
    Image.new("L", (5, 3)).save(tmp_path / "shot[1]_11.png")
    assert "after 3 frames" in read_until_error(pattern)[1]
