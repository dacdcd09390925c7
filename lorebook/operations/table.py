"""All of Lorebook's own operations."""

from lorebook.operations import board, inspector, records, search

OPERATIONS = [*search.TABLE, *records.TABLE, *board.TABLE, *inspector.TABLE]
