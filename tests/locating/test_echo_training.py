import numpy as np
import pytest

from needletrace.detection.runner import load_model
from needletrace.training.echoes.samples import CROP, SliceSample, crop, scene_samples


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
