"""How far `locate`, `check` and `export` are from just reading and writing their files.

Run: python benchmarks/speed_3d.py
"""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pydicom
from harness import GAP_COLUMNS, gap_cells, print_table, shared_data

FINER_PIXELS = 2.27
"""With a slice between every two, that makes ten times the voxels."""
_READ_AND_WRITE = """
import pathlib, shutil, sys, pydicom
for path in pathlib.Path(sys.argv[1]).glob("*.dcm"):
    data = pydicom.dcmread(path)
    "PixelData" in data and data.pixel_array
shutil.copytree(sys.argv[2], sys.argv[2] + "-copy", dirs_exist_ok=True)
"""


def enlarged(export: Path, folder: Path) -> Path:
    """The same implant in finer pixels and twice the slices."""
    folder.mkdir()
    files = {path: pydicom.dcmread(path) for path in export.glob("*.dcm")}
    for path in (path for path, data in files.items() if data.Modality.startswith("RT")):
        shutil.copyfile(path, folder / path.name)
    images = [data for data in files.values() if not data.Modality.startswith("RT")]
    images.sort(key=lambda image: image.ImagePositionPatient[2])
    planes = [each.pixel_array for each in images]
    origins_mm = np.array([each.ImagePositionPatient for each in images], float)
    image = images[0]
    image.PixelSpacing = [round(mm / FINER_PIXELS, 6) for mm in image.PixelSpacing]
    for at in range(2 * len(images) - 1):
        near, far = at // 2, (at + 1) // 2
        plane = cv2.resize(
            (planes[near] + planes[far]) // 2, None, fx=FINER_PIXELS, fy=FINER_PIXELS
        )
        image.set_pixel_data(plane, "MONOCHROME2", image.BitsStored)
        image.ImagePositionPatient = origins_mm[[near, far]].mean(axis=0).round(4).tolist()
        image.save_as(folder / f"{at}.dcm")
    return folder


def cost_rows(export: Path, folder: Path) -> Iterator[list[object]]:
    with warnings.catch_warnings(action="ignore"):  # The export has invalid UIDs.
        larger = enlarged(export, folder / "larger")
    for name, given in ("`prostate-hdr`", export), ("ten times its voxels", larger):
        for job in "locate", "check":
            out = folder / job
            command = job, given, "--dead-space", 5, "--out", out, "--overwrite"
            yield [f"`{job}`", name, *gap_cells(command, _READ_AND_WRITE, given, out)]
        (out := folder / "export").mkdir(exist_ok=True)
        command = "export", folder / "locate", "--out", out / "slice.png", "--overwrite"
        yield ["`export` to `.png`", name, *gap_cells(command, _READ_AND_WRITE, given, out)]


def main() -> None:
    if export := shared_data("needles/prostate-hdr/export"):
        with tempfile.TemporaryDirectory() as folder:
            print_table("Time and memory", GAP_COLUMNS, cost_rows(export, Path(folder)))


if __name__ == "__main__":
    main()
