"""Remakes the screenshots in this folder from simulated data: `python docs/images/remake.py`."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import needletrace
from needletrace.cli.main import run


def command(*arguments: object) -> None:
    if run([str(argument) for argument in arguments]):
        raise SystemExit(f"needletrace {arguments[0]} failed.")


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(1000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.save(Path(__file__).with_name(name), quality=80)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        clip, volume = Path(scratch, "clip"), Path(scratch, "volume")
        command("simulate", "clip", "--out", clip, "--seed", 3, "--script", "obstacle")
        command("track", clip / "clip.dcm", "--out", clip / "result")
        command("simulate", "volume", "--out", volume, "--seed", 6, "--count", 16)
        template = "--template", volume / "template.json"
        command("locate", volume / "volume.nrrd", *template, "--out", volume / "result")

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 680})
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
