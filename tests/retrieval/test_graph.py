"""Links, threads, topics and tags help, and never take over."""

from tests.support import store

OTHERS = [(f"other{n}", f"Shelf {n} of the warehouse holds spare parts.") for n in range(70)]


def ids(results):
    return [hit.id for hit in results]


def test_a_linked_entry_follows_the_one_that_the_query_describes(indexed):
    book = indexed(
        ("outage", "The turnstiles froze at the stadium on opening night."),
        ("fix", "Snapshots are now prefetched overnight.", {"links": ["outage"]}),
        *OTHERS,
    )
    results = book.search("why did the turnstiles freeze")
    assert ids(results)[:2] == ["outage", "fix"]
    assert results[1].via == "outage → cites (reverse) → fix"
    assert "fix" not in ids(book.search("why did the turnstiles freeze", off=["graph"]))[:2]


def test_a_reply_is_found_through_the_question_before_it(indexed):
    turns = ["Nice weather today.", "Which database did you pick for the ledger?", "Postgres, in the end.", "Bye now."]
    book = indexed(*((f"t{n}", text, {"thread": "chat"}) for n, text in enumerate(turns)), *OTHERS)
    reply = next(hit for hit in book.search("which database was picked for the ledger", limit=2) if hit.id == "t2")
    assert min(reply.parts[name] for name in ("context", "reply", "thread")) > 0


def test_a_tag_on_many_entries_crowds_out_nothing(indexed):
    crowd = [(f"crowd{n}", f"Endpoint {n} returns a list.", {"tags": ["api"]}) for n in range(300)]
    direct = [("tagged", "Rate limits reset each minute.", {"tags": ["api"]}), ("bare", "The api rate limit is 60.")]
    results = indexed(*crowd, *direct, *OTHERS, *((f"x{n}", "Lunch") for n in range(40))).search("api rate limit")
    assert set(ids(results)[:2]) == {"tagged", "bare"}
    assert not results.query.scopes
    assert not any(hit.via for hit in results)


def test_a_rare_topic_joins_entries(indexed):
    book = indexed(
        ("one", "The turnstiles froze at the stadium.", {"tags": ["gate-sync"]}),
        ("two", "Snapshots are prefetched overnight.", {"tags": ["gate-sync"]}),
        *OTHERS,
    )
    hits = {hit.id: hit for hit in book.search("frozen turnstiles", limit=100)}
    assert hits["two"].via == "one → topic gate-sync, on 2 entries → two"


def test_a_broad_tag_called_by_name_says_where_to_look(indexed):
    people = ("mary-ann", "tom")
    chatter = [(f"{who}{n}", f"Talk number {n}.", {"tags": [who]}) for who in people for n in range(50)]
    book = indexed(
        *chatter,
        *((who, f"I adopted a {pet}.", {"tags": [who]}) for who, pet in zip(people, ("cat", "dog"), strict=True)),
    )
    results = book.search("What is Mary Ann's pet?")
    assert (results[0].id, results.query.meaning) == ("mary-ann", "What is pet?")
    assert book.search("Which pet has Tom?")[0].id == "tom"
    assert book.search("Tom").query.meaning == "Tom"


def test_the_graph_does_not_cross_a_filter(book):
    task = {"kind": "task", "type": "task", "status": "pending", "tags": ["ledger"]}
    (theirs,) = store(book, task | {"title": "Migrate the ledger tables", "board": "b"})
    links = [{"to": theirs.record.id, "kind": "related"}]
    (ours,) = store(book, task | {"title": "Migrate the ledger", "board": "a", "links": links})
    assert len(book.search("migrate ledger")) == 2
    assert ids(book.search("migrate ledger", boards=["a"])) == [ours.record.id]


def test_without_a_model_a_neighbour_follows_the_hit_that_brought_it(indexed):
    book = indexed(("z", "Two buyers race for a seat.", {"links": ["a"]}), ("a", "Holds last ten minutes."))
    assert ids(book.search("race for a seat", off=["vector", "rescore"])) == ["z", "a"]
