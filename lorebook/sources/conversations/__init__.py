"""Past conversations with coding agents: a reader for each client, the archive of their text, and the source."""
