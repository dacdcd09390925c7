"""What to know about a file, some of its lines or a symbol before changing it."""
