"""Past conversations: how soon they can be searched, and whether a commit's subject finds the one behind it.

Run `python -m benchmarks.conversations CLONE` on a clone of github.com/entireio/cli. Its branch
`entire/checkpoints/v1` has a copy of a Claude Code transcript for each commit that names one in a trailer.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from lorebook import Lorebook
from lorebook.model.filter import Filter
from lorebook.sources.conversations.archive import Archive
from lorebook.store.project import Folders

BRANCH = "entire/checkpoints/v1"
KEYWORD_ONLY = ("vector", "rescore")


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True).stdout


def transcripts(clone: Path) -> Iterator[tuple[str, bytes]]:
    """Each checkpoint's id with a transcript. One that the clone lacks is passed over."""
    for name in git(clone, "ls-tree", "-r", "--name-only", BRANCH).decode().splitlines():
        if name.endswith("/full.jsonl") and (data := git(clone, "show", f"{BRANCH}:{name}")):
            yield "".join(name.split("/")[:2]), data


def lay_out(clone: Path, work: Path) -> None:
    """Put the transcripts where Claude Code would, as if held in `work/project`.

    `copies` gets every file. `sessions` gets the longest copy of each session, as a user's own folder has it.
    """
    project, sessions, sizes = work / "project", defaultdict(list), defaultdict(int)
    subprocess.run(["git", "clone", "-q", "--shared", "--branch", "main", clone, project], check=True)
    copies, whole = (work / name / "projects" / re.sub(r"\W|_", "-", str(project)) for name in ("copies", "sessions"))
    for folder in (copies, whole):
        folder.mkdir(parents=True)
    for number, (checkpoint, data) in enumerate(transcripts(clone)):
        if folder := re.search(rb'"cwd": ?"([^"]+)"', data):
            data = data.replace(folder[1], bytes(project))
        (copies / f"{number}.jsonl").write_bytes(data)
        if folder and (named := re.findall(rb'"sessionId": ?"([\w-]+)"', data)):
            sessions[checkpoint].append(session := named[-1].decode())
            if len(data) > sizes[session]:
                sizes[session] = len(data)
                (whole / f"{session}.jsonl").write_bytes(data)
    (work / "sessions.json").write_text(json.dumps(sessions))


def use(work: Path, name: str) -> None:
    """No client's real folder is read."""
    os.environ.update(dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), str(work / name)))
    os.environ.update(LOREBOOK_HOME=str(work / name / "home"), LOREBOOK_CACHE=str(work / name / "cache"))


def speed(work: Path) -> None:
    use(work, "copies")
    files, start = list((work / "copies").glob("projects/*/*.jsonl")), time.process_time()
    for path in files:
        with path.open("rb") as file:
            for line in file:
                try:
                    json.loads(line)
                except ValueError:
                    continue
    bare = time.process_time() - start
    for name in ("home", "cache"):
        shutil.rmtree(work / "copies" / name, ignore_errors=True)
    (work / "copies/home").mkdir()
    (work / "copies/home/config.yaml").write_text("code: false\ndocuments: false\ngit_log: false\n")
    with Lorebook(work / "project") as book:
        book.sources.follow_conversations()
    size = sum(path.stat().st_size for path in files)
    print(f"{len(files)} transcripts, {size / 1e6:.0f} MB; a bare JSON parse takes {bare:.1f} s of CPU")
    command = [sys.executable, "-m", "lorebook", "--project", work / "project", "--json", "search", "shadow branch"]
    for name in ("first", "second"):
        with subprocess.Popen(command, env=os.environ | {"LOREBOOK_OFF": ",".join(KEYWORD_ONLY)}, stdout=-1) as search:
            assert search.stdout and b'"conversation"' in search.stdout.read()
            used: resource.struct_rusage = os.wait4(search.pid, 0)[2]
        seconds, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"the {name} keyword search: {seconds:.1f} s of CPU ({seconds / bare:.1f} times that), {peak:.0f} MB")


def finding(clone: Path, work: Path, vectors: bool) -> None:
    use(work, "sessions")
    sessions = json.loads((work / "sessions.json").read_text())
    log = git(clone, "log", "main", "--no-merges", "--format=%s%x00%(trailers:key=Entire-Checkpoint,valueonly)%x00")
    parts = iter(log.decode().split("\0"))
    wanted: dict[str, set[str]] = defaultdict(set)
    for subject, checkpoints in zip(parts, parts, strict=False):
        for session in (session for checkpoint in checkpoints.split() for session in sessions.get(checkpoint, ())):
            wanted[subject.strip()].add(session)
    (work / "sessions/home").mkdir(exist_ok=True)
    (work / "sessions/home/config.yaml").write_text("code: false\ndocuments: false\ngit_log: false\n")
    with Lorebook(work / "project", off=() if vectors else KEYWORD_ONLY) as book:
        book.sources.follow_conversations()
        book.index() if vectors else book.sources.add([])
        archive = Archive(book.project.folders, book.project.key)
        session_of = {name: Path(archive.load(name).transcript).stem for name in archive.names()}
        with book.views.open() as view:
            text = "\n".join(entry.body for entry in view.index.entries(Filter(kinds=["conversation"]))).lower()
        found = {
            subject: any(session_of[hit.entry.path] in right for hit in book.search(subject, 3, kinds=["conversation"]))
            for subject, right in wanted.items()
        }
    print(f"{len(session_of)} conversations, searched {'with vectors' if vectors else 'by keyword'}")
    unquoted = [hit for subject, hit in found.items() if subject.lower() not in text]
    for name, hits in (("all subjects", list(found.values())), ("those that no passage quotes", unquoted)):
        print(f"in the first three hits, of {name}: {sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.1%}")


@click.command()
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=click.Path(path_type=Path), default=".bench/conversations", help="Kept between runs.")
@click.option("--only", type=click.Choice(["speed", "keyword", "vectors"]), multiple=True, help="Run only these.")
def main(clone: Path, work: Path, only: tuple[str, ...]) -> None:
    """Measure on the transcripts in CLONE."""
    from lorebook.embedding.models import model_folder
    from lorebook.embedding.profiles import DEFAULT_MODEL

    if (model := model_folder(DEFAULT_MODEL, Folders.default().models)).is_dir():
        os.environ.setdefault("LOREBOOK_MODEL_PATH", str(model))
    if not ((work := work.resolve()) / "sessions.json").exists():
        lay_out(clone.resolve(), work)
    for part in only or ("speed", "keyword", "vectors"):
        speed(work) if part == "speed" else finding(clone, work, vectors=part == "vectors")


if __name__ == "__main__":
    main()
