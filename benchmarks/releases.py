"""Running this release and another one as processes, on the same projects."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.stores import Bench
from benchmarks.timing import timed

# It takes the cache that lends its vectors, so that no release embeds the same text again.
_INDEX = """
import json, shutil, sys
from pathlib import Path
from lorebook import Lorebook

lender, folders = json.load(sys.stdin)
for folder in folders:
    with Lorebook(folder) as book:
        cache = book.project.cache
        cache.mkdir(parents=True, exist_ok=True)
        for path in Path(lender, "indexes", cache.name).glob("*.vectors"):
            if not (cache / path.name).exists():
                shutil.copy(path, cache)
        book.index()
"""


@dataclass(frozen=True)
class Release:
    python: Path
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def command(self) -> str:
        return str(self.python.with_name("lorebook"))

    def index(self, folders: Sequence[Path]) -> None:
        self.script(_INDEX, folders[0], [os.environ["LOREBOOK_CACHE"], list(map(str, folders))])

    def script(self, source: str, folder: Path, given: object) -> str:
        """What a program prints that gets `given` as JSON."""
        return self.run(folder, [str(self.python), "-P", "-c", source], json.dumps(given))

    def time(self, folder: Path, arguments: Sequence[str], stdin: str = "") -> float:
        return timed(lambda: self.run(folder, [self.command, *arguments], stdin))

    def run(self, folder: Path, command: Sequence[str], stdin: str = "") -> str:
        environment = os.environ | self.environment
        done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True, env=environment)
        if done.returncode or "Traceback" in done.stderr:
            raise RuntimeError(done.stderr)
        return done.stdout


def releases(bench: Bench) -> list[Release]:
    """This one, and then the one that `--beside` names. That has a cache of its own, and compiles into it."""
    own = bench.work / "beside"
    environment = {"LOREBOOK_CACHE": str(own), "PYTHONPYCACHEPREFIX": str(own / "pyc"), "PYTHONDONTWRITEBYTECODE": ""}
    return [Release(Path(sys.executable)), *([Release(bench.beside, environment)] if bench.beside else [])]
