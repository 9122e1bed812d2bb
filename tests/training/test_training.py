import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from needletrace import Tracker  # noqa: E402
from needletrace.detection.detector import SHIPPED_DETECTOR  # noqa: E402
from needletrace.detection.layout import cells_to_px  # noqa: E402
from needletrace.detection.runner import load_model  # noqa: E402
from needletrace.detection.verifier import Verifier  # noqa: E402
from needletrace.formats.labels import Label, write_labels  # noqa: E402
from needletrace.simulation.clip import ClipSettings, simulate_clip  # noqa: E402
from needletrace.simulation.dice import Dice  # noqa: E402
from needletrace.training import detector, pool, verifier  # noqa: E402
from needletrace.training.batches import make_batch  # noqa: E402
from needletrace.training.export import from_onnx, to_onnx, with_norms  # noqa: E402
from needletrace.training.hard_samples import simulate_hard_sample  # noqa: E402
from needletrace.training.network import INPUTS  # noqa: E402
from needletrace.training.samples import SAMPLE  # noqa: E402
from needletrace.training.scanners import on_another_scanner  # noqa: E402


def test_augmentation_moves_the_label_with_the_picture():
    sample = np.zeros((), SAMPLE)
    sample["shaft_px"] = np.linspace((150, 100), (40, 30), 9)
    sample["frame"][99:102, 149:152] = 255
    batch = make_batch(Dice(0), [sample] * 40)
    for image, tip_cells in zip(
        batch["image"][:, 0].numpy(), batch["tip_cells"].numpy(), strict=True
    ):
        spot = image - image.min()
        centre_px = (np.indices(spot.shape)[::-1] * spot).sum(axis=(1, 2)) / spot.sum()
        assert centre_px == pytest.approx(cells_to_px(tip_cells), abs=0.2)


def test_another_scanner_moves_the_label_with_the_picture():
    sample = np.zeros((), SAMPLE)
    sample["shaft_px"] = np.linspace((150, 100), (0, 30), 9)
    sample["frame"][98:103, 148:153] = 150
    changed = [on_another_scanner(Dice(seed), sample) for seed in range(60)]
    assert sum(each["shaft_px"][0, 0] != 150 for each in changed) > 5
    for each in changed:
        spot = each["frame"].astype(float)
        centre_px = (np.indices(spot.shape)[::-1] * spot).sum(axis=(1, 2)) / spot.sum()
        assert centre_px == pytest.approx(each["shaft_px"][0], abs=0.3)
        assert each["shaft_px"].min() >= 0


def test_unfolding_the_norms_changes_no_answer():
    batch = make_batch(Dice(0), [simulate_hard_sample(0, (), index) for index in range(4)])
    inputs, model = [batch[name] for name in INPUTS], from_onnx(SHIPPED_DETECTOR.read_bytes())
    with torch.no_grad():
        before, _ = model(*inputs)
        after, _ = with_norms(model, inputs).eval()(*inputs)
    assert isinstance(model.fine.norm, torch.nn.BatchNorm2d)
    np.testing.assert_allclose(after, before, atol=0.01)


@pytest.mark.parametrize("last_step", [4, 8], ids=["first round", "second round"])
def test_an_interrupted_run_resumes_to_the_same_model(cli, tmp_path, monkeypatch, last_step):
    for module, name, value in [
        (detector, "BATCH_SIZE", 2),
        (detector, "_CHECKPOINT_EVERY", 2),
        (detector, "PLAIN_STEPS", 4),
        (detector, "SHARD_SIZE", 4),
        (pool, "SHARD_SIZE", 4),
    ]:
        monkeypatch.setattr(module, name, value)
    assert cli("train", "--steps", 8, "--out", tmp_path / "whole.onnx").code == 0

    batches, batch_loss = [], detector.batch_loss

    def interrupted_once(model, batch):
        batches.append(batch)
        if len(batches) == last_step:
            raise KeyboardInterrupt
        return batch_loss(model, batch)

    monkeypatch.setattr(detector, "batch_loss", interrupted_once)
    assert cli("train", "--steps", 8, "--out", tmp_path / "resumed.onnx").code == 130
    assert not (tmp_path / "resumed.onnx").exists()
    assert cli("train", "--steps", 8, "--out", tmp_path / "resumed.onnx").code == 0
    assert len(batches) == 8 + 2
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["resumed.onnx", "whole.onnx"]


def test_the_shipped_detector_is_small_and_loads_back_into_torch():
    assert SHIPPED_DETECTOR.stat().st_size < 5_000_000
    model = load_model(SHIPPED_DETECTOR)
    batch = make_batch(Dice(0), [simulate_hard_sample(0, (), 0)])
    inputs = {name: batch[name].numpy() for name in INPUTS}
    with torch.no_grad():
        maps, _ = from_onnx(model.stored)(*map(torch.from_numpy, inputs.values()))
    assert np.abs(maps.numpy() - model.run(**inputs)[0]).mean() < 0.25  # 8-bit rounding


def test_a_float_model_still_tracks_and_loads_back(tmp_path):
    stored = to_onnx(from_onnx(SHIPPED_DETECTOR.read_bytes()))
    assert to_onnx(from_onnx(stored)) == stored
    (tmp_path / "old.onnx").write_bytes(stored)
    made = simulate_clip(11, ClipSettings(frames=8, fps=2, contrast_db=30))
    [old], [new] = (
        Tracker(model=path).examine(list(made.clip)[-1:])
        for path in (tmp_path / "old.onnx", SHIPPED_DETECTOR)
    )
    assert old.status == "seen"
    assert old.tip_px == pytest.approx(new.tip_px, abs=3)


def test_the_verifier_is_rebuilt_with_the_shipped_ones_ports(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "BATCH_SIZE", 4)
    for module in detector, pool, verifier:
        monkeypatch.setattr(module, "SHARD_SIZE", 4)
    out = tmp_path / "verifier.onnx"
    assert cli("train", "--method", "verifier", "--steps", 2, "--out", out).code == 0
    assert load_model(out).shapes == Verifier().model.shapes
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
