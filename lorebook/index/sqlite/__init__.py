"""The local back end: an SQLite file for each worktree, and one for the clone's vectors."""
