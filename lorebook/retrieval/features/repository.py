"""Features of a repository's code, documents and commits."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from lorebook.graph.repository import importers, latest_commits, module_name, votes
from lorebook.model.entry import FILE_TOPIC, Entry
from lorebook.retrieval.features.common import Features, stems_of
from lorebook.retrieval.meaning import Column
from lorebook.retrieval.pool import Pool
from lorebook.text.file_rules import is_side_path
from lorebook.text.languages import TYPES

_LEADERS = 8
_PARTNERS = 20
_ASKED_FOR = 7.5  # The latest change says more than a date in a period does: it is the answer.
_BUSY = 300
_MONTH = 30 * 86400
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{3,}", re.ASCII)


def applies(pool: Pool) -> bool:
    return not pool.kinds.keys().isdisjoint(("code", "document", "commit"))


def _of_best(values: Column) -> Column:
    return values / (values.max(initial=0) or 1)


def _by_file(pool: Pool, values: Mapping[str, float]) -> Column:
    return np.array([values.get(entry.path, 0.0) for entry in pool.entries])


def _roles(pool: Pool) -> Features:
    """What sort of thing an entry is, by itself and for each thing that a question can be after."""
    query, types = pool.inquiry.query, np.array([entry.type for entry in pool.entries])
    roles = {"any": np.ones(len(types)), **{name: types == name for name in ("test", "config", "changelog", "rules")}}
    for name, column in roles.items():
        yield f"kind.{name}", column.astype(float)
        if query.intent:
            yield f"intent.{query.intent} {name}", column.astype(float)
    yield "kind.merge", (types == "merge").astype(float)
    yield "kind.statements", (types == "statements").astype(float)
    yield "kind.type", pool.column(lambda entry: entry.kind == "code" and entry.type in TYPES)
    yield "kind.side", pool.column(lambda entry: is_side_path(entry.path) or _is_code_for_docs(entry))
    yield "kind.depth", np.log1p(pool.column(lambda entry: entry.path.count("/")))


def _is_code_for_docs(entry: Entry) -> bool:
    return entry.kind == "code" and entry.path.startswith(("doc/", "docs/"))


def _wording(pool: Pool) -> Features:
    """How much of the query an entry holds, and how much of its title the query is."""
    weights = pool.weights
    yield "title.asked", pool.column(lambda entry: _share_asked(stems_of(entry.title), weights))
    # A word holds all but the end of its stem, and looking for that is much quicker than stemming the text.
    if starts := [stem[:-1] if len(stem) > 4 else stem for stem in weights]:
        yield "words.held", pool.holding(starts) @ list(weights.values())
    yield "words.length", np.log1p(pool.column(lambda entry: len(entry.body)) / 200) / 3
    if pool.inquiry.query.headline:
        yield "keyword.headline", _of_best(pool.found_by("headline").score)


def _files(pool: Pool) -> Features:
    """How well the whole file matches: its text, its card, its path, and its other entries."""
    inquiry, entries = pool.inquiry, pool.entries
    if inquiry.cards is None:
        return
    cards = inquiry.reader.cards_of([entry.number for entry in entries])
    rankings = {"file.keyword": inquiry.file_keywords}
    if inquiry.query.headline and inquiry.uses("keyword"):
        rankings["file.headline"] = inquiry.cards.keyword(inquiry.query.headline, inquiry.depth)
    for name, ranking in rankings.items():
        scores = dict(ranking)
        yield name, _of_best(np.array([scores.get(card, 0.0) for card in cards]))
    if inquiry.meaning and inquiry.uses("vector"):
        found = inquiry.cards.passages(list(set(cards) - {0}), inquiry.meaning.vector)
        cosines = {0: 0.0} | {card: max(passages[0].cosine, 0) for card, passages in found.items()}
        pending = sum(cosines.values()) / len(cosines)
        yield "file.vector", _of_best(np.array([cosines.get(card, pending) for card in cards]))
    best: dict[str, float] = {}
    mass: Counter[str] = Counter()
    for entry, match in zip(entries, pool.match.tolist(), strict=True):
        if entry.line and not entry.is_record:
            best[entry.path] = max(best.get(entry.path, 0.0), match)
            mass[entry.path] += match**6
    yield "file.best", _by_file(pool, best)
    yield "file.support", np.log1p(_by_file(pool, mass))
    weights = pool.weights
    yield "path.held", _by_file(pool, {path: sum(weights.get(s, 0.0) for s in stems_of(path)) for path in best})
    yield "path.name", _by_file(pool, {path: _share_asked(_name_stems(path), weights) for path in best})


@lru_cache(maxsize=20_000)
def _name_stems(path: str) -> frozenset[str]:
    name = path.rpartition("/")[2].partition(".")[0]
    return stems_of(name if name.lower() == module_name(path) else module_name(path))


def _share_asked(stems: frozenset[str], asked: Mapping[str, float]) -> float:
    return len(stems & asked.keys()) / (len(stems) or 1)


def _named(pool: Pool) -> Features:
    """The files that the query names: what is in them, and the commits that changed them."""
    if named := pool.inquiry.named_files:
        asks = "changed" if pool.inquiry.query.intent == "change" else "named"
        namesakes = Counter(map(posixpath.basename, named))  # `__init__.py` names no file in particular.
        shares = {path: 1 / namesakes[posixpath.basename(path)] for path in named}
        yield f"path.{asks}", pool.column(lambda entry: max(shares.get(path, 0) for path in (entry.path, *entry.files)))
        places = {commit.number: at for at, commit in enumerate(pool.inquiry.recent_commits)}
        yield f"time.{asks}", pool.column(lambda entry: 0.8 ** places.get(entry.number, math.inf))


def _definitions(pool: Pool) -> Features:
    """Code that defines a name which the query has. A name that many pieces define says less."""
    query = pool.inquiry.query
    if "code" not in pool.kinds:
        return
    defined = [query.symbols.keys() & entry.topics if entry.kind == "code" else set() for entry in pool.entries]
    holders = Counter(name for names in defined for name in names)
    for feature, sure in (("defines.name", True), ("defines.word", False)):
        worth = {name: count**-0.5 * (query.symbols[name] is sure) for name, count in holders.items()}
        yield feature, np.array([max(map(worth.__getitem__, names)) if names else 0.0 for names in defined])
    written = set(_IDENTIFIER.findall(query.text))
    exact = pool.column(lambda entry: entry.kind == "code" and entry.title.rpartition(".")[2] in written)
    yield "defines.exact", exact
    yield "defines.type", exact * pool.column(lambda entry: entry.type in TYPES)
    files: dict[str, float] = defaultdict(float)
    for entry, names in zip(pool.entries, defined, strict=True):
        for name in names:
            files[entry.path] += query.symbols[name] / holders[name]
    yield "defines.file", np.log1p(_by_file(pool, files))


def _mentions(pool: Pool) -> Features:
    """A leading entry says it in the query's words, and the code that it names or calls is where it happens."""
    leaders = [(pool.entries[at], pool.match.item(at)) for at in np.argsort(-pool.match)[:_LEADERS].tolist()]
    for feature, in_code in (("graph.used", True), ("graph.mentioned", False)):
        sources: dict[str, list[tuple[int, float]]] = {}
        for entry, match in leaders:
            for name in _names_in(entry.body[:3000]) if (entry.kind == "code") is in_code else ():
                sources.setdefault(name, []).append((entry.number, match))
        yield feature, pool.column(lambda entry, sources=sources: _mentioned(entry, sources))  # type: ignore[misc]


def _mentioned(entry: Entry, sources: Mapping[str, list[tuple[int, float]]]) -> float:
    found = sources.get(entry.title.rpartition(".")[2], ()) if entry.kind == "code" else ()
    return max((match for number, match in found if number != entry.number), default=0.0) if found else 0.0


@lru_cache(maxsize=2000)
def _names_in(text: str) -> frozenset[str]:
    return frozenset(name for name in _IDENTIFIER.findall(text) if "_" in name or not name[1:].islower())


def _neighbours(pool: Pool) -> Features:
    """Files that are tied to what matches: by their tests, by imports, and by the commits that changed them."""
    inquiry = pool.inquiry
    if "code" not in pool.kinds:
        return
    code = [(e, match) for e, match in zip(pool.entries, pool.match.tolist(), strict=True) if e.kind == "code"]
    best: dict[tuple[str, bool], float] = {}
    for entry, match in code:
        module = module_name(entry.path), entry.type == "test"
        best[module] = max(best.get(module, 0.0), match)
    yield "graph.tested", pool.column(lambda entry: best.get((module_name(entry.path), entry.type != "test"), 0.0))
    users = importers(inquiry.everything, {entry.path for entry, _ in code})
    yield "graph.imported", _by_file(pool, {path: math.log1p(len(cards)) / 4 for path, cards in users.items()})
    yield "graph.history", _of_best(_by_file(pool, inquiry.history))
    if inquiry.query.form != "long":
        return  # The rest helps to place a fault, and would only slow a question down.
    changes = inquiry.everything.members([FILE_TOPIC + path for path in users], _BUSY)
    yield "graph.busy", np.sqrt(_by_file(pool, {p: len(changes.get(FILE_TOPIC + p, ())) / _BUSY for p in users}))
    leader = max(code, key=lambda pair: pair[1])[0].path
    partners = votes((commit, 1.0) for commit in latest_commits(inquiry.everything, [leader], _PARTNERS))
    del partners[leader]
    yield "graph.together", _of_best(_by_file(pool, partners))


def _history(pool: Pool) -> Features:
    """Old commits and changelog entries may describe what is no longer so. Ages count from the newest candidate."""
    query, times = pool.inquiry.query, pool.times
    past = pool.column(lambda entry: entry.kind == "commit" or entry.type == "changelog")
    if np.isnan(times).all() or (query.period and not query.period.latest):
        return
    age = np.nan_to_num(np.log1p((np.nanmax(times) - times) / _MONTH / 6), nan=1.0) / 3 * past
    yield "age.any", age
    if pool.latest.any():
        yield "time.period", _ASKED_FOR * pool.latest
    if query.intent:
        yield f"age.{query.intent}", age
    if query.period and not pool.inquiry.named_files:
        yield "age.latest", age
        yield "time.release", pool.column(lambda entry: entry.status == "latest")


FEATURES = (
    ("", _roles),
    ("keyword", _wording),
    ("", _files),
    ("", _named),
    ("graph", _definitions),
    ("graph", _mentions),
    ("graph", _neighbours),
    ("time", _history),
)
