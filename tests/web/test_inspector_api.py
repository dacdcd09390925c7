"""Revisions, the activity list and the other answers that the page rests on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebook.errors import Outdated
from lorebook.server.web.service import running_server
from tests.support import store, write
from tests.web.sample import REFUNDS
from tests.web.serving import serving

REFUNDS_FILE = "boxoffice/orders/refunds.py"


def revision(served, key):
    return served.call("GET", f"/records/{key}")["revision"]


def test_every_change_refuses_an_outdated_revision_and_gives_the_current_content(ids, book, served):
    conflict = served.call("GET", "/records", kind="conflict")[0]["id"]
    memory, task, both = (revision(served, key) for key in (ids["new"], ids["timer"], conflict))
    for name in ("new", "timer"):
        book.update(ids[name], tags="edited")
    for method, path, body in (
        ("PATCH", f"/records/{ids['new']}", {"title": "Mine", "revision": memory}),
        ("POST", "/records", {"type": "note", "statement": "Mine.", "supersedes": ids["new"], "revision": memory}),
        ("POST", "/review", {"id": ids["new"], "verdict": "ended", "revision": [memory]}),
        ("POST", f"/conflicts/{conflict}", {"keep": ids["old"], "revision": both}),
        ("POST", "/inspector/undo", {"id": ids["new"], "number": 1, "revision": memory}),
        ("PATCH", f"/records/{ids['timer']}", {"status": "cancel", "revision": task}),
        ("POST", f"/board/tasks/{ids['timer']}/finish", {"revision": task}),
    ):
        answer = served.http.request(method, f"/api{path}", json=body)
        assert (answer.status_code, [it["tags"] for it in answer.json()["current"]]) == (409, [["edited"]]), path
    assert served.http.patch(f"/api/records/{ids['new']}", json={"title": "x", "revision": "x"}).status_code == 409
    for name in ("new", "timer"):
        current = revision(served, ids[name])
        for title in ("First", "Second"):
            current = served.call("PATCH", f"/records/{ids[name]}", title=title, revision=current)["revision"]


def test_confirming_is_refused_once_the_code_has_changed_again(ids, book, repo, served):
    seen, pulse = revision(served, ids["refunds"]), served.call("GET", "/inspector/pulse")
    with pytest.raises(Outdated), book.based_on(seen):
        write(repo / REFUNDS_FILE, REFUNDS.replace("48", "1"))  # After the first check, and before the lock.
        book.update(ids["refunds"], confirm=True)
    assert served.call("GET", "/inspector/pulse") != pulse
    path = f"/records/{ids['refunds']}"
    assert served.http.patch(f"/api{path}", json={"confirm": True, "revision": seen}).status_code == 409
    assert served.call("PATCH", path, confirm=True, revision=revision(served, ids["refunds"]))["status"] == "active"


@pytest.mark.parametrize("parting", ["", "\f", "# \u2028"])
def test_the_lines_that_are_chosen_are_the_lines_cited_and_shown(book, repo, served, parting):
    code = ["def second():", "    return 2"]
    write(repo / "paged.py", "\n".join(["FIRST = 1", parting, *code, "", "LAST = 3", ""]))
    file = served.call("GET", "/inspector/records/paged.py")["file"]
    assert file["lines"][2:4] == code
    chosen = {"path": "paged.py", "start": 3, "end": 4, "fileRevision": file["revision"]}
    for number, evidence in enumerate((chosen, "paged.py::second")):
        made = served.call("POST", "/records", type="note", statement=f"Fact {number}.", evidence=[evidence])
        assert served.call("GET", f"/inspector/records/{made['id']}")["evidence"][0]["lines"] == code
    for end in (8, 70):
        body = {"type": "note", "statement": "Too far.", "evidence": [chosen | {"end": end}]}
        assert served.http.post("/api/records", json=body).status_code == 400


def test_of_many_changes_based_on_one_revision_one_succeeds(book):
    key = book.remember("note", "Seats are held for ten minutes.").value.id
    seen = book.get(key).json["revision"]

    def tag(number):
        try:
            with book.based_on(seen):
                return book.update(key, tags=f"t{number}")
        except Outdated:
            return None

    with ThreadPoolExecutor(6) as pool:
        assert len([*filter(None, pool.map(tag, range(6)))]) == 1


def test_undo_takes_back_each_kind_of_change_to_a_task(ids, book, served):
    def state(key):
        task = book.tasks.get(key)
        return task.status, task.holder, task.reason, task.record.priority, [need.id for need in task.needs]

    for name, change in (
        ("extend", {"status": "release"}),
        ("timer", {"status": "block", "reason": "No design"}),
        ("timer", {"status": "done"}),
        ("timer", {"priority": "low"}),
        ("button", {"clear": ["depends_on"], "priority": "high"}),
    ):
        before = state(ids[name])
        served.call("PATCH", f"/records/{ids[name]}", author="ada", **change)
        last = served.call("GET", "/inspector/activity")["changes"][0]
        assert (last["id"], last["data"]["author"], last["canUndo"]) == (ids[name], "ada", True)
        served.call("POST", "/inspector/undo", id=last["id"], number=last["number"], revision=last["revision"])
        assert state(ids[name]) == before, change


def test_columns_have_whole_counts_and_ready_is_in_the_order_of_next(book, served):
    store(book, *({"kind": "task", "title": f"Task {n}", "handle": f"item-{n:03}"} for n in range(1, 511)))
    book.tasks.update("item-400", priority="critical")
    ready = served.call("GET", "/inspector/board")["columns"][1]
    assert (ready["count"], ready["tasks"][0]["id"]) == (510, book.tasks.next(peek=True).task.id)


def test_ui_finds_each_of_a_projects_servers_by_its_port(book, repo, served):
    with serving(repo, read_only=True) as second:
        for server in (served, second):
            server.http.get("/health")
            assert running_server(book.project, server.address.port) == server.address
        assert running_server(book.project) == served.address
