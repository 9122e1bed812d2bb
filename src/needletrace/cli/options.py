"""Options that several commands share, and their parsing."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from needletrace.core.errors import InputError

Out = Annotated[Path, Parameter(help="The folder for the result.")]
Overwrite = Annotated[
    bool, Parameter(help="Replace an earlier result. A person's corrections are kept.")
]
NoReport = Annotated[bool, Parameter(help="Skip report.html.")]
Entry = Annotated[
    str | None,
    Parameter(help="X,Y: roughly where the shaft enters, in pixels.", allow_leading_hyphen=True),
]
Spacing = Annotated[
    str | None,
    Parameter(help="MM or X,Y: a pixel's size, in place of the file's.", allow_leading_hyphen=True),
]
Fps = Annotated[float | None, Parameter(help="Frames a second, in place of the file's times.")]
View = Annotated[
    Literal["in-plane", "out-of-plane"],
    Parameter(help="Whether the needle lies in the image plane or crosses it."),
]
TrackMethod = Annotated[str, Parameter(help="default, or the published mlp-kalman.")]
Model = Annotated[Path | None, Parameter(help="Weights from `needletrace train`.")]


def parse_numbers(text: str, option: str, counts: tuple[int, ...], example: str) -> list[float]:
    """An option's comma-separated numbers, of which there must be one of `counts`."""
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in counts:
        raise InputError(
            f"{option} {text} is not {' or '.join(map(str, counts))} numbers with commas between "
            f"them. Give it as in {option} {example}."
        )
    return numbers


def parse_spacing(text: str | None) -> Any:
    if text is None:
        return None
    sizes = parse_numbers(text, "--spacing", (1, 2), "0.2 or --spacing 0.2,0.15")
    return sizes[0] if len(sizes) == 1 else sizes
