import pytest

from tests.support import run, run_json, store, write


@pytest.fixture
def shop(book, repo):
    everywhere = [{"title": f"Note {n}", "tags": ["shop"]} for n in range(4)]
    store(
        book,
        {"title": "Refunds are rows", "tags": ["billing", "refunds", "shop"], "files": ["src/pay.py"]},
        {"title": "Invoices go nightly", "tags": ["billing", "shop"], "files": ["src/pay.py"]},
        {"title": "Dropped", "tags": ["billing", "old"], "status": "deleted"},
        *everywhere,
    )
    write(repo / "guide.md", "---\ntags: [manual, billing]\n---\n# Guide\n\nText.\n")
    return repo


def test_the_largest_topics_come_first_with_their_closest_neighbours(shop):
    topics = run_json(shop, "topics")
    assert [(t["name"], t["entries"]) for t in topics] == [
        ("shop", 6),
        ("billing", 2),
        ("file:src/pay.py", 2),
        ("refunds", 1),
    ]
    assert [(n["name"], n["shared"]) for n in topics[1]["neighbours"]] == [
        ("file:src/pay.py", 2),
        ("refunds", 1),
        ("shop", 2),
    ]
    assert len(run_json(shop, "topics", "-n", "1")) == 1


def test_sources_count_only_when_asked_for(shop):
    assert run_json(shop, "topics", "billing", "--sources")[0]["entries"] == 3
    assert run_json(shop, "topics", "billing")[0]["entries"] == 2


@pytest.mark.parametrize("name", ["Billing", "./src/pay.py"])
def test_one_topic_shows_its_entries(shop, name):
    text = run(shop, "topics", name, "--text").stdout
    assert "Refunds are rows" in text and "Invoices go nightly" in text and "Dropped" not in text


def test_a_misspelt_topic_gets_a_suggestion(shop):
    assert "Did you mean billing?" in run(shop, "topics", "biling", ok=False).stderr


def test_an_empty_store_says_where_topics_come_from(repo):
    assert "No topics yet" in run(repo, "topics", "--text").stdout
