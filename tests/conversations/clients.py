"""Transcripts as the three clients write them, in the folders that the tests' environment names."""

import json
import os
import re
from pathlib import Path
from uuid import uuid4

from tests.support import write

TIME = "2026-03-04T10:15:00.000Z"


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path


def claude_folder(root):
    return Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", re.sub("[^a-zA-Z0-9]", "-", str(root)))


class Claude:
    def __init__(self, root, branch="main"):
        self.root, self.branch, self.last = root, branch, None
        self.path = claude_folder(root) / f"{uuid4()}.jsonl"

    def line(self, kind, content, **more):
        about = {"parentUuid": self.last, "uuid": str(uuid4()), "cwd": str(self.root), "gitBranch": self.branch}
        self.last = about["uuid"]
        append(self.path, about | {"type": kind, "timestamp": TIME, "message": {"content": content}} | more)
        return self

    def user(self, content, **more):
        return self.line("user", content, **more)

    def agent(self, text, **more):
        return self.line("assistant", [{"type": "text", "text": text}], **more)

    def tool(self, name, result="done", **given):
        self.line("assistant", [{"type": "tool_use", "id": "t", "name": name, "input": given}])
        return self.user([{"type": "tool_result", "tool_use_id": "t", "content": result}])


def codex_item(kind, **payload):
    return {"timestamp": TIME, "type": "response_item", "payload": {"type": kind, **payload}}


def codex_says(role, text):
    return codex_item("message", role=role, content=[{"type": "input_text", "text": text}])


def codex(root, *lines, source="cli"):
    path = Path(os.environ["CODEX_HOME"], "sessions/2026/03/04", f"rollout-2026-03-04T10-15-00-{uuid4()}.jsonl")
    about = {"id": "1", "cwd": str(root), "source": source, "git": {"branch": "exports"}}
    return append(path, {"timestamp": TIME, "type": "session_meta", "payload": about}, *lines)


def gemini_says(id, kind, content, **more):
    return {"id": id, "timestamp": TIME, "type": kind, "content": content, **more}


def gemini_folder(name):
    return Path(os.environ["GEMINI_CLI_HOME"], ".gemini/tmp", name)


def gemini(root, *lines, kind="main"):
    write((folder := gemini_folder(root.name)) / ".project_root", str(root))
    path = folder / f"chats/session-2026-03-04T10-15-{uuid4().hex[:8]}.jsonl"
    return append(path, {"sessionId": "1", "projectHash": "0", "startTime": TIME, "kind": kind}, *lines)


def passages(book):
    """Every indexed passage, in the order of its conversation."""
    from lorebook.model.filter import Filter

    with book.views.open() as view:
        view.look_again(sources=True)
        return sorted(view.index.entries(Filter(kinds=["conversation"])), key=lambda e: (e.path, e.position))


def said(book):
    return [passage.body for passage in passages(book)]
