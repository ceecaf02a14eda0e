import re
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import skipflow
from skipflow.cli import main
from skipflow.report.summary import estimate_cycles
from tests.random_graphs import RandomGraph
from tests.report.unet import write_unet


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f" {data}"

    def read_number(self, label):
        return float(re.search(rf"{label}\s+([\d,.]+)", self.text)[1].replace(",", ""))


def test_report_is_self_contained_and_shows_the_calibration_profile(
    tmp_path, model, frames, capsys
):
    proto, name = onnx.load(model), "<script>alert('ü')</script>"
    next(node for node in proto.graph.node if node.op_type == "Conv").name = name
    onnx.save(proto, model)
    design = skipflow.compile_model(model, frames, dsp=12)
    skipflow.save_design(design, tmp_path / "design")
    assert main(["report", str(tmp_path / "design"), "-o", str(tmp_path / "r.html")]) == 0
    page, summary = Page(tmp_path / "r.html"), skipflow.summarize_design(design)
    assert name in page.text
    assert "script" not in page.tags
    assert [link[:5] for link in page.links] == ["data:"] * 3
    assert "2 calibration frames" in page.text
    assert page.read_number("Cycles per frame") == summary.cycles_per_frame
    assert page.read_number("Modelled gain over FINN") == round(summary.gain_over_finn, 2)
    printed_figures = capsys.readouterr().out.splitlines()[2:]
    assert len(printed_figures) == 6
    assert all(" ".join(line.split()) in " ".join(page.text.split()) for line in printed_figures)
    for row in (row for row in summary.layers if row["op"] == "Conv"):
        assert "{engine} {lanes} lanes, {pe} PE".format(**row) in " ".join(page.text.split())
    assert page.read_number(r"Utilization\s+LUT[^D]+DSP") == design.dsp_count


def test_report_uses_input_frames_or_synthetic_noise(tmp_path, model, frames, run_cli_expect_error):
    design, input_path, report_path = (tmp_path / name for name in ("design", "x.npy", "r.html"))
    skipflow.save_design(skipflow.compile_model(model, dsp=12), design)
    assert main(["report", str(design), "-o", str(report_path)]) == 0
    noise_page = Page(report_path)
    assert "synthetic noise" in noise_page.text
    np.save(input_path, frames * 0)
    assert main(["report", str(design), "-o", str(report_path), "--input", str(input_path)]) == 0
    assert (
        0
        < Page(report_path).read_number("Cycles per frame")
        < noise_page.read_number("Cycles per frame")
    )
    assert "overwrite an input" in run_cli_expect_error(
        "report", design, "-o", design / "design.json"
    )


@pytest.mark.parametrize("seed", range(8))
def test_report_draws_one_box_per_row(tmp_path, seed):
    design = skipflow.compile_model(RandomGraph(seed).write(tmp_path / "m.onnx"), dsp=48)
    skipflow.write_report(design, tmp_path / "r.html")
    tags = Page(tmp_path / "r.html").tags
    assert (
        tags.count("rect")
        == tags.count("tr") - 5
        > sum(len(network.layers) for network in design.networks)
    )
    assert tags.count("figure") == len(design.segments)


@pytest.mark.parametrize(("depth", "frame_count"), [(2, 1), (5, 1), (4, 3)])
def test_sampled_cycles_match_the_unsampled_model(tmp_path, monkeypatch, depth, frame_count):
    monkeypatch.setattr("skipflow.compiler.planner.calibration._SAMPLE_PIXELS", 2000)
    frames = np.random.default_rng(0).integers(0, 200, (frame_count, 2, 512, 32)).astype(np.float32)
    design = skipflow.compile_model(write_unet(tmp_path / "m.onnx", depth, 512, 32), frames, dsp=64)
    profile, expected = design.segments[0].profile, estimate_cycles(design, frames)
    assert profile.cycles == pytest.approx(expected, rel=0.05)
    total = profile.latency + (frame_count - 1) * profile.interval
    assert total == pytest.approx(frame_count * expected, rel=0.05)
