"""The truth on disk: records' files and history, changesets, evidence, git and settings."""
