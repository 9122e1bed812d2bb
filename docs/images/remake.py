"""Remakes the pictures in this folder from simulated data: `python docs/images/remake.py`."""

import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import needletrace
from needletrace.cli.main import run
from needletrace.io.plans.needles_json import write_needles
from needletrace.io.volumes.raster import write_nrrd
from needletrace.jobs.demo import Demo
from needletrace.simulation.volume import VolumeSettings, simulate_volume


def command(*arguments: object) -> None:
    if run([str(argument) for argument in arguments]):
        raise SystemExit(f"needletrace {arguments[0]} failed.")


def as_planned(needle: needletrace.Needle) -> needletrace.Needle:
    """Straight in from the same entry, to the same depth."""
    tip, entry = needle.path_mm[[0, -1]]
    return needletrace.Needle(needle.id, np.array([[*entry[:2], tip[2]], entry]))


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(1000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.save(Path(__file__).with_name(name), quality=80)


def film(folder: Path) -> None:
    """Every third frame of the demo's steering loop, held for a moment at the target."""
    Demo(folder).steer()
    pictures = [*needletrace.Track.load(folder / "steering").pictures()][::-3][::-1]
    first, *others = (Image.fromarray(each[..., ::-1]) for each in pictures)
    durations_ms = [120] * len(others) + [1500]
    path = Path(__file__).with_name("steering.webp")
    first.save(path, append_images=others, duration=durations_ms, quality=20, method=6)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        film(Path(scratch))
        clip, volume = Path(scratch, "clip"), Path(scratch, "volume")
        command("simulate", "clip", "--out", clip, "--seed", 3, "--script", "obstacle")
        command("track", clip / "clip.dcm", "--out", clip / "result")
        volume.mkdir()
        implant = simulate_volume(8, VolumeSettings(14, overlays=False))
        write_nrrd(volume / "volume.nrrd", implant.volume)
        write_needles(volume / "plan.json", map(as_planned, implant.needles))
        plan = "--plan", volume / "plan.json"
        command("locate", volume / "volume.nrrd", *plan, "--out", volume / "result")

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        with needletrace.review(clip / "result") as address:
            page.goto(address)
            page.locator(".timeline").click(position={"x": 1150, "y": 40})
            save(page, "review-clip.webp")
        with needletrace.review(volume / "result") as address:
            page.goto(address)
            page.wait_for_selector("tbody canvas")
            save(page, "review-volume.webp")


if __name__ == "__main__":
    main()
