"""A folder of images, in the order that a person would put them: 2.png before 10.png."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.io.files import visible_files
from needletrace.io.numbering import counts_of, in_order, last_number
from needletrace.io.readers import kind_of, open_file

_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"}


def open_image_folder(folder: Path, names: Sequence[str] = ()) -> Clip:
    """`names` is the order in which a stored result has the images."""
    files = visible_files(folder)
    images = [file for file in files if _is_image(file)]
    if len(files) == 1 and (only := open_file(files[0])).expected_frames != 1:
        return only
    if not images:
        raise InputError(f"{folder} holds no images. {_advice(folder, files)}")
    warnings = []
    if others := sorted(set(files) - set(images)):
        warnings.append(
            f"Left out {len(others)} file(s) with no image, such as a {others[0].suffix} file."
        )
    images, doubt = in_order(images)
    numbers, times_s = [*map(last_number, images)], None
    dicom = [open_file(file) for file in images if kind_of(file) == "dicom"]
    if len(dicom) == len(images):
        from needletrace.io.dicom.order import by_headers

        images, numbers, times_s, doubt = by_headers(images) or (images, numbers, None, doubt)
    spacings = {each.spacing_mm for each in dicom} | ({None} if len(dicom) < len(images) else set())
    if len(spacings) > 1:
        warnings.append("The images differ in pixel spacing, so none of it is used.")
    by_name = {file.name: file for file in images}
    if list(names) != list(by_name) and sorted(names) == sorted(by_name):
        images, numbers, times_s = [by_name[name] for name in names], [0], None
    counts = counts_of(numbers)

    def read_frames() -> Iterator[Frame]:
        for index, file in enumerate(images):
            yield replace(
                _only_frame(file), source=file.name, time_s=times_s[index] if times_s else None
            )

    return Clip(
        read_frames,
        spacings.pop() if len(spacings) == 1 else None,
        len(images),
        tuple(warnings),
        pixel_aspect=open_file(images[0]).pixel_aspect,
        counts=tuple(counts.tolist()) if counts[-1] >= len(images) else (),
        why_only_stills=doubt,
    )


def _is_image(file: Path) -> bool:
    """A damaged file with an image's name counts, so that it is reported and not skipped."""
    kind = kind_of(file)
    if kind == "dicom":
        from needletrace.io.dicom.clip import holds_images

        return holds_images(file)
    return kind == "picture" or file.suffix.lower() in {*_IMAGE_SUFFIXES, ".dcm"}


def _only_frame(file: Path) -> Frame:
    clip = open_file(file)
    if clip.expected_frames != 1:
        raise InputError(
            f"{file} is a recording of its own, not one image of {file.parent}. "
            f"Name it by itself, or give `needletrace batch` each file, as in {file.parent / '*'}."
        )
    return next(iter(clip))


def _advice(folder: Path, files: list[Path]) -> str:
    if files:
        return (
            f"Name one recording, such as {files[0]}, or give `needletrace batch` each file, "
            f"as in {folder / '*'}{files[0].suffix}."
        )
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    return f"Name the folder that does, perhaps {inner[0]}." if inner else "Check the path."
