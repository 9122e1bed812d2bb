"""`needletrace demo`."""

from pathlib import Path

from needletrace.cli import options


def demo(*, out: options.Out = Path("demo"), overwrite: options.Overwrite = False) -> None:
    """Track, steer, locate and second-check simulated needles, and score each against the truth."""
    from needletrace.jobs.demo import FAULT_MM, Demo

    def show(folder: str, outcome: str) -> None:
        print(f"{outcome}\n  Open {out / folder / 'report.html'}", flush=True)

    run = Demo(out, overwrite)
    print("All of this is simulated.", flush=True)
    clip = run.track()
    show(
        "track",
        f"Tracking: the tip is within {clip.tolerance:g} {clip.units} in "
        f"{clip.within_tolerance or 0:.0%} of the {clip.needle_frames} frames with a needle.",
    )
    outcome, error_mm = run.steer()
    show("steering", f"Steering by seen tips: {outcome}, {error_mm:.1f} mm from the target.")
    score, checked, faulty = run.locate()
    volume = score.to_dict()
    show(
        "locate",
        f"Locating: {volume['found']} of {volume['labelled']} needles found, and "
        f"{volume['false']} false.",
    )
    differing = ", ".join(each.id for each in checked.needles if each.verdict == "differs")
    show(
        "check",
        f"Second check: the contour of {faulty} was drawn {FAULT_MM:g} mm short. "
        f"Found to differ: {differing or 'none'}.",
    )
