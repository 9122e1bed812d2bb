"""3D Slicer's own reader opens our markups. It has no build for our Python, so it runs apart."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from needletrace import Estimate, Needle
from needletrace.io.plans.markups import write_markups
from needletrace.io.tip_markups import write_tips

PYTHON = Path(__file__).parents[2] / "build" / "slicer" / "bin" / "python"
READER = """
import json, sys, slicer
scene, storage, read = slicer.vtkMRMLScene(), slicer.vtkMRMLMarkupsJsonStorageNode(), []
scene.AddNode(storage)
for path in sys.argv[1:]:
    storage.GetMarkupsTypesInFile(path, kinds := [])
    for at, kind in enumerate(kinds):
        node = storage.AddNewMarkupsNodeFromFile(path, None, at)
        points = range(node.GetNumberOfControlPoints())
        places = [tuple(node.GetNthControlPointPositionVector(each)) for each in points]
        read.append([kind, node.GetName(), places, node.GetNthControlPointDescription(0)])
print(json.dumps(read))
"""
LPS_TO_RAS = -1, -1, 1


@pytest.mark.skipif(not PYTHON.exists(), reason="Slicer is absent: make build/slicer")
def test_slicer_puts_needles_and_tips_where_they_are(tmp_path):
    paths = [tmp_path / f"{name}.mrk.json" for name in ("needles", "image", "world")]
    needles = [
        Needle(name, np.linspace([x, -7, 40], [x, -5, 0], 5))
        for name, x in [("B2", 3), ("c4.5", 9)]
    ]
    write_markups(paths[0], needles)
    for path, world_mm in (paths[1], None), (paths[2], (4, 5, 6)):
        write_tips(path, [Estimate(0, "seen", 1, tip_px=(5, 10), tip_mm=(1, 2), world_mm=world_mm)])

    done = subprocess.run([PYTHON, "-I", "-c", READER, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    *curves, image, world = json.loads(done.stdout)
    for (kind, name, places, note), needle in zip(curves, needles, strict=True):
        assert (kind, name) == ("Curve", needle.id)
        assert note.startswith("tip. Research software")
        assert np.allclose(np.take(places, [0, -1], 0), needle.path_mm[[0, -1]] * LPS_TO_RAS)
    assert (image[0], image[2], world[2]) == ("Fiducial", [[-1, -2, 0]], [[4, 5, 6]])
