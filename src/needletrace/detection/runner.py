"""Runs ONNX models: the shipped ones, or a user's."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError

WEIGHTS = Path(__file__).parent / "weights"
_LARGEST_MODEL_BYTES = 200_000_000


def version_of(path: Path) -> str:
    with path.open("rb") as stored:
        return hashlib.file_digest(stored, "sha256").hexdigest()[:12]


class Model:
    """One network. Several threads may run it at once, and each run uses one core."""

    def __init__(self, path: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime loads
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self.stored = path.read_bytes()
        self.version = version_of(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                self.stored, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(
                f"{path} is not an ONNX model. Give a file that `needletrace train` wrote."
            ) from error
        self.shapes = {
            port.name: port.shape
            for port in (*self._session.get_inputs(), *self._session.get_outputs())
        }
        """The shape of each input and output, by name."""
        self.notes: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, **inputs: Array) -> list[Array]:
        return self._session.run(None, inputs)


def load_model(path: Path) -> Model:
    """The model in a file, loaded once for as long as the file stays the same."""
    if not path.is_file():
        raise InputError(f"There is no model file at {path}. Check the path given to --model.")
    status = path.stat()
    if status.st_size > _LARGEST_MODEL_BYTES:
        raise InputError(f"{path} is over 200 MB. Give a file that `needletrace train` wrote.")
    return _load(path.resolve(), status.st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, _modified_ns: int) -> Model:
    return Model(path)
