"""A folder of images, in the order that a person would put them: 2.png before 10.png."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.formats.output import visible_files
from needletrace.formats.single_file import kind_of, open_single_file

_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"}


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that compares runs of digits as numbers, and letters without their case."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def open_image_folder(folder: Path) -> Clip:
    files = sorted(visible_files(folder), key=natural_order)
    images = [file for file in files if _is_image(file)]
    if len(files) == 1 and (only := open_single_file(files[0])).expected_frames != 1:
        return only
    if not images:
        raise InputError(f"{folder} holds no images. {_advice(folder, files)}")
    warnings = []
    if others := sorted(set(files) - set(images)):
        warnings.append(f"Left out {len(others)} file(s) with no image, such as {others[0].name}.")
    spacings = {
        open_single_file(file).spacing_mm if kind_of(file) == "dicom" else None for file in images
    }
    if len(spacings) > 1:
        warnings.append("The images differ in pixel spacing, so none of it is used.")

    def read_frames() -> Iterator[Frame]:
        return (replace(_only_frame(file), source=file.name) for file in images)

    spacing_mm = spacings.pop() if len(spacings) == 1 else None
    return Clip(read_frames, spacing_mm, len(images), tuple(warnings))


def _is_image(file: Path) -> bool:
    """A damaged file with an image's name counts, so that it is reported and not skipped."""
    kind = kind_of(file)
    if kind == "dicom":
        from needletrace.formats.dicom_clip import holds_images

        return holds_images(file)
    return kind == "picture" or file.suffix.lower() in {*_IMAGE_SUFFIXES, ".dcm"}


def _only_frame(file: Path) -> Frame:
    clip = open_single_file(file)
    if clip.expected_frames != 1:
        raise InputError(
            f"{file} is a recording of its own, not one image of {file.parent}. "
            "Track it by itself, or several with `needletrace batch`."
        )
    return next(iter(clip))


def _advice(folder: Path, files: list[Path]) -> str:
    if files:
        return f"Name one recording, such as {files[0]}, or use `needletrace batch` for several."
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    return f"Name the folder that does, perhaps {inner[0]}." if inner else "Check the path."
