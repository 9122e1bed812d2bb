"""The shipped networks are the ones that the manifest describes, and results name them."""

import hashlib
import json

import numpy as np
import pytest

import needletrace
from needletrace.detection.runner import WEIGHTS

MANIFEST = json.loads((WEIGHTS / "manifest.json").read_text("utf-8"))


def versions(*names):
    return {name: MANIFEST[name]["sha256"][:12] for name in names}


def test_the_manifest_has_every_networks_hash():
    hashes = {p.stem: hashlib.sha256(p.read_bytes()).hexdigest() for p in WEIGHTS.glob("*.onnx")}
    assert hashes == {name: entry["sha256"] for name, entry in MANIFEST.items()}


def test_a_track_records_its_networks(tmp_path):
    needletrace.track_to_folder(np.zeros((40, 50), np.uint8), tmp_path, report=False)
    expected = versions("detector", "detector-large", "scorer")
    assert needletrace.Track.load(tmp_path).header.networks == expected


def test_locate_records_its_network_and_takes_another(tmp_path):
    onnx = pytest.importorskip("onnx")
    settings = needletrace.VolumeSettings(3, slice_spacing_mm=4)
    volume = needletrace.simulate_volume(3, settings).volume
    assert needletrace.locate(volume, out=tmp_path, report=False).needles
    assert needletrace.LocateResult.load(tmp_path).networks == versions("echoes", "tips")

    blind = onnx.load(WEIGHTS / "echoes.onnx")
    [bias] = [each for each in blind.graph.initializer if each.name == "head.1.bias"]
    bias.CopyFrom(onnx.numpy_helper.from_array(np.full(4, -1000, np.float32), bias.name))
    onnx.save(blind, tmp_path / "blind.onnx")
    result = needletrace.locate(volume, model=tmp_path / "blind.onnx")
    assert (result.needles, result.networks == versions("echoes", "tips")) == ((), False)
    with pytest.raises(needletrace.InputError, match="not a model for locate"):
        needletrace.locate(volume, model=WEIGHTS / "detector.onnx")
