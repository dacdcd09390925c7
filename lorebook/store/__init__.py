"""The truth on disk: records, their files and history, changesets, settings and sources."""
