"""Gyroscope logs, camera files and timestamp files."""

from pathlib import Path

import numpy as np
import pytest

import skipflow
from skipflow.apps.deblur.gyro.timestamps import assign_frame_times

TIMES = np.arange(40) * 0.005
RATES = np.random.default_rng(0).normal(0, 0.5, (40, 3)).round(5)
EUROC_HEADER = ",".join(
    ["#timestamp [ns]"]
    + [f"w_RS_S_{axis} [rad s^-1]" for axis in "xyz"]
    + [f"a_RS_S_{axis} [m s^-2]" for axis in "xyz"]
)
ACCELERATIONS = np.full((40, 3), 9.81)


def format_table(header, *columns):
    rows = [",".join(f"{value:.10g}" for value in row) for row in np.column_stack(columns)]
    return "\n".join([header, *rows]) + "\n"


def write_text(directory, text):
    (directory / "input").write_text(text, encoding="utf-8", newline="")
    return directory / "input"


CLEAN_LOG = format_table("time,x,y,z", TIMES, RATES)
EQUIVALENT_LOGS = {
    "clean": CLEAN_LOG,
    "bom_crlf": "\ufeff" + CLEAN_LOG.replace("\n", "\r\n"),
    "decimal_commas": CLEAN_LOG.replace(",", ";").replace(".", ","),
    "spaces_without_header": format_table("", TIMES, RATES).replace(",", " "),
    "reversed": format_table("time,x,y,z", TIMES[::-1], RATES[::-1]),
    "duplicated": CLEAN_LOG + format_table("", TIMES, RATES),
    "nan": CLEAN_LOG + "0.0123,nan,0,0\n0.0124,,1,1\n",
    "reordered": format_table("Z,Y,X,Timestamp", RATES[:, ::-1], TIMES),
    "milliseconds": format_table("time,x,y,z", TIMES * 1e3, RATES),
    "microseconds": format_table("t_us,gx,gy,gz", TIMES * 1e6, RATES),
    "degrees": format_table("time (s),x deg/s,y deg/s,z deg/s", TIMES, np.degrees(RATES)),
    "degree_sign": format_table("time,x (°/s),y (°/s),z (°/s)", TIMES, np.degrees(RATES)),
    "euroc": format_table(EUROC_HEADER, TIMES * 1e9, RATES, ACCELERATIONS),
    "euroc_without_header": format_table("", TIMES * 1e9, RATES, ACCELERATIONS),
    "accelerometer_first": format_table(
        "time,accX,accY,accZ,gyroX,gyroY,gyroZ", TIMES, ACCELERATIONS, RATES
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_LOGS)
def test_log_variant_equals_clean_log(tmp_path, name):
    log = skipflow.read_gyro_log(write_text(tmp_path, EQUIVALENT_LOGS[name]))
    np.testing.assert_allclose(log.times, TIMES, atol=1e-9)
    np.testing.assert_allclose(log.rates, RATES, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("time,x,y,z\n0,1,2,3\n", "1 valid times"),
        (format_table("time,x,y", TIMES, RATES[:, :2]), "column for z"),
        (format_table("time,ax,ay,az", TIMES, RATES), "column for x"),
        (format_table("", TIMES, TIMES, RATES), "5 columns and no header"),
        (CLEAN_LOG + "1,2,fast,4\n", "line 42: 'fast' is not a number"),
        (format_table("time,x,y,z", TIMES, RATES * 100), "degrees a second"),
        (CLEAN_LOG + format_table("", TIMES, -RATES), "40 samples repeat a time"),
    ],
    ids=lambda value: value[:12],
)
def test_read_gyro_log_names_cause(tmp_path, text, message):
    with pytest.raises(skipflow.SkipflowError, match=message):
        skipflow.read_gyro_log(write_text(tmp_path, text))


def test_log_describes_missing_data():
    rates = np.where((TIMES[:, None] > 0.101) & (TIMES[:, None] < 0.149), np.nan, RATES)
    log = skipflow.GyroLog(TIMES, rates)
    assert log.describe_missing_data(0, 0.1) is None
    assert log.describe_missing_data(0.15, 0.199) is None
    assert "0.0000 to 0.1950" in log.describe_missing_data(-0.01, 0.02)
    assert "0.0000 to 0.1950" in log.describe_missing_data(0.18, 0.21)
    assert "gap or NaN from 0.1000 to 0.1500" in log.describe_missing_data(0.11, 0.12)


def test_read_camera_accepts_all_keys(tmp_path):
    lines = ["\ufefffocal_length: 900", "exposure: 1/50", "principal_point: [320, 240.5]"]
    lines += ["readout_time: 2e-2", "time_offset: -0.01", "resolution: [640, 480]"]
    camera = skipflow.read_camera(
        write_text(tmp_path, "\r\n".join([*lines, "axis_mapping: -y,z,-x"]))
    )
    assert camera == skipflow.Camera(900, 0.02, (320, 240.5), 0.02, -0.01, "-y,z,-x", (640, 480))
    assert (camera.get_axis_matrix() @ [1, 2, 3]).tolist() == [-2, 3, -1]
    matrix = [["0", "-1", "0"], ["0", "0", "1"], ["-1", "0", "0"]]
    expected = camera.get_axis_matrix()
    assert (skipflow.Camera(900, 0.02, axis_mapping=matrix).get_axis_matrix() == expected).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exposure: 0.02", "has no focal_length"),
        ("focal_lenght: 900\nexposure: 0.02", "did you mean focal_length"),
        ("focal_length: 900\nexposure: 0.02\nreadout: 0.01", "did you mean readout_time"),
        ("focal_length: 900\nexposure: 20", "exposure is '20'; pass seconds"),
        ("focal_length: 900\nexposure: 20 ms", "exposure is '20 ms'"),
        ("focal_length: nan\nexposure: 0.02", "focal_length is 'nan'"),
        ("focal_length: 900\nexposure: 0.02\nprincipal_point: 3", "principal_point is"),
        ("focal_length: 900\nexposure: 0.02\naxis_mapping: [x, x, z]", "each axis once"),
        ("focal_length: 900\nexposure: 0.02\naxis_mapping: [x, y, 2]", "each axis once"),
        ("focal_length: [900\nexposure: 0.02", "invalid YAML in line 2"),
        ("", "not a mapping"),
    ],
)
def test_read_camera_names_cause(tmp_path, text, message):
    with pytest.raises(skipflow.SkipflowError, match=message):
        skipflow.read_camera(write_text(tmp_path, text))


def test_camera_is_scaled_to_resized_image():
    camera = skipflow.Camera(900, 0.02, (329.5, 239.5), resolution=(640, 480))
    scaled = camera.scale_to_image(320, 240)
    assert (scaled.focal_length, scaled.principal_point) == (450, (164.5, 119.5))


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        (skipflow.Camera(900, 0.02, resolution=(480, 640)), "cropped or rotated"),
        (skipflow.Camera(900, 0.02, (320, 240)), "add `resolution"),
        (skipflow.Camera(4.2, 0.02), "not millimetres"),
    ],
)
def test_camera_rejects_other_image(camera, message):
    with pytest.raises(skipflow.SkipflowError, match=message):
        camera.scale_to_image(320, 240)


@pytest.mark.parametrize(
    ("text", "unit", "exposure"),
    [
        ("image,time,exposure\nb.png,0.2,\nc.png,9,1\ndata\\a.png,0.1,0.01", "seconds", 0.01),
        ("time [ms];exposure_time [us];name\n100;10000;a\n200;;b", "seconds", 0.01),
        ("#timestamp [ns],filename\n100000000,a.png\n200000000,b.png", "seconds", None),
        ("100000000,10000000\n200000000,", "nanoseconds", 0.01),
        ("a.png 0.1\nb.png 0.2", "seconds", None),
    ],
)
def test_timestamps_file_gives_frame_times(tmp_path, text, unit, exposure):
    images, log = [Path("a.png"), Path("b.png")], skipflow.GyroLog(TIMES, RATES, unit)
    times = assign_frame_times(images, log, write_text(tmp_path, text))
    assert [*times[images[0]], *times[images[1]]] == pytest.approx([0.1, exposure, 0.2, None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "2 images, and no timestamps"),
        ("image,time\na.png,0", "no row for b.png"),
        ("image,time\na.png,0\nb.png,1\na.png,2", "line 4 repeats a.png"),
        ("image,time\na.png,0\nb.png,", "line 3 has no time"),
        ("0\n1\n2", "3 rows and no names, for 2 images"),
    ],
)
def test_assign_frame_times_names_cause(tmp_path, text, message):
    images, path = [Path("a.png"), Path("b.png")], text and write_text(tmp_path, text)
    with pytest.raises(skipflow.SkipflowError, match=message):
        assign_frame_times(images, skipflow.GyroLog(TIMES, RATES), path)


def test_euroc_file_name_is_timestamp():
    image, log = Path("1403636579763555584.png"), skipflow.GyroLog(TIMES, RATES, "nanoseconds")
    timestamp = assign_frame_times([image], log, None)[image].timestamp
    assert timestamp == pytest.approx(1403636579.7635556, abs=1e-6)
