"""The disposable SQLite index and its sync with the store. All SQL lives here."""
