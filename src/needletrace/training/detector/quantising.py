"""Brings a detector's inner layers to 8 bits, which halves its time."""

import contextlib
import io
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnxruntime import quantization

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.batches import make_batch
from needletrace.training.detector.network import INPUTS
from needletrace.training.detector.samples import Sample

CALIBRATION_SAMPLES = 128
# These read the pixels or give the answers, where 8 bits would show.
_LEFT_ALONE = ("stem", "/place", "/head", "/attention")


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, samples: Sequence[Sample]) -> None:
        batch = make_batch(Draws(0), samples)
        self._inputs = (
            {name: batch[name][index : index + 1].numpy() for name in INPUTS}
            for index in range(len(samples))
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantised(stored: bytes, samples: Sequence[Sample]) -> bytes:
    """`samples` set the range of each layer."""
    model = onnx.load_from_string(stored)
    exact = [node.name for node in model.graph.node if any(s in node.name for s in _LEFT_ALONE)]
    # The library prints its progress, and advice that does not apply.
    logging.disable(logging.WARNING)
    with (
        contextlib.ExitStack() as undo,
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        undo.callback(logging.disable, logging.NOTSET)
        quantization.quantize_static(
            model,
            path := Path(folder, "quantised.onnx"),
            _Pictures(samples),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
            nodes_to_exclude=exact,
            per_channel=True,
            reduce_range=True,  # Whole 8-bit weights overflow on x86 processors without VNNI.
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
        )
        return path.read_bytes()
