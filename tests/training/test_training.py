import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from needletrace import Tracker  # noqa: E402
from needletrace.detection.detector import SHIPPED_DETECTOR  # noqa: E402
from needletrace.detection.layout import INPUT_PX, cells_to_px  # noqa: E402
from needletrace.detection.runner import load_model  # noqa: E402
from needletrace.io.labels import Label, write_labels  # noqa: E402
from needletrace.simulation.clip import ClipSettings, simulate_clip  # noqa: E402
from needletrace.simulation.imaging.random_draws import Draws  # noqa: E402
from needletrace.tracking.whole_needle.scorer import SHIPPED_SCORER  # noqa: E402
from needletrace.training import loop  # noqa: E402
from needletrace.training.detector import augmentation, fitting, lessons  # noqa: E402
from needletrace.training.detector.batches import make_batch  # noqa: E402
from needletrace.training.detector.export import from_onnx, to_onnx  # noqa: E402
from needletrace.training.detector.network import INPUTS, Size  # noqa: E402
from needletrace.training.detector.samples import Sample, make_sample  # noqa: E402


def test_augmentation_moves_the_label_with_the_picture(monkeypatch):
    monkeypatch.setattr(augmentation, "_draw_marks", lambda *_: [])
    monkeypatch.setattr(augmentation, "_draw_refraction", lambda _: np.asarray)
    frame = np.zeros((INPUT_PX, INPUT_PX), np.uint8)
    frame[98:103, 148:153] = 150
    sample = Sample(frame, frame, np.linspace((150, 100), (0, 30), 9))
    batch = make_batch(Draws(0), [sample] * 150)
    tips_px = cells_to_px(batch["tip_cells"].numpy())
    assert np.ptp(tips_px, axis=0).min() > 80
    for image, tip_px in zip(batch["image"][:, 0].numpy(), tips_px, strict=True):
        if min(tip_px) > 8:  # Elsewhere, an entry was given that means another needle.
            patch = cv2.getRectSubPix(image, (11, 11), tuple(map(float, tip_px)))
            spot = np.maximum(patch - np.median(patch[[0, -1]]), 0)
            centre_px = (np.indices(spot.shape) * spot).sum(axis=(1, 2)) / spot.sum()
            assert centre_px == pytest.approx((5, 5), abs=0.6)


def test_tissue_comes_back_for_as_long_as_it_is_the_hardest(monkeypatch):
    monkeypatch.setattr(lessons, "_MINED_STEPS", 1)
    course, shown = lessons.Lessons(4, 8, 0, (), {}), []

    def teach(step, again, new):
        def losses_of(batch):
            shown.append(batch["image"])
            assert not batch["has_needle"][:2].any()
            return torch.tensor([again, new, *[9.0] * 6])

        course.loss_at(losses_of, torch.device("cpu"), step)

    for step, losses in enumerate([(0.0, 1.0), (2.0, 1.0), (0.0, 1.0), (0.0, 0.0)]):
        teach(step, *losses)
    # The first of a batch is shown again, and the second is new.
    assert torch.equal(shown[2][0], shown[0][1])
    assert torch.equal(shown[3][0], shown[2][1])
    assert not torch.equal(shown[3][0], shown[2][0])


def test_an_interrupted_run_resumes_to_the_same_model(cli, tmp_path, monkeypatch):
    for name in "QUICK", "LARGE":
        monkeypatch.setattr(fitting, name, Size((8, 8, 16, 16), (1, 1, 1), (1, 1), (32,)))
    monkeypatch.setattr(fitting, "BATCH_SIZE", 6)
    monkeypatch.setattr(fitting, "CALIBRATION_SAMPLES", 4)
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY", 2)
    assert cli("train", "--steps", 6, "--out", tmp_path / "whole.onnx").code == 0

    steps, pupil_loss = [], fitting.pupil_loss

    def interrupted_once(*maps):
        steps.append(maps)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return pupil_loss(*maps)

    monkeypatch.setattr(fitting, "pupil_loss", interrupted_once)
    assert cli("train", "--steps", 6, "--out", tmp_path / "resumed.onnx").code == 130
    assert not list(tmp_path.glob("resumed*.onnx"))
    assert cli("train", "--steps", 6, "--out", tmp_path / "resumed.onnx").code == 0
    assert len(steps) == 6 + 2
    files = {each.name: each.read_bytes() for each in tmp_path.iterdir()}
    assert len(files) == 4
    assert files["resumed.onnx"] == files["whole.onnx"] != files["whole-large.onnx"]
    assert files["resumed-large.onnx"] == files["whole-large.onnx"]


def test_the_shipped_detector_is_small_and_loads_back_into_torch():
    assert SHIPPED_DETECTOR.stat().st_size < 5_000_000
    model = load_model(SHIPPED_DETECTOR)
    batch = make_batch(Draws(0), [make_sample(0, (), 0)])
    inputs = {name: batch[name].numpy() for name in INPUTS}
    with torch.no_grad():
        maps, _ = from_onnx(model.stored)(*map(torch.from_numpy, inputs.values()))
    assert np.abs(maps.numpy() - model.run(**inputs)[0]).mean() < 0.25  # 8-bit rounding


def test_a_float_model_still_tracks_and_loads_back(tmp_path):
    stored = to_onnx(from_onnx(SHIPPED_DETECTOR.read_bytes()))
    assert to_onnx(from_onnx(stored)) == stored
    (tmp_path / "old.onnx").write_bytes(stored)
    made = simulate_clip(12, ClipSettings(frames=8, fps=2, contrast_db=30))
    [old], [new] = (
        Tracker(model=path).examine(list(made.clip)[-1:])
        for path in (tmp_path / "old.onnx", SHIPPED_DETECTOR)
    )
    assert old.status == new.status != "absent"
    assert old.tip_px == pytest.approx(new.tip_px, abs=3)


def test_the_scorer_is_rebuilt_with_the_shipped_ones_ports_and_a_calibration(cli, tmp_path):
    out = tmp_path / "scorer.onnx"
    assert cli("train", "--method", "scorer", "--steps", 4, "--out", out).code == 0
    own, shipped = load_model(out), load_model(SHIPPED_SCORER)
    assert (own.shapes, own.notes.keys()) == (shipped.shapes, shipped.notes.keys())
    assert all(0 <= float(value) <= 1 for value in own.notes.values())
    assert list(tmp_path.iterdir()) == [out]


def test_adapting_holds_back_a_whole_recording_and_gives_a_usable_model(cli, tmp_path):
    (tmp_path / "images").mkdir()
    labels = []
    for seed in (1, 2):
        made = simulate_clip(
            seed, ClipSettings(frames=4, fps=1, size_px=(200, 160), contrast_db=30)
        )
        for frame, truth in zip(made.clip, made.truth, strict=True):
            name = f"run{seed}_f{truth.frame}.png"
            cv2.imwrite(str(tmp_path / "images" / name), frame.pixels)
            labels.append(Label(None, truth.tip_px, source=name))
    write_labels(tmp_path / "labels.csv", labels)
    out = tmp_path / "mine.onnx"
    done = cli(
        "train",
        "--labels",
        tmp_path / "labels.csv",
        "--hold-back",
        "run2_",
        "--steps",
        2,
        "--out",
        out,
    )
    assert done.code == 0
    assert "Trained on 4 frames. Held back 4" in done.out
    assert "run2_f*.png" in done.out
    assert "Median error" in done.out
    assert Tracker(model=out).model_version != Tracker().model_version

    again = cli("train", "--labels", tmp_path / "labels.csv", "--out", out)
    assert (again.code, "--overwrite" in again.err) == (2, True)
