"""Counting the fruit in a recording."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.video.reformatter import ColorTrc
from rich.console import Console
from rich.progress import Progress

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import GRADE_WORDS
from fleetlens_models.mango.counter import BeltCounter, CountedFruit
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.pictures import SUFFIXES, Picture

_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_NOT_A_VIDEO = "not a whole MP4, MOV, AVI or MKV video"
_WHITE = (255, 255, 255)
_COLOURS = {
    "A": (90, 220, 80),
    "B": (250, 190, 60),
    "C": (70, 70, 250),
    "D": (230, 120, 200),
    "E": (40, 180, 255),
}


class VideoError(FleetlensError):
    """A video cannot be read or written."""


class _Header(NamedTuple):
    seconds: float  # that it should play for, or 0 if it does not say
    slack: float  # by which a whole video may fall short of that
    is_hdr: bool


def count_video(path: Path, grader: MangoGrader, out: Path | None = None) -> Iterator[CountedFruit]:
    """Each fruit as it passes; `at` is seconds into the video. `out` gets a copy with the grades drawn on."""
    console = Console(stderr=True)
    counter = BeltCounter(grader, clock=None)
    tally: Counter[str] = Counter()
    with ExitStack() as stack:
        capture = _open(path)
        stack.callback(capture.release)
        rate = capture.get(cv2.CAP_PROP_FPS)
        rate = rate if 0 < rate < 1000 else 30.0
        header = _read_header(path, rate)
        if header.is_hdr:
            console.print(
                "This video is HDR. Its colours are converted, which can move a borderline fruit by a grade:"
                " record with HDR off if you can.",
                soft_wrap=True,
            )
        progress = stack.enter_context(
            Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
        )
        task = progress.add_task("Counting", total=header.seconds * rate or None)
        writer, frames, at = None, 0, -1 / rate
        while (read := capture.read())[0]:
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # phones record at an uneven rate
            frame, frames, at = read[1], frames + 1, stamp if stamp > at else at + 1 / rate
            passed = counter.feed(frame, at)
            tally.update(fruit.answer.label for fruit in passed)
            if out and not writer:
                writer = _create(out, path, rate, frame)
                stack.callback(writer.release)
            if writer:
                writer.write(_annotated(frame, counter, tally))
            progress.advance(task)
            yield from passed
        yield from counter.finish()
    if not frames:
        raise VideoError(f"{path}: no frame of this video can be read")
    for start, end in counter.take_gaps():
        console.print(
            f"From {start:.1f} s to {end:.1f} s the frames are too far apart to be sure of the count."
        )
    if at + 1 / rate < header.seconds - header.slack:
        raise VideoError(
            f"{path} is damaged: the count covers only its first {at:.1f} s of {header.seconds:.1f} s"
        )


def _read_header(path: Path, rate: float) -> _Header:
    """What OpenCV does not tell. Its count of frames includes those that a trim has hidden."""
    try:
        with av.open(str(path.resolve())) as container:
            stream = container.streams.video[0]
            is_hdr = stream.codec_context.color_trc in (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)
            if "mp4" in container.format.name and stream.duration and stream.time_base:
                return _Header(float(stream.duration * stream.time_base), 0.5 + 1 / rate, is_hdr)
            # An estimate, which may be the length of the sound.
            seconds = stream.frames / rate or (container.duration or 0) / av.time_base
            return _Header(seconds, 0.5 + seconds / 10, is_hdr)
    except av.FFmpegError as error:
        raise VideoError(f"{path}: {_NOT_A_VIDEO}") from error


def _open(path: Path) -> cv2.VideoCapture:
    if not path.is_file():
        raise VideoError(f"{path}: {'this is not a file' if path.exists() else 'no such file'}")
    if path.suffix.lower() in SUFFIXES:
        raise VideoError(f"{path} is a picture, not a video; use `fleetlens classify mango`")
    # Both libraries would print their own riddles before our message.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    # An absolute path cannot be mistaken for one of FFmpeg's network addresses.
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise VideoError(f"{path}: {_NOT_A_VIDEO}")
    return capture


def _create(out: Path, source: Path, rate: float, frame: Picture) -> cv2.VideoWriter:
    if out.suffix.lower() not in _CODECS:
        raise VideoError(f"{out}: end the name in {', '.join(_CODECS)}")
    if out.exists() and out.samefile(source):
        raise VideoError(f"{out} is the video being counted; name another file")
    out.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter.fourcc(*_CODECS[out.suffix.lower()])
    writer = cv2.VideoWriter(str(out.resolve()), cv2.CAP_FFMPEG, codec, rate, frame.shape[1::-1])
    if not writer.isOpened():
        raise VideoError(f"{out} cannot be written")
    return writer


def _annotated(frame: Picture, counter: BeltCounter, tally: Counter[str]) -> Picture:
    scale = max(frame.shape[:2]) / 640
    for track in counter.in_view:
        x, y, along, across, turn = track.last.oval
        colour = _COLOURS.get(track.label or "", _WHITE)
        cv2.ellipse(
            frame,
            ((x, y), (2.15 * along, 2.15 * across), math.degrees(turn)),
            colour,
            math.ceil(2 * scale),
            cv2.LINE_AA,
        )
        if track.label:
            _caption(frame, GRADE_WORDS[track.label], (x - 40 * scale, y + along + 20 * scale), scale, colour)
    grades = "   ".join(f"{label} {tally[label]}" for label in GRADE_WORDS)
    _caption(frame, f"{tally.total()} fruit     {grades}", (10 * scale, 22 * scale), scale, _WHITE)
    return frame


def _caption(
    frame: Picture, text: str, place: tuple[float, float], scale: float, colour: tuple[int, ...]
) -> None:
    x, y, pad = round(place[0]), round(place[1]), round(4 * scale)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale / 2, 1)
    cv2.rectangle(frame, (x - pad, y - height - pad), (x + width + pad, y + pad), (25, 25, 25), -1)
    cv2.putText(frame, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale / 2, colour, 1, cv2.LINE_AA)
