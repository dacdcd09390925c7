"""Work spread over the processor's cores, in processes that last as long as the work.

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
from contextlib import ExitStack, suppress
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
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(job: J) -> bytes:
        worker = idle.get()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(pickle.dumps((work, job)))
            worker.stdin.flush()
            return bytes(pickle.load(worker.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            worker.kill()
            return b""
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        with suppress(OSError):
            for _ in range(_WORKERS):
                idle.put(_start(stack))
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


def _start(stack: ExitStack) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-c", _PROGRAM, *filter(None, sys.path)]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    stack.callback(worker.communicate)
    stack.callback(worker.kill)
    return worker


def serve() -> None:
    """A worker's life. It ends with an error when its input does, and so never outlasts the caller."""
    gc.set_threshold(100_000)  # Parsing makes many objects and hardly any cycles.
    while True:
        work, job = pickle.load(sys.stdin.buffer)
        pickle.dump(pickle.dumps(work(job)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
