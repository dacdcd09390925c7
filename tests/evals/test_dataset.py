from datetime import UTC, datetime

import pytest

from lorebook.errors import InvalidInput
from lorebook.evals.dataset import Query, read_dataset, read_datasets

QUERIES = '{"_id": "q1", "text": "why Postgres?"}\n{"_id": "q2", "text": "cache"}\n'
QRELS = "query-id\tcorpus-id\tscore\nq1\ta\t2\nq1\tb\t0\nq2\tb\t1\n"
CLEAN = [Query("q1", "why Postgres?", {"a": 2}), Query("q2", "cache", {"b": 1})]


def write(folder, queries=QUERIES, qrels=QRELS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "queries.jsonl").write_bytes(queries.encode())
    if qrels is not None:
        (folder / "qrels").mkdir()
        (folder / "qrels/test.tsv").write_bytes(qrels.encode())
    return folder


@pytest.mark.parametrize(
    ("queries", "qrels"),
    [
        (QUERIES, QRELS),
        ("\ufeff" + QUERIES.replace("\n", "\r\n\r\n"), "\ufeff" + QRELS.replace("\n", "\r\n\r\n")),
        (QUERIES.strip(), "q1\ta\t2\nq2\tb\t1"),
        (
            QUERIES,
            'Query ID\tCorpus ID\tScore\t\n"q1"\t"a"\t2.0\t\n\t\t\t\nq2 \t b\t1\nq2\tb\t1\nq2\tc\t-1\n',
        ),
    ],
    ids=["clean", "windows", "no-header", "spreadsheet"],
)
def test_files_read_alike_however_they_were_saved(tmp_path, queries, qrels):
    assert read_dataset(write(tmp_path, queries, qrels)).queries == CLEAN


def test_metadata_and_numeric_ids(tmp_path):
    metadata = '{"exclude": [7], "asked_at": "3 May 2026", "category": "Time"}'
    row = f'{{"_id": 0, "text": "a\u2028b", "metadata": {metadata}}}'
    [query] = read_dataset(write(tmp_path, row, "0\t8\t1")).queries
    assert query == Query("0", "a\u2028b", {"8": 1}, ("7",), datetime(2026, 5, 3, tzinfo=UTC), "time")


def test_unlabelled_queries_are_skipped_unless_marked_unanswerable(tmp_path):
    more = '{"_id": "q3", "text": "x"}\n{"_id": "q4", "text": "y", "metadata": {"category": "unanswerable"}}'
    dataset = read_dataset(write(tmp_path, QUERIES + more))
    assert [(query.id, query.unanswerable) for query in dataset.queries] == [
        ("q1", False),
        ("q2", False),
        ("q4", True),
    ]
    assert dataset.skipped == 1


def test_with_no_qrels_every_query_is_kept(tmp_path):
    assert [query.relevant for query in read_dataset(write(tmp_path, qrels=None)).queries] == [{}, {}]


@pytest.mark.parametrize(
    ("queries", "qrels", "message"),
    [
        (QUERIES + "\n{oops", QRELS, "queries.jsonl:4: not JSON"),
        ("[1]", QRELS, "queries.jsonl:1: expected one JSON object"),
        ('{"id": "q1", "text": "x"}', QRELS, 'queries.jsonl:1: "_id" is missing'),
        ('{"_id": "q1", "text": " "}', QRELS, 'queries.jsonl:1: "text" is missing or empty'),
        (QUERIES * 2, QRELS, "queries.jsonl:3: the _id 'q1' is used twice"),
        (
            '{"_id": 1, "text": "x", "metadata": {"asked_at": "01/02/2026"}}',
            "",
            "queries.jsonl:1: .* month first",
        ),
        ('{"_id": 1, "text": "' + "x" * 100_001 + '"}', "", "queries.jsonl:1: .* limit of 100,000"),
        ("\n", QRELS, "queries.jsonl: holds no queries"),
        (QUERIES, "q1,a,1", "test.tsv:1: .* separated by tabs"),
        (QUERIES, "q1\ta\tyes", "test.tsv:1: .* whole-number score"),
        (QUERIES, QRELS + "q2\tc\t0.5", "test.tsv:5: .* whole-number score"),
        (QUERIES, QRELS + "q9\ta\t1", "test.tsv:5: queries.jsonl has no query 'q9'"),
        (QUERIES, QRELS + "q1\ta\t1", "test.tsv:5: 'a' already has another score"),
        (QUERIES, "q1\ta\t0", "test.tsv: gives no query an answer"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, queries, qrels, message):
    with pytest.raises(InvalidInput, match=message):
        read_dataset(write(tmp_path, queries, qrels))


def test_a_folder_of_sets_points_to_one_of_them(tmp_path):
    write(tmp_path / "support")
    with pytest.raises(InvalidInput, match=r"name the sets inside it, such as .*support"):
        read_dataset(tmp_path)


def test_sets_are_read_once_and_named_apart(tmp_path):
    first, second = write(tmp_path / "a/evals"), write(tmp_path / "b/evals")
    datasets = read_datasets([first, second, first / "../evals"])
    assert [dataset.name for dataset in datasets] == ["evals", "evals~2"]
