"""Relevance evaluation of the shipped pipeline."""
