"""The rules of memories: types, duplicates, conflicts and consolidation."""
