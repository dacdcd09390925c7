"""The tables of an index. Any change to this text makes existing indexes rebuild themselves."""

from lorebook.text.terms import TOKENIZER

HAS_MARKUP = "instr(data, '</') OR instr(data, '<function') OR instr(data, '<tool_') OR data GLOB '*<*name*=*'"

INDEX = f"""
-- Revision 6. Raise it when the way text becomes entries, terms or passages changes.

CREATE TABLE units(
    id INTEGER PRIMARY KEY, path TEXT NOT NULL, source TEXT NOT NULL, origin TEXT NOT NULL, version INTEGER NOT NULL,
    is_record INTEGER NOT NULL, record TEXT, history INTEGER, outline TEXT, problem TEXT
);
CREATE UNIQUE INDEX units_by_path ON units(is_record, path);
CREATE INDEX units_by_record ON units(record) WHERE record IS NOT NULL;
CREATE INDEX units_with_problems ON units(problem) WHERE problem IS NOT NULL;

-- The copy that counts of each record, retired ones included.
CREATE TABLE records(
    id TEXT PRIMARY KEY, unit INTEGER NOT NULL UNIQUE, handle TEXT NOT NULL,
    kind TEXT NOT NULL, type TEXT NOT NULL, status TEXT NOT NULL, board TEXT NOT NULL, scope TEXT NOT NULL,
    origin TEXT NOT NULL, importance REAL NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, turn TEXT,
    has_evidence INTEGER NOT NULL, ends REAL, links TEXT, data TEXT NOT NULL
);
CREATE INDEX records_by_handle ON records(handle) WHERE handle != '';
CREATE INDEX records_by_type ON records(kind, type, status, created, id);
CREATE INDEX records_by_board ON records(kind, board, status, origin);
CREATE INDEX records_by_update ON records(updated);
CREATE INDEX records_by_creation ON records(created);
CREATE INDEX records_by_turn ON records(status, turn, id) WHERE turn IS NOT NULL;
CREATE INDEX records_by_end ON records(ends) WHERE ends IS NOT NULL;
CREATE INDEX records_superseded ON records(kind, status) WHERE status = 'superseded';
CREATE INDEX records_with_markup ON records(id) WHERE {HAS_MARKUP};

-- What a search can return. Ids are never used twice, and an entry whose text changes gets a new one.
CREATE TABLE entries(
    id INTEGER PRIMARY KEY AUTOINCREMENT, unit INTEGER NOT NULL, key TEXT NOT NULL, digest INTEGER NOT NULL,
    kind TEXT NOT NULL, type TEXT NOT NULL, status TEXT NOT NULL, board TEXT NOT NULL, time REAL,
    thread INTEGER, position INTEGER NOT NULL, line INTEGER NOT NULL, body_line INTEGER NOT NULL
);
CREATE INDEX entries_by_unit ON entries(unit);
CREATE INDEX entries_by_key ON entries(key);
CREATE INDEX entries_of_rules ON entries(kind) WHERE type = 'rules';
CREATE INDEX entries_by_thread ON entries(thread, position) WHERE thread IS NOT NULL;
-- `tags` and `topics` hold one a line.
CREATE TABLE texts(
    entry INTEGER PRIMARY KEY, tags TEXT NOT NULL, topics TEXT NOT NULL,
    title TEXT NOT NULL, context TEXT NOT NULL, body TEXT NOT NULL, labels TEXT NOT NULL
);
CREATE VIRTUAL TABLE keywords USING fts5(title, body, labels, content='', tokenize='{" ".join(TOKENIZER)}');
-- A row for each card, with the text of its whole file. Apart from the entries, so that lengths compare.
CREATE VIRTUAL TABLE file_keywords USING fts5(
    title, body, labels, content='', contentless_delete=1, tokenize='{" ".join(TOKENIZER)}'
);
-- Conversations are apart too: their words must not make any other entry's common or rare.
CREATE VIRTUAL TABLE spoken_keywords USING fts5(title, body, labels, content='', tokenize='{" ".join(TOKENIZER)}');
CREATE VIRTUAL TABLE keywords_counts USING fts5vocab(keywords, row);
CREATE VIRTUAL TABLE spoken_keywords_counts USING fts5vocab(spoken_keywords, row);
CREATE VIRTUAL TABLE keywords_uses USING fts5vocab(keywords, instance);
CREATE VIRTUAL TABLE file_keywords_uses USING fts5vocab(file_keywords, instance);
CREATE VIRTUAL TABLE spoken_keywords_uses USING fts5vocab(spoken_keywords, instance);
-- Long posting lists that keywords.py has read from the table named in `words`, when it had that last row and size.
CREATE TABLE postings(term TEXT, words TEXT, last INT, size INT, entries BLOB, counts BLOB, UNIQUE(term, words));
CREATE TABLE spellings(initial TEXT, length INTEGER, word TEXT, PRIMARY KEY(initial, length, word)) WITHOUT ROWID;
CREATE TABLE topics(topic TEXT, entry INTEGER, is_tag INTEGER NOT NULL, PRIMARY KEY(topic, entry)) WITHOUT ROWID;
CREATE TABLE links(entry INTEGER, target TEXT, kind TEXT, PRIMARY KEY(entry, target, kind)) WITHOUT ROWID;
CREATE INDEX links_by_target ON links(target);

CREATE TABLE pending(entry INTEGER PRIMARY KEY, urgency INTEGER NOT NULL);
CREATE INDEX pending_in_turn ON pending(urgency);
CREATE TABLE passages(
    id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL, number INTEGER NOT NULL,
    vector INTEGER NOT NULL, signs BLOB NOT NULL
);
CREATE INDEX passages_by_entry ON passages(entry);

-- The latest entries to go, so that other processes can follow without reloading.
CREATE TABLE removals(id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL);
-- The columns that snapshot.py holds in memory, as they were at some time.
CREATE TABLE snapshot(name TEXT NOT NULL, data BLOB NOT NULL);

-- The memories that were added, changed or removed since each group of derived tables caught up.
CREATE TABLE queue(tables TEXT, record TEXT, PRIMARY KEY(tables, record)) WITHOUT ROWID;
CREATE TRIGGER queue_in AFTER INSERT ON records WHEN new.kind = 'memory'
    BEGIN INSERT OR IGNORE INTO queue VALUES ('anchors', new.id), ('pairs', new.id); END;
CREATE TRIGGER queue_out AFTER DELETE ON records WHEN old.kind = 'memory'
    BEGIN INSERT OR IGNORE INTO queue VALUES ('anchors', old.id), ('pairs', old.id); END;

-- Derived by anchors.py. `cited` is the path as written. `path`, `first` and `last` are today's.
-- `family` is the memory's type and whose it is.
CREATE TABLE anchors(
    record TEXT NOT NULL, family TEXT NOT NULL, evidence TEXT NOT NULL, cited TEXT NOT NULL,
    state TEXT NOT NULL, path TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL
);
CREATE INDEX anchors_by_record ON anchors(record);
CREATE INDEX anchors_by_cited ON anchors(cited);
CREATE INDEX anchors_by_path ON anchors(path);
CREATE INDEX anchors_by_state ON anchors(state);
CREATE TABLE watched(path TEXT PRIMARY KEY, signature INTEGER) WITHOUT ROWID;
CREATE TABLE marked_stale(record TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE overlaps(path TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, place TEXT NOT NULL);
CREATE INDEX overlaps_by_path ON overlaps(path);
CREATE INDEX overlaps_by_a ON overlaps(a);
CREATE INDEX overlaps_by_b ON overlaps(b);

-- Derived by pairs.py.
CREATE TABLE profiles(
    record TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, wording TEXT NOT NULL, literals TEXT NOT NULL,
    exclusive INTEGER NOT NULL, title TEXT NOT NULL, backwards TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX profiles_by_fingerprint ON profiles(fingerprint);
CREATE INDEX profiles_by_title ON profiles(title);
CREATE INDEX profiles_by_backwards ON profiles(backwards);
CREATE TABLE claims(id INTEGER PRIMARY KEY, record TEXT NOT NULL, buckets TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX claims_by_record ON claims(record);
CREATE TABLE buckets(bucket INTEGER, claim INTEGER, PRIMARY KEY(bucket, claim)) WITHOUT ROWID;
CREATE TABLE pairs(bucket INTEGER NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, rule TEXT NOT NULL, why TEXT NOT NULL);
CREATE INDEX pairs_by_bucket ON pairs(bucket);
CREATE INDEX pairs_by_a ON pairs(a);
CREATE INDEX pairs_by_b ON pairs(b);
-- `kept` is the wording of both memories when both were kept.
CREATE TABLE resolutions(a TEXT, b TEXT, kept TEXT, event TEXT NOT NULL, PRIMARY KEY(a, b)) WITHOUT ROWID;
"""

VECTORS = """
-- `digest` is that of the passage's text. `pooled` is int8; `bits` holds the signs of each token's vector.
CREATE TABLE vectors(id INTEGER PRIMARY KEY AUTOINCREMENT, digest INTEGER NOT NULL UNIQUE, pooled BLOB NOT NULL);
CREATE TABLE tokens(id INTEGER PRIMARY KEY, bits BLOB NOT NULL);
"""
