"""Writes H.264 that any player opens, through PyAV."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import cv2

from needletrace.core.arrays import Pixels

_TICKS_A_SECOND = 90_000


def write_h264(path: Path, pictures: Iterable[Pixels], times_s: Sequence[float]) -> None:
    """BGR pictures, each at its own time. All are fitted into the size of the first."""
    import av

    mean_rate = (len(times_s) - 1) / times_s[-1] if times_s[-1] > 0 else 30
    with path.open("wb") as stream, av.open(stream, "w", "mp4") as file:
        video, last_tick = None, -1
        for picture, time_s in zip(pictures, times_s, strict=True):
            if video is None:
                rows, columns = (side + side % 2 for side in picture.shape[:2])
                options = {"crf": "18", "preset": "veryfast"}
                rate, tick = (
                    Fraction(mean_rate).limit_denominator(1001),
                    Fraction(1, _TICKS_A_SECOND),
                )
                video = file.add_stream(
                    "h264", rate, options, width=columns, height=rows, time_base=tick
                )
            if (shrink := min(rows / picture.shape[0], columns / picture.shape[1])) < 1:
                picture = cv2.resize(
                    picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
                )
            spare = rows - picture.shape[0], columns - picture.shape[1]
            picture = cv2.copyMakeBorder(picture, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT)
            frame = av.VideoFrame.from_ndarray(picture.astype("uint8", copy=False), "bgr24")
            last_tick = max(round(time_s * _TICKS_A_SECOND), last_tick + 1)
            frame.pts, frame.time_base = last_tick, tick
            file.mux(video.encode(frame))
        file.mux(video.encode() if video else [])
