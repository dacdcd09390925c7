"""The rules of tasks: plans, claims and finishing."""
