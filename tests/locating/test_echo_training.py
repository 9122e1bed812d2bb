import json
from dataclasses import replace

import numpy as np
import pytest

from needletrace.core.sampling import greys_at
from needletrace.detection.runner import load_model
from needletrace.locating.linked_echoes.echoes import echo_network, find_echoes
from needletrace.locating.linked_echoes.ends import tip_network
from needletrace.locating.linked_echoes.lookalikes import SCORES
from needletrace.locating.stack import stack_across
from needletrace.simulation.volume import VolumeSettings, simulate_volume
from needletrace.training.echoes.samples import CROP, SliceSample, crop, scene_samples
from needletrace.training.echoes.scores import fitted_weights, labelled_case


def test_a_crops_target_lies_on_the_needle_mirrored_or_not():
    pixels = np.zeros((300, 200), np.uint8)
    pixels[120:122, 77] = 255
    table = np.linspace(0, 2, 256, dtype=np.float32)
    sample = SliceSample(pixels, table, np.array([[120.5, 77.0]]), np.empty((0, 2)))
    rng, checked = np.random.default_rng(0), 0
    for _ in range(20):
        image, target, _ = crop(sample, rng)
        if np.ptp(image) > 0:
            row, column = np.unravel_index(image.argmax(), image.shape)
            assert target[0, row // 2, column] > 0.8
            checked += 1
    assert checked > 10


def test_labelled_cells_are_bright():
    rng = np.random.default_rng(0)
    samples = [sample for _ in range(4) for sample in scene_samples(rng, [])]
    levels = [
        sample.table[sample.pixels[round(row), round(column)]]
        for sample in samples
        for row, column in sample.plain
    ]
    assert np.median(levels) > 0.8


def test_training_gives_a_model_that_takes_slices_of_any_size(tmp_path):
    pytest.importorskip("torch")
    from needletrace.training.echoes.fitting import train_echo_network

    path = tmp_path / "echoes.onnx"
    path.write_bytes(train_echo_network(2, 0, [], lambda done, total: None))
    [logits] = load_model(path).run(slices=np.zeros((1, 1, CROP[0] + 8, 40), np.float32))
    assert logits.shape == (1, 2, 84, 40)


def test_training_gives_a_tip_network_that_takes_the_shipped_ones_place(tmp_path):
    pytest.importorskip("torch")
    from needletrace.training.echoes.tips import train_tip_network

    (path := tmp_path / "tips.onnx").write_bytes(train_tip_network(1, 0, lambda done, total: None))
    assert load_model(path).shapes == tip_network().shapes


def test_training_on_starts_from_the_stored_networks_own_answers():
    torch = pytest.importorskip("torch")
    from needletrace.training.echoes.network import EchoNetwork, restore

    slices = np.random.default_rng(0).normal(size=(3, 1, *CROP)).astype(np.float32)
    network, stored = EchoNetwork(), echo_network()
    restore(network, stored.stored, torch.from_numpy(slices))
    answers = network(torch.from_numpy(slices)).detach().numpy()
    assert answers[:1] == pytest.approx(stored.run(slices=slices[:1])[0], abs=0.05)


def test_painted_needles_are_bright_where_their_labels_say():
    settings = VolumeSettings(12, slice_spacing_mm=8, painted=True, shadows=False, overlays=False)
    implant = simulate_volume(2, settings)
    places = np.array([each.path_mm[-1] for each in implant.needles])
    on, in_front = (greys_at(implant.volume, places * [share, share, 1]) for share in (1, 0.94))
    assert np.median(on - in_front) > 40


def test_the_fit_follows_its_cases_and_the_shipped_scores_are_for_the_shipped_network(implant):
    case = labelled_case(find_echoes(stack_across(implant.volume, "slices")), implant.needles)
    assert case.truths.count(True) == 12
    weights = fitted_weights([case])
    refuted = fitted_weights([replace(case, truths=[False] * len(case.lines))])
    assert refuted["support"] < weights["support"] - 1
    shipped = json.loads(SCORES.read_text())
    assert (shipped["echoes"], shipped["weights"].keys()) == (
        echo_network().version,
        weights.keys(),
    )
