"""However a clip or a volume is stored, the same needles come back."""

from itertools import permutations

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from needletrace import Volume, locate, track

DEPTHS = {
    "8 bits": lambda grey: grey,
    "10 bits": lambda grey: grey.astype(np.uint16) * 4,
    "12 bits": lambda grey: grey.astype(np.uint16) * 16,
    "16 bits": lambda grey: grey.astype(np.uint16) * 257,
}
NAMES = {
    "count": lambda at: f"{at + 1}",
    "brackets": lambda at: f"Frame ({at + 1})",
    "seconds": lambda at: f"t{at / 8:g}.0"[: -2 if at % 8 else None],
    "signed": lambda at: f"f_{at - 5}",
    "rollover": lambda at: f"IMG_{(9994 + at) % 9999 + 1:04}",
    "clock": lambda at: f"Shot {[11, 12, 1][at // 4]}.0{at % 4}.00 {'AM' if at < 4 else 'PM'}",
}
# How the stored image follows from the usual one, and each stored tip.
ORIENTATIONS = {
    "MF": (lambda images: images, lambda x, y: (x, y)),
    "MN": (lambda images: images[:, ::-1], lambda x, y: (x, 207 - y)),
    "FM": (lambda images: images.swapaxes(1, 2), lambda x, y: (y, x)),
    "NM": (lambda images: images.swapaxes(1, 2)[..., ::-1], lambda x, y: (207 - y, x)),
}
UNITS = {"mm": 1, "cm": 10, "m": 1000, "um": 1e-3}


@settings(max_examples=40)
@given(
    kind=st.sampled_from(
        ["images", "dicom", "dicom folder", "plus", "slicer first", "slicer last"]
    ),
    depth=st.sampled_from(list(DEPTHS)),
    naming=st.sampled_from(list(NAMES)),
    orientation=st.sampled_from(list(ORIENTATIONS)),
    unit=st.sampled_from(list(UNITS)),
    order=st.permutations(range(12)),
    is_inverse=st.booleans(),
)
def test_a_clip(
    tmp_path_factory,
    known,
    write_dicom,
    write_nrrd_text,
    kind,
    depth,
    naming,
    orientation,
    unit,
    order,
    is_inverse,
):
    path, images, tips_px = (
        tmp_path_factory.mktemp("clip"),
        DEPTHS[depth](known.images),
        known.tips_px,
    )
    bits, options, step = int(depth.split()[0]), {}, 0.2 / UNITS[unit]
    header = {
        "PixelSpacing": [0.2, 0.2],
        "PresentationLUTShape": "INVERSE" if is_inverse else "IDENTITY",
    }
    stored = 2**bits - 1 - images if is_inverse else images
    if kind == "images":
        options = {"spacing_mm": 0.2, "fps": 10}
        for at, image in enumerate(images):
            cv2.imwrite(path / f"{NAMES[naming](at)}.png", image)
    elif kind == "dicom":
        path = write_dicom(path / "clip", stored, bits, FrameTime=100, **header)
    elif kind == "dicom folder":
        for at, image in enumerate(stored):
            time = f"1259{58 + at / 10:06.3f}"
            write_dicom(
                path / f"{order[at]}.dcm",
                image,
                bits,
                InstanceNumber=at + 1,
                ContentTime=time,
                **header,
            )
    elif kind == "plus":
        turn, move = ORIENTATIONS[orientation]
        tips_px = np.column_stack(move(*tips_px.T))
        stamps = (f"Seq_Frame{at:04}_Timestamp:={500 + at / 10}" for at in range(12))
        lines = (
            f"spacings: {step} {step} nan",
            f'units: "{unit}" "{unit}" ""',
            "kinds: domain domain list",
        )
        path = write_nrrd_text(
            path / "a",
            turn(images),
            *lines,
            f"ultrasound image orientation:={orientation}",
            *stamps,
        )
    else:
        axes, at = [f"({step},0,0) (0,{step},0) (0,0,1)", "none"], 3 * (kind == "slicer last")
        values = images[:, None] if at else np.moveaxis(images, 0, 2)[None]
        path = write_nrrd_text(
            path / "a",
            values,
            f"space directions: {' '.join(axes[:: 1 if at else -1])}",
            "kinds: domain domain domain list" if at else "kinds: list domain domain domain",
            f'space units: "{unit}" "{unit}" "{unit}"',
            f"axis {at} index values:={' '.join(str(12 + index / 10) for index in range(12))}",
        )
    result = track(path, **options)
    assert result.time_s == pytest.approx(np.arange(12) / 10, abs=1e-5)
    assert result.tip_mm == pytest.approx(tips_px * 0.2, abs=0.1)


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["nrrd", "nhdr", "mha", "mhd", "nii", "nii.gz", "dicom", "by hand"]),
    axes=st.sampled_from(list(permutations(range(3)))),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
    depth=st.sampled_from([*DEPTHS, "float", "padded", "overlaid"]),
    unit=st.sampled_from(list(UNITS)),
    space=st.sampled_from(["RAS", "LAS", "LPS"]),
    is_packed=st.booleans(),
)
def test_a_volume(
    tmp_path_factory,
    implant,
    write_volume,
    write_series,
    write_nrrd_text,
    kind,
    axes,
    flips,
    depth,
    unit,
    space,
    is_packed,
):
    (usual, tips_mm), folder = implant, tmp_path_factory.mktemp("volume")
    steps = np.array(
        [np.diff(usual.slice_origins_mm[:2], axis=0)[0], usual.row_step_mm, usual.column_step_mm]
    )
    origin = usual.index_to_mm(
        ((np.array(flips) < 0) * (np.array(usual.voxels.shape) - 1.0))[None]
    )[0]
    grey = usual.voxels[:: flips[0], :: flips[1], :: flips[2]].transpose(axes)
    steps = (steps * np.array(flips)[:, None])[list(axes)]
    volume = Volume(grey, origin + np.outer(range(len(grey)), steps[0]), steps[2], steps[1])
    values = DEPTHS.get(depth, lambda grey: grey.astype(np.float32) / 255)(grey)
    if depth == "padded":
        values = np.where(grey, grey.astype(np.int16), np.int16(-32768))
    elif depth == "overlaid":
        values = grey.astype(np.uint16) * 4
        values[:, :3, :3] = 65535
    if kind == "dicom":
        write_series(path := folder, volume)
    elif kind == "by hand":
        signs = (
            np.array({"RAS": (-1, -1, 1), "LAS": (1, -1, 1), "LPS": (1, 1, 1)}[space]) / UNITS[unit]
        )
        *directions, start = ("({},{},{})".format(*each * signs) for each in (*steps[::-1], origin))
        lines = (
            f"space: {space}",
            f"space directions: {' '.join(directions)}",
            f"space origin: {start}",
        )
        path = write_nrrd_text(
            folder / "v", values, *lines, f'space units: "{unit}" "{unit}" "{unit}"'
        )
    else:
        path = write_volume(folder / f"v.{kind}", volume, values, is_packed)
    found_mm = np.array([needle.path_mm[0] for needle in locate(path).needles])
    assert found_mm == pytest.approx(tips_mm, abs=1.0)
