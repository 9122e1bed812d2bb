"""Scans that are no stack of parallel slices."""

import numpy as np
import pydicom
import pytest

import needletrace
from needletrace import Volume
from needletrace.core.sampling import greys_at
from needletrace.evaluation.volumes import score_needles


def frames_of(volume, origins, acrosses, downs, shape):
    rows, columns = np.indices(shape)[..., None]
    places = zip(origins, acrosses, downs, strict=True)
    greys = [greys_at(volume, origin + columns * a + rows * d) for origin, a, d in places]
    return np.nan_to_num(greys).astype(np.uint8)


@pytest.fixture(scope="module")
def write_fan(implant, write_series):
    """Sagittal frames about the probe's axis, in no order."""

    def write(folder, angles_deg, from_mm=4.0):
        angles = np.radians(np.random.default_rng(0).permutation(angles_deg))
        outs = np.column_stack([np.sin(angles), -np.cos(angles), 0 * angles])
        origins = from_mm * outs + [0, 0, implant.volume.slice_origins_mm[-1, 2]]
        along = np.array([0, 0, -0.5])
        frames = frames_of(implant.volume, origins, [along] * len(outs), 0.25 * outs, (260, 129))
        flat = Volume(frames, np.outer(range(len(outs)), [1, 0, 0]), along, np.array([0, 0.25, 0]))
        for path, origin, out in zip(write_series(folder, flat), origins, outs, strict=True):
            image = pydicom.dcmread(path)
            image.ImagePositionPatient = origin.round(5).tolist()
            image.ImageOrientationPatient = [0, 0, -1, *out.round(7).tolist()]
            image.save_as(path)
        return folder

    return write


def test_a_rotational_series_is_rebuilt_and_located(implant, write_fan, tmp_path):
    fan = write_fan(tmp_path / "fan", np.arange(-60, 60.5, 1))
    result = needletrace.locate(fan, dead_space_mm=5, out=tmp_path / "out", report=False)
    score = score_needles(result.needles, implant.needles).to_dict()
    assert (score["found"], score["false"]) == (12, 0)
    assert score["all"]["shaft_error_mm"] < 0.25
    assert score["all"]["tip_error_mm"] < 1.3
    assert (tmp_path / "out/rtstruct.dcm").exists()
    assert [each[:20] for each in result.warnings] == ["The 121 frames of a "]


def test_a_gap_in_a_fan_is_left_black_and_frames_may_cross_the_axis(write_fan, implant, tmp_path):
    volume = needletrace.read_volume(
        write_fan(tmp_path, [*range(-40, -9, 3), *range(10, 41, 3)], -10)
    )
    z = implant.volume.slice_origins_mm[9, 2]
    in_gap, in_fan = greys_at(volume, np.array([[0, -30, z], [12, -30, z]]))
    assert (in_gap, in_fan > 0) == (0, True)
    assert "left black" in volume.warnings[1]


def write_sweep(path, frames, poses):
    lines = [
        f"Seq_Frame{at:04}_ImageToReferenceTransform = {' '.join(map(str, pose.ravel()))}\n"
        f"Seq_Frame{at:04}_ImageToReferenceTransformStatus = {'INVALID' if at == 9 else 'OK'}\n"
        f"Seq_Frame{at:04}_Timestamp = {at}\n"
        for at, pose in enumerate(poses)
    ]
    size = " ".join(map(str, frames.shape[::-1]))
    header = f"ObjectType = Image\nNDims = 3\nDimSize = {size}\nElementType = MET_UCHAR\n"
    path.write_bytes(
        f"{header}{''.join(lines)}ElementDataFile = LOCAL\n".encode() + frames.tobytes()
    )
    return path


def test_an_unsteady_tracked_sweep_is_rebuilt_and_located(tubes, tmp_path):
    volume, needles = tubes((-8, 20, 40, (0, 0)), (2, 28, 34, (0, 0)), (10, 22, 37, (0, 0)))
    poses = np.tile(np.eye(4), (60, 1, 1))
    for at, pose in enumerate(poses):
        tilt = 0.05 * np.sin(at / 7)
        pose[:3, 0], pose[:3, 1] = [0.3, 0, 0], [0, 0.2 * np.cos(tilt), 0.2 * np.sin(tilt)]
        pose[:3, 3] = -17 + 2 * np.sin(at / 9), 8, 0.8 * at
    frames = frames_of(volume, *(poses[:, :3, at] for at in (3, 0, 1)), (180, 130))
    frames[:, 150:153, 20:26] = 255  # A mark on the screen.
    poses[9, 0, 3] = 900
    result = needletrace.locate(write_sweep(tmp_path / "a.igs.mha", frames, poses))
    score = score_needles(result.needles, needles).to_dict()
    assert (score["found"], score["false"], score["all"]["shaft_error_mm"] < 0.3) == (3, 0, True)
    assert "59 of 60" in result.warnings[0]
    with pytest.raises(needletrace.InputError, match="hardly moves"):
        needletrace.locate(write_sweep(tmp_path / "b.igs.mha", frames, poses[[0] * 60]))


def test_a_sweep_whose_pixel_size_changes_keeps_each_frame_in_its_place(tubes, tmp_path):
    volume, needles = tubes((-8, 20, 40, (0, 0)), (2, 28, 34, (0, 0)), (10, 22, 37, (0, 0)))
    poses = np.tile(np.eye(4), (60, 1, 1))
    for at, pose in enumerate(poses):
        pose[:3, :2] *= 0.2 if at < 25 else 0.23
        pose[:3, 3] = -17, 8, 0.8 * at
    frames = frames_of(volume, *(poses[:, :3, at] for at in (3, 0, 1)), (170, 170))
    result = needletrace.locate(write_sweep(tmp_path / "a.igs.mha", frames, poses))
    score = score_needles(result.needles, needles).to_dict()
    assert (score["found"], score["false"], score["all"]["shaft_error_mm"] < 0.3) == (3, 0, True)


def test_a_real_sweep_gives_the_wires_of_its_supplied_reconstruction(shared_data, tmp_path):
    folder = shared_data / "formats/plus"
    sweep, config = folder / "NwirePhantomFreehand.igs.mha", next(folder.glob("*Nwire*.xml"))
    with pytest.raises(needletrace.InputError, match="--pose-config"):
        needletrace.locate(sweep)
    needletrace.locate(sweep, pose_config=config, out=tmp_path, report=False)
    result = needletrace.LocateResult.load(tmp_path)
    supplied = needletrace.locate(folder / "NwirePhantomFreehandReconstructed.mha")
    score = score_needles(result.needles, supplied.needles)
    assert [each.shaft_error_mm < 0.5 for each in score.matches] == [True] * 6
    assert score.false == ()
    assert result.volume().voxels.any()
