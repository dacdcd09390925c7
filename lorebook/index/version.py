"""A stamp for keeping the answer to a slow question for as long as the index stays the same."""

from lorebook.index.catalog import Catalog


def index_version(catalog: Catalog) -> tuple[object, ...]:
    """Changes with every write to the index, by this process or another, and when it is rebuilt."""
    sql = "SELECT data_version, total_changes() FROM pragma_data_version"
    return catalog.guarded(lambda: (catalog.db.meta("generation"), catalog.db.meta("stamp"), *catalog.db.rows(sql)[0]))
