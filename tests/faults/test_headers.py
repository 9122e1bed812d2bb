"""What a header says of order, time, geometry, units or grey is applied, or the file is refused."""

import bz2
from fractions import Fraction

import cv2
import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from needletrace import InputError, locate, open_clip, read_plan, read_volume, track
from needletrace.io.json_file import write_json
from needletrace.io.plans.opening import read_free_lengths

RAMP = np.arange(4 * 16 * 20, dtype=np.uint16).reshape(4, 16, 20) % 251


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def test_a_video_s_oblong_pixels_count(tmp_path, known, write_video):
    path = write_video(tmp_path / "a.mp4", known.images, "libx264", Fraction(3, 2))
    in_mm, in_px = track(path, spacing_mm=0.2), track(path)
    assert in_mm.header.settings.spacing_mm == pytest.approx((0.3, 0.2))
    assert in_px.angle_deg[-1] == pytest.approx(in_mm.angle_deg[-1], abs=0.05)
    assert track(path, spacing_mm=(0.2, 0.2)).header.settings.spacing_mm == (0.2, 0.2)


def test_oblong_pixels_count_in_dicom_and_in_pictures(tmp_path, known, write_dicom):
    Image.fromarray(known.images[0]).save(tmp_path / "a.png", dpi=(100, 200))
    write_dicom(tmp_path / "a.dcm", known.images[0], PixelAspectRatio=[1, 2])
    for name in "a.png", "a.dcm":
        assert open_clip(tmp_path / name, spacing_mm=0.1).spacing_mm == pytest.approx(
            (0.2, 0.1), rel=1e-3
        )


def test_bare_streams_give_every_frame_and_no_made_up_times(tmp_path, known, write_video):
    (tmp_path / "a.mjpeg").write_bytes(b"".join(map(jpeg, known.images)))
    write_video(tmp_path / "a.h264", known.images, "libx264", container="h264")
    for name in "a.mjpeg", "a.h264":
        frames = list(open_clip(tmp_path / name))
        assert [frame.time_s for frame in frames] == [None] * 12
        assert np.abs(frames[-1].pixels.astype(int) - known.images[-1]).mean() < 6


def test_damage_inside_a_jpeg_is_refused(tmp_path, known, write_dicom):
    whole = jpeg(known.images[0])
    damaged = whole[:3000] + whole[4000:]
    (tmp_path / "a.jpg").write_bytes(damaged)
    (tmp_path / "a.mjpeg").write_bytes(whole + damaged + whole)
    image = dcmread(write_dicom(tmp_path / "a.dcm", known.images[:2]))
    image.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    image.PixelData = encapsulate([whole, damaged])
    image["PixelData"].is_undefined_length = True
    image.save_as(tmp_path / "a.dcm")
    for name in "a.jpg", "a.mjpeg", "a.dcm":
        with pytest.raises(InputError, match="damaged"):
            list(open_clip(tmp_path / name))


@pytest.mark.parametrize("status", ["Status", "ImageStatus"])
def test_an_invalid_frame_is_not_seen(tmp_path, known, write_nrrd_text, status):
    lines = "kinds: domain domain list", f"Seq_Frame0006_{status}:=INVALID"
    result = track(write_nrrd_text(tmp_path / "a", known.images, *lines), fps=10)
    assert result.status[6] != "seen" and result.reason[6] == "frame-invalid"


def test_radio_frequency_frames_and_frame_numbers_are_not_taken_for_more(
    tmp_path, known, write_nrrd_text
):
    kinds = "kinds: domain domain list"
    with pytest.raises(InputError, match="UltrasoundImageType RF_REAL"):
        open_clip(
            write_nrrd_text(tmp_path / "a", known.images, kinds, "ultrasound image type:=RF_REAL")
        )
    counted = 'labels: "" "" "frame"', f"axis 2 index values:={' '.join(map(str, range(5, 17)))}"
    assert (
        next(iter(open_clip(write_nrrd_text(tmp_path / "a", known.images, kinds, *counted)))).time_s
        is None
    )


def test_an_inset_has_its_own_spacing(tmp_path, known, write_dicom, item, speckle):
    def region(left, top, right, bottom, size_cm):
        ends = zip(("MinX0", "MinY0", "MaxX1", "MaxY1"), (left, top, right, bottom), strict=True)
        return item(
            **{f"RegionLocation{name}": at for name, at in ends},
            **{f"PhysicalUnits{axis}Direction": 3 for axis in "XY"},
            **{f"PhysicalDelta{axis}": size_cm for axis in "XY"},
            RegionSpatialFormat=1,
            RegionDataType=1,
        )

    screens = np.stack([speckle(seed, (300, 400)) for seed in range(12)])
    screens[:, 80:288, 100:388] = known.images
    regions = [region(0, 0, 399, 299, 0.04), region(100, 80, 387, 287, 0.01)]
    path = write_dicom(tmp_path / "a", screens, FrameTime=100, SequenceOfUltrasoundRegions=regions)
    entry_px = track(known.images, fps=10)[-1].shaft_px[-2] + (100, 80)
    for result in track(path), track(path, entry_px=entry_px):
        assert result.tip_mm[-1] == pytest.approx((known.tips_px[-1] + (100, 80)) * 0.1, abs=0.4)


def test_one_stray_pixel_does_not_darken_its_frame(tmp_path, known):
    deep = known.images.astype(np.uint16) * 4
    deep[::3, 5, 5] = 1500
    for at, image in enumerate(deep):
        cv2.imwrite(tmp_path / f"{at}.png", image)
    assert all(
        np.array_equal(f.pixels[6:], k[6:])
        for f, k in zip(open_clip(tmp_path), known.images, strict=True)
    )


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1.png", "1_mask.png", "2.png", "2_mask.png"], "two series"),
        (["f1.png", "f2.png", "f2 - Copy.png", "f3.png"], "two series"),
        (["left1.png", "left2.png", "right1.png", "right2.png"], "two series"),
        (["1.png", "2.png", "02.bmp"], "same number"),
    ],
)
def test_a_folder_of_more_than_one_series_is_only_stills(tmp_path, speckle, names, cause):
    for name in names:
        cv2.imwrite(tmp_path / name, speckle())
    with pytest.raises(InputError, match=cause):
        track(tmp_path)
    assert len(track(tmp_path, stills=True)) == len(names)


def test_dropped_frames_keep_the_others_on_time(tmp_path, speckle):
    for number in 1, 2, 3, 6, 7:
        cv2.imwrite(tmp_path / f"{number}.png", speckle(number))
    result = track(tmp_path, fps=10)
    assert (
        result.time_s == pytest.approx([0, 0.1, 0.2, 0.5, 0.6]) and "skip 2" in result.warnings[0]
    )


def test_an_enhanced_volume_is_placed_by_its_own_positions(tmp_path, implant, write_dicom, item):
    volume, tips_mm = implant
    groups = [
        item(
            PlanePositionVolumeSequence=[item(ImagePositionVolume=origin.tolist())],
            ImageDataTypeSequence=[item(DataType=kind)],
        )
        for origin in volume.slice_origins_mm[::-1]
        for kind in ("FLOW_VELOCITY", "TISSUE_INTENSITY")
    ]
    shared = item(
        PlaneOrientationVolumeSequence=[item(ImageOrientationVolume=[1.0, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.35, 0.35])],
    )
    frames = np.stack([each for plane in volume.voxels[::-1] for each in (0 * plane, plane)])
    groupings = {
        "PerFrameFunctionalGroupsSequence": groups,
        "SharedFunctionalGroupsSequence": [shared],
    }
    result = locate(write_dicom(tmp_path / "a", frames, FrameOfReferenceUID="1.2", **groupings))
    assert np.array([needle.path_mm[0] for needle in result.needles]) == pytest.approx(tips_mm)
    assert result.frame_digest is None


def test_a_dicom_spacing_of_one_is_a_placeholder(tmp_path, implant, write_series):
    write_series(tmp_path, implant[0], PixelSpacing=[1, 1])
    with pytest.raises(InputError, match="placeholder"):
        locate(tmp_path)
    assert len(locate(tmp_path, spacing_mm=(0.35, 0.35, 3)).needles) == 5


def test_slices_with_their_own_rescale_or_padding_are_alike(tmp_path, implant, write_series):
    volume = implant[0]
    for at, path in enumerate(write_series(tmp_path, volume)):
        image = dcmread(path)
        stored = image.pixel_array * (1 + at % 3)
        image.PixelData = np.where(stored, stored, 4095).astype("<u2").tobytes()
        image.RescaleSlope, image.RescaleIntercept = f"{1 / (1 + at % 3):.6f}", 0
        image.add_new("PixelPaddingValue", "US", 4095)
        image.save_as(path)
    assert np.abs(read_volume(tmp_path).voxels.astype(int) - volume.voxels).max() <= 2


def test_channels_are_named_after_the_afterloader_s_sockets(tmp_path, implant, item):
    def channel(number, socket):
        points = [
            item(ControlPointRelativePosition=z, ControlPoint3DPosition=[socket, 0, -z])
            for z in (0, 10)
        ]
        names = {"AfterloaderChannelID": str(socket), "SourceApplicatorName": "Plastic needle"}
        return item(ChannelNumber=number, BrachyControlPointSequence=points, **names)

    setup = item(ChannelSequence=[channel(*each) for each in enumerate([1, 2, 4, 5], 1)])
    plan = item(SOPClassUID=uid.RTPlanStorage, Modality="RTPLAN", ApplicationSetupSequence=[setup])
    plan.save_as(tmp_path / "plan", implicit_vr=True)
    assert [each.id for each in read_plan(tmp_path / "plan", implant[0]).needles] == [
        "1",
        "2",
        "4",
        "5",
    ]


def test_a_nifti_that_says_two_things_is_refused(tmp_path):
    image = nibabel.Nifti1Image(RAMP, np.diag([0.3, 0.3, 2, 1]))
    image.set_qform(image.affine + 46 * np.eye(4, k=3), 1)
    nibabel.save(image, tmp_path / "two.nii")
    nibabel.save(
        nibabel.Nifti1Image(RAMP, np.eye(4) + 0.3 * np.eye(4, k=1) * [1, 1, 1, 0]),
        tmp_path / "shear.nii",
    )
    for name, cause in (
        ("two.nii", "qform and an sform that place it 46 mm apart"),
        ("shear.nii", "sheared"),
    ):
        with pytest.raises(InputError, match=cause):
            read_volume(tmp_path / name)


NRRD = "NRRD0005\ntype: ushort\ndimension: 3\nsizes: 20 16 4\nspacings: .3 .4 2\nendian: big\n"
META = "NDims = 3\nDimSize = 20 16 4\nElementType = MET_USHORT\nElementByteOrderMSB = True\n"
BIG = RAMP.astype(">u2").tobytes()
TEXT = " ".join(map(str, RAMP.ravel())).encode()


@pytest.mark.parametrize(
    ("header", "data"),
    [
        (NRRD + "encoding: bz2\n\n", bz2.compress(BIG)),
        (NRRD + "encoding: hex\n\n", BIG.hex().encode()),
        (NRRD + "encoding: ascii\n\n", TEXT),
        (NRRD + "encoding: raw\nline skip: 1\nbyte skip: 3\n\n", b"title\nabc" + BIG),
        (NRRD + "encoding: raw\nbyte skip: -1\n\n", b"anything" + BIG),
        (NRRD + "encoding: raw\ndata file: s%02d.raw 4 1 -1\n", b""),
        (NRRD + "encoding: raw\ndata file: LIST\n", b"s04.raw\ns03.raw\ns02.raw\ns01.raw\n"),
        (META + "ElementSize = .3 .4 2\nHeaderSize = -1\nElementDataFile = LOCAL\n", b"x" + BIG),
        (META + "ElementSpacing = .3 .4 2\nBinaryData = False\nElementDataFile = Local\n", TEXT),
        (META + "DistanceUnits = cm\nElementSpacing = .03 .04 .2\nElementDataFile = LOCAL\n", BIG),
    ],
    ids=range(10),
)
def test_every_way_to_store_a_raster(tmp_path, header, data):
    for at, plane in enumerate(RAMP):
        (tmp_path / f"s{4 - at:02}.raw").write_bytes(plane.astype(">u2").tobytes())
    (tmp_path / "v").write_bytes(header.encode() + data)
    volume = read_volume(tmp_path / "v")
    assert np.array_equal(volume.voxels, RAMP)
    assert (*volume.pixel_spacing_mm, volume.slice_positions_mm[1]) == pytest.approx((0.3, 0.4, 2))


def test_a_markup_in_lower_case_and_a_row_of_units_are_read(tmp_path, implant):
    points = [{"position": [0, 0, z]} for z in (9, 0)]
    write_json(
        tmp_path / "a.json",
        {"markups": [{"type": kind, "controlPoints": points} for kind in ("curve", "Line")]},
    )
    assert len(read_plan(tmp_path / "a.json", implant[0]).needles) == 2
    (tmp_path / "a.csv").write_text("id,free_length_mm\n-,mm\nB2,61.5\n")
    assert read_free_lengths(tmp_path / "a.csv") == {"B2": 61.5}
