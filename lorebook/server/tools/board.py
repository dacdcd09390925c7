from lorebook.server.tool import Tool

TOOLS: list[Tool] = []
