"""`needletrace demo`."""

from pathlib import Path

from needletrace.cli import options
from needletrace.cli.progress import progress_bar


def demo(*, out: options.Out = Path("demo"), overwrite: options.Overwrite = False) -> None:
    """Simulate a clip and a volume, find their needles, and score both against the truth."""
    from needletrace.jobs.demo import run_demo

    with progress_bar("Demo") as progress:
        progress(0, None)
        scores = run_demo(out, overwrite=overwrite, progress=progress)
    clip, volume = scores.track, scores.locate.to_dict()
    print(
        f"Simulated clip: the tip is within {clip.tolerance:g} {clip.units} in "
        f"{clip.within_tolerance or 0:.0%} of the {clip.needle_frames} frames with a needle.\n"
        f"  Open {out / 'track' / 'report.html'}\n"
        f"Simulated volume: {volume['found']} of {volume['labelled']} needles found, and "
        f"{volume['false']} false.\n"
        f"  Open {out / 'locate' / 'report.html'}"
    )
