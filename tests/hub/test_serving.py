"""What a replica answers, and to whom."""

import hmac

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from lorebook import limits
from tests.hub.service import new_token, replica
from tests.support import connect, run, run_json
from tests.web.conftest import browser, tab  # noqa: F401


@pytest.fixture
def team(added):
    """Two repositories that share a tag. Ann sees one, and Bob both."""
    shop = {"id": "aaaa1111", "title": "Refunds take three days", "statement": "The bank is slow.", "tags": ["money"]}
    vault = {"id": "bbbb2222", "title": "Zanzibar refunds are secret", "statement": "Tell nobody.", "tags": ["money"]}
    added("shop", records=[shop])
    added("vault", records=[vault])
    run(".", "hub", "sync")
    return new_token("ann", "shop"), new_token("bob", "Shop,vault")


def test_tokens_are_stored_hashed_listed_and_revoked(added, database, hub):
    added("shop")
    token, everything = new_token("ann", "shop", "--read-only"), new_token("ci", "*")
    added("later")
    assert token[9:] not in str(database.rows("SELECT * FROM tokens")) + run(".", "hub", "token", "list").output
    listed = [(t["name"], t["repos"], t["readOnly"]) for t in run_json(".", "hub", "token", "list")]
    assert listed == [("ann", ["shop"], True), ("ci", ["later", "shop"], False)]
    for arguments, cause in (
        (["ann", "--repos", "shop"], "already"),
        (["x", "--repos", "no"], "'no'"),
        (["x"], "--repos"),
    ):
        assert cause in run(".", "hub", "token", "add", *arguments, ok=False).output
    database.rows("DELETE FROM sync_jobs")
    assert hub.post(token, "/api/hub/sync/shop").status_code == 403
    assert hub.post(everything, "/api/hub/sync/shop").json() == {"queued": ["shop"]}
    assert database.rows("SELECT count(*) FROM sync_jobs") == [(1,)]
    run(".", "hub", "token", "revoke", "ann")
    assert [hub.get(each, "/api/hub/me").status_code for each in (token, "wrong", everything)] == [401, 401, 200]


def test_a_forge_asks_for_a_sync_with_the_repositorys_secret(added, database, hub):
    added("shop"), added("vault")
    old, hook = (run_json(".", "hub", "webhook", "Shop") for _ in range(2))
    database.rows("DELETE FROM sync_jobs")

    def push(path, secret, body=b"payload=%7B%7D"):
        signature = hmac.new(secret.encode(), b"payload=%7B%7D", "sha256").hexdigest()
        proofs = dict.fromkeys(("X-Hub-Signature-256", "X-Hub-Signature"), f"sha256={signature}")
        proofs |= dict.fromkeys(("X-Gitea-Signature", "X-Forgejo-Signature"), signature)
        with httpx2.Client(base_url=hub.url, trust_env=False, verify=False) as forge:
            sent = [*proofs.items(), ("X-Gitlab-Token", secret)]
            return [forge.post(path, content=body, headers=[header]) for header in sent]

    refused = [*push(hook["path"], old["secret"]), *push(hook["path"], ""), *push("/webhooks/vault", "")]
    refused += [*push("/webhooks/vault", hook["secret"]), *push("/webhooks/absent%00", hook["secret"])]
    assert {(answer.status_code, answer.text) for answer in refused} == {(403, refused[0].text)}
    assert database.rows("SELECT count(*) FROM sync_jobs") == [(0,)]
    assert [answer.json() for answer in push(hook["path"], hook["secret"])] == [{"queued": ["shop"]}] * 5
    assert [answer.status_code for answer in push(hook["path"], hook["secret"], b"altered")] == [403] * 4 + [200]
    assert database.rows("SELECT count(*) FROM sync_jobs") == [(1,)]
    assert hub.get(hook["secret"], "/api/hub/me").status_code == 401


def test_a_token_learns_nothing_of_other_repositories(team, hub):
    ann, bob = team

    def seen():
        searches = [{"query": "zanzibra refunds", "explain": True}, {"query": "money", "why_not": "bbbb2222"}]
        answers = [hub.get(ann, "/api/search", now="2030-01-01", **asked).json() | {"timings": 0} for asked in searches]
        answers += [hub.get(ann, path, project="vault").json() for path in ("/api/records", "/api/search?query=a")]
        return [*answers, hub.get(ann, "/api/records/bbbb2222").json(), hub.post(ann, "/api/hub/sync/vault").json()]

    found = hub.get(bob, "/api/search", query="zanzibra refunds", kinds="memory").json()
    assert found["query"]["corrections"] == {"zanzibra": "zanzibar"}
    assert [hit["repository"] for hit in found["hits"]] == ["vault", "shop"]
    before = seen()
    assert before[0]["hits"][0]["id"] == "aaaa1111"
    run(".", "hub", "remove", "vault")
    assert seen() == before


def test_mcp_and_the_api_read_a_repository_and_write_none(team, hub):
    def agent(token):
        client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        return connect(streamable_http_client(f"{hub.url}/mcp", http_client=client))

    with agent(team[0]) as ann, agent(team[1]) as bob:
        assert "Zanzibar" in bob.call("search", query="refunds")
        assert "Zanzibar" not in ann.call("search", query="refunds", all=True)
        assert "Zanzibar" not in bob.call("search", query="refunds", project="shop")
        assert "The bank is slow" in ann.call("context", task="refunds")
        assert "Tell nobody" in bob.call("get", id="bbbb2222", project="vault")
        assert "shop, vault" in bob.error("get", id="bbbb2222")
        assert "remember" not in [tool.name for tool in bob.tools()]
        assert "read-only" in ann.error("next_task")
    for page in ("project", "pulse", "latest", "review", "board", "activity", "records/aaaa1111"):
        assert hub.get(team[0], f"/api/inspector/{page}").status_code == 200, page
    for path in ("records/aaaa1111", "inspector/records/aaaa1111", "records/..%2Fabsent"):
        assert "mirrors" not in hub.get(team[0], f"/api/{path}").text, path
    assert hub.post(team[0], "/api/records", type="gotcha", statement="New.").status_code == 403


def test_the_inspector_signs_in_and_switches_repository(team, hub, tab):  # noqa: F811
    tab.goto(hub.url)
    tab.get_by_label("Token").fill(team[1])
    tab.get_by_role("button", name="Sign in").click()
    tab.get_by_text("Refunds take three days").first.wait_for()
    tab.get_by_label("Repository", exact=True).select_option("vault")
    tab.get_by_text("Zanzibar refunds are secret").first.wait_for()
    assert "vault" in tab.title()


def test_limits_probes_and_metrics(added, database, postgres):
    added("shop")
    ann, bob = new_token("ann", "shop"), new_token("bob", "shop")
    with replica(database, rate=1) as hub:
        assert hub.post(bob, "/api/hub/search", query="x" * limits.REQUEST_BYTES).status_code == 413
        move = {"task": "../x", "seen": 0, "note": {}}
        assert "moves.0.task" in hub.post(bob, "/api/hub/ledger", addresses=[], request="r", moves=[move]).text
        for token in (ann, "unknown"):
            assert any(hub.get(token, "/api/hub/me").status_code == 429 for _ in range(200))
        assert hub.get(bob, "/api/hub/me").status_code == 200
        metrics = hub.get("-", "/metrics").text
        assert 'lorebook_requests_total{route="/api/hub/me",status="200"}' in metrics
        assert 'lorebook_sync_jobs{state="waiting"} 1.0' in metrics and "shop" not in metrics
        postgres.stop()
        try:
            assert [hub.get("-", path).status_code for path in ("/health", "/ready")] == [200, 503]
        finally:
            postgres.start()
        assert any(hub.get("-", "/ready").status_code == 200 for _ in range(3))
