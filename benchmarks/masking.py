"""How much text masking changes, and how fast it is: `python -m benchmarks.masking [--show] PATH...`.

A path is a BEIR corpus (`.jsonl` or `.jsonl.gz`) or a git checkout. Whether a change was harmless is for a reader
to judge, so `--show` prints each one.
"""

import gzip
import json
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import click

from lorebook.text.secrets import find_secrets

_DOCS = {".md", ".mdx", ".rst", ".adoc", ".txt"}
_CODE = {
    ".py",
    ".js",
    ".jsx",
    ".ts",
    ".tsx",
    ".go",
    ".rs",
    ".java",
    ".kt",
    ".rb",
    ".php",
    ".c",
    ".h",
    ".cpp",
    ".cs",
    ".sh",
}


def rows(corpus: Path) -> Iterator[tuple[str, str]]:
    with (gzip.open if corpus.suffix == ".gz" else open)(corpus, "rt", encoding="utf-8") as lines:
        yield from ((row["_id"], f"{row['title']}\n{row['text']}") for row in map(json.loads, lines))


def files(checkout: Path, suffixes: set[str]) -> Iterator[tuple[str, str]]:
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=checkout, text=True).split("\0"):
        if Path(name).suffix in suffixes:
            with suppress(OSError, UnicodeDecodeError):
                yield name, (checkout / name).read_text(encoding="utf-8")


def measure(title: str, texts: Iterable[tuple[str, str]], show: bool) -> None:
    count = changed = lines = masks = size = 0
    seconds = 1e-9
    for name, text in texts:
        began = time.process_time()
        spans = find_secrets(text)
        seconds += time.process_time() - began
        count, lines, size = count + 1, lines + text.count("\n") + 1, size + len(text)
        changed, masks = changed + bool(spans), masks + len(spans)
        for start, end, _ in spans if show else ():
            shown = f"{text[max(start - 45, 0) : start]}«{text[start:end][:60]}»{text[end : end + 15]}"
            print(f"  {name[-30:]}: {shown!r}")
    speed = size / seconds / 1e6
    print(f"{title}: {changed:,} of {count:,} changed; {masks:,} masks in {lines:,} lines; {speed:.1f} MB/s")


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--show", is_flag=True, help="Print each masked value with the text around it.")
def main(paths: tuple[Path, ...], show: bool) -> None:
    for path in paths:
        if path.is_file():
            measure(f"{path.parent.name} rows", rows(path), show)
        else:
            measure(f"{path.name} documents", files(path, _DOCS), show)
            measure(f"{path.name} source files", files(path, _CODE), show)


if __name__ == "__main__":
    main()
