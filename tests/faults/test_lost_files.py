"""No command loses a user's file, and none stores the name of a patient's folder."""

import shutil
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import needletrace
from needletrace import InputError, LocateResult, Track, TrackSettings
from needletrace.cli.main import run
from needletrace.io import kinds
from needletrace.io.folder import ResultFolder
from needletrace.io.volumes.raster import write_nrrd

OUR_NAMES = {
    name for each in vars(kinds).values() if isinstance(each, kinds.Kind) for name in each.files
}
NAMES = sorted(
    {
        *OUR_NAMES,
        "part-1.mp4",
        "part-2/track.csv",
        "automatic/clip.dcm",
        "earlier-1/track.csv",
        "clip/track.csv",
        "corrections.json",
    }
)


def contents(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, known, implant, write_dicom):
    home = tmp_path_factory.mktemp("inputs") / "Doe_Jane"
    home.mkdir()
    write_dicom(home / "clip.dcm", known.images[:3], FrameTime=20, PixelSpacing=[0.2, 0.2])
    write_nrrd(home / "volume.nrrd", implant[0])
    return home


COMMANDS = {
    "track": "track {}/clip.dcm",
    "locate": "locate {}/volume.nrrd",
    "live": "live {}/clip.dcm",
    "simulate clip": "simulate clip --frames 2 --size 96,96",
    "simulate volume": "simulate volume --count 1 --slice-mm 10 --pixel-mm 1",
    "batch": "batch track {}/clip.dcm --jobs 1",
}


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=4)
@given(names=st.sets(st.sampled_from(NAMES), min_size=8), has_result=st.booleans())
def test_a_user_s_files_outlive_any_command(tmp_path_factory, inputs, command, names, has_result):
    out = tmp_path_factory.mktemp("out")
    line = [*(word.format(inputs) for word in COMMANDS[command].split()), "--out", str(out)]
    if has_result:
        assert run(line) == 0
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(f"my own {name}")
    for extra in [], ["--overwrite"]:
        code = run([*line, *extra])
        assert {f"my own {name}".encode() for name in names} <= contents(out)
    assert code == (2 if command == "live" and "corrections.json" in names else 0)


def test_an_untouched_result_is_replaced_without_litter(tmp_path, inputs, cli):
    for _ in range(2):
        assert cli("live", inputs / "clip.dcm", "--out", tmp_path, "--overwrite").code == 0
    assert cli("track", tmp_path / "frames.igs.mhd", "--out", tmp_path, "--overwrite").code == 0
    assert not list(tmp_path.glob("earlier-*"))


def test_an_input_is_never_replaced(tmp_path, inputs, cli):
    cli("live", inputs / "clip.dcm", "--out", tmp_path / "a")
    cli("locate", inputs / "volume.nrrd", "--out", tmp_path / "b")
    before = contents(tmp_path)
    for line in (
        ("live", tmp_path / "a/frames.igs.mhd", "--out", tmp_path / "a"),
        (
            "locate",
            inputs / "volume.nrrd",
            "--plan",
            tmp_path / "b/needles.json",
            "--out",
            tmp_path / "b",
        ),
    ):
        assert "is an input" in cli(*line, "--overwrite").err
    assert contents(tmp_path) == before


def test_the_truth_beside_a_simulated_volume_is_kept(tmp_path, cli):
    cli(*COMMANDS["simulate volume"].split(), "--out", tmp_path)
    truth = (tmp_path / "needles.json").read_bytes()
    outcome = cli("locate", tmp_path / "volume.nrrd", "--out", tmp_path, "--overwrite")
    assert "Moved needles.json into earlier-1" in outcome.err
    assert (tmp_path / "earlier-1/needles.json").read_bytes() == truth


def test_saving_and_a_batch_replace_nothing_unasked(tmp_path, inputs):
    result = needletrace.locate(inputs / "volume.nrrd", out=tmp_path)
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        result.save(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        needletrace.batch("locate", [inputs / "volume.nrrd"], tmp_path)


def test_a_folder_that_is_being_written_is_locked(tmp_path, inputs, cli):
    entered, done = threading.Event(), threading.Event()

    def write():
        with ResultFolder(tmp_path, kinds.TRACK).writing():
            entered.set()
            done.wait(30)

    (writer := threading.Thread(target=write)).start()
    entered.wait(30)
    outcomes = [
        cli(job, inputs / "clip.dcm", "--out", tmp_path, "--overwrite") for job in ("track", "live")
    ]
    done.set()
    writer.join()
    assert all("being written by another run" in each.err for each in outcomes)


def test_a_batch_notices_a_changed_data_file_and_keeps_the_old_result(
    tmp_path, implant, write_volume
):
    write_volume(tmp_path / "v.mhd", implant[0])

    def outcome():
        [row] = needletrace.batch(
            "locate", [tmp_path / "v.mhd"], tmp_path / "out", jobs=1, report=False
        )
        return row.outcome, row.counts["needles"]

    assert [outcome(), outcome()] == [("done", 5), ("skipped", 5)]
    (tmp_path / "v.raw").write_bytes(bytes(implant[0].voxels.size))
    assert outcome() == ("done", 0)
    assert len(LocateResult.load(tmp_path / "out/v/earlier-1").needles) == 5


def test_no_file_names_the_patient_s_folder_and_the_input_is_still_found(tmp_path, inputs):
    home = shutil.copytree(inputs, tmp_path / "study/Doe_Jane")
    (home / "Doe.csv").write_text("frame,depth_mm\n0,1\n")
    out = tmp_path / "study/out"
    needletrace.track_to_folder(
        home / "clip.dcm", out / "a", TrackSettings(depths=home / "Doe.csv")
    )
    needletrace.locate(home / "volume.nrrd", out=out / "b")
    assert not [text for text in contents(out) if b"Doe_Jane" in text or b"Doe.csv" in text]

    alone = shutil.copytree(out, tmp_path / "elsewhere/deeper/out")
    assert Track.load(alone / "a").header.settings.depths == str(home / "Doe.csv")
    together = (tmp_path / "study").rename(tmp_path / "moved")
    assert LocateResult.load(together / "out/b").input_path == together / "Doe_Jane/volume.nrrd"


def screen_with_name(image, seed, is_photo):
    """The image on a screen, and where the name on that screen is."""
    rng = np.random.default_rng(seed)
    ink = cv2.putText(
        np.zeros((480, 640), np.uint8),
        "DOE, JANE 12/04/1961",
        (rng.integers(20, 200), rng.integers(30, 70)),
        0,
        rng.uniform(0.45, 0.8),
        255,
        1,
        cv2.LINE_AA,
    )
    screen = np.zeros((480, 640))
    screen[110:422, 100:532] = cv2.resize(image, (432, 312))
    layers = np.dstack([screen + ink * rng.uniform(0.5, 0.9), ink, screen > 0])
    if is_photo:
        layers = cv2.warpAffine(
            layers, cv2.getRotationMatrix2D((320, 240), rng.uniform(-6, 6), 0.95), (640, 480)
        )
        glare = rng.uniform(8, 40) + np.linspace(0, rng.uniform(0, 40), 640)
        layers[..., 0] = (
            0.8 * cv2.GaussianBlur(layers[..., 0], (0, 0), rng.uniform(0.6, 1.2))
            + glare
            + rng.normal(0, rng.uniform(0.5, 3), (480, 640))
        )
    return layers[..., 0].clip(0, 255).astype(np.uint8), layers[..., 1] > 60, layers[..., 2] > 0.9


@pytest.mark.parametrize("is_photo", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_live_recording_hides_the_name_and_keeps_the_echoes(
    tmp_path, speckle, write_dicom, seed, is_photo
):
    screens, [name, *_], [tissue, *_] = zip(
        *(screen_with_name(speckle(at), seed, is_photo) for at in range(3)), strict=True
    )
    path = write_dicom(tmp_path / "in.dcm", np.stack(screens), FrameTime=60)
    list(
        needletrace.track_live(
            path, TrackSettings(view="out-of-plane"), out=tmp_path / "out", report=False
        )
    )
    recorded = next(iter(needletrace.open_clip(tmp_path / "out/frames.igs.mhd"))).pixels
    assert not recorded[name].any()
    assert (recorded == screens[0])[tissue].mean() >= (0.9 if is_photo else 1)
    assert is_photo == any(
        "edge is unclear" in each for each in Track.load(tmp_path / "out").warnings
    )
