"""What a program meets: values in memory, results that compare, and settings in any usual form."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import needletrace
from needletrace import InputError, Needle, Track, Tracker, TrackSettings, Volume

REFERENCE = Path(__file__).parents[1] / "docs" / "python.md"
BLANK = np.zeros((3, 40, 50), np.uint8)


@pytest.fixture(scope="module")
def made():
    settings = needletrace.ClipSettings(frames=20, fps=10, contrast_db=30, size_px=(300, 240))
    return needletrace.simulate_clip(12, settings)


def test_the_references_examples_run_and_find_their_needles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", REFERENCE.read_text("utf-8"), re.S):
        exec(example, names)
    assert len(names["sure_tips_mm"]) > 15
    assert names["score"].within_tolerance > 0.85
    assert names["table"].time_s.tolist() == pytest.approx(np.arange(30) / 10)
    assert names["saved"].status.tolist() == names["track"].status.tolist()
    assert needletrace.evaluate(names["result"], names["implant"].needles).to_dict()["found"] == 4


def test_every_public_name_is_listed_documented_and_loads_without_torch_or_pandas():
    public = set(dir(needletrace)) - {"__version__"}
    assert [name for name in public if f"`{name}`" not in REFERENCE.read_text("utf-8")] == [
        "InputError"
    ]
    script = "import sys; sys.modules.update(torch=None, pandas=None); from needletrace import *"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_results_compare_by_value(made):
    one, again = (needletrace.track(made.clip) for _ in range(2))
    assert one == again
    assert one != needletrace.track(made.clip, causal=True)
    assert one[-1] != replace(one[-1], shaft_px=None)
    needles = [Needle("A", np.eye(3) * scale) for scale in (1, 2)]
    assert Needle("A", np.eye(3) * 2) in needles
    assert Needle("A", np.eye(3)[:2]) not in needles


def test_settings_in_any_usual_form_save_and_load_again(tmp_path):
    settings = TrackSettings([np.int64(3), 4], 0.2, np.float32(30), causal=np.True_)
    assert settings == TrackSettings((3.0, 4.0), (0.2, 0.2), 30.0, causal=True)
    assert TrackSettings(model=tmp_path).model == str(tmp_path)
    needletrace.track_to_folder(BLANK, tmp_path, settings)
    assert Track.load(tmp_path).header.settings == settings


@pytest.mark.parametrize(
    "setting",
    [
        {"spacing_mm": 0},
        {"spacing_mm": "0.2"},
        {"spacing_mm": (1, 2, 3)},
        {"entry_px": 5},
        {"fps": -1},
    ],
)
def test_impossible_settings_are_refused_when_built(setting):
    with pytest.raises(InputError, match=next(iter(setting)).partition("_")[0]):
        TrackSettings(**setting)


def test_times_from_any_zero_give_what_the_frame_rate_gives(made):
    images = [frame.pixels for frame in made.clip]
    timed = needletrace.track(images, times_s=1000 + np.arange(20) / 8)
    assert timed.estimates == needletrace.track(images, fps=8).estimates


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"times_s": [0, 1]}, "has 3 frames, but 2"),
        ({"depths": [0, 1, 2, 3]}, "has 3 frames, but 4"),
        ({"times_s": [0, 2, 1]}, "never fall"),
        ({"times_s": [0, 1, 2], "fps": 5}, "either"),
        ({"depths": [[1, 2, 3]]}, "one number for each frame"),
    ],
)
def test_times_and_depths_must_fit_the_frames(given, cause):
    with pytest.raises(InputError, match=cause):
        needletrace.track(BLANK, **given)


def test_a_depth_of_nan_is_no_depth(made):
    runs = [
        [tracker.update(each.pixels, each.time_s, depth_mm=depth_mm) for each in made.clip]
        for tracker, depth_mm in ((Tracker(), np.nan), (Tracker(), None))
    ]
    assert runs[0] == runs[1]
    assert runs[0][-1].tip_px


def test_a_loaded_track_is_saved_with_its_report(tmp_path):
    cv2.imwrite(str(tmp_path / "one.png"), BLANK[0])
    needletrace.track_to_folder(tmp_path / "one.png", tmp_path / "a")
    Track.load(tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "b/report.html").read_bytes() == (tmp_path / "a/report.html").read_bytes()


def test_a_track_that_is_loaded_and_saved_again_keeps_every_byte(made, tmp_path):
    settings = TrackSettings(target_px=(150, 150))
    summary = needletrace.track_to_folder(made.clip, tmp_path / "a", settings, report=False)
    assert summary.trial.final_error_mm
    Track.load(tmp_path / "a").save(tmp_path / "b")
    for name in "track.csv", "track.json":
        assert (tmp_path / "b" / name).read_text() == (tmp_path / "a" / name).read_text()


@pytest.mark.parametrize("job", ["track", "locate"])
def test_a_misspelt_batch_option_is_named(job, tmp_path):
    with pytest.raises(InputError, match=r"no option spacing\. .*spacing_mm"):
        needletrace.batch(job, [tmp_path], tmp_path / "out", spacing=0.2)


ORIGINS = [[0, 0, 0], [0, 0, 1], [0, 0, 2]]


@pytest.mark.parametrize("scale", [np.float32(1 / 255), np.uint16(257)])
def test_a_volume_of_any_depth_is_kept_as_grey(scale):
    grey = np.resize(np.arange(256, dtype=np.uint8), BLANK.shape)
    deep, plain = (Volume(each, ORIGINS, (1, 0, 0), (0, 1, 0)) for each in (grey * scale, grey))
    assert deep == plain


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"voxels": BLANK[0]}, "slices, rows, columns"),
        ({"slice_origins_mm": ORIGINS[:2]}, r"shape \(3, 3\)"),
        ({"slice_origins_mm": np.take(ORIGINS, [0, 2, 1], 0)}, "out of order"),
        ({"row_step_mm": (2, 0, 0)}, "two directions"),
        ({"row_step_mm": (0, np.nan, 0)}, "finite"),
    ],
)
def test_an_impossible_volume_is_refused_when_built(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(Volume(BLANK, ORIGINS, (1, 0, 0), (0, 1, 0)), **change)


def test_labels_of_the_wrong_kind_are_refused():
    with pytest.raises(InputError, match="list of Label"):
        needletrace.evaluate(needletrace.track(BLANK), [Needle("A", np.eye(3))])


def test_results_show_a_picture_in_a_notebook():
    made = needletrace.simulate_clip(12, needletrace.ClipSettings(8, 2, contrast_db=30))
    implant = needletrace.simulate_volume(3, needletrace.VolumeSettings(4, 4.0, pixel_mm=0.3))
    for result in needletrace.track(made.clip), needletrace.locate(implant.volume):
        picture = cv2.imdecode(np.frombuffer(result._repr_png_(), np.uint8), cv2.IMREAD_COLOR)
        assert np.count_nonzero(np.ptp(picture, axis=2) > 100) > 50
    assert needletrace.track(frame.pixels for frame in made.clip)._repr_png_() is None
