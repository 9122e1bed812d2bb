"""Videos, pictures and folders, made here by other libraries than those that read them."""

import struct
import zlib
from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import encapsulate

from needletrace import InputError
from needletrace.core.clip import Clip, Frame
from needletrace.core.images import to_grey
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.recordings.opening import clip_from_arrays, open_clip

RAMP = np.tile(np.arange(0, 192, 3, dtype=np.uint8), (48, 1))
CONTAINERS = [
    ("mp4", "libx264", {}),
    ("mp4", "libx264", {"movflags": "faststart"}),
    ("matroska", "ffv1", {}),
    ("avi", "mpeg4", {}),
]


def write_video(path, times_ms, kind="mp4", codec="libx264", options=None, size=(48, 64)):
    """Frame n is noise round the grey level 40 + 4n."""
    rng, step_ms = np.random.default_rng(0), 40 if kind == "avi" else 1
    with av.open(str(path), "w", format=kind, options=options) as container:
        stream = container.add_stream(codec, rate=25)
        stream.cctx.height, stream.cctx.width = size
        stream.codec_context.time_base = Fraction(step_ms, 1000)
        for index, time_ms in enumerate(times_ms):
            pixels = (40 + 4 * index + rng.integers(-20, 21, size)).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts = time_ms // step_ms
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("kind", "codec", "options"), CONTAINERS)
def test_frames_keep_their_order_and_their_uneven_times(tmp_path, kind, codec, options):
    times_ms = [0, 40, 80, 200, 240, 600, 640, 680]
    frames = list(open_clip(write_video(tmp_path / "clip", times_ms, kind, codec, options)))
    assert [frame.time_s * 1000 for frame in frames] == pytest.approx(times_ms, abs=0.01)
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(range(40, 72, 4), abs=2)


@pytest.mark.parametrize(("kind", "codec", "options"), CONTAINERS)
@pytest.mark.parametrize("kept", [0.02, 0.6, 0.97])
def test_a_cut_off_video_is_refused_at_once(tmp_path, capfd, kind, codec, options, kept):
    path = write_video(tmp_path / "clip", range(0, 800, 40), kind, codec, options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    capfd.readouterr()
    with pytest.raises(InputError, match="cut off"):
        open_clip(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("kind", "codec", "options"), CONTAINERS[1:])
def test_a_download_that_stopped_in_a_file_of_full_size(tmp_path, kind, codec, options):
    path = write_video(tmp_path / "clip", range(0, 1600, 40), kind, codec, options, (128, 128))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="cut off"):
        list(open_clip(path))


@pytest.mark.parametrize("name", ["Nål 1.MP4", "no extension", "100%d.mp4", "wrong.png"])
def test_names_do_not_matter(tmp_path, name):
    path = write_video(tmp_path / "clip.mp4", [0, 40, 80]).rename(tmp_path / name)
    assert len(list(open_clip(path))) == 3


def test_the_user_overrides_the_file(tmp_path):
    clip = open_clip(write_video(tmp_path / "a.mp4", [0, 40, 80]), spacing_mm=(0.2, 0.1), fps=10)
    assert (clip.spacing_mm, [frame.time_s for frame in clip]) == ((0.2, 0.1), [0, 0.1, 0.2])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.bmp", RAMP),
        ("colour.png", np.dstack([RAMP] * 3)),
        ("opaque.png", np.dstack([RAMP] * 3 + [np.full_like(RAMP, 255)])),
        ("unused-alpha.png", np.dstack([RAMP] * 3 + [np.zeros_like(RAMP)])),
        ("16-bit.png", RAMP.astype(np.uint16) * 257),
        ("12-in-16.tif", RAMP.astype(np.uint16) * 16),
        ("8-in-16.png", RAMP.astype(np.uint16)),
        ("float.tif", RAMP.astype(np.float32) / 255),
        ("palette.gif", RAMP),
    ],
)
def test_every_depth_and_colour_gives_the_same_grey(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    [frame] = open_clip(tmp_path / name)
    assert np.array_equal(frame.pixels, RAMP)
    assert frame.time_s is None


def test_what_is_transparent_is_black():
    alpha = np.where(RAMP < 90, 255, 0).astype(np.uint8)
    assert np.array_equal(to_grey(np.dstack([RAMP, alpha])), RAMP * (RAMP < 90))


def test_decibels_span_the_greys():
    assert np.array_equal(to_grey(np.linspace(-60, 0, 256)[None].repeat(16, 0))[0], range(256))


@pytest.mark.parametrize(("name", "times_s"), [("a.tif", [None] * 3), ("a.gif", [0, 0.05, 0.15])])
def test_pages_and_animations(tmp_path, name, times_s):
    first, *rest = (Image.fromarray(RAMP + index) for index in range(3))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[50, 100, 50])
    frames = list(open_clip(tmp_path / name))
    assert [frame.pixels[0, 0] for frame in frames] == [0, 1, 2]
    assert [frame.time_s for frame in frames] == pytest.approx(times_s)


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    names = ["f1.png", "F2.PNG", "f3", "f10.png", "f10b.png"]
    for name in [*names, ".hidden.png"]:
        Image.fromarray(RAMP).save(tmp_path / name, "PNG")
    for clutter in ("._f1.png", "Thumbs.db", "labels.csv", "notes.docx"):
        (tmp_path / clutter).write_text("x")
    clip = open_clip(tmp_path)
    assert [frame.source for frame in clip] == names
    assert ".docx" in clip.warnings[0]


@pytest.mark.parametrize("name", ["2.png", "2.jpg"])
@pytest.mark.parametrize("kept", [0, 0.9])
def test_a_broken_image_in_a_folder_is_not_skipped(tmp_path, name, kept):
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    for each in ("1.png", name):
        Image.fromarray(noise).save(tmp_path / each)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(InputError, match=f"{name} is (empty|cut off)"):
        list(open_clip(tmp_path))


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.fromarray(RAMP).save(tmp_path / "a.png")
    small = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    (tmp_path / "a.png").write_bytes(
        small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:]
    )
    with pytest.raises(InputError, match="over the limit"):
        open_clip(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("shape", "count"), [((48, 64), 1), ((48, 64, 3), 1), ((5, 48, 64), 5), ((3, 48, 64, 3), 3)]
)
def test_arrays(shape, count):
    frames = list(clip_from_arrays(np.zeros(shape, np.uint8)))
    assert [frame.pixels.shape for frame in frames] == [(48, 64)] * count


def test_damage_in_the_middle_is_not_taken_for_the_end(tmp_path):
    path = write_video(tmp_path / "clip", range(0, 1600, 40), "mp4", "mpeg4", size=(128, 128))
    whole, fifth = path.read_bytes(), path.stat().st_size // 5
    path.write_bytes(whole[: 2 * fifth] + bytes(fifth) + whole[3 * fifth :])
    with pytest.raises(InputError, match="damaged at"):
        list(open_clip(path))


def test_a_video_trimmed_by_an_edit_list_is_not_taken_for_a_cut_off_one(tmp_path):
    path = write_video(tmp_path / "clip", range(-400, 400, 40))
    assert [frame.pixels.mean() for frame in open_clip(path)] == pytest.approx(
        range(80, 120, 4), abs=2
    )


def test_a_video_inside_a_dicom_file(tmp_path):
    blank = Clip(lambda: iter([Frame(RAMP)] * 3), (0.2, 0.1), 3)
    write_dicom_clip(tmp_path / "cine", blank, 10, "test")
    dataset = pydicom.dcmread(tmp_path / "cine")
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    dataset.PixelData = encapsulate([write_video(tmp_path / "clip", [0, 40, 80]).read_bytes()])
    dataset.save_as(tmp_path / "cine")
    clip = open_clip(tmp_path / "cine")
    assert [frame.pixels.mean() for frame in clip] == pytest.approx([40, 44, 48], abs=2)
    assert (clip.spacing_mm, [frame.time_s for frame in clip]) == ((0.2, 0.1), [0, 0.1, 0.2])
