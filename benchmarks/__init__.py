"""Lorebook measured beside LanceDB. Run it with `python -m benchmarks`."""
