"""Finding, downloading and loading the embedding model, once for the whole process."""

import hashlib
import tempfile
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.embedding.profiles import PinnedFile, Profile, profile_of
from lorebook.errors import ModelUnavailable
from lorebook.replacing import replace_file
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.embedding.embedder import Embedder

_RETRY_SECONDS = 600
_loaded: dict[tuple[str, Path], "Embedder"] = {}
_lock = threading.Lock()


def load_model(
    name: str, cache: Path, local_copy: Path | None = None, *, retry: bool = False, download: bool = True
) -> "Embedder":
    """The model, from `local_copy` or else from `cache`, into which it is downloaded when missing or broken.

    A failed download is remembered for a while, so that searches stay quick offline; `retry` tries at once.
    """
    profile = profile_of(name)
    key = (profile.name, local_copy or cache)
    with _lock:
        if key not in _loaded:
            if not can_run_models():
                raise ModelUnavailable(
                    "onnxruntime, which runs the model, is not installed, and the newest Pythons have no build of it; "
                    "install Lorebook again on Python 3.11, 3.12 or 3.13"
                )
            try:
                _loaded[key] = _open(profile, cache, local_copy, download=False)
            except Exception as error:  # onnxruntime and tokenizers raise plain exceptions.
                if local_copy:
                    cause = f"the model in {local_copy} cannot be loaded ({one_line(str(error), 160)})"
                    raise ModelUnavailable(f"{cause}; check the model_path setting") from error
                if not download:
                    raise ModelUnavailable(
                        f"the model {name} is missing or broken; `lorebook index` downloads it"
                    ) from error
                _loaded[key] = _download(profile, cache, retry=retry)
        return _loaded[key]


def can_run_models() -> bool:
    return find_spec("onnxruntime") is not None


def model_folder(name: str, cache: Path) -> Path:
    return cache / name.replace("/", "--")


def _open(profile: Profile, cache: Path, local_copy: Path | None, *, download: bool) -> "Embedder":
    from lorebook.embedding.embedder import FastembedModel, OnnxModel

    if not (release := profile.release):
        return FastembedModel(profile, cache, local_copy, download=download)
    folder = local_copy or model_folder(profile.name, cache)
    for file in (release.tokenizer, release.weights):
        if download:
            _fetch(profile.name, release.commit, file, folder)
        else:
            _check(file, folder)
    return OnnxModel(profile, release, folder, cache)


def _check(file: PinnedFile, folder: Path) -> None:
    """Other files would give other vectors, which would mix with the stored ones unnoticed."""
    with (folder / file.path).open("rb") as data:
        if file.path.endswith(".json"):  # A copy that git checked out on Windows is the same file.
            found = hashlib.sha256(data.read().replace(b"\r\n", b"\n"))
        else:
            found = hashlib.file_digest(data, "sha256")
    if found.hexdigest() != file.sha256:
        raise ValueError(f"{file.path} does not have the expected SHA-256, {file.sha256}")


def _fetch(name: str, commit: str, file: PinnedFile, folder: Path) -> None:
    """Download one file, and move it into `folder` only if its hash is right."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    revision = commit
    try:
        # One request without retries: offline, the download itself would keep trying for half a minute.
        get_hf_file_metadata(hf_hub_url(name, file.path, revision=commit), timeout=10)
    except HfHubHTTPError:
        revision = "main"  # Some mirrors serve nothing else. The hash shows whether it is the same file.
        get_hf_file_metadata(hf_hub_url(name, file.path, revision=revision), timeout=10)
    target = folder / file.path
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        hf_hub_download(name, file.path, revision=revision, local_dir=draft)
        _check(file, Path(draft))
        replace_file(Path(draft, file.path), target)


def _download(profile: Profile, cache: Path, *, retry: bool) -> "Embedder":
    name = profile.name
    failure = cache / f"{model_folder(name, cache).name}.failed"
    if not retry and failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_SECONDS:
        raise ModelUnavailable(failure.read_text("utf-8"))
    try:
        model = _open(profile, cache, None, download=True)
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
