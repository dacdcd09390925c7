"""The files that import a subject or use its names. Both are matched by their text, without resolving types."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.about.subject import Subject
from lorebook.errors import InvalidInput
from lorebook.graph.repository import module_name
from lorebook.index.interface import Reader
from lorebook.limits import CODE_BYTES
from lorebook.model.entry import CARD, IMPORT_TOPIC, NAME_TOPIC, Entry
from lorebook.model.filter import Filter
from lorebook.store.files import read_text
from lorebook.text.code import Symbol
from lorebook.text.file_rules import is_side_path, is_source_path, is_test_path
from lorebook.text.languages import language_of
from lorebook.text.terms import WORD
from lorebook.text.wording import shared_start
from lorebook.view import View

_MOST_PIECES = 600
_MOST_IMPORTERS = 400
_MOST_NAMES = 20
_FEW_RIVALS = 2
_STRING = re.compile(r"""(?<![f$])"(?:[^"\\{]|\\.){0,300}"|(?<![f<&])'(?:[^'\\{]|\\.){0,300}'(?!\w)""")
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java"}
_SHARED_FOLDERS = ("go", "java", "csharp", "swift", "php", "c")
"""In these languages, a file can use its neighbours' names without importing their files."""
_FROM = re.compile(r"[ \t]*from +([\w.]+) +import +(\([^)]*\)|.*)")
# It starts with the line break, and not with `^`, so that the search can leap from line to line.
_PYTHON_IMPORT = re.compile(rf"\n(?:{_FROM.pattern}|[ \t]*import +([\w.]+))")
_IMPORT = re.compile(
    r"^[ \t]*(?:(?:pub(?:\(\w+\))? )?(?:use|mod) [^;]{0,1000};"
    r"|(?:import|using|alias|require\w*|autoload|# *include)\b.*)"
    r"|\b(?:from|require\w*|import)[ (]*[\"'][^\"'\n]*",
    re.MULTILINE,
)
_COMMENT = re.compile(r"\s*(?:#(?!\w|\[)|//|/\*|\* |\*$|>>>|--\s)")
_PLAIN_PARTS = ("", "src", "lib", "include", "crate", "self", "super", "@", "~", "__init__", "index", "mod")


@dataclass
class User:
    path: str
    is_test: bool
    imports: bool = False
    names: list[str] = field(default_factory=list)
    """The subject's names that it uses."""
    places: list[tuple[int, str]] = field(default_factory=list)
    """The first line of each definition's use of them, with that definition's name."""
    is_namesake: bool = False
    """It is a test that is named after the subject's file or symbol."""
    is_doubtful: bool = False
    """It uses the name, and may mean another definition of it."""


def users_of(view: View, subject: Subject) -> list[User]:
    """Tests and other users, the closest first. A file with tests of its own can be among both."""
    if not subject.exists or not (subject.is_folder or is_source_path(subject.path)):
        return []
    importing = _importers(view, subject)
    found = {} if subject.is_folder else view.index.read(lambda reader: _uses(reader, subject, importing))
    if not subject.symbols:
        for path in importing:
            found.setdefault((path, is_test_path(path)), User(path, is_test_path(path)))
    for path in _namesake_tests(view, subject, importing):
        found.setdefault((path, True), User(path, True)).is_namesake = True
    for user in found.values():
        stem = posixpath.splitext(posixpath.basename(user.path))[0].lower()
        titled = any(re.search(rf"(?<![a-z]){re.escape(name.lower())}(?![a-z])", stem) for name in user.names)
        user.is_namesake |= user.is_test and titled
        user.imports = user.path in importing
        user.places.sort()

    def closeness(user: User) -> tuple[object, ...]:
        near = shared_start(user.path.split("/"), subject.path.split("/"))
        is_weak = user.is_doubtful or bool(subject.symbols and not user.places)
        return is_weak, not user.is_namesake, is_side_path(user.path), -len(user.places), -near, user.path

    return sorted(found.values(), key=closeness)


def _family(path: str) -> str:
    suffix = posixpath.splitext(path)[1]
    name = language.name if (language := language_of(path)) else suffix.removesuffix("s")
    return "javascript" if suffix in (".vue", ".svelte", ".astro") else _FAMILIES.get(name, name)


def _namesakes(view: View, path: str) -> list[str]:
    """The files that an import of this one's name could also mean."""
    cards = view.index.entries(Filter(kinds=[CARD], topics=[NAME_TOPIC + posixpath.basename(path).lower()]), 500)
    return [card.path for card in cards if module_name(card.path) == module_name(path)]


def _namesake_tests(view: View, subject: Subject, importing: set[str]) -> list[str]:
    """`test_cart.py` for `cart.py`, if it imports it or lies nearer to it than to any other `cart.py`."""
    if subject.is_folder or is_test_path(subject.path):
        return []
    name, family = module_name(subject.path), _family(subject.path)
    paths = view.index.versions(records=False)
    alike = [path for path in paths if name in path.lower() and module_name(path) == name and _family(path) == family]
    rivals = [path for path in alike if not is_test_path(path)]

    def nearness(test: str, path: str) -> tuple[int, int]:
        ours, theirs = test.split("/")[:-1], path.split("/")[:-1]
        return len(set(ours) & set(theirs)), -len(theirs)

    # A file of the very same name, deep in a folder of tests, is more likely part of a sample project.
    tests = (p for p in alike if is_test_path("/".join(p.split("/")[-2:])) or (is_test_path(p) and p in importing))
    others = [rival for rival in rivals if rival != subject.path]
    return [t for t in tests if t in importing or all(nearness(t, subject.path) > nearness(t, it) for it in others)]


def _importers(view: View, subject: Subject) -> set[str]:
    family = "" if subject.is_folder else _family(subject.path)
    # Go imports folders.
    target = posixpath.dirname(subject.path) if family == "go" else subject.path
    is_folder = subject.is_folder or family == "go"
    name = posixpath.basename(target).lower() if is_folder else _parts(subject.path)[-1:][0] if _parts(target) else ""
    if not name or target == ".":
        return set()
    cards = view.index.entries(Filter(kinds=[CARD], topics=[IMPORT_TOPIC + name]), _MOST_IMPORTERS)
    paths = [c.path for c in cards if not subject.holds(c.path) and family in ("", _family(c.path))]
    if family == "go":
        return set(paths) if subject.symbols else set()
    rivals = [] if is_folder else _namesakes(view, target)
    root = view.project.root

    def imports(path: str) -> bool:
        return any(_means(root, path, module, target, rivals) for module in set(_modules(root, path, name)))

    return set(filter(imports, paths))


def _parts(path: str) -> list[str]:
    """The words of a path or a module that tell it from others."""
    return [part for part in posixpath.splitext(path.lower())[0].split("/") if part not in _PLAIN_PARTS]


def _modules(root: Path, path: str, name: str) -> Iterator[str]:
    """The modules of this name that a file imports, as paths. A relative one starts with `./` or `../`."""
    with suppress(InvalidInput):
        text = read_text(root / path, CODE_BYTES).lower()
        if _family(path) == "python":
            listed = []
            for package, members, alone in (it for it in _PYTHON_IMPORT.findall(f"\n{text}") if name in "".join(it)):
                start = package.removesuffix(".")
                listed += [alone] if alone else [f"{start}.{member}" for member in re.findall(r"\w+|\*", members)]
            for module in listed:
                dots = len(module) - len(module.lstrip("."))
                parts = module[dots:].split(".")
                for at in (at for at, part in enumerate(parts) if part == name):
                    yield "./" * bool(dots) + "../" * (dots - 1) + "/".join(parts[: at + 1])
            return
        wanted = re.compile(rf"[\w@~./:\\-]{{0,200}}(?<![\w-]){re.escape(name)}(?![\w-])")
        for statement in (found for found in _IMPORT.findall(text) if name in found):
            quoted = re.findall(r"[\"'<]([^\"'<>\n]+)", statement)
            for module in wanted.findall(" ".join(quoted) or statement):
                relative = "./" * statement.lstrip().startswith("require_relative")
                yield relative + (module if quoted else re.sub(r"::|[.\\]", "/", module))


def _means(root: Path, importer: str, module: str, target: str, rivals: Sequence[str]) -> bool:
    wanted = _parts(target)
    if module.startswith("."):
        return _parts(posixpath.normpath(f"{posixpath.dirname(importer) or '.'}/{module}.x")) == wanted
    given, family = _parts(f"{module}.x")[::-1], _family(importer)
    if len(given) == 1 and "/" not in module:
        # A bare name is an installed package, unless a file of that name lies at the top of the import path.
        in_package = (root / target).parents[target.endswith("__init__.py")].joinpath("__init__.py").exists()
        if family == "javascript" or (family == "python" and in_package):
            return False

    def fit(path: str) -> tuple[int, int]:
        return shared_start(given, _parts(path)[::-1]), shared_start(importer.split("/"), path.split("/"))

    # A file at the top has no folder to agree on, and Rust would write `crate::` before its name.
    enough = min(len(given), 2 if family == "rust" else len(wanted), 2)
    return fit(target)[0] >= enough and all(fit(target) >= fit(rival) for rival in rivals)


def _bare(symbol: Symbol) -> str:
    """The name by which others call it. A constructor is called by its class's."""
    *outer, name = symbol.name.split(".")
    return outer[-1] if outer and name in ("__init__", "__new__", "constructor", "initialize", "__construct") else name


def _names(subject: Subject) -> list[Symbol]:
    """For a whole file, its largest public definitions."""
    symbols = subject.symbols or (subject.outline.symbols if subject.outline and not subject.spans else ())
    named = [s for s in symbols if s.kind not in ("test", "block", "impl") and " " not in s.name]
    if not subject.symbols:
        modules = {symbol.name for symbol in named if symbol.kind == "module"}
        outermost = [s for s in named if s.name.rpartition(".")[0] in ("", *modules) and s.name not in modules]
        outermost = [s for s in outermost if s.kind != "variable" or _is_distinct(s.name)]
        named = [
            s for s in outermost or named if not _bare(s).startswith("_") and s.is_test == is_test_path(subject.path)
        ]
    return sorted(named, key=lambda symbol: symbol.start - symbol.end)[:_MOST_NAMES]


def _uses(reader: Reader, subject: Subject, importing: set[str]) -> dict[tuple[str, bool], User]:
    """A name that could be anybody's counts only in files that can see the subject's, or that name its class too."""
    symbols = {_bare(symbol): symbol for symbol in reversed(_names(subject)) if WORD.search(_bare(symbol))}
    if not symbols:
        return {}
    family, folder = _family(subject.path), posixpath.dirname(subject.path)
    defining = reader.members([name.lower() for name in symbols], 50)
    definitions = reader.fetch([number for numbers in defining.values() for number in numbers])
    rivals: dict[str, set[str]] = {name: set() for name in symbols}
    for name in symbols:
        pieces = (definitions[number] for number in defining.get(name.lower(), ()))
        rivals[name] = {p.path for p in pieces if p.kind == "code" and _defines(p, name)} - {subject.path}
    code = reader.within(Filter(kinds=["code"]))
    phrases = [WORD.findall(name.lower()) for name in symbols]
    hits = code.phrases(phrases, _MOST_PIECES)
    if len(hits) == _MOST_PIECES:  # The name is common, so look where it is most likely the subject's.
        hits += code.within(Filter(paths=[subject.path, *sorted(importing)[:100]])).phrases(phrases, _MOST_PIECES)
    pattern = re.compile("|".join(_use_of(name, symbol, family) for name, symbol in symbols.items()))
    found: dict[tuple[str, bool], User] = {}
    for piece in reader.fetch([number for number, _ in hits]).values():
        is_own, is_test = piece.path == subject.path, piece.type == "test"
        if _family(piece.path) != family or (
            is_own and not subject.symbols and (not is_test or is_test_path(piece.path))
        ):
            continue
        is_neighbour = family in _SHARED_FOLDERS and posixpath.dirname(piece.path) == folder
        sees = is_own or is_neighbour or piece.path in importing
        for line, name in _occurrences(piece, symbols, pattern):
            owner = symbols[name].name.rpartition(".")[0].rpartition(".")[2]
            is_telling = not rivals[name] and _is_distinct(name)
            if (is_own and subject.overlaps(line, line)) or (piece.path in rivals[name] and not owner):
                continue
            if piece.title.rpartition(".")[2] == name and line <= _name_line(piece, name):
                continue
            names_owner = owner not in ("", name) and re.search(rf"\b{re.escape(owner)}\b", piece.body) is not None
            is_sure = sees or is_telling or names_owner
            if is_sure or (subject.symbols and _is_distinct(name) and len(rivals[name]) <= _FEW_RIVALS):
                user = found.setdefault((piece.path, is_test), User(piece.path, is_test, is_doubtful=True))
                user.is_doubtful &= not is_sure
                user.names += [name] * (name not in user.names)
                within = "" if piece.title == posixpath.basename(piece.path) else piece.title
                if all(within != known for _, known in user.places):
                    user.places.append((line, within))
    return found


def _defines(piece: Entry, name: str) -> bool:
    return (
        piece.title.rpartition(".")[2] == name
        or re.search(rf"\b{re.escape(name)}\b *[:=][^=:]", piece.body) is not None
    )


def _name_line(piece: Entry, name: str) -> int:
    """The line on which a definition gives its name."""
    lines = enumerate(piece.body.split("\n"), piece.body_line)
    return next((number for number, line in lines if name in line and not _COMMENT.match(line)), 0)


def _is_distinct(name: str) -> bool:
    """Whether it is unlikely to be a plain word: `Cart`, `get_user` or `getUser`."""
    return len(name) > 3 and ("_" in name.strip("_") or not name.islower())


def _use_of(name: str, symbol: Symbol, family: str) -> str:
    """A plain word is a use only where it is called, or for a member also where it follows a dot."""
    word = re.escape(name)
    if _is_distinct(name) or family == "ruby" or symbol.kind not in ("function", "method"):
        return rf"(?<![\w$]){word}(?![\w$])"
    return rf"(?<=[.>:@]){word}(?![\w$])" + rf"|(?<![\w$]){word}(?=[(<!])" * (
        symbol.kind == "function" or family in _SHARED_FOLDERS
    )


def _occurrences(piece: Entry, names: Iterable[str], pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Outside comments, plain strings and imports. The pattern is slow, so it gets only lines that hold a name."""
    body = re.sub(r'""".*?"""', lambda doc: "\n" * doc[0].count("\n"), piece.body, flags=re.DOTALL)
    lines, held = body.split("\n"), [name for name in names if name in body]
    for at in sorted({at for name in held for at, line in enumerate(lines) if name in line}):
        line = lines[at]
        if not any(other.match(line) for other in (_COMMENT, _FROM, _IMPORT)):
            yield from ((piece.body_line + at, name) for name in pattern.findall(_STRING.sub("", line)))
