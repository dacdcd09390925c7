"""A copy of a model's weights in the form in which onnxruntime computes with them.

It is mapped from the cache and not read, so all processes share one copy in memory, and it opens in a quarter of the
time. It gives the same vectors to the bit. Weights that were packed for another processor are ignored by onnxruntime.
"""

import os
import platform
from contextlib import suppress
from pathlib import Path

from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions, __version__

_GRAPH, _WEIGHTS, _SEAL = "graph", "weights", "seal"
_PROVIDERS = ["CPUExecutionProvider"]


def open_session(original: Path, sha256: str, cache: Path) -> InferenceSession:
    folder = cache / "prepared" / f"{sha256[:16]}-{__version__}-{platform.machine()}"
    with suppress(Exception):  # Where the cache is full or read-only, onnxruntime raises plain exceptions.
        if not _is_whole(folder):
            _prepare(original, folder)
        options = _options()
        options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL  # That has been done.
        return InferenceSession(folder / _GRAPH, options, _PROVIDERS)
    return InferenceSession(original, _options(), _PROVIDERS)


def _options() -> SessionOptions:
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Texts are spread over threads instead, which scales better.
    options.enable_mem_pattern = False  # It would keep a plan for every length of text.
    options.log_severity_level = 4
    return options


def _prepare(original: Path, folder: Path) -> None:
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock", timeout=10, poll_interval=0.01):
        if _is_whole(folder):
            return
        for name in (_SEAL, _GRAPH, _WEIGHTS):
            (folder / name).unlink(missing_ok=True)  # A file that a process has mapped must not be written over.
        options = _options()
        options.optimized_model_filepath = str(folder / _GRAPH)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", _WEIGHTS)
        options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
        InferenceSession(original, options, _PROVIDERS)
        for name in (_GRAPH, _WEIGHTS):
            with (folder / name).open("r+b") as file:
                os.fsync(file.fileno())
        (folder / _SEAL).write_bytes(_seal(folder))


def _is_whole(folder: Path) -> bool:
    """Whether the files were written to the end, and have not been touched since."""
    try:
        return (folder / _SEAL).read_bytes() == _seal(folder)
    except FileNotFoundError:
        return False


def _seal(folder: Path) -> bytes:
    files = ((folder / name).stat() for name in (_GRAPH, _WEIGHTS))
    return repr([(file.st_size, file.st_mtime_ns) for file in files]).encode()
