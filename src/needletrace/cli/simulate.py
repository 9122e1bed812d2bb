"""`needletrace simulate clip` and `needletrace simulate volume`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from needletrace.cli import options
from needletrace.cli.messages import print_warnings
from needletrace.core.choices import Script
from needletrace.core.errors import InputError

simulate = App(name="simulate", help="Make a labelled clip or volume.")

Seed = Annotated[int, Parameter(help="The same seed and options give the same result.")]


@simulate.command
def clip(
    *,
    out: options.Out,
    seed: Seed = 0,
    frames: int = 150,
    fps: float = 30.0,
    size: str = "580,400",
    script: Script = "free",
    probe: Literal["linear", "convex"] | None = None,
    probe_at: Literal["top", "bottom"] | None = None,
    depth_mm: float | None = None,
    pixel_aspect: float = 1.0,
    contrast_db: float | None = None,
    backgrounds: Path | None = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a 2D insertion with its labels. The seed decides whatever has no default.

    Parameters
    ----------
    frames
        How many frames.
    fps
        Frames a second.
    size
        WIDTH,HEIGHT in pixels.
    script
        What happens. free is pushes, pauses and withdrawals, and gun a biopsy gun that fires.
    probe
        The probe's shape.
    probe_at
        Where the probe is in the image.
    depth_mm
        The image's height.
    pixel_aspect
        A pixel's width over its height.
    contrast_db
        The needle's echo above the tissue's: 10 is faint and 30 is clear.
    backgrounds
        A folder of real needle-free images, to use as tissue.
    """
    from needletrace.jobs import simulate as api
    from needletrace.simulation.clip import ClipSettings

    settings = ClipSettings(
        frames=frames,
        fps=fps,
        size_px=_parse_size(size),
        script=script,
        probe=probe,
        probe_at=probe_at,
        depth_mm=depth_mm,
        pixel_aspect=pixel_aspect,
        contrast_db=contrast_db,
    )
    print_warnings(
        api.save_simulated_clip(out, seed, settings, backgrounds=backgrounds, overwrite=overwrite)
    )
    print(f"Wrote {out / api.CLIP}, with its labels in {out / api.CLIP_LABELS}")


@simulate.command
def volume(
    *,
    out: options.Out,
    seed: Seed = 0,
    count: int | None = None,
    slice_mm: float = 1.0,
    length_mm: float = 64.0,
    pixel_mm: float | None = None,
    size: str | None = None,
    no_shadows: bool = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a 3D prostate implant with its labels. The seed decides whatever has no default.

    Parameters
    ----------
    count
        How many needles.
    slice_mm
        The distance between slices.
    length_mm
        From the first slice to the last.
    pixel_mm
        A pixel's size within a slice.
    size
        WIDTH,HEIGHT of a slice in pixels.
    no_shadows
        Leave out the gas and calcifications that hide stretches of needles.
    """
    from needletrace.jobs import simulate as api
    from needletrace.simulation.volume import VolumeSettings

    settings = VolumeSettings(
        needle_count=count,
        slice_spacing_mm=slice_mm,
        length_mm=length_mm,
        pixel_mm=pixel_mm,
        size_px=None if size is None else _parse_size(size),
        shadows=not no_shadows,
    )
    print_warnings(api.save_simulated_volume(out, seed, settings, overwrite=overwrite))
    print(f"Wrote {out / api.VOLUME}, with its labels in {out / api.VOLUME_LABELS}")


def _parse_size(text: str) -> tuple[int, int]:
    width, height = options.parse_numbers(text.replace("x", ","), "--size", (2,), "580,400")
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"--size {text} is not in whole pixels. Give it as in --size 580,400.")
    return int(width), int(height)
