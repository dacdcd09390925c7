"""The inspector's files."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from lorebook.server.web.credentials import Credentials

_FOLDER = Path(__file__).parent.parent / "inspector"
# Named here, since on Windows the registry decides what `mimetypes` says, and browsers refuse a mistyped module.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
_NO_KEY = '<meta name="api-key" content="">'


def is_page(path: str) -> bool:
    return path == "/" or path.startswith("/inspector/")


def page_routes() -> list[Route]:
    """A route for each file, so that no part of a request is ever used as a path."""
    files = {f"/inspector/{path.relative_to(_FOLDER).as_posix()}": path for path in _FOLDER.rglob("*.*")}
    files = {route: path for route, path in files.items() if path.suffix in _TYPES} | {"/": _FOLDER / "index.html"}

    async def serve(request: Request) -> Response:
        path = files[request.scope["path"]]
        return FileResponse(path, media_type=_TYPES[path.suffix])

    return [Route(route, serve) for route in files]


def page_text() -> str:
    return (_FOLDER / "index.html").read_text("utf-8")


def signed_in_page(credentials: Credentials) -> Response:
    response = HTMLResponse(page_text().replace(_NO_KEY, _NO_KEY.replace('""', f'"{credentials.api_key}"')))
    response.set_cookie(credentials.cookie_name, credentials.cookie, httponly=True, samesite="strict")
    return response


def signed_out_page() -> Response:
    return HTMLResponse((_FOLDER / "signed-out.html").read_text("utf-8"), 401)
