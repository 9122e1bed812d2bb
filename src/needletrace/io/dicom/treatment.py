"""The dwell times of a plan (RTPLAN), the outlines of a structure set, and a stored dose."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from pydicom import Dataset

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_along, points_at
from needletrace.core.treatment import Channel, DoseSamples, Dwells, Structure, Treatment
from needletrace.io.dicom.plan import channels_of, region_names, region_types

MOST_DOSE_VOXELS = 200_000
_TARGET_TYPES = ("PTV", "CTV", "GTV", "TREATED_VOLUME")
_PASSED_OVER_TYPES = ("EXTERNAL", "SUPPORT", "FIXATION", "BRACHY_CHANNEL", "BRACHY_SRC_APP")
# Planning systems for the prostate call every structure an organ.
_TARGET_NAME = re.compile(r"[cgp]tv|^prostat[ae]?\b|^prostate|target|boost|lesion|^dil", re.I)
_SECONDS_AN_HOUR = 3600


class Unusable(Exception):
    """Why a plan or a dose cannot be used, in words that name no file."""


def read_treatment(
    plan: Dataset, names: Sequence[str | None], paths_mm: Mapping[str, Polyline]
) -> Treatment:
    """`names` has the needle of each channel. Raises `Unusable`."""
    if (kind := plan.get("BrachyTreatmentType") or "HDR") not in ("HDR", "PDR", "MDR"):
        raise Unusable(f"the plan is {str(kind)[:10]}, and only a stepping source is calculated")
    sources = {item.get("SourceNumber"): item for item in plan.get("SourceSequence", [])}
    channels, used = [], {}
    for item, name in zip(channels_of(plan), names, strict=True):
        times_s, starts = _dwell_times(item, name)
        if not times_s.any():
            continue
        number = item.get("ReferencedSourceNumber", next(iter(sources), None))
        source = used[number] = sources.get(number, Dataset())
        if not 0 < (strength_u := float(source.get("ReferenceAirKermaRate") or 0)) < np.inf:
            raise Unusable("the plan gives no air-kerma rate for its source")
        if name is None or not all(point.get("ControlPoint3DPosition") for point in starts):
            raise Unusable("the plan has dwell times without positions on a needle")
        positions_mm = np.asarray_chkfinite([p.ControlPoint3DPosition for p in starts], float)
        distances_mm = np.array([point.ControlPointRelativePosition for point in starts], float)
        directions = _directions(starts, positions_mm, distances_mm, paths_mm[name])
        order = [at for at in np.argsort(distances_mm) if times_s[at] > 0]
        strengths = strength_u * times_s[order] / _SECONDS_AN_HOUR
        dwells = Dwells(positions_mm[order], directions[order], strengths)
        channels.append(Channel(name, dwells, distances_mm[order]))
    if not channels:
        raise Unusable("the plan has no dwell times. Export it again once it is optimised")
    if len({source.get("SourceIsotopeName") for source in used.values()}) > 1:
        raise Unusable("the plan uses several kinds of source")
    group = next(iter(plan.get("FractionGroupSequence", [])), Dataset())
    fractions = max(int(group.get("NumberOfFractionsPlanned") or 1), 1)
    stated = (source.get(name) for name in ("SourceIsotopeHalfLife", "ActiveSourceLength"))
    treatment = Treatment(
        tuple(channels),
        _prescription_gy(plan, group, fractions),
        fractions,
        *(float(value) if value else None for value in stated),
    )
    _check_total(plan, treatment)
    return treatment


def _dwell_times(channel: Dataset, name: str | None) -> tuple[Array, list[Dataset]]:
    """The seconds of each dwell, and its first control point.

    A dwell is two control points at one place. Some systems start the weight afresh at each dwell,
    so only its rise within a pair counts, and the rises must add up to the final weight.
    """
    points = channel.get("BrachyControlPointSequence", [])
    pairs = [
        (a, b)
        for a, b in pairwise(points)
        if a.ControlPointRelativePosition == b.ControlPointRelativePosition
    ]
    weights = np.array(
        [[float(each.get("CumulativeTimeWeight") or 0) for each in pair] for pair in pairs]
    ).reshape(-1, 2)
    rises, starts = weights[:, 1] - weights[:, 0], [first for first, _ in pairs]
    total_s = float(channel.get("ChannelTotalTime") or 0)
    final = float(channel.get("FinalCumulativeTimeWeight") or rises.sum())
    if total_s == 0 and not rises.any():
        return rises, starts
    if total_s == 0 or not rises.any():
        raise Unusable(f"the plan has no dwell times for {name or 'a channel'}")
    if not (0 < total_s < np.inf and rises.min() >= 0 and abs(rises.sum() - final) < 0.01 * final):
        raise Unusable(f"the plan's dwell times for {name or 'a channel'} do not add up")
    return rises / final * total_s * int(channel.get("NumberOfPulses") or 1), starts


def _directions(
    points: Sequence[Dataset], positions_mm: Array, distances_mm: Array, contour_mm: Polyline
) -> Array:
    """As the plan states them, or else along its own dwells, or for a lone dwell its contour."""
    _, once = np.unique(distances_mm, return_index=True)
    path_mm = positions_mm[once] if np.ptp(positions_mm, axis=0).max() > 0.5 else contour_mm
    along_mm = distances_along(positions_mm, path_mm)
    chords = points_at(path_mm, along_mm - 1) - points_at(path_mm, along_mm + 1)
    stated = np.array([p.get("ControlPointOrientation") or (0, 0, 0) for p in points], float)
    agreement = (stated * chords).sum(axis=1, keepdims=True)
    chords = np.where(np.abs(agreement) > 1, stated * np.sign(agreement), chords)
    return chords / np.linalg.norm(chords, axis=1, keepdims=True).clip(1e-9)


def _prescription_gy(plan: Dataset, group: Dataset, fractions: int) -> float | None:
    """For one fraction. A target's prescription is for all of them, and a setup's dose for one."""
    setups = group.get("ReferencedBrachyApplicationSetupSequence", [])
    setup_gy = sum(float(item.get("BrachyApplicationSetupDose") or 0) for item in setups)
    targets = {
        float(item.TargetPrescriptionDose)
        for item in plan.get("DoseReferenceSequence", [])
        if item.get("DoseReferenceType") == "TARGET" and item.get("TargetPrescriptionDose")
    }
    is_targets = len(targets) == 1 and not np.isclose(min(targets), setup_gy, rtol=0.02)
    dose_gy = min(targets) / fractions if is_targets else setup_gy
    return dose_gy if 0 < dose_gy < np.inf else None


def _check_total(plan: Dataset, treatment: Treatment) -> None:
    """The plan's total air kerma is a sum over the times, so it shows whether they were misread."""
    setups = plan.ApplicationSetupSequence
    stated = sum(float(setup.get("TotalReferenceAirKerma") or 0) for setup in setups)
    own = treatment.dwells.strengths_u_h.sum()
    pulses = max(int(channel.get("NumberOfPulses") or 1) for channel in channels_of(plan))
    readings = own * np.array([1, treatment.fractions, 1 / pulses])
    if stated and not np.isclose(readings, stated, rtol=0.02).any():
        raise Unusable(
            f"the plan's dwell times give a total air kerma of {own:.0f} µGy at 1 m, but it "
            f"states {stated:.0f}"
        )


def read_structures(structures: Dataset) -> list[Structure]:
    """Every closed structure but the body's outline."""
    names = region_names(structures.get("StructureSetROISequence", []))
    types, found = region_types(structures), []
    for item in structures.get("ROIContourSequence", []):
        number = item.ReferencedROINumber
        outlines = tuple(
            np.asarray_chkfinite(part.ContourData, float).reshape(-1, 3)
            for part in item.get("ContourSequence", [])
            if part.ContourGeometricType.startswith("CLOSED") and len(part.ContourData) >= 9
        )
        if outlines and types.get(number) not in _PASSED_OVER_TYPES:
            name = names.get(number, f"ROI {number}")
            is_target = types.get(number) in _TARGET_TYPES or bool(_TARGET_NAME.search(name))
            found.append(Structure(name, is_target, outlines))
    return found


def read_dose(dose: Dataset) -> DoseSamples:
    """Its voxels or, of a large grid, a random choice of those with dose. Raises `Unusable`."""
    if "PixelData" not in dose and "Rows" not in dose:
        raise Unusable("the RTDOSE holds no dose grid")
    if dose.get("DoseUnits") != "GY":
        raise Unusable("the RTDOSE is not in gray")
    values = dose.pixel_array.reshape(-1, dose.Rows, dose.Columns)
    across, down = np.array(dose.ImageOrientationPatient, float).reshape(2, 3)
    # The offsets start at 0, or else at the first plane's own z. Either way they count from it.
    offsets_mm = np.ravel(np.array(dose.get("GridFrameOffsetVector") or 0, float))
    chosen = np.flatnonzero(values)
    if len(chosen) > MOST_DOSE_VOXELS:
        # Far from the implant a large grid holds little that is compared, so only its hottest stay.
        doses = values.ravel()[chosen]
        chosen = chosen[doses >= np.quantile(doses, max(1 - 2e6 / len(doses), 0))]
        chosen = np.random.default_rng(0).permutation(chosen)[:MOST_DOSE_VOXELS]
    frames, rows, columns = np.unravel_index(chosen, values.shape)
    row_mm, column_mm = map(float, dose.PixelSpacing)
    steps = np.column_stack(
        [columns * column_mm, rows * row_mm, (offsets_mm - offsets_mm[0])[frames]]
    )
    axes = np.array([across, down, np.cross(across, down)])
    points_mm = np.asarray_chkfinite(np.array(dose.ImagePositionPatient, float) + steps @ axes)
    return DoseSamples(points_mm, values.ravel()[chosen] * float(dose.DoseGridScaling))
