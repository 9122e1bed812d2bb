"""Every kind of thing that needletrace writes into a folder, with the files that it can have."""

from dataclasses import dataclass

TRACK_CSV, TRACK_JSON = "track.csv", "track.json"
NEEDLES_JSON, NEEDLES_CSV = "needles.json", "needles.csv"
MARKUPS, RTSTRUCT = "needles.mrk.json", "rtstruct.dcm"
REPORT_HTML, LABELS_CSV, DEPTHS_CSV = "report.html", "labels.csv", "depths.csv"
FRAMES_HEADER, SUMMARY_CSV = "frames.igs.mhd", "summary.csv"
CHECK_JSON, CHECK_CSV = "check.json", "check.csv"
COMPARE_JSON, COMPARE_CSV = "compare.json", "compare.csv"
COHORT_CSV, COHORT_JSON = "cohort.csv", "cohort.json"
CORRECTIONS_JSON = "corrections.json"
AUTOMATIC = "automatic"
"""The folder that keeps a corrected result as no person has touched it."""
EXPORTED = f"{AUTOMATIC}/.exported.json"
"""A copy of the corrections that the exports reflect."""


@dataclass(frozen=True)
class Kind:
    name: str
    exports: tuple[str, ...]
    """The first shows that a folder holds this kind."""
    originals: tuple[str, ...] = ()
    """The exports that `AUTOMATIC` keeps a copy of."""

    @property
    def marker(self) -> str:
        return self.exports[0]

    @property
    def files(self) -> tuple[str, ...]:
        copies = (f"{AUTOMATIC}/{name}" for name in self.originals)
        return (*self.exports, *copies, *[EXPORTED] * bool(self.originals))


TRACK = Kind("track", (TRACK_CSV, TRACK_JSON, REPORT_HTML), (TRACK_CSV, TRACK_JSON))
IMPLANT = Kind(
    "locate",
    (NEEDLES_JSON, NEEDLES_CSV, MARKUPS, RTSTRUCT, REPORT_HTML),
    (NEEDLES_JSON, NEEDLES_CSV),
)
CHECK = Kind("check", (CHECK_JSON, CHECK_CSV, REPORT_HTML))
COMPARISON = Kind("compare", (COMPARE_JSON, COMPARE_CSV, REPORT_HTML))
LABELS = Kind("review", (LABELS_CSV,))
LIVE_FRAMES = Kind("live", (FRAMES_HEADER, "frames.igs.zraw", DEPTHS_CSV))
SUMMARY = Kind("batch", (SUMMARY_CSV, COHORT_CSV, COHORT_JSON))
SIMULATED_CLIP = Kind("simulate clip", ("clip.dcm", LABELS_CSV, DEPTHS_CSV))
SIMULATED_VOLUME = Kind("simulate volume", ("volume.nrrd", NEEDLES_JSON, "template.json"))
