"""Sources: text that Lorebook reads and never writes. Each kind is a file here, and a line in `registry.py`."""
