"""Embedding models: what is known about each, how it is fetched, and how it is run."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
