"""The tables of an index. Any change to this text makes existing indexes rebuild themselves."""

from lorebook.text.terms import TOKENIZER

# Highest priority, then fewest dependencies, then lowest handle.
TASK_ORDER = """instr('chml', substr(data ->> '$.priority', 1, 1)),
    ifnull(length(data -> '$.links') - length(replace(data -> '$.links', '"depends_on"', '')), 0),
    length(handle), handle, board, id"""
HAS_MARKUP = "instr(data, '</') OR instr(data, '<function') OR instr(data, '<tool_') OR data GLOB '*<*name*=*'"

INDEX = f"""
-- Revision 2. Raise it when the way text becomes entries, terms or passages changes.

-- Every file that was read. `source` is the store's folder for a record file, else the source's name.
CREATE TABLE files(
    id INTEGER PRIMARY KEY, path TEXT NOT NULL, is_record INTEGER NOT NULL, source TEXT NOT NULL,
    origin TEXT NOT NULL, signature INTEGER NOT NULL, record TEXT, problem TEXT
);
CREATE UNIQUE INDEX files_by_path ON files(is_record, path);
CREATE INDEX files_by_record ON files(record) WHERE record IS NOT NULL;
CREATE INDEX files_with_problems ON files(problem) WHERE problem IS NOT NULL;

-- The copy that counts of each record, retired ones included.
CREATE TABLE records(
    id TEXT PRIMARY KEY, file INTEGER NOT NULL, history_signature INTEGER, handle TEXT NOT NULL,
    kind TEXT NOT NULL, type TEXT NOT NULL, status TEXT NOT NULL, board TEXT NOT NULL, scope TEXT NOT NULL,
    origin TEXT NOT NULL, importance REAL NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
    has_evidence INTEGER NOT NULL, data TEXT NOT NULL, history_outline TEXT NOT NULL
);
CREATE INDEX records_by_handle ON records(handle) WHERE handle != '';
CREATE INDEX records_by_type ON records(kind, type, status, created, id);
CREATE INDEX records_by_board ON records(kind, board, status, origin);
CREATE INDEX records_by_update ON records(updated);
CREATE INDEX records_by_creation ON records(created);
CREATE INDEX records_with_markup ON records(id) WHERE {HAS_MARKUP};
CREATE INDEX pending_tasks ON records({TASK_ORDER}) WHERE kind = 'task' AND status = 'pending';

-- What a search can return. Ids are never used twice, and an entry whose text changes gets a new one.
CREATE TABLE entries(
    id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL, key TEXT NOT NULL, digest INTEGER NOT NULL,
    kind TEXT NOT NULL, type TEXT NOT NULL, status TEXT NOT NULL, board TEXT NOT NULL, time REAL,
    thread INTEGER, position INTEGER NOT NULL, line INTEGER NOT NULL, body_line INTEGER NOT NULL
);
CREATE INDEX entries_by_file ON entries(file);
CREATE INDEX entries_by_key ON entries(key);
CREATE INDEX entries_by_thread ON entries(thread, position) WHERE thread IS NOT NULL;
-- `tags` and `topics` hold one a line.
CREATE TABLE texts(
    entry INTEGER PRIMARY KEY, tags TEXT NOT NULL, topics TEXT NOT NULL,
    title TEXT NOT NULL, context TEXT NOT NULL, body TEXT NOT NULL
);
CREATE VIRTUAL TABLE keywords USING fts5(title, body, labels, content='', tokenize='{" ".join(TOKENIZER)}');
CREATE VIRTUAL TABLE keyword_counts USING fts5vocab(keywords, row);
CREATE TABLE spellings(initial TEXT, length INTEGER, word TEXT, PRIMARY KEY(initial, length, word)) WITHOUT ROWID;

-- Tags, topics and identifiers share one space of names; a file is `file:<path>`.
CREATE TABLE topics(topic TEXT, entry INTEGER, is_tag INTEGER NOT NULL, PRIMARY KEY(topic, entry)) WITHOUT ROWID;
CREATE TABLE links(entry INTEGER, target TEXT, kind TEXT, PRIMARY KEY(entry, target, kind)) WITHOUT ROWID;
CREATE INDEX links_by_target ON links(target);

CREATE TABLE pending(entry INTEGER PRIMARY KEY, is_record INTEGER NOT NULL);
CREATE INDEX pending_records ON pending(entry) WHERE is_record;
CREATE TABLE passages(
    id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL, number INTEGER NOT NULL,
    vector INTEGER NOT NULL, signs BLOB NOT NULL
);
CREATE INDEX passages_by_entry ON passages(entry);

-- The latest entries to go, so that other processes can follow without reloading.
CREATE TABLE removals(id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL);
"""

VECTORS = """
-- `digest` is that of the passage's text. `pooled` is int8; `bits` holds the signs of each token's vector.
CREATE TABLE vectors(id INTEGER PRIMARY KEY AUTOINCREMENT, digest INTEGER NOT NULL UNIQUE, pooled BLOB NOT NULL);
CREATE TABLE tokens(id INTEGER PRIMARY KEY, bits BLOB NOT NULL);
"""
