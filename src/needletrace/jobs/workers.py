"""Runs tasks in several processes, so that one which crashes takes no other with it."""

import multiprocessing
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, far_end), daemon=True)
        self._process.start()
        far_end.close()

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()
        self.pipe.close()


def in_processes[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], processes: int
) -> Generator[tuple[Task, Result | None]]:
    """Each task with its result as it finishes, or with None if its process died."""
    waiting = list(reversed(tasks))
    busy: dict[Any, tuple[_Worker, Task]] = {}

    def hand_next_to(worker: _Worker) -> None:
        busy[worker.pipe] = worker, waiting.pop()
        worker.pipe.send(busy[worker.pipe][1])

    try:
        while waiting or busy:
            while waiting and len(busy) < processes:
                hand_next_to(_Worker(work))
            for pipe in wait(list(busy)):
                worker, task = busy[pipe]
                result = None
                with suppress(EOFError, ConnectionError):
                    result = worker.pipe.recv()
                if result is not None and waiting:
                    hand_next_to(worker)
                else:
                    busy.pop(pipe)[0].stop()
                yield task, result
    finally:
        for worker, _ in busy.values():
            worker.stop()


def _serve(work: Callable[[Any], Any], pipe: Connection) -> None:
    # Ctrl-C is the parent's to handle. Its request to stop unwinds the task, which tidies up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            pipe.send(work(pipe.recv()))
