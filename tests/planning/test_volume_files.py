import csv
import gzip
import re
import shutil
import struct
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import Dataset, uid

from needletrace import InputError
from needletrace.core.images import volume_to_grey
from needletrace.io.volumes.opening import read_volume, volume_fingerprint

FORMATS = ["nrrd", "mha", "nii", "nii.gz"]


def assert_same_place(read, volume):
    """Every voxel of `read` holds what `volume` holds at the same point in the patient."""
    indices = np.indices(read.voxels.shape).reshape(3, -1).T
    there = volume.mm_to_index(read.index_to_mm(indices.astype(float)))
    assert np.abs(there - np.rint(there)).max() < 0.01
    assert np.array_equal(volume.voxels[*np.rint(there).astype(int).T], read.voxels.ravel())


@pytest.mark.parametrize("extension", FORMATS)
def test_an_oblique_mirrored_volume_keeps_its_place(tmp_path, oblique, write_volume, extension):
    write_volume(tmp_path / f"v.{extension}", oblique)
    renamed = (tmp_path / f"v.{extension}").rename(tmp_path / "sans extension é")
    assert_same_place(read_volume(renamed), oblique)


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("share", [0.02, 0.7, 0.99])
def test_a_cut_off_file_is_refused_quietly(
    tmp_path, oblique, write_volume, extension, share, capfd
):
    write_volume(path := tmp_path / f"v.{extension}", oblique)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="cut off"):
        read_volume(path)
    assert capfd.readouterr().err == ""


def test_damaged_compression_is_refused(tmp_path, oblique):
    sitk.WriteImage(sitk.GetImageFromArray(oblique.voxels // 64), path := tmp_path / "v.mha", True)
    data = bytearray(path.read_bytes())
    data[-400:-380] = bytes(20)
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


def test_oversized_volumes_are_refused_from_their_headers(
    tmp_path, oblique, write_volume, write_series
):
    (tmp_path / "v.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n"
    )
    (tmp_path / "v.mha").write_text(
        "NDims = 3\nDimSize = 9000 9 9\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    write_volume(tmp_path / "v.nii", oblique)
    nifti = bytearray((tmp_path / "v.nii").read_bytes())
    struct.pack_into("<3h", nifti, 42, 4000, 4000, 4000)
    (tmp_path / "v.nii.gz").write_bytes(gzip.compress(nifti))
    write_series(tmp_path / "series", oblique, Rows=60000, Columns=60000)
    for name in "v.nrrd", "v.mha", "v.nii.gz", "series":
        with pytest.raises(InputError, match="limits are 4096 a side"):
            read_volume(tmp_path / name)


def test_spacing_is_never_guessed(tmp_path, oblique, write_series):
    header = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 4 3 2\nencoding: raw\n\n"
    (silent := tmp_path / "silent.nrrd").write_bytes(header + bytes(24))
    sitk.WriteImage(sitk.Image(640, 480, 2, sitk.sitkUInt8), placeholder := tmp_path / "ones.mha")
    write_series(tmp_path, replace(oblique, voxels=np.zeros((6, 16, 640))), PixelSpacing=[1, 1])
    with pytest.raises(InputError, match=r"placeholder.*--spacing X,Y,Z"):
        read_volume(tmp_path)
    for path in silent, placeholder:
        with pytest.raises(InputError, match=r"no voxel spacing.*--spacing X,Y,Z"):
            read_volume(path)
        volume = read_volume(path, spacing_mm=(0.2, 0.3, 2))
        assert volume.index_to_mm(np.array([[1.0, 1, 1]])) == pytest.approx(
            np.array([[0.2, 0.3, 2]])
        )


def test_centimetres_are_not_taken_for_millimetres(tmp_path):
    (tmp_path / "v.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nspace: LPS\nencoding: raw\n"
        'space directions: (.1,0,0) (0,.1,0) (0,0,.1)\nspace units: "cm" "cm" "cm"\n\n12345678'
    )
    assert read_volume(tmp_path / "v.nrrd").pixel_spacing_mm == (1, 1)


@pytest.mark.parametrize("spacing", [(0, 1, 1), (-1, 1, 1), (1, 1), (np.nan, 1, 1), (200, 200, 1)])
def test_an_impossible_spacing_is_refused(tmp_path, spacing):
    with pytest.raises(InputError, match="three numbers"):
        read_volume(tmp_path, spacing_mm=spacing)


def test_a_series_is_ordered_by_position_among_other_files(tmp_path, oblique, write_series):
    paths = write_series(tmp_path, oblique)
    paths[0].rename(tmp_path / "zz")
    shutil.copy(paths[2], tmp_path / "copy of MR003.dcm")
    (tmp_path / "notes.doc").write_text("not an image")
    (tmp_path / "._MR002.dcm").write_bytes(b"\0\5\x16\7")
    volume = read_volume(tmp_path)
    assert volume.voxels.shape == (6, 20, 24)
    assert volume.frame_of_reference == "1.2.3.4711007"
    assert_same_place(volume, oblique)
    assert volume_fingerprint(read_volume(paths[2])) == volume_fingerprint(volume)


def test_a_missing_slice_shifts_no_other(tmp_path, oblique, write_series):
    write_series(tmp_path, oblique)[2].unlink()
    volume = read_volume(tmp_path)
    assert_same_place(volume, oblique)
    assert volume.warnings == ("Slices are missing or uneven: they lie 2.5 to 5 mm apart.",)


def test_a_dicomdir_stands_for_its_subfolders(tmp_path, oblique, write_series):
    write_series(tmp_path / "P1" / "S1", oblique)
    (tmp_path / "DICOMDIR").write_bytes(b"")
    assert_same_place(read_volume(tmp_path), oblique)


def test_mixed_series_are_refused_unless_one_is_named(tmp_path, oblique, write_series):
    write_series(tmp_path, oblique)
    other = replace(oblique, voxels=255 - oblique.voxels)
    second = write_series(tmp_path, other, "US", "1.2.3.5")
    with pytest.raises(InputError, match=r"mixed series.*6 from MR001.dcm; 6 from US001.dcm"):
        read_volume(tmp_path)
    assert_same_place(read_volume(second[3]), other)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PixelSpacing": [0.5, 0.5]}, "differ in pixel spacing"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}, "differ in orientation"),
        ({"FrameOfReferenceUID": "1.2.9"}, "differ in frame of reference"),
        ({"SOPInstanceUID": "1.2.9"}, "two images at one position"),
    ],
)
def test_unlike_slices_are_refused(tmp_path, oblique, write_series, changes, cause):
    write_series(tmp_path, oblique)
    write_series(tmp_path, oblique, "US", **{"SOPInstanceUID": "1.2.9"} | changes)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path)


@pytest.mark.parametrize("length", [0, 100, 140, 200, 400, 700, -1])
def test_a_cut_off_slice_is_named(tmp_path, oblique, write_series, length):
    path = write_series(tmp_path, oblique)[-1]
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"MR006.dcm.*cut.off"):
        read_volume(tmp_path)


def test_slices_without_positions_need_spacing(tmp_path, oblique, write_series):
    write_series(tmp_path, oblique, ImagePositionPatient=None, ImageOrientationPatient=None)
    with pytest.raises(InputError, match=r"where its slices lie.*--spacing"):
        read_volume(tmp_path)
    volume = read_volume(tmp_path, spacing_mm=(0.2, 0.3, 2))
    assert np.array_equal(volume.voxels, oblique.voxels)
    assert volume.slice_positions_mm.tolist() == [0, 2, 4, 6, 8, 10]
    assert volume.frame_of_reference is None


def test_an_enhanced_multi_frame_file_places_each_frame(tmp_path, oblique, write_series):
    slices = [pydicom.dcmread(path) for path in write_series(tmp_path / "series", oblique)]
    whole = slices[0]
    groups = [Dataset() for _ in slices]
    for group, image in zip(groups, slices, strict=True):
        group.PlanePositionSequence = [Dataset()]
        group.PlanePositionSequence[0].ImagePositionPatient = image.ImagePositionPatient
    whole.SOPClassUID, whole.PerFrameFunctionalGroupsSequence = uid.EnhancedUSVolumeStorage, groups
    whole.set_pixel_data(oblique.voxels, "MONOCHROME2", 8)
    whole.save_as(tmp_path / "volume.dcm")
    assert_same_place(read_volume(tmp_path / "volume.dcm"), oblique)


def test_images_keep_their_numbers_and_one_scale(tmp_path):
    for number, level in (1, 0), (2, 200), (3, 1000), (4, 2000), (6, 4000), (7, 40), (8, 80):
        Image.fromarray(np.full((20, 24), level, np.uint16)).save(tmp_path / f"s{number + 4}.PNG")
    with pytest.raises(InputError, match="no spacing"):
        read_volume(tmp_path)
    volume = read_volume(tmp_path, spacing_mm=(0.2, 0.3, 2))
    assert volume.voxels[:, 0, 0].tolist() == [0, 13, 64, 128, 255, 3, 5]
    assert volume.slice_positions_mm.tolist() == [0, 2, 4, 6, 10, 12, 14]


def test_a_tiff_stack_is_a_volume(tmp_path, oblique):
    first, *rest = map(Image.fromarray, oblique.voxels)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    volume = read_volume(tmp_path / "stack.tif", spacing_mm=(0.2, 0.3, 2))
    assert np.array_equal(volume.voxels, oblique.voxels)


def test_stray_voxels_do_not_darken_the_rest():
    values = np.tile(np.linspace(-60, 0, 100, dtype=np.float32), (50, 100, 1))
    values[0, 0, :3] = np.nan, np.inf, 1e9
    assert volume_to_grey(values)[1, 1, [0, 33, 99]].tolist() == [0, 85, 255]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "does not exist"), (b"", "is empty"), (b"hello", "not a volume")]
)
def test_what_is_no_volume_says_so(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "v.nrrd").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "v.nrrd")


def test_every_real_volume_is_as_expected(shared_data):
    with (shared_data / "formats" / "expected.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["kind"] == "volume"]
    assert len(rows) == 5
    for row in rows:
        volume = read_volume(shared_data / "formats" / row["file"])
        origin, direction = re.search(r"origin (\S+); direction (\S+)", row["notes"]).groups()
        steps = np.array(direction.split(","), float).reshape(3, 3)
        steps *= np.array(row["spacing_mm"].split(","), float)
        place = np.array(origin.split(","), float) + steps @ [3, 2, 1]
        assert volume.voxels.shape == tuple(int(row[key]) for key in ("frames", "rows", "columns"))
        assert volume.index_to_mm(np.array([[1.0, 2, 3]]))[0] == pytest.approx(place, abs=1e-3)
        if row["notes"].startswith("uint8"):
            assert volume.voxels[0].mean() == pytest.approx(float(row["frame0_mean"]), abs=1e-3)
        else:  # Deeper values are stretched over 8 bits.
            stored = sitk.GetArrayFromImage(sitk.ReadImage(shared_data / "formats" / row["file"]))
            assert stored[0].mean() == pytest.approx(float(row["frame0_mean"]), abs=1e-3)
            assert np.corrcoef(stored.ravel(), volume.voxels.ravel())[0, 1] > 0.999


def test_a_real_export_is_read_without_its_plan_and_dose(shared_data):
    export = shared_data / "needles" / "prostate-hdr" / "export"
    for source in export, export / "DICOMDIR":
        volume = read_volume(source)
        assert volume.voxels.shape == (18, 564, 608)
        assert volume.slice_origins_mm[[0, -1], 2].tolist() == [-37.5, 5]
    with pytest.raises(InputError, match="goes in --plan"):
        read_volume(export / "PL001.dcm")
    with pytest.raises(InputError, match="PLUS sequence"):
        read_volume(shared_data / "formats" / "plus" / "SlidingProbeTrackingData.igs.mha")
