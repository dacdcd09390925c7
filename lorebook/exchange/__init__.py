"""Export, and import from Lorebook, totem and agendum."""
