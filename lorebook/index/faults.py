"""Records that do not fit together: one handle on several, and links to nothing."""

from lorebook.index.database import Database


def twin_handles(db: Database) -> list[list[str]]:
    """The ids of each set of records that have one handle on one board: live ones first, and of those the oldest."""
    sql = """SELECT group_concat(id, ' ' ORDER BY status IN ('cancelled', 'deleted'), created, id)
        FROM records WHERE handle != ''
        GROUP BY handle, board, origin = 'user' HAVING count(*) > 1 ORDER BY board, handle"""
    return [ids.split() for ids in db.column(sql)]


def waiting_on_name(db: Database, name: str, board: str) -> list[str]:
    """The ids of the board's tasks that have this very name among their dependencies."""
    sql = """SELECT DISTINCT r.id FROM records r, json_each(r.data, '$.links') link
        WHERE r.kind = 'task' AND r.board = ? AND link.value ->> 'depends_on' = ?"""
    return db.column(sql, board, name)


def dangling_links(db: Database) -> list[tuple[str, str, str]]:
    """The record, the kind of link and the missing id. A user's record may link into any project, so it is left out."""
    sql = """SELECT r.id, target.key, target.value
        FROM records r, json_each(r.data, '$.links') link, json_each(link.value) target
        WHERE r.status != 'deleted' AND r.origin != 'user' AND target.value NOT IN (SELECT id FROM records)
        AND NOT (target.key = 'depends_on' AND target.value IN (SELECT handle FROM records WHERE kind = 'task'))
        ORDER BY 1, 3"""
    return db.rows(sql)
