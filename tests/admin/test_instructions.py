"""What agents are told must match the tools that they get."""

import ast
import re
from pathlib import Path

import yaml

import lorebook.admin
from lorebook.memory.types import TYPES
from lorebook.server.mcp_server import INSTRUCTIONS
from lorebook.server.tool_sets import tools_in
from tests.support import agent_in_process, write

TEXTS = Path(lorebook.admin.__file__).parent / "texts"
BLOCK, SKILL = ((TEXTS / name).read_text("utf-8") for name in ("block.md", "skills/lorebook/SKILL.md"))
TOOLS = tools_in(["native"])


def example_calls():
    for example in re.findall(r"`(\w+\(.*?\))`", SKILL):
        call = ast.parse(example.replace("=true", "=True"), mode="eval").body
        yield call.func.id, {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


def test_the_block_is_short_and_names_only_real_tools():
    assert len(BLOCK) < 1000
    assert set(re.findall(r"`(\w+)`", BLOCK)) - {"lorebook", "evidence"} <= TOOLS.keys()


def test_agents_are_told_what_search_covers_and_to_get_a_file_first():
    for text in (BLOCK, SKILL, INSTRUCTIONS):
        assert "code, docs and git history" in text and re.search(r"`get` on a file before|edit a file \| `get", text)


def test_the_skill_has_the_front_matter_that_clients_need():
    about = yaml.safe_load(SKILL.split("---")[1])
    assert about["name"] == "lorebook" and len(about["description"]) <= 1024


def test_the_skill_shows_every_tool_with_real_arguments_and_types():
    assert {name for name, _ in example_calls()} == TOOLS.keys()
    for name, arguments in example_calls():
        assert TOOLS[name].checked(arguments) == (None, arguments)
    rows = re.findall(r"^\| ([a-z_, ]+) \|", SKILL, re.MULTILINE)
    assert {name for row in rows for name in row.split(", ")} == TYPES.keys() - {"learning", "pattern", "note"}


def test_the_skills_examples_run(repo, book):
    write(repo / "src/cart.py", "".join(f"line_{n} = {n}\n" for n in range(30)))
    write(repo / "PLAN.md", "- [ ] Add the refund schema\n")
    with agent_in_process(repo) as agent:
        latest = agent.call("remember", type="note", statement="Carts expire.", evidence=["src/cart.py:1"])
        for name, arguments in example_calls():
            if arguments.get("id") == "3f9a1c2e":
                arguments["id"] = re.search(r"\b[0-9a-f]{8}\b", latest)[0]
            if "other" in arguments:
                pair = (
                    book.remember("note", f"The {side} of two notes on {arguments['verdict']}.")
                    for side in ("last", "first")
                )
                arguments["id"], *arguments["other"] = (answer.value.id for answer in pair)
            if name != "resolve":
                answer = agent.call(name, **arguments)
                latest = answer if name == "remember" else latest
    assert book.tasks.get("item-001").status == "done"
