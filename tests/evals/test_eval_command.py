import json
import os
from pathlib import Path

import ir_measures
import pytest
from ir_measures import RR, R, nDCG

from lorebook.embedding.embedder import OnnxModel
from lorebook.evals import evaluate
from lorebook.evals.dataset import FIXTURES
from tests.support import run, run_json, store, write, write_corpus

ROWS = [
    ("redis", "We dropped Redis because a failover lost writes.", {"created_at": "2026-01-10"}),
    ("login", "Login tokens expire after fifteen minutes.", {"created_at": "2026-01-11"}),
    ("march", "The deploy failed on a missing certificate.", {"created_at": "2026-03-10"}),
    ("may", "The deploy failed on a missing variable.", {"created_at": "2026-05-10"}),
]


def write_set(folder, cases, rows=ROWS):
    """Cases are `(text, answer)` or `(text, answer, metadata)`."""
    queries = [{"_id": f"q{n}", "text": case[0], "metadata": dict(*case[2:])} for n, case in enumerate(cases)]
    write(folder / "queries.jsonl", "\n".join(map(json.dumps, queries)))
    write(folder / "qrels/test.tsv", "".join(f"q{n}\t{case[1]}\t1\n" for n, case in enumerate(cases) if case[1]))
    if rows:
        write_corpus(folder / "corpus.jsonl", rows)
    return folder


def rankings(folder):
    return [[hit.id for hit in outcome.hits] for outcome in evaluate([folder]).run.outcomes]


def contents(*folders):
    return {path: path.is_file() and path.read_bytes() for folder in folders for path in folder.rglob("*")}


def test_pooling_weighs_each_query_the_same(repo, tmp_path):
    right = write_set(tmp_path / "right", [("why no redis?", "redis", {"category": "why"})] * 3)
    wrong = write_set(tmp_path / "wrong", [("login tokens", "gone")])
    report = run_json(repo, "eval", right, wrong)
    assert [part["scores"]["ndcg"] for part in report["sets"].values()] == [1, 0]
    assert report["pooled"]["scores"] == {"ndcg": 0.75, "recall": 0.75, "mrr": 0.75}
    assert report["categories"]["why"]["queries"] == 3
    assert [(query["set"], query["hits"][0]["id"]) for query in report["worst"]] == [("wrong", "login")]
    assert report["warnings"] == ["wrong: 1 labelled answer could not be found, and counted as missed: gone"]

    lines = [line.split() for line in run(repo, "eval", right, wrong, "--text").stdout.splitlines()]
    assert lines[3][:5] == ["(pooled)", "4", "0.750", "0.750", "0.750"]
    assert ["wanted", "gone", "(missed)"] in lines


def test_excluded_entries_leave_the_ranking_at_full_depth(tmp_path):
    rows = [(f"d{n}", f"Cache note number {n}.") for n in range(14)]
    folder = write_set(tmp_path, [("cache note", "d5", {"exclude": ["d0", "d1", "d2"]})], rows)
    [ranking] = rankings(folder)
    assert len(ranking) == 10
    assert not {"d0", "d1", "d2"} & set(ranking)


def test_time_phrases_count_from_asked_at(tmp_path):
    question = "which deploy failed last month?"
    cases = [(question, "march", {"asked_at": "2026-04-20"}), (question, "may", {"asked_at": "2026-06-20"})]
    assert [ranking[0] for ranking in rankings(write_set(tmp_path, cases))] == ["march", "may"]


def test_unanswerable_queries_count_towards_abstention_and_not_the_scores(repo, tmp_path):
    nonsense, marked = "purple giraffe sonata", {"category": "unanswerable"}
    cases = [("login tokens", "login"), (nonsense, "redis"), (nonsense, None, marked), ("login tokens", None, marked)]
    pooled = run_json(repo, "eval", write_set(tmp_path / "set", cases))["pooled"]
    assert pooled["scores"]["ndcg"] == 0.5
    assert pooled["answerable"] == pooled["unanswerable"] == {"queries": 2, "no_hits": 1, "only_weak": 0}


def test_ablations_and_run_files_agree_with_ir_measures(repo, tmp_path):
    folder = FIXTURES / "bookmarks"
    report = run_json(repo, "eval", folder, "--ablate", "--runs", tmp_path / "runs")
    labels = [line.split("\t") for line in (folder / "qrels/test.tsv").read_text().splitlines()[1:]]
    qrels = [ir_measures.Qrel(query, entry, int(grade)) for query, entry, grade in labels]
    reports = {"bookmarks": report} | {f"bookmarks.{name}": other for name, other in report["ablations"].items()}
    assert {path.stem for path in (tmp_path / "runs").iterdir()} == set(reports)
    for name, reported in reports.items():
        trec = list(ir_measures.read_trec_run(str(tmp_path / "runs" / f"{name}.trec")))
        expected = ir_measures.calc_aggregate([nDCG @ 10, R @ 10, RR @ 10], qrels, trec)
        assert reported["pooled"]["scores"] == pytest.approx(
            {"ndcg": expected[nDCG @ 10], "recall": expected[R @ 10], "mrr": expected[RR @ 10]}
        )

    keyword = report["ablations"]["keyword-only"]["pooled"]
    change = keyword["ndcg_change"]
    assert change["mean"] == pytest.approx(keyword["scores"]["ndcg"] - report["pooled"]["scores"]["ndcg"])
    assert change["interval"][0] < change["mean"] < change["interval"][1] < 0
    assert f"*{change['mean']:+.3f}" in run(repo, "eval", folder, "--ablate", "--text").stdout


def test_a_run_file_has_six_columns_whatever_the_ids(repo, tmp_path):
    folder = write_set(tmp_path / "set", [("cache", "my notes")], [("my notes", "The cache is per user.")])
    run(repo, "eval", folder, "--runs", tmp_path / "runs")
    assert (tmp_path / "runs/set.trec").read_text() == "q0 Q0 my%20notes 1 10 lorebook\n"


def test_a_corpus_run_neither_reads_nor_changes_what_is_the_users(book, repo, tmp_path):
    store(book, {"title": "Login tokens", "statement": "Login tokens expire."})
    store(book, {"title": "Login tokens", "statement": "Login tokens expire soon."}, user=True)
    folder = write_set(tmp_path / "set", [("login tokens", "login")])
    watched = (repo, folder, book.project.folders.home)
    before = contents(*watched)
    run(repo, "eval", folder, "--runs", tmp_path / "runs")
    assert contents(*watched) == before
    assert not list(book.project.folders.cache.rglob("*.queries"))
    found = {line.split()[2] for line in (tmp_path / "runs/set.trec").read_text().splitlines()}
    assert {"login"} <= found <= {row[0] for row in ROWS}


def test_a_second_run_embeds_only_the_rows_that_changed(tmp_path, monkeypatch):
    folder = write_set(tmp_path, [("session length", "new")])
    evaluate([folder])
    write_corpus(folder / "corpus.jsonl", [*ROWS, ("new", "Session length is one day.")])
    embedded, embed = [], OnnxModel.embed

    def recording(self, text, *, query=False):
        embedded.extend([] if query else [text.strip()])
        return embed(self, text, query=query)

    monkeypatch.setattr(OnnxModel, "embed", recording)
    assert rankings(folder)[0][0] == "new"
    assert embedded == ["Session length is one day."]


def test_cases_saved_by_search_run_against_their_project(book, repo):
    [memory] = store(book, {"title": "Redis was dropped", "statement": "A failover lost writes."})
    write(repo / "guide.md", "# Guide\n\nReleases are explained here.\n\n## Releases\n\nTag main to make a release.\n")
    run(repo, "search", "why did we drop redis?", "--expect", memory.record.id[:8])
    run(repo, "search", "how do I make a release?", "--expect", "guide.md")
    before, logged = contents(repo), book.queries.recent()
    summary = evaluate([repo / ".lorebook/evals"]).run.summary()
    assert (summary.queries, summary.scores.ndcg, summary.scores.recall) == (2, 1, 1)
    assert (contents(repo), book.queries.recent()) == (before, logged)


def test_written_labels_may_be_short_ids_and_sections(book, repo, tmp_path):
    [memory] = store(book, {"title": "Redis was dropped", "statement": "A failover lost writes."})
    write(repo / "guide.md", "# Guide\n\nWelcome.\n\n## Releases\n\nTag main to make a release.\n")
    cases = [("redis", memory.record.id[:8]), ("make a release", "guide.md#releases")]
    report = run_json(repo, "eval", write_set(tmp_path / "set", cases, rows=None))
    assert report["pooled"]["scores"]["ndcg"] == 1
    assert report["warnings"] == [f"set: there is no corpus.jsonl, so the queries went to {repo}"]


def test_a_set_without_qrels_is_timed(repo, tmp_path):
    write_corpus(tmp_path / "set/corpus.jsonl", ROWS)
    write(tmp_path / "set/queries.jsonl", '{"_id": "q", "text": "redis"}')
    result = run(repo, "eval", tmp_path / "set", "--text", "--ablate")
    assert result.stdout.splitlines()[1].split()[:5] == ["set", "1", "-", "-", "-"]
    assert "only latency" in result.stderr
    assert "needs queries with answers" in run(repo, "eval", tmp_path / "set", "--fail-under", 0, ok=False).stderr


def test_fail_under_sets_the_exit_code(repo, tmp_path):
    folder = write_set(tmp_path / "set", [("redis", "redis"), ("redis", "gone")])
    run(repo, "eval", folder, "--fail-under", 0.5)
    assert "nDCG@10 is 0.5000, under 0.6" in run(repo, "eval", folder, "--fail-under", 0.6, ok=False).stderr


def test_a_broken_corpus_is_an_error_on_a_later_run_too(repo, tmp_path):
    folder = write_set(tmp_path / "set", [("redis", "redis")])
    run(repo, "eval", folder)
    write(folder / "corpus.jsonl", '{"_id": "redis", "text": "Redis"}\n{oops\n')
    assert "corpus.jsonl:2: not JSON" in run(repo, "eval", folder, ok=False).stderr


def test_the_users_model_setting_is_followed_and_a_missing_model_is_an_error(repo, tmp_path, monkeypatch):
    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    write(Path(os.environ["LOREBOOK_HOME"]) / "config.yaml", f"model_path: {tmp_path / 'nowhere'}\n")
    folder = write_set(tmp_path / "set", [("redis", "redis")])
    assert "check the model_path setting" in run(repo, "eval", folder, ok=False).stderr
    assert run_json(repo, "eval", folder, "--off", "vector,rescore")["pooled"]["scores"]["ndcg"] == 1


def test_a_label_may_name_the_first_section_by_its_heading(repo, tmp_path):
    write(repo / "a.md", "# Refunds\n\nMoney goes back to the card.\n\n## Delivery\n\nParcels take two days.\n")
    write(tmp_path / "own.jsonl", '{"text": "money back to my card", "relevant": ["a.md#refunds"]}\n')
    assert run_json(repo, "eval", tmp_path / "own.jsonl")["pooled"]["scores"]["ndcg"] == 1
