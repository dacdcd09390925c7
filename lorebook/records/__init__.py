"""Calls that take any record, whether memory or task, and answer in both text and JSON."""
