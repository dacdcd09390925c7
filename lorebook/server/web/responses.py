"""Answers in JSON."""

from starlette.responses import Response

from lorebook.text.display import json_text


def json_response(text: str, status: int = 200) -> Response:
    return Response(text, status, media_type="application/json")


def error_response(status: int, message: str) -> Response:
    return json_response(json_text({"error": message}), status)
