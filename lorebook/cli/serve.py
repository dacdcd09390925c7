"""`serve`, and `ui`, its page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from lorebook.cli.common import chosen, open_book, shared_options, warn

if TYPE_CHECKING:
    from lorebook import Lorebook
    from lorebook.server.web.service import Service

_HOST, _PORT = "127.0.0.1", 5673
_PORTS = click.IntRange(0, 65535)
_read_only = click.option("--read-only", is_flag=True, help="Refuse every write, claims of tasks included.")
_user_store = click.option("--user-store", is_flag=True, help="Also serve your user store and your own sources.")


@click.command("serve")
@click.option(
    "--tools",
    type=click.Choice(["native", "totem", "agendum"]),
    multiple=True,
    default=["native"],
    help="Which tools to serve; repeat it for several sets. Default: native.",
)
@click.option("--http", is_flag=True, help="Serve one project to many clients. The options below need it.")
@click.option("--port", type=_PORTS, default=_PORT, metavar="N", help=f"0 picks a free one. Default: {_PORT}.")
@click.option("--host", default=_HOST, metavar="ADDRESS", help=f"Where to listen. Default: {_HOST}.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name by which clients may reach the server.")
@_read_only
@_user_store
@click.option("--print-token", is_flag=True, help="Print the project's token for HTTP clients, and exit.")
@shared_options
def serve_command(tools: tuple[str, ...], http: bool, print_token: bool, **options: Any) -> None:
    """Serve MCP to an agent on stdio, or to many over HTTP."""
    if print_token:
        from lorebook.server.web.credentials import load_token

        click.echo(load_token(open_book().project))
    elif http:
        _serve_http(tools, **options)
    else:
        from lorebook.server.books import Books
        from lorebook.server.mcp_server import serve_stdio

        for name in options:
            if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
        serve_stdio(Books(chosen("project"), home=bool(chosen("home"))), tools)


def _serve_http(
    tools: Sequence[str], port: int, host: str, allow_host: Sequence[str], read_only: bool, user_store: bool
) -> None:
    from ipaddress import ip_address

    from lorebook.server.web.credentials import token_file

    book = open_book(user_store=user_store, conversations=False, read_only=read_only, background=True)
    service = _service(book, read_only, host, port, tools, allow_host)
    url = service.address.url
    warn([f"MCP is at {url}/mcp, and the JSON API at {url}/api. The token is in {token_file(book.project)}"])
    if not ip_address(service.address.host).is_loopback:
        warn(["Other machines can connect, and HTTP shows them the token: put TLS in front, or use a tunnel."])
    service.run()


@click.command("ui")
@click.option("--port", type=_PORTS, default=0, metavar="N", help="Default: the running server's, or a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@_read_only
@_user_store
@shared_options
def ui_command(port: int, no_browser: bool, read_only: bool, user_store: bool) -> None:
    """Open the inspector in a browser, signed in."""
    import os
    import threading
    import webbrowser

    from lorebook.server.web.credentials import TICKET_SECONDS
    from lorebook.server.web.service import running_server
    from lorebook.store.programs import safe_path

    book = open_book(user_store=user_store, read_only=read_only, background=True)
    address, service = running_server(book.project, port, read_only=read_only, user_store=user_store), None
    if address is None:
        service = _service(book, read_only, _HOST, port, ["native"], [])
        address = service.address
    link = address.sign_in_link(book.project)
    warn([f"This link signs you in once, within {TICKET_SECONDS // 60} minutes. `lorebook ui` makes another."])
    click.echo(link)
    if not no_browser:  # Some browsers do not return until they are closed.
        os.environ["PATH"] = safe_path(book.project.root)  # Where `webbrowser` looks for one.
        threading.Thread(target=webbrowser.open, args=(link,), daemon=service is not None).start()
    if service:
        service.run()


def _service(
    book: Lorebook, read_only: bool, host: str, port: int, tools: Sequence[str], names: Sequence[str]
) -> Service:
    from lorebook.server.books import SharedBook
    from lorebook.server.garbage import collect_promptly
    from lorebook.server.web.service import Service

    service = Service(SharedBook(book), host, port, tools, names)
    collect_promptly()
    service.stop_on_signals()
    warn([f"Serving {book.project.root}{', read-only' if read_only else ''}. Ctrl+C stops it."])
    return service
