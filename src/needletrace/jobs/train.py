"""Rebuilds a shipped network from simulation."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from needletrace.core.errors import InputError
from needletrace.detection.detector import Detector, large_path
from needletrace.io.files import new_file
from needletrace.locating.linked_echoes.echoes import echo_network
from needletrace.simulation.imaging.backgrounds import Background, load_backgrounds

Network = Literal["default", "mlp-kalman", "echoes", "scorer", "spots", "needle-scores", "tips"]


def require_training_extra() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError(
            'Training needs torch and onnx. Add them with pip install ".[train]" in a clone. '
            "There is no torch for Intel Macs: train on another machine."
        )


@contextmanager
def model_file(
    out: Path, overwrite: bool, steps: int | None, seed: int, inputs: Iterable[str | Path | None]
) -> Iterator[Path]:
    """A path to write the model to. Whatever can be checked before the slow work is."""
    if seed < 0 or (steps is not None and steps < 1):
        raise InputError("Give a --seed of 0 or more, and --steps of 1 or more.")
    with new_file(out, overwrite, inputs) as draft:
        yield draft


def train(
    out: str | Path,
    *,
    method: Network = "default",
    backgrounds: str | Path | None = None,
    leave_out: Collection[str] = (),
    model: str | Path | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Train a network from nothing, and save it as ONNX. Needs the `train` extra.

    The 2D detector has a second network, for stills. It is saved beside `out`, as `NAME-large`.

    Parameters
    ----------
    method
        "default" is the 2D detector, "scorer" the tracker's judge of its tips, "mlp-kalman" that
        method's perceptron, and "spots" the out-of-plane view's network. "echoes" is the 3D
        locator's, "tips" finds its needles' ends, and "needle-scores" weighs its clues, as JSON.
    backgrounds, leave_out
        A folder of needle-free images, and the beginnings of the paths in it not to train on.
        The scorer learns from those alone, as it must meet tissue that is new to the detector.
    model
        A detector or an echo network to train further, in place of starting from random weights.
    """
    require_training_extra()
    out = Path(out)
    checkpoint = None
    if model and method not in ("default", "echoes"):
        raise InputError("--model is a detector or an echo network to train further. Drop it.")
    start = None
    if model:
        start = (echo_network(model) if method == "echoes" else Detector(Path(model)).model).stored
    with model_file(out, overwrite, steps, seed, [model]) as draft:
        images = []
        if backgrounds and method == "scorer" and leave_out:
            images = load_backgrounds(backgrounds, only=leave_out)
        elif backgrounds:
            images = load_backgrounds(backgrounds, leave_out=leave_out)
        if method == "mlp-kalman":
            from needletrace.training import perceptron

            stored = perceptron.train_perceptron(
                seed=seed, steps=steps or perceptron.STEPS, backgrounds=images, progress=progress
            )
        elif method == "echoes":
            from needletrace.training.echoes import fitting

            steps = steps or fitting.STEPS
            stored = fitting.train_echo_network(steps, seed, images, progress, start)
        elif method == "needle-scores":
            from needletrace.training.echoes import scores

            stored = scores.fit_scores(steps or scores.IMPLANTS, seed, progress)
        elif method == "tips":
            from needletrace.training.echoes import tips

            stored = tips.train_tip_network(steps or tips.IMPLANTS, seed, progress)
        elif method == "spots":
            from needletrace.training import spots

            stored = spots.train_spot_network(steps or spots.STEPS, seed, images, progress)
        elif method == "scorer":
            from needletrace.training.scorer import fitting as scorer

            stored = scorer.train_scorer(steps or scorer.CLIPS, seed, images, progress)
        else:
            from needletrace.training.detector import fitting as detector

            steps = steps or detector.STEPS
            checkpoint = _checkpoint_path(out, f"{steps} {seed}".encode() + (start or b""), images)
            checkpoint.parent.mkdir(exist_ok=True)
            with new_file(large_path(out), overwrite, [model]) as large_draft:
                stored, large = detector.train_detector(
                    steps, seed, images, progress, checkpoint, start
                )
                large_draft.write_bytes(large)
        draft.write_bytes(stored)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
        with suppress(OSError):  # Whatever else it holds is another run's, or the user's.
            checkpoint.parent.rmdir()


def _checkpoint_path(out: Path, settings: bytes, images: Sequence[Background]) -> Path:
    """Named after all that decides a run, so that no other run takes it up."""
    digest = hashlib.sha256(settings)
    for image in images:
        digest.update(image.pixels.tobytes())
    return out.with_name(f"{out.name}.work") / f"{digest.hexdigest()[:12]}.pt"
