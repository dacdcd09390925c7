"""Setting agents up to use Lorebook: instructions, client entries and hooks."""
