import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from needletrace import InputError
from needletrace.io.labels import Label, read_labels, write_labels
from needletrace.io.tables import read_table, write_table

CLEAN = "source,tip_x_px,tip_y_px\nhöger.png,152.3,12.5\nb.png,,\n"
LABELS = [Label(None, (152.3, 12.5), source="höger.png"), Label(None, None, source="b.png")]
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def labels_in(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return read_labels(folder / "labels.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert labels_in(tmp_path, CLEAN, encoding) == LABELS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("2.", "2,"),
        "Tips, as placed on Monday\n\n" + CLEAN + ",,\n# checked, twice\n",
        CLEAN.replace("source,tip_x_px,tip_y_px", "Source,Tip X (px),TIP-Y [px]"),
        CLEAN.replace("152.3,12.5", '"1.523e2",12.5 px'),
        CLEAN.replace(",,", ",NaN,n/a"),
        CLEAN.replace(",,", ""),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + CLEAN,
        CLEAN.replace("_px\n", "_px\n,[px],px\n"),
    ],
)
def test_forms_that_people_save(tmp_path, text):
    assert labels_in(tmp_path, text) == LABELS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("frame,tip_x_px\n0,1\n", "no column named tip_y_px"),
        ("frame,tip_x_px,tip_y_px\n", "no rows"),
        ("frame,tip_x_px,tip_x_px,tip_y_px\n0,1,2,3\n", "two columns named tip_x_px"),
        ("frame,tip_x_px,tip_y_px\n0,152,3,12,5\n", "line 2: it has 5 cells"),
        ("frame;tip_x_px;tip_y_px\n0;1,234;5\n", "decimals or thousands"),
        ("frame;tip_x_px;tip_y_px\n0;1.234;5,5\n", "decimals or thousands"),
        ("frame,tip_x_px,tip_y_px\n0,12 mm,5\n", "'12 mm', which is not a number"),
        ("frame,tip_x_px,tip_y_px\n0,inf,5\n", "not a number"),
        ("frame,tip_x_px,tip_y_px\n0,,5\n", "only one of"),
        ("frame,tip_x_px,tip_y_px\n0.5,1,5\n", "whole number"),
        ("frame,tip_x_px,tip_y_px\n0,1,5\n0,2,5\n", "line 3: frame 0 already has"),
        ("frame,tip_x_px,tip_y_px\n0,1,5\n1", "ends in the middle"),
    ],
)
def test_ambiguous_or_broken_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"labels.csv.*{cause}"):
        labels_in(tmp_path, text)


def test_other_numbers_settle_a_doubtful_comma(tmp_path):
    [label] = labels_in(tmp_path, "frame;tip_x_px;tip_y_px\n0;1,234;5,5\n")
    assert label.tip_px == (1.234, 5.5)


@pytest.mark.parametrize("number", ["1,033.125", "1.033,125", "1\N{NO-BREAK SPACE}033,125"])
def test_thousands_beside_decimals_are_not_in_doubt(tmp_path, number):
    [label] = labels_in(tmp_path, f"frame;tip_x_px;tip_y_px\n0;{number};5\n")
    assert label.tip_px == (1033.125, 5)


def test_a_spreadsheet_gets_no_formula(tmp_path):
    write_table(tmp_path / "t.csv", ["name", "x"], [("=1+1", -2.5), ("@a", None)])
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows[1:] == [["'=1+1", "-2.5"], ["'@a", ""]]


names = st.text("ab=+-@'\",;é漢. #", min_size=1).filter(
    lambda name: name == name.strip() and name[:2] != "# "
)
coordinates = st.integers(-99_999, 999_999).map(lambda hundredths: hundredths / 100)


@reusing_folder
@given(st.dictionaries(names, st.none() | st.tuples(coordinates, coordinates), min_size=1))
def test_labels_come_back_as_written(tmp_path, tips):
    labels = [Label(None, tip, source=name) for name, tip in tips.items()]
    write_labels(tmp_path / "labels.csv", labels)
    assert read_labels(tmp_path / "labels.csv") == labels


@reusing_folder
@given(st.binary(max_size=60) | st.text('01.,;"\n\r\t\0e-', max_size=40).map(str.encode))
def test_any_bytes_give_numbers_or_a_message(tmp_path, body):
    (tmp_path / "t.csv").write_bytes(b"a,b\n" + body)
    try:
        numbers = [row.number("a") for row in read_table(tmp_path / "t.csv", required=["a"])]
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert all(number is None or abs(number) < float("inf") for number in numbers)
