"""The `Lorebook` that a set's queries are put to: one kept for its corpus, or the user's project."""

from dataclasses import dataclass
from pathlib import Path

from lorebook.book import Lorebook
from lorebook.errors import StoreError
from lorebook.evals.dataset import Dataset
from lorebook.model.values import AnyPath, Names
from lorebook.store.files import replace_text, short_digest
from lorebook.store.project import CONFIG, STORE, Folders
from lorebook.store.settings import USER_KEYS, edited_config, read_config


@dataclass(frozen=True)
class Setup:
    """Arguments for `Lorebook`. `project` and `home` matter only to sets without a corpus."""

    project: AnyPath | None = None
    home: bool = False
    off: Names = None
    model: str | None = None

    def open(self, dataset: Dataset) -> Lorebook:
        if dataset.corpus:
            return self.open_for(dataset.corpus)
        store = dataset.folder.resolve().parent
        project = self.project or (store.parent if store.name == STORE else None)
        return Lorebook(project, home=self.home, off=self.off, model=self.model)

    def open_for(self, corpus: Path) -> Lorebook:
        return Lorebook(home=True, folders=_folders_for(corpus), off=self.off, model=self.model)


def _folders_for(corpus: Path) -> Folders:
    """An empty store in the cache, which has only the model in common with the user's.

    It is the same one on every run, so the corpus is embedded once.
    """
    user = Folders.default()
    home = user.cache / "evals" / short_digest(str(corpus.resolve()))
    settings = read_config(user.home / CONFIG, USER_KEYS)
    model = {key: str(settings[key]) if key in settings else None for key in ("model", "model_path")}
    try:
        replace_text(home / CONFIG, edited_config(home / CONFIG, model))
    except OSError as error:
        cause = f"cannot write in {user.cache} ({error.strerror})"
        raise StoreError(f"{cause}; set LOREBOOK_CACHE to a writable folder") from error
    return Folders(home, user.cache)
