"""Finding, downloading and loading the embedding model, once for the whole process."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.errors import ModelUnavailable
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.text.embedder import Embedder

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_RETRY_SECONDS = 600
_loaded: dict[tuple[str, Path], "Embedder"] = {}
_lock = threading.Lock()


def load_model(
    name: str, cache: Path, local_copy: Path | None = None, *, retry: bool = False, download: bool = True
) -> "Embedder":
    """The model, from `local_copy` or else from `cache`, into which it is downloaded when missing or broken.

    A failed download is remembered for a while, so that searches stay quick offline; `retry` tries at once.
    """
    key = (name, local_copy or cache)
    with _lock:
        if key not in _loaded:
            try:
                _loaded[key] = _open(name, cache, local_copy, download=False)
            except Exception as error:  # onnxruntime and tokenizers raise plain exceptions.
                if local_copy:
                    cause = f"the model in {local_copy} cannot be loaded ({one_line(str(error), 160)})"
                    raise ModelUnavailable(f"{cause}; check the model_path setting") from error
                if not download:
                    raise ModelUnavailable(
                        f"the model {name} is missing or broken; `lorebook index` downloads it"
                    ) from error
                _loaded[key] = _download(name, cache, retry=retry)
        return _loaded[key]


def model_folder(name: str, cache: Path) -> Path:
    return cache / name.replace("/", "--")


def _open(name: str, cache: Path, local_copy: Path | None, *, download: bool) -> "Embedder":
    from lorebook.text.embedder import MODEL_FILE, TOKENIZER_FILE, FastembedModel, MiniLM

    if name != DEFAULT_MODEL:
        return FastembedModel(name, cache, local_copy, download=download)
    folder = local_copy or model_folder(name, cache)
    if download:
        for file in (TOKENIZER_FILE, MODEL_FILE):
            _fetch(name, file, folder)
    return MiniLM(folder)


def _fetch(name: str, file: str, folder: Path) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    # One request without retries: offline, the download itself would keep trying for half a minute.
    get_hf_file_metadata(hf_hub_url(name, file), timeout=10)
    hf_hub_download(name, file, local_dir=folder, force_download=(folder / file).exists())


def _download(name: str, cache: Path, *, retry: bool) -> "Embedder":
    failure = cache / f"{model_folder(name, cache).name}.failed"
    if not retry and failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_SECONDS:
        raise ModelUnavailable(failure.read_text("utf-8"))
    try:
        model = _open(name, cache, None, download=True)
    except Exception as error:
        message = (
            f"the model {name} could not be downloaded ({one_line(str(error.__cause__ or error), 160)}); "
            "run `lorebook index` to try again, or set LOREBOOK_MODEL_PATH to a local copy"
        )
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            failure.write_text(message, "utf-8")
        raise ModelUnavailable(message) from error
    failure.unlink(missing_ok=True)
    return model
