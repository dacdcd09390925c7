"""Past conversations: how soon they can be searched, and whether a commit's subject finds the one behind it.

Run `python -m benchmarks.conversations CLONE` on a clone of github.com/entireio/cli. Its branch
`entire/checkpoints/v1` has a copy of a Claude Code transcript for each commit that names one in a trailer.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from lorebook import Lorebook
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
    """No client's real folder is read, and conversations are the only source."""
    (work / name / "home").mkdir(exist_ok=True)
    (work / name / "home/config.yaml").write_text("code: false\ndocuments: false\ngit_log: false\n")
    os.environ.update(dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), str(work / name)))
    os.environ.update(LOREBOOK_HOME=str(work / name / "home"), LOREBOOK_CACHE=str(work / name / "cache"))


def speed(work: Path) -> None:
    for name in ("home", "cache"):
        shutil.rmtree(work / "copies" / name, ignore_errors=True)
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
    with Lorebook(work / "project") as book:
        book.sources.follow_conversations()
    size = sum(path.stat().st_size for path in files)
    print(f"{len(files)} transcripts, {size / 1e6:.0f} MB; a bare JSON parse takes {bare:.1f} s of CPU")
    command = [sys.executable, "-m", "lorebook", "--project", work / "project", "--json", "search", "shadow branch"]
    for name in ("first", "second"):
        with subprocess.Popen(
            command, env=os.environ | {"LOREBOOK_OFF": ",".join(KEYWORD_ONLY)}, stdout=subprocess.PIPE
        ) as search:
            assert search.stdout and b'"conversation"' in search.stdout.read()
            used = os.wait4(search.pid, 0)[2]
        seconds, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"the {name} keyword search: {seconds:.1f} s of CPU ({seconds / bare:.1f} times that), {peak:.0f} MB")


def labelled_subjects(clone: Path, work: Path) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For each subject on the main branch that has a transcript: its sessions, and the files that it changed."""
    known = json.loads((work / "sessions.json").read_text())
    shown = "--format=%x00%s%x00%(trailers:key=Entire-Checkpoint,valueonly)%x00"
    parts = iter(git(clone, "log", "main", "--no-merges", "--name-only", shown).decode().split("\0")[1:])
    sessions, files = defaultdict(set), defaultdict(set)
    for subject, checkpoints, names in zip(parts, parts, parts, strict=True):
        for session in (session for checkpoint in checkpoints.split() for session in known.get(checkpoint, ())):
            sessions[subject].add(session)
            files[subject].update(names.split())
    return sessions, files


def commit_commands(transcript: Path) -> str:
    """The lines in which the agent calls `git commit`."""
    with transcript.open("rb") as file:
        return b"".join(line for line in file if b'"name":"Bash"' in line and b"git commit" in line).decode()


def finding(clone: Path, work: Path, vectors: bool) -> None:
    use(work, "sessions")
    wanted, changed = labelled_subjects(clone, work)
    with Lorebook(work / "project", off=() if vectors else KEYWORD_ONLY) as book:
        book.sources.follow_conversations()
        book.index() if vectors else book.sources.add([])
        archive = Archive(book.project.folders, book.project.key)
        kept = {name: archive.load(name) for name in archive.names()}
        paths = {name: Path(conversation.transcript) for name, conversation in kept.items()}
        found = {
            subject: any(paths[hit.entry.path].stem in sessions for hit in book.search(subject, 3))
            for subject, sessions in wanted.items()
        }
    text = "\n".join(message.text for conversation in kept.values() for message in conversation.messages).lower()
    edited = {paths[name].stem: {f for m in kept[name].messages for f in m.files} for name in kept}
    commands = {path.stem: commit_commands(path) for path in paths.values()}
    by_agent = [s for s in wanted if any(json.dumps(s, ensure_ascii=False)[1:-1] in commands[k] for k in wanted[s])]
    groups = {
        "all": list(wanted),
        "the conversation edited one of its files": [
            s for s in wanted if any(changed[s] & edited[k] for k in wanted[s])
        ],
        "the agent made the commit": by_agent,
        "the agent made it, and no message quotes the subject": [s for s in by_agent if s.lower() not in text],
    }
    print(f"{len(kept)} conversations {'with vectors' if vectors else 'by keyword'}; found in the first three hits:")
    for name, subjects in groups.items():
        right = sum(found[subject] for subject in subjects)
        print(f"  {right / len(subjects):6.1%} {right:4} of {len(subjects):<4} {name}")


@click.command()
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=click.Path(path_type=Path), default=".bench/conversations", help="Kept between runs.")
@click.option("--only", type=click.Choice(["speed", "keyword", "vectors"]), multiple=True, help="Run only these.")
def main(clone: Path, work: Path, only: tuple[str, ...]) -> None:
    """Measure on the transcripts in CLONE."""
    from lorebook.embedding import DEFAULT_MODEL
    from lorebook.embedding.models import model_folder

    if (model := model_folder(DEFAULT_MODEL, Folders.default().models)).is_dir():
        os.environ.setdefault("LOREBOOK_MODEL_PATH", str(model))
    if not ((work := work.resolve()) / "sessions.json").exists():
        lay_out(clone.resolve(), work)
    for part in only or ("speed", "keyword", "vectors"):
        speed(work) if part == "speed" else finding(clone, work, vectors=part == "vectors")


if __name__ == "__main__":
    main()
