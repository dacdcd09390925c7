"""Markdown plans read as tasks, and matched with the tasks that an earlier version gave."""
