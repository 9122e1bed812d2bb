"""`needletrace train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from needletrace.cli.messages import print_columns, print_warnings
from needletrace.cli.progress import progress_bar
from needletrace.core.errors import InputError

if TYPE_CHECKING:
    from needletrace.jobs.adapt import Adapted

_SEVERAL = Parameter(consume_multiple=True)


def train(
    *,
    out: Path,
    labels: Annotated[tuple[Path, ...], _SEVERAL] = (),
    inputs: Annotated[tuple[Path, ...], _SEVERAL, Parameter(name="--input")] = (),
    hold_back: Annotated[tuple[str, ...], _SEVERAL] = (),
    model: Path | None = None,
    method: Literal[
        "default", "mlp-kalman", "echoes", "scorer", "spots", "needle-scores", "tips"
    ] = "default",
    backgrounds: Path | None = None,
    leave_out: Annotated[tuple[str, ...], _SEVERAL] = (),
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Adapt the detector to your scanner with --labels, or else train a network from nothing.

    Parameters
    ----------
    out
        The ONNX file to write. A 2D detector trained without --labels also writes NAME-large.onnx.
    labels
        Reviewed result folders, or labels.csv files.
    inputs
        The recording for each of --labels, if it has moved or was never tracked.
    hold_back
        With --labels: parts of the names of the recordings to test on, in place of a random third.
    model
        The detector or echo network to start from, in place of nothing or, with --labels, of the
        shipped detector.
    method
        The network to train from nothing: the 2D detector, the perceptron, the 3D echoes, or the
        tracker's scorer. spots is the out-of-plane view's, needle-scores the 3D confidence,
        and tips the 3D needles' ends.
    backgrounds
        A folder of needle-free images to train on, beside simulated tissue.
    leave_out
        Beginnings of paths in --backgrounds not to train on. The scorer learns from just those.
    steps
        In place of the usual number.
    seed
        The same seed gives the same model on the same machine.
    overwrite
        Replace an existing --out.
    """
    from needletrace.jobs import train as from_nothing

    if labels and (method != "default" or backgrounds or leave_out):
        raise InputError("--labels adapts the default detector. Drop --method and --backgrounds.")
    if not labels and (inputs or hold_back):
        raise InputError("--input and --hold-back are for adapting. Add --labels.")
    from_nothing.require_training_extra()
    if labels:
        from needletrace.jobs.adapt import adapt

        with progress_bar("Adapting") as progress:
            adapted = adapt(
                labels,
                out,
                inputs=inputs,
                hold_back=hold_back,
                model=model,
                steps=steps,
                seed=seed,
                overwrite=overwrite,
                progress=progress,
            )
        _print_gain(adapted)
    else:
        with progress_bar("Training") as progress:
            from_nothing.train(
                out,
                method=method,
                backgrounds=backgrounds,
                leave_out=leave_out,
                model=model,
                steps=steps,
                seed=seed,
                overwrite=overwrite,
                progress=progress,
            )
    print(f"Saved {out}")


def _print_gain(adapted: Adapted) -> None:
    print(
        f"Trained on {adapted.trained_frames} frames. "
        f"Held back {adapted.before.labelled_frames}: {', '.join(adapted.held_back)}"
    )
    rows: list[tuple[str, ...]] = [("", "before", "after")]
    for title, name, form in (
        ("Tips within 15 px", "within_tolerance", ".0%"),
        ("Median error, px", "tip_error_median", ".1f"),
        ("Mean error of tips found, px", "found_tip_error_mean", ".1f"),
        ("Needles missed", "missed_frames", "d"),
        ("False alarms", "false_alarms", "d"),
    ):
        values = (getattr(score, name) for score in (adapted.before, adapted.after))
        rows.append((title, *("-" if value is None else format(value, form) for value in values)))
    print_columns(rows)
    print_warnings(adapted.warnings)
