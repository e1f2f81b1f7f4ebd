"""A model's answers about picture files, on every core and in the files' order."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from fleetlens_core.batching import batched
from fleetlens_core.vocabulary import UNSURE, Task
from fleetlens_models.pictures import ENOUGH_PIXELS, PictureError, read_picture

if TYPE_CHECKING:
    from fleetlens_models.mango.grader import MangoAnswer
    from fleetlens_models.spiral.classifier import CoilAnswer

    Answer = CoilAnswer | MangoAnswer

_CROP_PIXELS = 200  # a side: the coil classifier samples no finer than this
_MOST_WORKERS = 8
_MOST_IN_A_SHARE = 64


def answerer(task: Task, model: Path | None) -> "Callable[[Path], Answer]":
    """Each file is first decoded small, and larger only if that is not enough."""
    if task == "mango":
        from fleetlens_models.mango.grader import MangoGrader

        return MangoGrader(model).grade_file
    from fleetlens_models.spiral.aim import Aim, is_crop
    from fleetlens_models.spiral.classifier import CoilClassifier

    classifier = CoilClassifier(model)
    aim = Aim(classifier)

    def classify_file(path: Path) -> "CoilAnswer":
        small = read_picture(path, _CROP_PIXELS)
        if is_crop(small) and (answer := classifier.classify(small)).label != UNSURE:
            return answer
        return aim.classify(read_picture(path, ENOUGH_PIXELS))

    return classify_file


def answer_all(task: Task, model: Path | None, files: Sequence[Path]) -> "Iterator[Answer | PictureError]":
    """For a process that does nothing else: it may fork, since threads would queue for the interpreter."""
    cv2.setNumThreads(1)
    _kept_answerer(task, model)  # a faulty model is refused here, once
    workers = min(_cores(), _MOST_WORKERS, len(files) // 2)
    if workers < 2:
        for file in files:
            yield from _answer_share(task, model, [file])
        return
    from concurrent.futures import Future, ProcessPoolExecutor

    size = min(len(files) // (8 * workers) + 1, _MOST_IN_A_SHARE)
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    waiting: deque[Future[list[Answer | PictureError]]] = deque()
    try:
        for share in batched(files, size):
            waiting.append(pool.submit(_answer_share, task, model, share))
            if len(waiting) > 3 * workers:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


_kept_answerer = cache(answerer)


def _answer_share(task: Task, model: Path | None, files: Sequence[Path]) -> "list[Answer | PictureError]":
    answer = _kept_answerer(task, model)
    results: list[Answer | PictureError] = []
    for file in files:
        try:
            results.append(answer(file))
        except PictureError as error:
            results.append(error)
    return results


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle, and a worker ends with its parent, however that ends."""
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
