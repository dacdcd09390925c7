"""Issues and pull requests. `fetch.py` brings them into a local copy, and the source reads only that."""
