"""DICOM cine loops and PLUS sequences: other people's files, and small ones made here."""

import csv
import gzip
import subprocess
import zlib

import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import uid

from needletrace import InputError
from needletrace.core.clip import Clip, Frame
from needletrace.io.dicom.clip import decoded_frames
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.recordings.opening import open_clip

PIXELS = np.random.default_rng(0).integers(256, size=(3, 21, 33), dtype=np.uint8)


def expected_rows(shared_data, *kinds):
    with (shared_data / "formats" / "expected.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["kind"] in kinds]
    assert rows
    return [(shared_data / "formats" / row["file"], row) for row in rows]


def test_real_files_give_their_frames_times_spacing_and_pixels(shared_data):
    for path, row in expected_rows(shared_data, "image", "sequence"):
        if row["rows"] == "0":
            with pytest.raises(InputError, match="holds no images"):
                open_clip(path)
            continue
        clip = open_clip(path)
        shapes, times_s = zip(*((frame.pixels.shape, frame.time_s) for frame in clip), strict=True)
        assert shapes == ((int(row["rows"]), int(row["columns"])),) * int(row["frames"]), path
        spacing = row["spacing_mm"]
        expected_mm = None if spacing == "unknown" else tuple(map(float, spacing.split(",")))
        assert clip.spacing_mm == (expected_mm and pytest.approx(expected_mm, rel=1e-4)), path
        if row["frame_interval_ms"] == "unknown":
            assert set(times_s) == {None}, path
        else:
            typical = np.median if row["kind"] == "sequence" else np.mean
            interval_ms = 1000 * typical(np.diff(times_s))
            assert interval_ms == pytest.approx(float(row["frame_interval_ms"]), abs=1e-3), path
        first = next(decoded_frames(path)) if row["kind"] == "image" else next(iter(clip)).pixels
        # Of YBR only the luminance is decoded, which is near the mean of R, G and B but not it.
        slack = 0.1 if row["photometric"].startswith("YBR_FULL") else 0.01
        assert first.mean() == pytest.approx(float(row["frame0_mean"]), abs=slack), path


def test_real_files_of_other_kinds_say_what_they_are(shared_data):
    for kinds, cause in ((["plan", "structure set"], "without images"), (["volume"], "locate")):
        for path, _ in expected_rows(shared_data, *kinds):
            with pytest.raises(InputError, match=cause):
                open_clip(path)


def test_a_real_dual_display_has_two_regions(shared_data):
    clip = open_clip(shared_data / "formats" / "dicom-us" / "aloka_palette16_dual.dcm")
    assert [region.box for region in clip.regions] == [(32, 24, 336, 416), (336, 24, 640, 416)]


@pytest.fixture
def cine(tmp_path):
    clip = Clip(lambda: map(Frame, PIXELS), (0.2, 0.1), len(PIXELS))
    write_dicom_clip(tmp_path / "cine", clip, 25, "test")
    return tmp_path / "cine"


def edited(path, **values):
    dataset = pydicom.dcmread(path)
    for keyword, value in values.items():
        in_region = keyword.startswith(("Region", "Physical"))
        setattr(dataset.SequenceOfUltrasoundRegions[0] if in_region else dataset, keyword, value)
    dataset.save_as(path)
    return open_clip(path)


def test_a_written_cine_loop_is_valid_and_comes_back(cine, program):
    clip = open_clip(cine)
    assert np.array_equal([frame.pixels for frame in clip], PIXELS)
    assert clip.spacing_mm == pytest.approx((0.2, 0.1))
    assert [frame.time_s for frame in clip] == [0, 0.04, 0.08]
    checked = subprocess.run([program("dciodvfy", "dicom3tools"), cine], capture_output=True)
    assert b"USMultiFrameImage" in checked.stderr
    assert b"Error" not in checked.stderr


@pytest.mark.parametrize(
    ("values", "spacing_mm"),
    [
        ({"PixelSpacing": [0.1, 0.2], "PixelAspectRatio": [1, 2]}, (0.2, 0.1)),
        ({"PixelSpacing": [1, 1]}, (0.2, 0.1)),
        ({"RegionLocationMaxY1": 40}, (0.2, 0.1)),
        ({"SequenceOfUltrasoundRegions": [], "PixelSpacing": [0.3, 0.4]}, (0.4, 0.3)),
        ({"PixelSpacing": [0.3, 0.3]}, None),
        ({"PixelAspectRatio": [4, 3]}, None),
        ({"RegionLocationMaxX1": 65, "RegionLocationMaxY1": 41}, None),
        ({"RegionLocationMaxX1": 25, "RegionLocationMaxY1": 41}, None),
        ({"PhysicalUnitsXDirection": 4}, None),
        ({"PhysicalDeltaX": 0.0}, None),
    ],
)
def test_a_spacing_that_the_file_contradicts_is_not_used(cine, values, spacing_mm):
    assert edited(cine, **values).spacing_mm == pytest.approx(spacing_mm)


def test_uneven_frame_times(cine):
    clip = edited(cine, FrameTimeVector=[33, 20, 50])
    assert [frame.time_s for frame in clip] == [0, 0.02, 0.07]


def test_white_is_the_strongest_echo(cine):
    first = next(iter(edited(cine, PhotometricInterpretation="MONOCHROME1")))
    assert np.array_equal(first.pixels, 255 - PIXELS[0])


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_transfer_syntaxes_whole_and_cut_off(cine, syntax):
    dataset = pydicom.dcmread(cine)
    if syntax.is_compressed:
        dataset.compress(syntax, encoding_plugin="pydicom")
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(cine)
    assert np.array_equal([frame.pixels for frame in open_clip(cine)], PIXELS)
    whole = cine.read_bytes()
    for kept in (140, 300, 700, len(whole) - 200):
        cine.write_bytes(whole[:kept])
        with pytest.raises(InputError, match="cut-off"):
            open_clip(cine)


@pytest.mark.parametrize("bits", [8, 12])
def test_jpeg_ls_is_decoded_by_the_default_install(cine, program, bits):
    dataset = pydicom.dcmread(cine)
    pixels = PIXELS if bits == 8 else PIXELS.astype(np.uint16) << 4
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits)
    dataset.save_as(cine)
    packed = cine.with_name("packed")
    subprocess.run([program("dcmcjpls", "dcmtk"), cine, packed], check=True)
    assert pydicom.dcmread(packed).file_meta.TransferSyntaxUID == uid.JPEGLSLossless
    assert np.array_equal(list(decoded_frames(packed)), pixels)


def test_a_header_that_claims_too_much_is_refused(cine):
    with pytest.raises(InputError, match="cut-off"):
        edited(cine, NumberOfFrames=2_000_000_000)
    with pytest.raises(InputError, match="over the limit"):
        edited(cine, Rows=60_000)


def plus_bytes(kind, packed):
    fields = [f"Seq_Frame000{n}_Timestamp={stamp}" for n, stamp in enumerate([7.5, 7.75, 8.5])]
    data = PIXELS.tobytes()
    if kind == "mha":
        lines = ["ObjectType = Image", "NDims = 3", "DimSize = 33 21 3", "ElementSpacing = .2 .1 1"]
        lines += ["ElementType = MET_UCHAR", f"CompressedData = {packed}", *fields]
        lines += ["ElementDataFile = LOCAL\n"]
        return "\n".join(lines).encode() + (zlib.compress(data) if packed else data)
    lines = ["NRRD0004", "type: uint8", "sizes: 33 21 3", "space directions: (.2,0) (0,.1) none"]
    lines += [f"encoding: {'gzip' if packed else 'raw'}"]
    lines += [field.replace("=", ":=") for field in fields]
    return "\n".join([*lines, "\n"]).encode() + (gzip.compress(data) if packed else data)


@pytest.mark.parametrize("kind", ["mha", "nrrd"])
@pytest.mark.parametrize("packed", [False, True])
def test_plus_sequences_whole_and_cut_off(tmp_path, kind, packed):
    (path := tmp_path / "sequence").write_bytes(plus_bytes(kind, packed))
    clip = open_clip(path)
    assert np.array_equal([frame.pixels for frame in clip], PIXELS)
    assert (clip.spacing_mm, [frame.time_s for frame in clip]) == ((0.2, 0.1), [0, 0.25, 1])
    path.write_bytes(plus_bytes(kind, packed)[:-100])
    with pytest.raises(InputError, match="cut off"):
        list(open_clip(path))


@pytest.mark.parametrize("kind", ["mha", "nrrd"])
def test_a_plus_sequence_whose_end_is_zeros_is_refused(tmp_path, kind):
    (path := tmp_path / "sequence").write_bytes(plus_bytes(kind, packed=True)[:-500] + bytes(500))
    with pytest.raises(InputError, match="damaged"):
        list(open_clip(path))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.sampled_from(["dicom", "mha", "nrrd"]), st.floats(0, 1), st.binary(min_size=1, max_size=3)
)
def test_a_damaged_header_gives_frames_or_a_message(cine, kind, place, damage):
    whole = cine.read_bytes() if kind == "dicom" else plus_bytes(kind, packed=False)
    at = int(place * (len(whole) - PIXELS.size))
    (path := cine.with_name("damaged")).write_bytes(whole[:at] + damage + whole[at + len(damage) :])
    try:
        frames = list(open_clip(path))
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert {frame.pixels.dtype.name for frame in frames} == {"uint8"}
