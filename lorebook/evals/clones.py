"""Finding the repository that a labelled question is about, and checking out its commit in the cache."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lorebook.evals.dataset import Place
from lorebook.store.files import short_digest
from lorebook.store.git import Checkout, head_commit, run_git

_WITHOUT_LFS = ("-cfilter.lfs.smudge=", "-cfilter.lfs.process=", "-cfilter.lfs.required=false")


@dataclass(frozen=True)
class Clones:
    """The user's clones are only read, and nothing is fetched."""

    project: Path
    repositories: Path | None
    """A folder of clones. Without one, every question is about the project's repository."""
    cache: Path

    def visit(self, places: Iterable[Place]) -> Iterator[tuple[Place, Path | None]]:
        """Each place with its folder, which holds until the next is asked for; None if no clone has the place."""
        by_clone: dict[Path | None, list[Place]] = {}
        for place in dict.fromkeys(places):
            by_clone.setdefault(self._clone_of(place), []).append(place)
        for clone, wanted in by_clone.items():
            times = {place: _time_of(clone, place.commit) for place in wanted} if clone else {}
            # Oldest first, so that little changes from one to the next.
            for place in sorted(wanted, key=lambda place: times.get(place) or 0):
                if clone is None or times[place] is None:
                    yield place, None
                else:
                    folder = self._check_out(clone, place.commit) / place.root
                    yield place, folder if folder.is_dir() and not folder.is_symlink() else None

    def _clone_of(self, place: Place) -> Path | None:
        if self.repositories and (name := place.repository):
            folders = (self.repositories / n for n in (name, name.replace("/", "+"), name.rpartition("/")[2]))
            return next((folder.resolve() for folder in folders if Checkout.at(folder)), None)
        if not place.commit:
            return self.project
        return checkout.root if (checkout := Checkout.around(self.project)) else None

    def _check_out(self, clone: Path, commit: str) -> Path:
        if not commit or (clone == self.project and head_commit(clone).startswith(commit)):
            return clone
        copy = self.cache / "evals" / f"{clone.name}-{short_digest(str(clone))}"
        if not Checkout.at(copy):
            copy.mkdir(parents=True, exist_ok=True)
            run_git(copy, "clone", "--quiet", "--shared", "--no-checkout", *_WITHOUT_LFS, "--", str(clone), ".")
        run_git(copy, "checkout", "--quiet", "--force", "--detach", commit)
        return copy


def _time_of(clone: Path, commit: str) -> int | None:
    """When a commit was made, if the clone has it."""
    if not commit:
        return 0
    seconds = run_git(clone, "log", "-1", "--format=%ct", commit, "--", ok=(0, 128)).strip()
    return int(seconds) if seconds else None
