import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace import InputError, Needle
from needletrace.core.template import find_name
from needletrace.io.json_file import read_json
from needletrace.io.plans.markups import parse_markups, write_markups
from needletrace.io.plans.needles_json import parse_needles, read_needles, write_needles
from needletrace.io.plans.opening import read_free_lengths, read_plan
from needletrace.io.plans.template_json import read_template

LINE = [[1, 2, 30], [1, 2, 0]]


@pytest.mark.parametrize(
    ("file", "count", "first", "points", "tip", "tips"),
    [
        (
            "rtplan/varian_vitesse_prostate_RS.dcm",
            14,
            "a5.5",
            3,
            (-22.7, -46.6, 8.5),
            "channel-end",
        ),
        ("rtplan/varian_vitesse_prostate_RP.dcm", 14, "a5.5", 10, (-18.7, -41.4, -8.7), "unknown"),
        ("rtplan/varian_brachyvision_gyn_RS.dcm", 13, "Applicator1", 2, (0, 0, 0), "channel-end"),
        ("rtplan/varian_brachyvision_gyn_RP.dcm", 3, "tandem", 15, (-0.8, -30.1, 48), "unknown"),
        ("rtplan/oncentra_prostate_hdr_RP.dcm", 19, "1", 10, (-5.9, -54.5, -7.2), "unknown"),
        (
            "rtplan/oncentra_brachy_gyn_private300F_RP.dcm",
            *(2, "R", 88, (-13.4, -6.2, -123.2), "channel-end"),
        ),
        ("slicer/curve.mrk.json", 1, "Centerline curve (10)", 11, (-600.2, 24.6, 4.6), "physical"),
        ("slicer/line.mrk.json", 1, "ACPC0", 2, (-0.5, 21.5, -9.5), "physical"),
    ],
)
def test_real_plans(shared_data, oblique, file, count, first, points, tip, tips):
    plan = read_plan(shared_data / "formats" / file, oblique)
    needle = plan.needles[0]
    assert (len(plan.needles), needle.id, len(needle.path_mm)) == (count, first, points)
    assert needle.path_mm[0] == pytest.approx(tip, abs=0.06)
    assert plan.tips == tips
    assert (plan.frame_digest is not None) == file.endswith(".dcm")


def test_a_cut_off_dicom_plan_never_loses_needles(shared_data, oblique, tmp_path):
    for source in sorted((shared_data / "formats" / "rtplan").iterdir()):
        data, whole = source.read_bytes(), read_plan(source, oblique)
        for share in 0.01, 0.3, 0.6, 0.9, 0.97, 0.995:
            (cut := tmp_path / "cut.dcm").write_bytes(data[: int(len(data) * share)])
            try:
                plan = read_plan(cut, oblique)
            except InputError as error:
                assert "cut" in str(error)
            else:
                assert [n.id for n in plan.needles] == [n.id for n in whole.needles]


def test_what_is_no_plan_says_so(shared_data, oblique):
    with pytest.raises(InputError, match="loose points"):
        read_plan(shared_data / "formats/slicer/fiducials.mrk.json", oblique)
    with pytest.raises(InputError, match="RTDOSE"):
        read_plan(shared_data / "needles/prostate-hdr/export/DO001.dcm", oblique)


def test_ras_becomes_lps(json_file, oblique):
    points = [{"label": "B3-1", "position": point} for point in LINE]
    markups = {"markups": [{"type": "Line", "coordinateSystem": "RAS", "controlPoints": points}]}
    for document in markups, {"space": "RAS", "needles": [{"id": "B3", "path_mm": LINE}]}:
        [needle] = read_plan(json_file(document), oblique).needles
        assert (needle.id, needle.path_mm.tolist()) == ("B3", [[-1, -2, 30], [-1, -2, 0]])


@pytest.mark.parametrize(
    ("needles", "cause"),
    [
        ([{"id": "1", "path_mm": LINE}] * 2, "2 needles named '1'"),
        ([{"id": "1", "path_mm": LINE[:1] * 2}], "fewer than two"),
        ([{"id": "1", "path_mm": [[1, 2], [3, 4]]}], "length 3"),
        ([{"id": "1", "path_mm": [[1, 2, float("nan")], [3, 4, 5]]}], "a finite number"),
        ([{"path_mm": LINE}], "no id"),
        ([{"id": "a\nb", "path_mm": LINE}], "printable"),
        ([{"id": n, "path_mm": LINE} for n in range(201)], "limit is 200"),
        ([], "no needles"),
    ],
)
def test_a_bad_plan_names_its_fault(json_file, oblique, needles, cause):
    with pytest.raises(InputError, match=f"file.json.*{cause}"):
        read_plan(json_file({"needles": needles}), oblique)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 3, "needles": []}', "Update needletrace"),
        ('{"needles": [', "cut off"),
        ('{"needles": [], "needles": []}', "given twice"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=["newer", "cut", "repeated", "deep"],
)
def test_bad_json_names_its_fault(tmp_path, text, cause):
    (tmp_path / "n.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_needles(tmp_path / "n.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_from_windows(tmp_path, oblique, encoding):
    (path := tmp_path / "PLAN").write_text(
        json.dumps({"needles": [{"id": "é", "path_mm": LINE}]}, ensure_ascii=False), encoding
    )
    assert read_plan(path, oblique).needles[0].id == "é"


def test_a_template_places_and_names_its_holes(json_file):
    template = read_template(json_file({"origin_mm": [-30, -10, -80], "note": "stepper 2"}))
    holes = dict(zip(template.names, template.holes_mm.tolist(), strict=True))
    assert len(holes) == 169
    assert (holes["a1"], holes["D2.5"], holes["G7"]) == (
        [-25, -10, -80],
        [0, -25, -80],
        [30, -70, -80],
    )
    assert template.insertion_direction.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"origin_mm": None}, "origin_mm"),
        ({"pitch": 3}, "Spell it 'pitch_mm'"),
        ({"pitch_mm": 0.5}, "from 1 to 50"),
        ({"columns": "A B A"}, "one name"),
        ({"rows": "1 1.5 ... 7"}, "spell out"),
        ({"row_direction": [1, 1, 0]}, "right angles"),
        ({"row_direction": [0, 0, 1]}, "Give insertion_direction"),
    ],
)
def test_a_bad_template_names_its_fault(json_file, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_template(json_file({"origin_mm": [0, 0, 0]} | fields))


@pytest.mark.parametrize(
    ("typed", "names", "meant"),
    [
        ("c 2,50", ["C2.5", "c2.5"], "c2.5"),
        ("a5", ["a5.0", "A5.0"], "a5.0"),
        ("b3", ["B3", "C3"], None),
        ("h3", ["B3", "H3"], "H3"),
        ("applicator 1", ["Applicator01", "Applicator10"], "Applicator01"),
        ("7.0", ["7", "70"], "7"),
    ],
)
def test_names_as_people_type_them(typed, names, meant):
    assert find_name(typed, names) == meant


def test_a_plan_of_holes(json_file, tmp_path, oblique):
    template = read_template(json_file({"origin_mm": [-30, -10, -80]}))
    (path := tmp_path / "plan.csv").write_text("Hole;Depth (mm)\nD 2,5;82,5\nd2.5;70\n")
    first, second = read_plan(path, oblique, template).needles
    assert (first.id, first.path_mm.tolist()) == ("D2.5", [[0, -25, 2.5], [0, -25, -80]])
    assert (second.id, second.path_mm[0].tolist()) == ("d2.5", [5, -25, -10])
    with pytest.raises(InputError, match="Add --template"):
        read_plan(path, oblique)
    for rows, cause in ("Z9,80", "line 2.*no hole 'Z9'"), ("A1,80\nA1.0,70", "twice"):
        path.write_text(f"hole,depth_mm\n{rows}\n")
        with pytest.raises(InputError, match=cause):
            read_plan(path, oblique, template)


def test_free_lengths(tmp_path):
    (path := tmp_path / "free.csv").write_text("id,free_length_mm\nB3,61.5\nb3,\nC2,58 mm\n")
    assert read_free_lengths(path) == {"B3": 61.5, "C2": 58}
    for rows, cause in ("B3,6.1", "centimetres"), ("B3,-61", "0 to 500"), ("1,60\n1,61", "twice"):
        path.write_text(f"id,free_length_mm\n{rows}\n")
        with pytest.raises(InputError, match=cause):
            read_free_lengths(path)


names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=12)
points = st.tuples(*[st.integers(-200_000, 200_000).map(lambda um: um / 1000)] * 3)
paths = st.lists(points, min_size=2, max_size=5, unique=True)


@given(st.dictionaries(names, paths, min_size=1, max_size=4))
def test_needles_survive_both_json_formats(tmp_path_factory, named_paths):
    needles = [Needle(name, np.array(path)) for name, path in named_paths.items()]
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    write_needles(path, needles)
    from_json = read_needles(path)
    write_markups(path, needles)
    for read in from_json, parse_markups(read_json(path), "markups"):
        assert {n.id: [*map(tuple, n.path_mm.tolist())] for n in read} == named_paths


FIELDS = [
    "id",
    "path_mm",
    "flags",
    "confidence",
    "position",
    "controlPoints",
    "name",
    "coordinateUnits",
]
TEMPLATE_FIELDS = [
    "origin_mm",
    "pitch_mm",
    "columns",
    "rows",
    "space",
    "row_direction",
    "insertion_direction",
]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | st.just(LINE),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(st.sampled_from(FIELDS), anything, max_size=2),
    st.dictionaries(st.sampled_from(TEMPLATE_FIELDS), anything, max_size=2),
)
def test_any_json_gives_finite_geometry_or_a_message(tmp_path_factory, entry, template):
    sound = {"id": "1", "path_mm": LINE, "controlPoints": [{"position": p} for p in LINE]}
    entries = [sound | entry | {"type": "Line"}]
    for parse in parse_needles, parse_markups:
        with suppress(InputError):
            [needle] = parse({"needles": entries, "markups": entries}, "file")
            assert np.isfinite(needle.path_mm).all()
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps({"origin_mm": [0, 0, 0]} | template))
    with suppress(InputError):
        assert np.isfinite(read_template(path).holes_mm).all()
