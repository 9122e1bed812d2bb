"""`needletrace track`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from needletrace.cli import options
from needletrace.cli.messages import print_warnings, spelled
from needletrace.cli.options import parse_numbers
from needletrace.cli.progress import progress_bar
from needletrace.core.choices import Side

if TYPE_CHECKING:
    from needletrace import TrackSettings


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TrackOptions:
    """The options that `track` and `batch track` share."""

    entry: options.Entry = None
    spacing: options.Spacing = None
    fps: options.Fps = None
    stills: Annotated[bool, Parameter(help="Treat the frames as unrelated images.")] = False
    causal: Annotated[bool, Parameter(help="Use no later frames, as when live.")] = False
    view: options.View = "in-plane"
    method: options.TrackMethod = "default"
    model: options.Model = None
    depths: Annotated[
        Path | None, Parameter(help="A CSV of a robot's depth_mm, by frame, source or time_s.")
    ] = None
    crop: Annotated[
        str | None,
        Parameter(
            help="LEFT,TOP,RIGHT,BOTTOM: the ultrasound's part of the picture.",
            allow_leading_hyphen=True,
        ),
    ] = None
    probe_at: Annotated[
        Side | None, Parameter(help="The probe's side, if that is guessed wrongly.")
    ] = None
    pose_frame: Annotated[
        str | None, Parameter(help="The frame of a PLUS sequence's transforms to give tips in.")
    ] = None
    pose_config: Annotated[
        Path | None, Parameter(help="PLUS's device set file, for the probe's calibration.")
    ] = None
    target: Annotated[
        str | None,
        Parameter(
            help="X,Y: a pixel to give the distance and the miss for.", allow_leading_hyphen=True
        ),
    ] = None
    scale: Annotated[
        str | None,
        Parameter(help="X1,Y1,X2,Y2,MM: two pixels and their distance, for the spacing."),
    ] = None
    topic: Annotated[
        str | None, Parameter(help="The images' topic, in a ROS bag with several.")
    ] = None

    def settings(self) -> TrackSettings:
        from needletrace import TrackSettings

        def numbers(option: str, example: str) -> Any:
            text, count = getattr(self, option), example.count(",") + 1
            return None if text is None else parse_numbers(text, f"--{option}", (count,), example)

        return TrackSettings(
            entry_px=numbers("entry", "120,14"),
            spacing_mm=options.parse_spacing(self.spacing),
            fps=self.fps,
            stills=self.stills,
            causal=self.causal,
            view=self.view,
            method=self.method,
            model=str(self.model) if self.model else None,
            depths=str(self.depths) if self.depths else None,
            crop_px=numbers("crop", "100,50,700,500"),
            target_px=numbers("target", "400,250"),
            scale=numbers("scale", "610,40,610,290,50"),
            topic=self.topic,
            probe_at=self.probe_at,
            pose_frame=self.pose_frame,
            pose_config=str(self.pose_config) if self.pose_config else None,
        )


def track(
    recording: Annotated[Path, Parameter(name="INPUT")],
    /,
    *,
    out: options.Out,
    choices: TrackOptions = TrackOptions(),
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Follow a needle's tip through a 2D recording.

    Parameters
    ----------
    recording
        A video, a DICOM file, a PLUS sequence, an image or a folder of images.
    """
    from needletrace import track_to_folder

    with progress_bar("Tracking") as progress:
        summary = track_to_folder(
            recording,
            out,
            choices.settings(),
            overwrite=overwrite,
            report=not no_report,
            progress=progress,
        )
    print_warnings(summary.warnings)
    print(f"{summary}. Saved in {out}")
    trial = vars(summary.trial).items()
    if figures := [f"{name} {spelled(value)}" for name, value in trial if value is not None]:
        print(f"Trial: {', '.join(figures)}")
    if not no_report:
        print(f"Open {out / 'report.html'}, or correct it with `needletrace review`.")
