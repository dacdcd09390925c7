"""Expansion over links, adjacency and topics; the task dependency graph."""
