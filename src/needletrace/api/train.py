"""Rebuilds a shipped network from simulation."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from needletrace.core.errors import InputError
from needletrace.formats.output import replacing
from needletrace.simulation.backgrounds import load_backgrounds

Network = Literal["default", "mlp-kalman", "echoes", "verifier"]


def require_training_extra() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError(
            'Training needs torch and onnx. Add them with pip install ".[train]" in a clone.'
        )


@contextmanager
def model_file(out: Path, overwrite: bool, steps: int | None, seed: int) -> Iterator[Path]:
    """A path to write the model to. Whatever can be checked before the slow work is."""
    if seed < 0 or (steps is not None and steps < 1):
        raise InputError("Give a --seed of 0 or more, and --steps of 1 or more.")
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as {out / 'model.onnx'}.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite to replace it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        draft.touch()
        yield draft


def train(
    out: str | Path,
    *,
    method: Network = "default",
    backgrounds: str | Path | None = None,
    leave_out: Collection[str] = (),
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Train a network from nothing, and save it as ONNX. Needs the `train` extra.

    Parameters
    ----------
    method
        "default" is the 2D detector, "verifier" its second opinion on stills, "mlp-kalman" that
        method's perceptron, and "echoes" the network of the 3D locator.
    backgrounds, leave_out
        A folder of needle-free images, and the beginnings of the paths in it not to train on.
    """
    require_training_extra()
    out = Path(out)
    work = out.with_name(f"{out.name}.work")
    with model_file(out, overwrite, steps, seed) as draft:
        images = load_backgrounds(backgrounds, leave_out=leave_out) if backgrounds else []
        if method == "mlp-kalman":
            from needletrace.training import perceptron

            stored = perceptron.train_perceptron(
                seed=seed, steps=steps or perceptron.STEPS, backgrounds=images, progress=progress
            ).onnx
        elif method == "echoes":
            from needletrace.training.echoes import fitting

            stored = fitting.train_echo_network(steps or fitting.STEPS, seed, images, progress)
        else:
            from needletrace.training import detector, verifier

            recipe = detector.Recipe(steps or detector.STEPS, seed, images)
            if method == "verifier":
                stored = verifier.train_verifier(recipe, work, progress)
            else:
                stored = detector.train_detector(recipe, work, progress)
        draft.write_bytes(stored)
    if method in ("default", "verifier"):
        shutil.rmtree(work / recipe.fingerprint())
        with suppress(OSError):  # Whatever else it holds is another run's, or the user's.
            work.rmdir()
