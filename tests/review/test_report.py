import cv2
import numpy as np
import pytest

from needletrace.core.clip import Frame
from needletrace.core.implant import Implant, LocateSettings
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.core.volume import Volume
from needletrace.io.track_files import TrackHeader
from needletrace.viewer import pictures
from needletrace.viewer.page import RESULT_START
from needletrace.viewer.report import TrackReport, replace_result, write_locate_report


def speckle(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(40, 160, (rows, columns), np.uint8)


def named_screen():
    """A trapezoid of tissue, with a white name above it and another in the corner beside it."""
    screen = np.zeros((300, 400), np.uint8)
    cv2.fillConvexPoly(screen, np.array([[170, 60], [230, 60], [370, 280], [30, 280]]), 1)
    screen *= speckle(300, 400)
    for place in (120, 25), (35, 80):
        cv2.putText(screen, "DOE JANE", place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255, 1)
    return screen


def write(folder, images, *, expected=None, stills=False, name="clip.mp4"):
    with TrackReport(TrackHeader(TrackSettings(stills=stills)), expected, folder) as report:
        for index, image in enumerate(images):
            report.add_frame(Frame(image))
            report.add(Estimate(index, "absent", 0.0, name))
        report.write(folder / "report.html", ())


def test_names_in_the_margins_reach_no_frame_even_after_a_blank_start(tmp_path, read_report):
    write(tmp_path, [named_screen() * 0] + [named_screen()] * 10)
    shown = read_report(tmp_path).pictures
    assert len(shown) == 11
    for (left, top, *_), image in list(shown.values())[1:]:
        assert image[: 90 - top, : 120 - left].max() < 20 and top > 30
        assert image[200 - top, 150 - left : 250 - left].mean() == pytest.approx(100, abs=15)


def test_names_in_the_margins_reach_no_slice(tmp_path, read_report):
    volume = Volume(
        np.stack([named_screen()] * 2), np.array([[0, 0, 0], [0, 0, 1]]), *np.eye(3)[:2]
    )
    write_locate_report(tmp_path / "report.html", volume, Implant((), LocateSettings()))
    shown = read_report(tmp_path).pictures
    assert len(shown) == 2
    for (left, top, *_), image in shown.values():
        assert image[: 90 - top, : 120 - left].max() < 20 and top > 30


@pytest.mark.parametrize("expected", [None, 5, 200])
def test_a_long_clip_keeps_every_row_and_evenly_spaced_pictures(
    tmp_path, monkeypatch, read_report, expected
):
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 40_000)
    write(tmp_path, (speckle(60, 80, seed) for seed in range(200)), expected=expected)
    report = read_report(tmp_path)
    stride = list(report.pictures)[1]
    sizes = [len(pictures.encode_jpeg(speckle(60, 80, seed), 72)) for seed in report.pictures]
    assert len(report.frames) == 200
    assert list(report.pictures) == list(range(0, 200, stride))
    assert 18_000 < sum(sizes) <= 40_000


def test_frames_shrink_before_any_is_left_out(tmp_path, monkeypatch, read_report):
    frames = [speckle(500, 800, seed) for seed in range(8)]
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 4 * len(pictures.encode_jpeg(frames[0], 72)))
    write(tmp_path, frames, expected=8)
    shown = read_report(tmp_path).pictures
    assert list(shown) == list(range(8))
    assert all(440 <= image.shape[1] < 800 for _, image in shown.values())


def test_a_large_volume_keeps_every_slice_by_shrinking_them(tmp_path, monkeypatch, read_report):
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 20_000)
    origins = np.arange(4)[:, None] * [0, 0, 1]
    volume = Volume(np.stack([speckle(200, 300)] * 4), origins, *np.eye(3)[:2])
    write_locate_report(tmp_path / "report.html", volume, Implant((), LocateSettings()))
    shown = read_report(tmp_path).pictures
    assert [box for box, _ in shown.values()] == [[0, 0, 300, 200]] * 4
    assert all(image.shape[1] < 200 for _, image in shown.values())


def test_stills_keep_their_own_sizes(tmp_path, read_report):
    write(tmp_path, [speckle(60, 80), speckle(1000, 1600)], stills=True)
    (small_box, small), (large_box, large) = read_report(tmp_path).pictures.values()
    assert (small_box, small.shape) == ([0, 0, 80, 60], (60, 80))
    assert (large_box, large.shape) == ([0, 0, 1600, 1000], (500, 800))


def test_a_corrected_report_keeps_its_pictures_and_takes_this_releases_viewer(tmp_path):
    write(tmp_path, [speckle(60, 80)])
    whole = (tmp_path / "report.html").read_text("utf-8")
    (tmp_path / "old.html").write_text(whole.replace("importmap", "an earlier viewer"), "utf-8")
    [result] = (line for line in whole.splitlines(True) if line.startswith(RESULT_START))
    replace_result(tmp_path / "old.html", tmp_path / "new.html", [result])
    assert (tmp_path / "new.html").read_text("utf-8") == whole


@pytest.mark.parametrize(("reason", "is_doubtful"), [("left-plane", True), ("no-needle", False)])
def test_a_needle_that_is_lost_for_good_deserves_a_look(reason, is_doubtful):
    assert Estimate(9, "absent", 0.1, reason=reason).is_doubtful(range(5)) == is_doubtful


def test_a_name_cannot_end_the_script_that_holds_it(tmp_path, read_report):
    name = "</script><!-- é\n\udc80 $main.png"
    write(tmp_path, [speckle(60, 80)], name=name)
    report = read_report(tmp_path)
    assert report.frames[0][1] == name
