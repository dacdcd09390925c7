"""One declaration gives an operation its schema, its route and its permissions."""

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from lorebook import Lorebook
from lorebook.answer import Answer
from lorebook.operations.operation import Argument, Table
from lorebook.server.api import api_routes
from lorebook.server.books import SharedBook
from lorebook.server.mcp_server import make_server
from tests.support import connect, write

TABLE = Table()


@TABLE.declare(
    "weigh",
    "Repeats its arguments.",
    {
        "file": Argument(str, "What to weigh", required=True, path=True),
        "others": Argument(list[str], path=True),
        "times": Argument(int),
        "mine": Argument(bool, reaches="user store"),
        "dry": Argument(bool, only_looks=["true"], listed=False),
    },
    route="POST /api/weights",
)
def weigh(book, **arguments):
    return Answer(arguments, f"Weighed {arguments['file']}")


@pytest.fixture
def shared(repo):
    write(repo / "cart.py", "total = 0\n")
    with Lorebook(repo, user_store=False, read_only=True) as book:
        yield SharedBook(book)


def test_a_declaration_is_a_tool(shared, repo):
    with connect(make_server(shared, {"weigh": TABLE[0]})) as agent:
        schema = agent.tools()[0].input_schema
        assert list(schema["properties"]) == ["project", "file", "others", "times", "mine"]
        assert schema["properties"]["file"] == {"type": "string", "description": "What to weigh"}
        assert schema["required"] == ["file"]
        assert agent.call("weigh", file="cart.py", dry=True) == f"Weighed {repo / 'cart.py'}"
        assert "`dry` must be true" in agent.error("weigh", file="cart.py")


def test_a_declaration_is_a_guarded_route(shared, repo, tmp_path):
    outside, inside = str(write(tmp_path / "plan.md", "Elsewhere")), str(repo / "cart.py")
    http = TestClient(Starlette(routes=api_routes(shared, TABLE)))

    def post(**changes):
        return http.post("/api/weights", json={"file": "cart.py", "dry": "True"} | changes)

    expected = {"file": inside, "dry": True, "others": [inside], "times": 2}
    assert post(others='["cart.py"]', times="2", mine="").json() == expected
    for refused in ({"file": outside}, {"others": f"cart.py,{outside}"}, {"mine": True}, {"dry": False}):
        assert post(**refused).status_code == 403, refused
    for unusable in ({"times": True}, {"times": 1.5}, {"times": "many"}, {"others": {"a": 1}}, {"time": 1}):
        assert post(**unusable).status_code == 400, unusable
