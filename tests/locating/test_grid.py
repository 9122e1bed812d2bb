"""A template's grid in the image, and needles that fan out from its holes."""

import json
from dataclasses import replace

import numpy as np
import pytest

import needletrace
from needletrace import Needle
from needletrace.io.plans.template_json import read_template
from needletrace.locating.naming.grid import on_burnt_grid
from needletrace.locating.naming.names import name_needles
from needletrace.simulation.imaging.overlays import draw_template


@pytest.fixture
def template_at(tmp_path):
    def write(origin_mm):
        (tmp_path / "template.json").write_text(json.dumps({"origin_mm": origin_mm}))
        return tmp_path / "template.json"

    return write


def with_dots(implant, columns=range(13), rows=range(13)):
    holes = [(column, -row, 0) for column in columns for row in rows]
    holes_mm = [*implant.template_origin_mm, 0] + 5.0 * np.array(holes)
    voxels, volume = implant.volume.voxels.copy(), implant.volume
    draw_template(voxels, volume.mm_to_index(holes_mm)[:, :0:-1], 0.22, np.random.default_rng(4))
    return replace(volume, voxels=voxels)


@pytest.mark.parametrize("off_mm", [(5.6, -4.1), None])
def test_a_whole_grid_places_and_anchors_the_names(implant, template_at, off_mm):
    origin = np.add(implant.template_origin_mm, off_mm).tolist() if off_mm else "image"
    result = needletrace.locate(with_dots(implant), template=template_at(origin))
    assert {each.id for each in result.needles} == {each.id for each in implant.needles}
    assert sum("name-ambiguous" in each.flags for each in result.needles) <= 2
    assert any("grid in the image lies 6.9 mm" in each for each in result.warnings) == bool(off_mm)


@pytest.mark.parametrize(
    "part",
    [
        {"columns": range(2, 11)},
        {"columns": range(-2, 15)},
        {"rows": range(1, 7)},
        {"rows": range(-6, 20)},
    ],
)
def test_a_grid_that_would_fit_elsewhere_too_gives_only_its_pitch(implant, template_at, part):
    x, y = implant.template_origin_mm
    given = read_template(template_at([x + 6, y - 1]))
    moved, _ = on_burnt_grid(given, with_dots(implant, **part))
    assert moved.origin_mm[:2] == pytest.approx([x + 5, y], abs=0.15)
    assert not moved.is_anchored


def test_without_a_grid_nothing_moves(implant, template_at):
    given = read_template(template_at([-29, -14]))
    assert on_burnt_grid(given, implant.volume)[0] is given
    with pytest.raises(needletrace.InputError, match="show no grid"):
        needletrace.locate(implant.volume, template=template_at("image"))


def test_needles_that_fan_out_keep_their_holes(template_at):
    template = replace(read_template(template_at([-30, 0])), is_anchored=True)
    holes = dict(zip(template.names, template.holes_mm, strict=True))
    names, middle = ["B2", "B3", "b4", "C2", "c5", "d5", "E2", "e4", "F2", "F3"], holes["D3"]
    spreads = [(1.45, [0, 0, 45]), (1.18, [0, 0, 0])]
    paths = [
        np.array([middle + k * (holes[name] - middle) + z for k, z in spreads]) for name in names
    ]
    named, _ = name_needles([Needle("", path) for path in paths], None, template)
    assert {each.id: each.flags for each in named} == dict.fromkeys(names, ())
