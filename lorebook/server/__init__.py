"""The MCP and HTTP servers: thin clients of the library."""
