"""Finds the images, structures, plan and dose of one implant in a folder, by their references."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pydicom
from pydicom import Dataset

from needletrace.core.errors import InputError
from needletrace.core.plan import frame_digest
from needletrace.core.treatment import Export
from needletrace.core.volume import Volume
from needletrace.io.dicom.clip import reading_dicom
from needletrace.io.dicom.plan import channels_of, cites_contour, read_whole, reconstruction
from needletrace.io.dicom.rtstruct import recorded_dead_space_mm
from needletrace.io.dicom.treatment import Unusable, read_dose, read_structures, read_treatment
from needletrace.io.inputs import files_below, whole_digest
from needletrace.io.readers import kind_of
from needletrace.io.volumes.opening import MAX_FOLDER_FILES, read_volume

_NOUNS = {"RTPLAN": "plan", "RTSTRUCT": "structure set", "RTDOSE": "dose"}
_IDENTITY = (
    *("Modality", "SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "PatientID"),
    *("Rows", "NumberOfFrames"),
)


@dataclass(frozen=True)
class _File:
    path: Path
    data: Dataset
    """All of a plan, a structure set or a dose. Of an image, only what identifies it."""

    @property
    def uid(self) -> str:
        return str(self.data.get("SOPInstanceUID"))

    def refers_to(self, sequence: str) -> set[str]:
        return {str(item.get("ReferencedSOPInstanceUID")) for item in self.data.get(sequence, [])}


def read_export(path: str | Path) -> Export:
    """The implant in a planning system's export: a folder, or the plan's file in one with several.

    Raises
    ------
    InputError
        If the images or the needles are missing, or files are damaged or do not belong together.
        A plan or a dose that cannot be used is no error: the export says why it has none.
    """
    path, warnings = Path(path), list[str]()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder that the planning system wrote.")
    folder = path if path.is_dir() else path.parent
    files = _sorted_files(folder, warnings)
    with reading_dicom(folder):
        plan = _the_plan(files["RTPLAN"], path, warnings)
        structures = _the_structures(files["RTSTRUCT"], plan, path, warnings)
        drawn = structures or plan
        if drawn is None:
            raise InputError(
                f"{folder} holds no structure set (RTSTRUCT) and no plan (RTPLAN), so there is "
                "nothing to check. Export them with the images, or use `needletrace locate`."
            )
    with reading_dicom(drawn.path):
        needles, names = reconstruction(
            plan.data if plan else None, structures.data if structures else None, drawn.path
        )
        outlines = tuple(read_structures(structures.data)) if structures else ()
        images = _the_images(files["image"], structures, needles.frame_digest, folder, warnings)
    volume = read_volume(images.path)
    export = Export(volume, needles, structures=outlines, no_treatment="there is no plan (RTPLAN)")
    dose = None
    if plan:
        try:
            with reading_dicom(plan.path, Unusable):
                paths_mm = {each.id: each.path_mm for each in needles.needles}
                export = replace(export, treatment=read_treatment(plan.data, names, paths_mm))
        except Unusable as why:
            export = replace(export, no_treatment=str(why))
        try:
            with reading_dicom(folder, Unusable):
                dose = _the_dose(files["RTDOSE"], plan)
            with reading_dicom(dose.path, Unusable):
                export = replace(export, stored_dose=read_dose(dose.data))
        except Unusable as why:
            export = replace(export, no_stored_dose=str(why))
    used = [each for each in (structures, plan, dose) if each]
    with reading_dicom(folder):
        _check_belong_together(used, images, volume)
    notes = (*volume.warnings, *needles.warnings, *warnings)
    return replace(export, warnings=notes, digest=whole_digest(each.path for each in used))


def _sorted_files(folder: Path, warnings: list[str]) -> dict[str, list[_File]]:
    """By modality, or as "image". Second copies are left out."""
    paths = files_below(folder)
    if len(paths) > MAX_FOLDER_FILES:
        raise InputError(f"{folder} holds {len(paths)} files. Give the folder of one export.")
    files: dict[str, list[_File]] = defaultdict(list)
    for path in paths:
        if kind_of(path) != "dicom":
            if path.suffix.lower() == ".dcm":
                raise InputError(f"{path} is empty, cut off or damaged. Copy or export it again.")
            continue
        with reading_dicom(path):
            header = pydicom.dcmread(
                path, force=True, stop_before_pixels=True, specific_tags=[*_IDENTITY]
            )
            modality = str(header.get("Modality"))
            if modality not in _NOUNS:
                files["image"] += [_File(path, header)] * ("Rows" in header)
                continue
            file = _File(path, read_whole(path))
            twin = next((each for each in files[modality] if each.uid == file.uid), None)
            if twin is None:
                files[modality].append(file)
            elif twin.data == file.data:
                warnings.append(f"The {_NOUNS[modality]} is there twice. The copies are alike.")
            else:
                raise InputError(
                    f"{twin.path} and {path} are two different versions of one {_NOUNS[modality]} "
                    f"({modality}). Keep the one that was used."
                )
    return files


def _the_plan(plans: Sequence[_File], named: Path, warnings: list[str]) -> _File | None:
    plans = [each for each in plans if "ApplicationSetupSequence" in each.data]
    chosen = [each for each in plans if each.path == named] or plans
    if len(chosen) > 1:
        raise InputError(
            f"{named} holds {len(chosen)} plans (RTPLAN): {_listed(chosen)}. Keep one, or give "
            "the file of the one to check in place of the folder."
        )
    warnings += ["The folder holds other plans too, which were passed over."] * (len(plans) > 1)
    return chosen[0] if chosen else None


def _the_structures(
    sets: Sequence[_File], plan: _File | None, named: Path, warnings: list[str]
) -> _File | None:
    wanted = plan.refers_to("ReferencedStructureSetSequence") if plan else set()
    # What `locate` wrote into the folder is not the clinic's, unless its plan says so.
    sets = [e for e in sets if e.uid in wanted or recorded_dead_space_mm(e.data) is None]
    chosen = [each for each in sets if each.uid in wanted or not wanted]
    chosen = [each for each in chosen if each.path == named] or chosen
    if plan and sets and not chosen:
        raise InputError(
            f"{plan.path} was made on another structure set (RTSTRUCT) than {_listed(sets)}. "
            "Export the plan and its structure set together."
        )
    if plan and not sets and any(map(cites_contour, channels_of(plan.data))):
        raise InputError(
            f"The structure set (RTSTRUCT) that holds the needles of {plan.path} is missing. "
            "Export it into the same folder."
        )
    if len(chosen) > 1:
        raise InputError(
            f"{named} holds {len(chosen)} structure sets (RTSTRUCT), and no plan says which "
            f"counts: {_listed(chosen)}. Keep one, or give its file in place of the folder."
        )
    if len(sets) > 1:
        warnings.append("The folder holds another structure set (RTSTRUCT), which was passed over.")
    return chosen[0] if chosen else None


def _the_dose(doses: Sequence[_File], plan: _File) -> _File:
    own = [each for each in doses if each.refers_to("ReferencedRTPlanSequence") == {plan.uid}]
    own = own or [each for each in doses if not each.refers_to("ReferencedRTPlanSequence")]
    if not own:
        raise Unusable("the RTDOSE belongs to another plan" if doses else "there is no RTDOSE")
    grids = [each for each in own if "PixelData" in each.data] or own
    if len(grids) > 1:
        raise Unusable(f"there are {len(grids)} RTDOSE files for the one plan")
    return grids[0]


def _the_images(
    images: Sequence[_File],
    structures: _File | None,
    frame: str | None,
    folder: Path,
    warnings: list[str],
) -> _File:
    """One file of the series that the needles were drawn on."""
    if not images:
        raise InputError(f"{folder} holds no images. Export the ultrasound slices with the plan.")
    frames = structures.data.get("ReferencedFrameOfReferenceSequence", []) if structures else []
    cited = [
        series
        for item in frames
        for study in item.get("RTReferencedStudySequence", [])
        for series in study.get("RTReferencedSeriesSequence", [])
    ]
    by_series = defaultdict(list)
    for each in images:
        by_series[each.data.get("SeriesInstanceUID")].append(each)
    in_frame = {
        uid: stack
        for uid, stack in by_series.items()
        if frame in (None, frame_digest(stack[0].data.get("FrameOfReferenceUID")))
        and (len(stack) > 1 or int(stack[0].data.get("NumberOfFrames") or 1) > 1)
    }
    if not in_frame:
        raise InputError(
            f"{folder} holds no series of images in the frame of reference of its needles. "
            "Export the images that the plan was made on."
        )
    named = {series.get("SeriesInstanceUID") for series in cited}
    stacks = [stack for uid, stack in in_frame.items() if uid in named or not named]
    if not stacks:
        raise InputError(
            f"{folder} holds another series of images than the one that its structure set was "
            "drawn on. Export those images, or use `needletrace compare` for a later scan."
        )
    if len(stacks) > 1:
        raise InputError(
            f"{folder} holds {len(stacks)} series of images that fit the plan, such as "
            f"{_listed([stack[0] for stack in stacks])}. Keep the one that it was made on."
        )
    first = stacks[0][0]
    wanted = {
        str(image.get("ReferencedSOPInstanceUID"))
        for series in cited
        if series.get("SeriesInstanceUID") == first.data.get("SeriesInstanceUID")
        for image in series.get("ContourImageSequence", [])
    }
    beside = {each.uid for each in stacks[0] if each.path.parent == first.path.parent}
    if missing := max(len(wanted) - len(beside), 0):
        warnings.append(f"{missing} of the structure set's {len(wanted)} images are missing.")
    return first


def _check_belong_together(files: Sequence[_File], images: _File, volume: Volume) -> None:
    for file in files:
        for keyword, what in (
            ("PatientID", "patient"),
            ("FrameOfReferenceUID", "frame of reference"),
        ):
            own, theirs = file.data.get(keyword), images.data.get(keyword)
            if own and theirs and own != theirs:
                raise InputError(
                    f"{file.path} belongs to another {what} than the images. "
                    "Export the images, structure set, plan and dose together."
                )
    if volume.frame_of_reference is None:
        raise InputError(
            f"{images.path} does not say where its slices lie in the patient, so contours cannot "
            "be laid on them. Export the images from the planning system."
        )


def _listed(files: Sequence[_File]) -> str:
    return ", ".join(each.path.name for each in files[:5])
