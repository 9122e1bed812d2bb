"""Each job on simulated input, scored against the truth."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.evaluation.tracks import TrackScore, score_track
from needletrace.evaluation.volumes import VolumeScore, score_needles
from needletrace.io.labels import read_labels
from needletrace.io.plans.needles_json import read_needles
from needletrace.io.track_files import read_track
from needletrace.jobs import simulate
from needletrace.jobs.check import check
from needletrace.jobs.locate import locate
from needletrace.jobs.track import track_to_folder
from needletrace.results.check import CheckResult
from needletrace.simulation.clip import ClipSettings
from needletrace.simulation.planning import planned_export
from needletrace.simulation.steering import NeedleTruth, SteerableNeedle, SteeringSettings
from needletrace.simulation.steering_loop import steer
from needletrace.simulation.volume import VolumeSettings

SEED = 1
CLIP_SETTINGS = ClipSettings(probe="convex", probe_at="top", contrast_db=26)
VOLUME_SETTINGS = VolumeSettings(needle_count=14)
# A shorter stub at rest is often `uncertain`, and would then never be moved.
STEERING_SETTINGS, TARGET_MM = SteeringSettings(inserted_mm=20), (66.0, 36.0)
DEAD_SPACE_MM, FAULT_MM = 5.0, 10.0


@dataclass(frozen=True)
class Demo:
    """Fills a folder in `out` for each input with its labels, and for each result."""

    out: Path
    overwrite: bool = False

    def __post_init__(self) -> None:
        folders = "clip", "track", "steered", "steering", "volume", "locate", "check"
        if not self.overwrite and any((self.out / name).exists() for name in folders):
            raise InputError(
                f"{self.out} already holds a demo. Choose another --out, or add --overwrite."
            )

    def track(self) -> TrackScore:
        clip, out = self.out / "clip", self.out / "track"
        simulate.save_simulated_clip(clip, SEED, CLIP_SETTINGS, overwrite=self.overwrite)
        track_to_folder(clip / simulate.CLIP, out, overwrite=self.overwrite)
        header, estimates = read_track(out)
        labels = read_labels(clip / simulate.CLIP_LABELS)
        return score_track(estimates, labels, header.settings.spacing_mm)

    def steer(self) -> tuple[str, float]:
        """How the loop ended, and how far from the target the tip truly is."""
        needle = _FilmedNeedle()
        truth, outcome = steer(needle, TARGET_MM)
        spacing_mm, film = STEERING_SETTINGS.spacing_mm, self.out / "steered"
        clip = Clip(lambda: iter(needle.frames), (spacing_mm, spacing_mm), len(needle.frames))
        simulate.save_film(film, clip, STEERING_SETTINGS.fps, overwrite=self.overwrite)
        target_px = tuple(np.divide(TARGET_MM, spacing_mm))
        settings = TrackSettings(
            causal=True, target_px=target_px, depths=str(film / simulate.DEPTHS)
        )
        out = self.out / "steering"
        track_to_folder(film / simulate.CLIP, out, settings, overwrite=self.overwrite)
        return outcome, math.dist(truth.tip_mm, (*TARGET_MM, 0))

    def locate(self) -> tuple[VolumeScore, CheckResult, str]:
        """Also a second check of contours, and the name of the one that was drawn too short."""
        volume, overwrite = self.out / "volume", self.overwrite
        simulate.save_simulated_volume(volume, SEED, VOLUME_SETTINGS, overwrite=overwrite)
        scan, template = volume / simulate.VOLUME, volume / simulate.TEMPLATE
        result = locate(scan, out=self.out / "locate", template=template, overwrite=overwrite)
        truth = read_needles(volume / simulate.VOLUME_LABELS)
        faulty = truth[0].id
        short_mm = {each.id: DEAD_SPACE_MM + FAULT_MM * (each.id == faulty) for each in truth}
        checked = check(
            planned_export(result.volume(), truth, short_mm),
            dead_space_mm=DEAD_SPACE_MM,
            source="flexisource",
            out=self.out / "check",
            overwrite=overwrite,
        )
        return score_needles(result.needles, truth), checked, faulty


class _FilmedNeedle(SteerableNeedle):
    def __init__(self) -> None:
        super().__init__(SEED, STEERING_SETTINGS)
        self.frames: list[Frame] = []

    def step(self, insert_mm: float = 0.0, rotate_deg: float = 0.0) -> tuple[Frame, NeedleTruth]:
        frame, truth = super().step(insert_mm, rotate_deg)
        self.frames.append(frame)
        return frame, truth
