"""A server on loopback that answers as GitHub's OpenAPI description says, for the lists that Lorebook reads."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

REPOSITORY = "acme/shop"


class FakeGitHub:
    def __init__(self):
        self.issues, self.pulls, self.comments, self.line_comments, self.details = {}, {}, {}, {}, {}
        self.requests = []
        """The path and the Authorization header of each."""
        self.page_size = 100
        self.link_host = None
        self.before = lambda path: None
        """Called for each request. It may return a status, headers and a body to answer with instead."""
        self.clock, self.tick = datetime(2026, 1, 1, tzinfo=UTC), timedelta(minutes=1)
        self._last_id = 1000
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _new(self, body, login="visitor"):
        self._last_id += 1
        user = login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        return {"id": self._last_id, "body": body, "user": user, "created_at": self.now(), "updated_at": self.now()}

    def now(self):
        self.clock += self.tick
        return self.clock.strftime("%Y-%m-%dT%H:%M:%SZ")

    def edit(self, item, **changes):
        item.update(changes, updated_at=self.now())

    def issue(self, title, body=None, login="visitor", labels=()):
        number = len(self.issues) + 1
        own = {"number": number, "title": title, "state": "open", "comments": 0}
        self.issues[number] = self._new(body, login) | own | {"labels": [{"name": name} for name in labels]}
        return number

    def pull(self, title, body=None, files=(), commits=(), merge=None):
        """`commits` are triples of a hash, a message and the author's date."""
        number = self.issue(title, body)
        merged_at = self.now() if merge else None
        self.edit(self.issues[number], pull_request={"merged_at": merged_at}, state="closed" if merge else "open")
        # GitHub gives an open pull request the hash of a trial merge.
        merged = {"merged_at": merged_at, "merge_commit_sha": merge or "f" * 40}
        self.pulls[number] = merged | {"head": {"sha": commits[-1][0] if commits else "e" * 40}}
        self.details[number] = {
            "files": [{"filename": name, "status": "modified"} for name in files],
            "commits": [{"sha": s, "commit": {"message": m, "author": {"date": at}}} for s, m, at in commits],
            "reviews": [],
        }
        return number

    def comment(self, number, body, login="visitor"):
        item = self._new(body, login) | {"issue_url": f"{self.url}/repos/{REPOSITORY}/issues/{number}"}
        self.comments[item["id"]] = item
        self.edit(self.issues[number], comments=self.issues[number]["comments"] + 1)
        return item

    def delete_comment(self, number, item):
        del self.comments[item["id"]]
        self.edit(self.issues[number], comments=self.issues[number]["comments"] - 1)

    def line_comment(self, number, path, line, body):
        place = {"path": path, "line": None, "original_line": line}
        item = self._new(body) | place | {"pull_request_url": f"{self.url}/repos/{REPOSITORY}/pulls/{number}"}
        self.line_comments[item["id"]] = item
        self.edit(self.issues[number])
        return item

    def review(self, number, body, state="APPROVED"):
        item = {key: value for key, value in self._new(body).items() if not key.endswith("_at")}
        self.details[number]["reviews"].append(item | {"state": state, "submitted_at": self.now()})
        self.edit(self.issues[number])

    def _list(self, name):
        if found := re.fullmatch(r"pulls/(\d+)/(files|commits|reviews)", name):
            return self.details[int(found[1])][found[2]]
        if found := re.fullmatch(r"(issues|pulls)/(\d+)/comments", name):
            key = "issue_url" if found[1] == "issues" else "pull_request_url"
            return [item for item in self._list(f"{found[1]}/comments") if item[key].endswith(f"/{found[2]}")]
        return {
            "issues": [*self.issues.values()],
            "pulls": [self.issues[number] | pull for number, pull in self.pulls.items()],
            "issues/comments": [*self.comments.values()],
            "pulls/comments": [*self.line_comments.values()],
        }.get(name)

    def _answer(self, address):
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        name = re.sub(rf"^/(repos/{REPOSITORY}|repositories/7)/", "", path)
        if (items := self._list(name)) is None:
            return 404, {}, {"message": "Not Found"}
        if name in ("issues", "pulls") and query.get("state") != "all":
            items = [item for item in items if item["state"] == "open"]
        if "since" in query and name != "pulls":
            items = [item for item in items if item["updated_at"] >= query["since"]]
        if "sort" in query:
            items = sorted(items, key=lambda item: item[f"{query['sort']}_at"], reverse=query["direction"] == "desc")
        size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
        link = f"{self.link_host or self.url}/repositories/7/{name}?{urlencode(query | {'page': page + 1})}"
        return 200, {"Link": f'<{link}>; rel="next"'} if items[page * size :] else {}, items[(page - 1) * size :][:size]

    def _handler(self):
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                fake.requests.append((self.path, self.headers.get("Authorization")))
                status, headers, body = fake.before(self.path) or fake._answer(self.path)
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(data)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        return Handler
