"""Work spread over the processor's cores, in processes that never outlast their caller.

`multiprocessing` will not do: it runs the caller's main module again, and imports from the working directory, which
may be a stranger's clone.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

J = TypeVar("J")
T = TypeVar("T")
_WORKERS = min(4, os.cpu_count() or 1)  # One caller cannot take in the results of more.
_WORTH_STARTING = 6
_AHEAD = 32
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def spread(work: Callable[[J], T], jobs: Sequence[J]) -> Generator[T, None, None]:
    """Like `map`, for jobs of about a twentieth of a second. The work, the jobs and the results are pickled.

    A job that fails in a worker is done again here, where it raises as it would have.
    """
    if len(jobs) < _WORTH_STARTING or _WORKERS == 1:
        yield from map(work, jobs)
        return
    idle: SimpleQueue[Worker] = SimpleQueue()

    def ask(job: J) -> bytes:
        worker = idle.get()
        try:
            return worker.ask(work, job)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        with suppress(OSError):
            for _ in range(_WORKERS):
                idle.put(stack.enter_context(closing(Worker())))
        if idle.empty():
            yield from map(work, jobs)
            return
        threads = ThreadPoolExecutor(idle.qsize())
        stack.callback(threads.shutdown, cancel_futures=True)
        coming = (threads.submit(ask, job) for job in jobs)
        asked = deque(islice(coming, _AHEAD))
        for job in jobs:
            answer = asked.popleft().result()
            asked.extend(islice(coming, 1))
            yield pickle.loads(answer) if answer else work(job)


class Worker:
    """A process that does one job at a time. A job that raises ends it."""

    def __init__(self) -> None:
        command, pipe = [sys.executable, "-P", "-c", _PROGRAM, *filter(None, sys.path)], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def ask(self, work: Callable[[J], object], job: J) -> bytes:
        """The pickled result, or nothing if the worker has ended."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps((work, job)))
            self._process.stdin.flush()
            return bytes(pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError, RecursionError):
            self.kill()
            return b""

    def kill(self) -> None:
        """Unlike `close`, this may be called while another thread asks."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.communicate()


def serve() -> None:
    """A worker's life. It ends with an error when its input does, and so never outlasts the caller."""
    gc.set_threshold(100_000)  # Parsing makes many objects and hardly any cycles.
    while True:
        work, job = pickle.load(sys.stdin.buffer)
        pickle.dump(pickle.dumps(work(job)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
