"""The disposable index: its interface, the sync that fills it, and its back ends."""
