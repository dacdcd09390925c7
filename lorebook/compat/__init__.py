"""The tools of totem and agendum, under their names and schemas, as operations on Lorebook."""
