"""`serve`."""

import click

from lorebook.cli.common import chosen, shared_options


@click.command("serve")
@click.option(
    "--tools",
    type=click.Choice(["native", "totem", "agendum"]),
    multiple=True,
    help="Which tools to serve; repeat it for several sets. Default: native.",
)
@shared_options
def serve_command(tools: tuple[str, ...]) -> None:
    """Serve MCP to an agent."""
    from lorebook.server.books import Books
    from lorebook.server.mcp_server import serve_stdio

    serve_stdio(Books(chosen("project"), home=bool(chosen("home"))), tools or ("native",))
