import json
import math
import re
import shutil
from base64 import b64decode
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest

from needletrace import locate
from needletrace.core.clip import Frame
from needletrace.core.implant import LocateSettings
from needletrace.core.needle import Needle
from needletrace.core.plan import frame_digest
from needletrace.core.settings import TrackSettings
from needletrace.core.volume import Volume
from needletrace.io.inputs import fingerprint
from needletrace.io.plans.needles_json import write_needles
from needletrace.io.track_files import TrackHeader
from needletrace.io.volumes.opening import read_volume, volume_fingerprint
from needletrace.results.implant import LocateResult
from needletrace.results.track import Track
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.tracking.measures import describe
from needletrace.tracking.method import Sighting


@dataclass
class Saved:
    folder: Path
    input: Path
    truth: list


@pytest.fixture(scope="session")
def saved_clip(tmp_path_factory):
    """A clear insertion with oblong pixels, whose result has lost the needle in frames 24 to 31."""
    home = tmp_path_factory.mktemp("clip")
    settings = ClipSettings(
        frames=40, size_px=(320, 300), probe="linear", contrast_db=35, pixel_aspect=1.25
    )
    simulated = simulate_clip(3, settings)
    (home / "frames").mkdir()
    for index, frame in enumerate(simulated.clip):
        cv2.imwrite(str(home / "frames" / f"={index}.png"), frame.pixels)
    header = TrackHeader(
        TrackSettings(spacing_mm=simulated.clip.spacing_mm, fps=30.0),
        str(home / "frames"),
        fingerprint(home / "frames"),
    )
    estimates = []
    for truth in simulated.truth:
        if 24 <= truth.frame < 32:
            truth = replace(truth, status="predicted", tip_px=(160.0, 20.0), shaft_px=None)
        if truth.frame == 31:
            truth = replace(truth, status="uncertain", reason="rival")
        moving = {"curvature_per_mm": 0.002, "speed_mm_s": 5.0} if truth.tip_px else {}
        estimates.append(replace(truth, source=f"={truth.frame}.png", **moving))
    Track(header, tuple(estimates)).save(home / "result", report=True)
    return Saved(home / "result", home / "frames", simulated.truth)


def painted(tips_mm):
    """Plain needles along z, from 0 to their tips, in a volume that ends at z 31."""
    origins = np.array([[-24.0, -40.0, z] for z in range(32)])
    y, x = (
        np.mgrid[:200, :160] * np.array([0.2, 0.3])[:, None, None] + origins[0, 1::-1, None, None]
    )
    voxels = np.random.default_rng(0).rayleigh(35, (32, 200, 160))
    voxels = np.stack([cv2.GaussianBlur(plane, (0, 0), 1) for plane in voxels])
    for x_mm, y_mm, z_mm in tips_mm:
        voxels[: int(z_mm) + 1] += 190 * np.exp(-((x - x_mm) ** 2) / 1.5 - (y - y_mm) ** 2 / 0.4)
    steps = np.array([0.3, 0, 0]), np.array([0, 0.2, 0])
    return Volume(voxels.clip(0, 255).astype(np.uint8), origins, *steps)


@dataclass
class Clinic:
    """Six needles in a template's holes, with files that describe them."""

    home: Path
    folder: Path | None = None
    tips_mm: ClassVar = {
        "B2": (-10, -15, 24),
        "C2": (0, -15, 14),
        "D2": (10, -15, 22),
        "B3": (-10, -25, 20),
        "C3": (0, -25, 26),
        "D3": (10, -25, 18),
    }

    def locate(self, *files, **options):
        """`files` are any of "plan", "template" and "free_lengths"."""
        options |= {name: next(self.home.glob(f"{name}.*")) for name in files}
        series = self.home / "series"
        return locate(series, out=self.folder, overwrite=True, dead_space_mm=5, **options)

    def needles(self):
        """The saved needles, by the hole that each truly lies in."""
        return {
            hole: needle
            for needle in LocateResult.load(self.folder).needles
            for hole, tip_mm in self.tips_mm.items()
            if math.dist(needle.path_mm[-1, :2], tip_mm[:2]) < 3
        }

    def names(self):
        return {hole: needle.id for hole, needle in self.needles().items()}


@pytest.fixture(scope="session")
def clinic_files(tmp_path_factory, write_series):
    home, tips = tmp_path_factory.mktemp("clinic"), Clinic.tips_mm
    write_series(home / "series", painted(tips.values()))
    plan = [Needle(f"Tube {name}", np.array([tip, (*tip[:2], 0)])) for name, tip in tips.items()]
    write_needles(home / "plan.json", plan)
    for name, x_mm in ("template", -20), ("one_off", -10):
        grid = {"origin_mm": [x_mm, -5], "pitch_mm": 10, "columns": "A B C D E", "rows": "1 2 3 4"}
        (home / f"{name}.json").write_text(json.dumps(grid))
    # Each length puts its tip 0.8 mm from where the image does, so that using it shows.
    rows = (
        f"Tube {n},{80 - tip[2] + 0.8 * (-1) ** at}" for at, (n, tip) in enumerate(tips.items())
    )
    (home / "free_lengths.csv").write_text("\n".join(["id,free_length_mm", *rows]))
    return home


@pytest.fixture
def clinic(clinic_files, tmp_path):
    return Clinic(clinic_files, tmp_path / "result")


@pytest.fixture
def stills(tmp_path):
    """Three unrelated images, each with a line from (0, 40) to (100, 90), and their result."""
    (tmp_path / "stills").mkdir()
    for seed, name in enumerate("bdf"):
        pixels = np.random.default_rng(seed).integers(20, 80, (160, 200), np.uint8)
        cv2.line(pixels, (0, 40), (100, 90), 230, 2)
        cv2.imwrite(str(tmp_path / f"stills/{name}.png"), cv2.GaussianBlur(pixels, (0, 0), 1))
    header = TrackHeader(
        TrackSettings(stills=True), str(tmp_path / "stills"), fingerprint(tmp_path / "stills")
    )
    shaft_px = np.array([[100.0, 90], [50, 65], [20, 50]])
    found = Sighting("seen", 0.9, shaft_px, 3.0)
    frames = (Frame(np.empty(0), None, f"{name}.png") for name in "bdf")
    truth = [describe(found, at, frame, None) for at, frame in enumerate(frames)]
    Track(header, tuple(truth)).save(tmp_path / "result", report=False)
    return Saved(tmp_path / "result", tmp_path / "stills", truth)


@pytest.fixture(scope="session")
def saved_volume(tmp_path_factory, write_series):
    """A DICOM volume with three needles along z, of which its result has the first two."""
    home = tmp_path_factory.mktemp("volume")
    ends = {"A1": (-8.0, -20.0, 24.0), "<b>B1</b>": (2.0, -12.0, 20.0), "C1": (10.0, -24.0, 22.0)}
    write_series(home / "series", painted(ends.values()))
    volume = read_volume(home / "series")
    truth = [Needle(name, np.array([tip, (*tip[:2], 0)]), 1.0, 0.95) for name, tip in ends.items()]
    result = LocateResult(
        (truth[0], replace(truth[1], flags=("tip-uncertain",))),
        LocateSettings(dead_space_mm=5.0),
        input_path=home / "series",
        input_fingerprint=volume_fingerprint(volume),
        frame_digest=frame_digest(volume.frame_of_reference),
    )
    result.save(home / "result", report=True)
    return Saved(home / "result", home / "series", truth)


@pytest.fixture
def clip(saved_clip, tmp_path):
    return replace(saved_clip, folder=shutil.copytree(saved_clip.folder, tmp_path / "result"))


@pytest.fixture
def volume(saved_volume, tmp_path):
    return replace(saved_volume, folder=shutil.copytree(saved_volume.folder, tmp_path / "result"))


class Page:
    """The data inside a viewer's HTML."""

    def __init__(self, html):
        result, pictures = (
            json.loads(re.search(f'<script id="{name}"[^>]*>(.*?)</script>', html)[1])
            for name in ("result", "pictures")
        )
        self.content, self.frames = result["content"], result["frames"]
        self.pictures = {
            index: (box, cv2.imdecode(np.frombuffer(b64decode(jpeg), np.uint8), 0))
            for index, box, jpeg in pictures
        }


@pytest.fixture(scope="session")
def read_report():
    return lambda folder: Page((folder / "report.html").read_text("utf-8"))


class Tab:
    """Talks to a review server as one browser tab does."""

    def __init__(self, address):
        self.root, self.query = address.split("?")
        self.page = Page(self.request("")[1].decode())
        self.revision = self.page.content.get("review", {}).get("revision")

    def request(self, path, body=None, query=None):
        url = f"{self.root}{path}?{self.query if query is None else query}"
        data = None if body is None else json.dumps(body).encode()
        request = Request(url, data, {"Content-Type": "application/json"})
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read()

    def edit(self, action, *, expect=200, **fields):
        status, body = self.request("edit", {"action": action, "revision": self.revision, **fields})
        assert status == expect, body
        answer = json.loads(body)
        if status == 200:
            self.revision = answer["content"]["review"]["revision"]
        return answer


@pytest.fixture(scope="session")
def tab():
    return Tab


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens an address in a small window. The test fails on any error or any request elsewhere."""
    context = browser.new_context(viewport={"width": 1024, "height": 700})
    problems = []

    def open_page(address):
        page, home = context.new_page(), address.split("?")[0]
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda sent: sent.url.startswith((home, "data:")) or problems.append(sent)
        )
        page.goto(address)
        page.wait_for_selector(".position:not(:empty), .banner")
        return page

    yield open_page
    context.close()
    assert problems == []
