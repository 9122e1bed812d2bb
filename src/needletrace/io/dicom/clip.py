"""Single- and multi-frame DICOM images, decoded one frame at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, as_pixel_options, get_decoder

from needletrace.core.arrays import Array, Pixels
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import check_size, inverted
from needletrace.io.dicom.calibration import frame_times_s, pixel_aspect, tissue_regions
from needletrace.io.jpeg import check_jpeg
from needletrace.io.recordings.video import video_frames

B_MODE = "TISSUE_INTENSITY"
_ITEM_HEADER_BYTES = 8
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"


def holds_images(path: Path) -> bool:
    """False for a plan, a dose, a report or a DICOMDIR. True for an image, even a cut-off one."""
    with reading_dicom(path), path.open("rb") as stream:
        return _is_image_class(read_header(stream))


def open_dicom_clip(path: Path) -> Clip:
    notes: list[str] = []
    with reading_dicom(path), path.open("rb") as stream:
        header = read_header(stream)
        if not _is_image_class(header):
            raise InputError(
                f"{path} is a DICOM file without images ({_sop_class(header).name}). "
                "Give an ultrasound image or cine loop."
            )
        check_size(header.Columns, header.Rows, path)
        _check_decodable(header, path)
        count = int(header.get("NumberOfFrames") or 1)
        _check_whole(header, count, stream, path)
        regions = tissue_regions(header, notes)
        times_s, aspect = frame_times_s(header, count), pixel_aspect(header)
        if other := {data_type(header, frame) for frame in range(count)} - {B_MODE}:
            raise InputError(
                f"{path} has frames of the DataType {min(other)}. Export B-mode alone."
            )

    def read_frames() -> Iterator[Frame]:
        pictures = decoded_frames(path)
        for index in range(count):
            with reading_dicom(path):
                pixels = next(pictures)
            yield Frame(pixels, times_s[index] if times_s else None)

    spacings = {region.spacing_mm for region in regions}
    spacing_mm, several = spacings.pop() if len(spacings) == 1 else None, len(regions) > 1
    return Clip(
        read_frames, spacing_mm, count, tuple(notes), aspect, regions=tuple(regions) * several
    )


def decoded_frames(path: Path) -> Iterator[Array]:
    """Each frame as grey or RGB, brightest where the echo is strongest."""
    with path.open("rb") as stream:
        header = read_header(stream)
        syntax = header.file_meta.TransferSyntaxUID
        if syntax in uid.MPEGTransferSyntaxes:
            _enter_pixels(stream, syntax)
            _, *fragments = generate_fragments(stream)
            yield from (frame.pixels for frame in video_frames(path, b"".join(fragments)))
            return
        options = as_pixel_options(header, raw=True)
        if syntax == uid.JPEGBaseline8Bit:
            start = stream.tell()
            _enter_pixels(stream, syntax)
            for jpeg in generate_frames(stream, number_of_frames=options["number_of_frames"]):
                check_jpeg(jpeg, path)
            stream.seek(start)
        if syntax.is_deflated:
            source: Dataset | BinaryIO = pydicom.dcmread(path)
        else:
            source = stream
            options |= {"pixel_keyword": "PixelData", "pixel_vr": _enter_pixels(stream, syntax)}
        palette = _palette(header) if header.PhotometricInterpretation == "PALETTE COLOR" else None
        decoder = get_decoder(syntax)
        # GDCM is the last resort, as it is slow and prints its complaints itself.
        plugins = [name for name in decoder.available_plugins if name != "gdcm"]
        options["decoding_plugin"] = plugins[0] if plugins else ""
        for pixels, properties in decoder.iter_array(source, **options):
            colours = properties["photometric_interpretation"]
            if palette is not None:
                yield palette.take(pixels, axis=0)
            elif colours in ("YBR_FULL", "YBR_FULL_422"):
                yield pixels[..., 0]
            else:
                yield _as_shown(pixels, header) if pixels.ndim == 2 else pixels


def data_type(header: Dataset, frame: int) -> str:
    items = frame_items(header, frame, "ImageDataTypeSequence")
    return str(next((item.DataType for item in items if item.get("DataType")), B_MODE))


def frame_items(header: Dataset, frame: int, group: str) -> list[Dataset]:
    """A functional group's items: the frame's own, and then the shared ones."""
    holders = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]
    return [item for holder in holders for item in holder.get(group, [])]


def _as_shown(stored: Pixels, header: Dataset) -> Pixels:
    """A window is passed over, as it only narrows what a screen shows."""
    values = apply_modality_lut(stored, header) if "ModalityLUTSequence" in header else stored
    # The standard has INVERSE restate MONOCHROME1, so the two together invert once.
    is_inverse = (
        header.PhotometricInterpretation == "MONOCHROME1"
        or header.get("PresentationLUTShape") == "INVERSE"
    )
    if is_inverse != (float(header.get("RescaleSlope") or 1) < 0):
        values = inverted(values, header.BitsStored if values is stored else 0)
    if isinstance(first := header.get("PixelPaddingValue"), int):
        last = header.get("PixelPaddingRangeLimit", first)
        low, high = sorted(np.array([first, last]).astype(stored.dtype))
        is_padding = (stored >= low) & (stored <= high)
        if low or high or values is not stored:
            values = np.where(is_padding, values[~is_padding].min(initial=values.max()), values)
    return values


@contextmanager
def reading_dicom(path: Path, *passing: type[Exception]) -> Iterator[None]:
    """pydicom meets a broken file with almost any error, and its words may quote the header."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, PermissionError:
        raise
    except passing:
        raise
    except Exception as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is a cut-off or damaged DICOM file. Copy or export it again.")


def read_header(stream: BinaryIO) -> Dataset:
    """Leaves the stream at the start of the pixel data element."""
    header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    if "TransferSyntaxUID" not in header.file_meta:
        is_implicit = header.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header


def _sop_class(header: Dataset) -> uid.UID:
    return uid.UID(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID", ""))


def _is_image_class(header: Dataset) -> bool:
    name = _sop_class(header).name
    return not name or "Image" in name or ("Rows" in header and "Dose" not in name)


def _check_decodable(header: Dataset, path: Path) -> None:
    syntax = header.file_meta.TransferSyntaxUID
    try:
        if syntax in uid.MPEGTransferSyntaxes or get_decoder(syntax).is_available:
            return
    except NotImplementedError:
        pass
    raise InputError(
        f"{path} is compressed as {syntax.name}, which cannot be read. "
        "Export it uncompressed, as JPEG or as a video file."
    )


def _enter_pixels(stream: BinaryIO, syntax: uid.UID) -> str:
    """Step over the pixel data element's tag and length, and give its value representation."""
    start = stream.read(8 if syntax.is_implicit_VR else 12)
    return "OW" if syntax.is_implicit_VR else start[4:6].decode()


def _check_whole(header: Dataset, count: int, stream: BinaryIO, path: Path) -> None:
    """Refuse now a file that cannot hold the frames it claims, rather than after tracking them."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax.is_deflated:
        return
    _enter_pixels(stream, syntax)
    if not syntax.is_encapsulated:
        samples = 2 if header.PhotometricInterpretation.endswith("422") else header.SamplesPerPixel
        needed_bits = count * header.Rows * header.Columns * samples * header.BitsAllocated
        is_whole = needed_bits <= 8 * (path.stat().st_size - stream.tell())
    else:
        items = 0
        while (item := stream.read(_ITEM_HEADER_BYTES))[:4] == b"\xfe\xff\x00\xe0":
            stream.seek(int.from_bytes(item[4:], "little"), 1)
            items += 1
        # The first item is a table of offsets. A video may be a single fragment.
        fragments_needed = 1 if syntax in uid.MPEGTransferSyntaxes else count
        is_whole = item[:4] == _END_OF_FRAGMENTS and items > fragments_needed
    if count < 1 or not is_whole:
        raise _damaged(path)


def _palette(header: Dataset) -> Array:
    """8-bit RGB for every stored value."""
    if not header.file_meta.TransferSyntaxUID.is_little_endian:
        # pydicom reads a plain table as little endian, whatever the file's order.
        for colour in ("Red", "Green", "Blue"):
            if table := header.get(keyword := f"{colour}PaletteColorLookupTableData"):
                setattr(header, keyword, np.frombuffer(table, np.uint16).byteswap().tobytes())
    values = np.arange(2**16 if header.BitsAllocated > 8 else 2**8, dtype=np.uint16)
    colours = apply_color_lut(values, header)[:, :3]
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
