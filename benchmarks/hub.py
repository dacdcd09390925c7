"""The hub beside the local index: `python -m benchmarks.hub`. `LOREBOOK_DATABASE` names a database that it may fill."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import apsw
import click

from benchmarks.large import PARTS, parts_of, stand_in_vectors
from benchmarks.stores import Bench, commit_all, record_of
from benchmarks.timing import ratio, table, times
from lorebook import Lorebook
from lorebook.embedding.profiles import profile_of
from lorebook.evals.dataset import Dataset, Query
from lorebook.evals.results import Outcome, Run
from lorebook.evals.runner import Setup, distinct, judged, options_for, prepared
from lorebook.hub import open_database
from lorebook.hub.database import Database
from lorebook.hub.repositories import Repositories, Repository
from lorebook.hub.search import Shelf
from lorebook.hub.sync import Worker, read_project
from lorebook.index.postgres.index import PostgresIndex
from lorebook.index.sqlite.database import IN_LIST, listed
from lorebook.model.record_data import from_data
from lorebook.retrieval.results import Results
from lorebook.store.files import short_digest

_REPOSITORIES, _RECORDS = 100, 500
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
# Runs under any release. It takes the queries and the folders, of which the first lends its vectors to the rest.
_ALL = """
import json, shutil, sys, time
from pathlib import Path
from lorebook import Lorebook

queries, (donor, *folders) = json.load(sys.stdin)
for folder in (donor, *folders):
    with Lorebook(folder) as book:
        if folder == donor:
            lent = book.project.cache
        elif not book.project.cache.exists():
            book.project.cache.mkdir(parents=True)
            for path in lent.glob("*.vectors"):
                shutil.copy(path, book.project.cache)
        book.index()
    if folder == donor:
        shutil.rmtree(book.project.folders.projects)
with Lorebook(folders[0]) as book:
    found = []
    for query in queries:
        start = time.perf_counter(), time.process_time()
        book.all_projects.search(query)
        found.append([1000 * (time.perf_counter() - start[0]), 1000 * (time.process_time() - start[1])])
print(json.dumps(found[1:]))
"""


@click.group()
@click.argument("data", type=_FOLDER)
@click.option("--work", type=click.Path(resolve_path=True, path_type=Path), default=".bench/hub")
@click.pass_context
def main(context: click.Context, data: Path, work: Path) -> None:
    """Measure the hub on the sets in DATA."""
    (bench := Bench(data, work)).use_own_folders()
    context.obj = bench, context.with_resource(open_database())


@main.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--repositories", type=_FOLDER, help="A folder of clones, for questions about them.")
@click.pass_obj
def relevance(setup: tuple[Bench, Database], sets: tuple[Path, ...], repositories: Path | None) -> None:
    """The SETS, or else the fixtures, searched locally and through one hub that holds them all."""
    database, families = setup[1], {}
    shelf = Shelf(database)
    for dataset, book, queries in prepared(sets, Setup(repositories=repositories), lambda *_: None, []):
        # A question may be about a folder or an old commit, so the hub reads the same checkout in place of a mirror.
        name = short_digest(str(book.project.root))
        repository = _lend_vectors(database, book, f"git@never-fetched.invalid:{name}", name)
        index = PostgresIndex(database.connection, {repository.id: ""}, book.project.root)
        with book.views.open() as view, index.writing():
            read_project(index, book.project, view.model())
        local, hub = families.setdefault(dataset.family, ([], []))
        local += _ask(book.search, dataset, queries)
        hub += _ask(partial(shelf.search, [name]), dataset, queries)
    header = ("Set", "Queries", "nDCG@10, local", "Hub", "Right, local", "Hub", "Same ten hits")
    table("Relevance", header, (_compared(name, *runs) for name, runs in families.items()))


def _ask(search: Callable[..., Results], dataset: Dataset, queries: Sequence[Query]) -> Iterator[Outcome]:
    for query in queries:
        hits = search(query.text, **options_for(query))
        yield Outcome(dataset.name, query, distinct(judged(hit, query) for hit in hits), 0)


def _ndcg(outcomes: Sequence[Outcome]) -> float:
    return scores.ndcg if (scores := Run(outcomes).summary().scores) else 0


def _compared(name: str, local: list[Outcome], hub: list[Outcome]) -> list[object]:
    same = sum([h.id for h in a.hits[:10]] == [h.id for h in b.hits[:10]] for a, b in zip(local, hub, strict=True))
    right = (sum(outcome.right for outcome in run) for run in (local, hub))
    return [name, len(local), f"{_ndcg(local):.4f}", f"{_ndcg(hub):.4f}", *right, same]


@main.command()
@click.option(
    "--python", default=sys.executable, help="Whose `search --all` to compare with, such as an older release's."
)
@click.pass_obj
def many(setup: tuple[Bench, Database], python: str) -> None:
    """One search over 100 repositories of 500 records, beside `search --all` over their clones."""
    bench, database = setup
    donor, folders = many_repositories(bench)
    with Lorebook(donor, user_store=False) as book:
        book.index()
        _sync(database, [_lend_vectors(database, book, str(folder), folder.name).name for folder in folders])
    database.rows("VACUUM ANALYZE")
    clones = all_projects(bench, python, donor, folders)
    shelf, names, found = Shelf(database), [folder.name for folder in folders], {}
    for label, chosen in (("Hub, all", names), ("Hub, one repository", names[:1])):
        times(partial(shelf.search, chosen), bench.other_queries[:20])
        start = _processor_seconds(database)
        middle = median(times(partial(shelf.search, chosen), queries := bench.queries[:200]))
        found[label] = middle, (_processor_seconds(database) - start) * 1000 / len(queries)
    rows = [[label, *own, *map(partial(ratio, target=0.05), own, clones)] for label, own in found.items()]
    header = ("", "Median ms", "Mean ms of processor", "Median ÷ `--all`", "Processor ÷ `--all`")
    table(f"{_REPOSITORIES} repositories of {_RECORDS} records", header, [["`--all`", *clones, None, None], *rows])
    sql = """SELECT relname, pg_total_relation_size(oid) / 1e6::float FROM pg_class
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY 2 DESC"""
    table("Tables with their indexes", ("", "MB"), database.rows(sql))
    print(f"\nThis process at its largest: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


def many_repositories(bench: Bench) -> tuple[Path, list[Path]]:
    """One with all the records, and those that each have a part. They overlap, so that little is embedded."""
    donor, folders = bench.work / "many/all", [bench.work / f"many/repo-{n}" for n in range(_REPOSITORIES)]
    if not folders[-1].exists():
        shutil.rmtree(donor.parent, ignore_errors=True)
        donor.mkdir(parents=True)
        with Lorebook(donor) as book, book.views.open() as view, view.change() as change:
            files = [change.add(from_data(record_of(*row))).path for row in enumerate(bench.pile(2 * _RECORDS))]
        for number, folder in enumerate(folders):
            for path in files[number * 5 :][:_RECORDS]:
                (copy := folder / path.relative_to(donor)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes())
            commit_all(folder)
    return donor, folders


def all_projects(bench: Bench, python: str, donor: Path, folders: list[Path]) -> tuple[float, float]:
    """The median time of `search --all`, and its mean processor time."""
    own = {"LOREBOOK_HOME": str(bench.work / "all/home"), "LOREBOOK_CACHE": str(bench.work / "all/cache")}
    given = json.dumps([bench.queries[:6], list(map(str, (donor, *folders)))])
    output = subprocess.check_output([python, "-c", _ALL], input=given, text=True, env=os.environ | own, cwd=donor)
    elapsed, processor = zip(*json.loads(output), strict=True)
    return median(elapsed), sum(processor) / len(processor)


@main.command()
@click.option("--entries", type=click.IntRange(PARTS), default=1_000_000, show_default=True)
@click.pass_obj
def large(setup: tuple[Bench, Database], entries: int) -> None:
    """Rows of `pile` with stand-in vectors, as 100 repositories and as one local index."""
    bench, database = setup
    folders = parts_of(bench, entries)
    with stand_in_vectors():
        _load_in_bulk(database, folders)
    names, queries, warming = [folder.name for folder in folders], bench.queries[:200], bench.other_queries
    found = {}
    for label, chosen in (("Local", []), ("Hub, all", names), ("Hub, a hundredth", names[:1])):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            found[label] = fresh.submit(_searches, chosen, warming, queries).result()
    local = found["Local"]
    header = ("", "Median ms", "Mean ms of processor", "MB of memory", "Median ÷ local", "Processor ÷ local")
    lines = ([name, *own, ratio(own[0], local[0], 2), ratio(own[1], local[1], 2)] for name, own in found.items())
    table(f"{entries:,} entries", header, lines)


def _load_in_bulk(database: Database, folders: list[Path]) -> None:
    """The HNSW index is much quicker to build at the end."""
    repositories = Repositories(database)
    synced = {repository.name for repository in repositories.all() if repository.commit}
    if not (new := [folder for folder in folders if folder.name not in synced]):
        return
    [(definition,)] = database.rows("SELECT pg_get_indexdef('passages_by_signs'::regclass)")
    database.rows("DROP INDEX passages_by_signs")
    try:
        _sync(database, [repositories.add(str(folder)).name for folder in new])
    finally:
        with database.transaction() as connection:
            connection.execute(f"SET LOCAL maintenance_work_mem = '2GB'; {definition}")
    database.rows("VACUUM ANALYZE")


def _searches(names: list[str], warming: list[str], queries: list[str]) -> tuple[float, float, float]:
    """Of these repositories, or with none of the local index: the median time, mean processor time, and memory."""
    import psutil

    with open_database() as database, Lorebook(home=True) as book:
        search = partial(Shelf(database).search, names) if names else book.search
        times(search, warming)
        start = _processor_seconds(database)
        middle = median(times(search, queries))
        processor = (_processor_seconds(database) - start) * 1000 / len(queries)
        return middle, processor, psutil.Process().memory_info().rss / 1e6


def _processor_seconds(database: Database) -> float:
    """Of this process and of its connections' servers, which must be on this machine."""
    import psutil

    servers = database.rows("SELECT pid FROM pg_stat_activity WHERE datname = current_database()")
    return time.process_time() + sum(sum(psutil.Process(pid).cpu_times()[:2]) for (pid,) in servers)


def _lend_vectors(database: Database, lender: Lorebook, url: str, name: str) -> Repository:
    """Add a repository if it is new, and give it a local index's vectors, so that no text is embedded twice."""
    repositories, space = Repositories(database), profile_of(lender.settings.model).space
    own = next((known for known in repositories.all() if known.name == name), None) or repositories.add(url, name)
    held = {key for (key,) in database.rows("SELECT digest FROM vectors WHERE repository = %s", own.id)}
    with closing(apsw.Connection(str(lender.project.cache / f"{short_digest(space)}.vectors"))) as stored:
        wanted = [key for (key,) in stored.execute("SELECT digest FROM vectors") if key not in held]
        sql = f"SELECT digest, pooled, bits FROM vectors JOIN tokens USING (id) WHERE digest {IN_LIST}"
        rows = list(stored.execute(sql, (listed(wanted),)))
    sql = """WITH given AS (SELECT * FROM unnest(%s::bigint[], %b::bytea[], %b::bytea[]) g(digest, pooled, bits)),
        added AS (INSERT INTO vectors(repository, model, digest, pooled)
            SELECT %s, %s, digest, pooled FROM given RETURNING id, digest)
        INSERT INTO token_vectors SELECT id, bits FROM added JOIN given USING (digest)"""
    if rows:
        database.rows(sql, *map(list, zip(*rows, strict=True)), own.id, space)
    return own


def _sync(database: Database, names: list[str]) -> None:
    for done in Worker(database).once(names):
        if done.problem:
            raise click.ClickException(done.text())


if __name__ == "__main__":
    main()
