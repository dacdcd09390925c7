-- The tables of `index/postgres/`. All of them can be made again from git.
-- An entry's id has its repository's id in the upper 32 bits. A `name` is the digest of a key or a path, which may be
-- too long for a B-tree. Large tables have no foreign keys, which would slow down loading.
CREATE EXTENSION IF NOT EXISTS vector;

-- A writer locks its repository's row. `numbered` counts the entries that there ever were.
CREATE TABLE indexes(
    repository integer PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    generation uuid NOT NULL DEFAULT gen_random_uuid(), version uuid NOT NULL DEFAULT gen_random_uuid(),
    model text NOT NULL DEFAULT '', numbered bigint NOT NULL DEFAULT 0
);
INSERT INTO indexes(repository) SELECT id FROM repositories;
CREATE TABLE cursors(repository integer, name text, value text NOT NULL, PRIMARY KEY(repository, name));

CREATE TABLE units(
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, repository integer NOT NULL, name bigint NOT NULL,
    path text COLLATE "C" NOT NULL, source text NOT NULL, origin text NOT NULL, version bigint NOT NULL,
    is_record boolean NOT NULL, record text COLLATE "C", history bigint, outline text, problem text,
    UNIQUE(name, repository, is_record)
);
CREATE INDEX ON units(repository);
CREATE INDEX ON units(repository) WHERE problem IS NOT NULL;

-- `facts` has each key of the metadata with its value. `sightings` has the evidence that is not where it was cited.
CREATE TABLE records(
    unit bigint PRIMARY KEY, repository integer NOT NULL, id text COLLATE "C" NOT NULL, handle text COLLATE "C" NOT NULL,
    kind text NOT NULL, type text NOT NULL, status text NOT NULL, board text NOT NULL, scope text NOT NULL,
    origin text NOT NULL, importance float8 NOT NULL, created float8 NOT NULL, updated float8 NOT NULL,
    turn text COLLATE "C", ends float8, has_evidence boolean NOT NULL, has_markup boolean NOT NULL,
    tags text[] NOT NULL, facts text[] NOT NULL, links text, data text NOT NULL, sightings text,
    UNIQUE(id, repository)
);
CREATE INDEX ON records(repository, kind, status);
CREATE INDEX ON records(repository) WHERE sightings IS NOT NULL;

-- `clock` is `time` on the hub's clock, where a date alone starts at midnight.
CREATE TABLE entries(
    id bigint PRIMARY KEY, repository integer NOT NULL, unit bigint NOT NULL, name bigint NOT NULL,
    key text COLLATE "C" NOT NULL, digest bigint NOT NULL, kind text NOT NULL, type text NOT NULL, status text NOT NULL,
    board text NOT NULL, time float8, clock float8, thread bigint, position integer NOT NULL, line integer NOT NULL,
    body_line integer NOT NULL
);
CREATE INDEX ON entries(unit, kind);
CREATE INDEX ON entries(name);
CREATE INDEX ON entries(repository, kind, clock);
CREATE INDEX ON entries(thread, position) WHERE thread IS NOT NULL;
-- `tags` and `topics` hold one a line.
CREATE TABLE texts(
    entry bigint PRIMARY KEY, tags text NOT NULL, topics text NOT NULL,
    title text NOT NULL, context text NOT NULL, body text NOT NULL, labels text NOT NULL
);
CREATE TABLE topics(
    topic text COLLATE "C", repository integer, entry bigint, is_tag boolean NOT NULL,
    PRIMARY KEY(topic, repository, entry)
);
CREATE TABLE links(entry bigint NOT NULL, target bigint NOT NULL, kind text NOT NULL);
CREATE INDEX ON links(entry);
CREATE INDEX ON links(target);
-- `what` is `entries` or `terms`, each by kind; or `tag`.
CREATE TABLE tallies(repository integer, what text, name text, count bigint NOT NULL, PRIMARY KEY(repository, what, name));

-- An entry's terms in their order, each between two spaces of its own.
CREATE TABLE terms(entry bigint PRIMARY KEY, title text NOT NULL, rest text NOT NULL);
-- The entries of one block of ids that hold a term, packed as `keywords.py` describes.
CREATE TABLE postings(
    term text COLLATE "C", repository integer, kind text COLLATE "C", block integer, packed bytea NOT NULL,
    PRIMARY KEY(term, repository, kind, block)
);
ALTER TABLE postings ALTER packed SET STORAGE EXTERNAL;
CREATE TABLE spellings(
    initial text COLLATE "C", length integer, repository integer, words text NOT NULL,
    PRIMARY KEY(initial, length, repository)
);

CREATE TABLE pending(entry bigint PRIMARY KEY, repository integer NOT NULL, urgency integer NOT NULL);
CREATE INDEX ON pending(repository, urgency, entry);
-- `digest` is that of the passage's text. `pooled` is int8; `bits` holds the signs of each token's vector.
CREATE TABLE vectors(
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, repository integer NOT NULL, model text NOT NULL,
    digest bigint NOT NULL, pooled bytea NOT NULL, UNIQUE(digest, repository, model)
);
CREATE INDEX ON vectors(repository);
CREATE TABLE token_vectors(vector bigint PRIMARY KEY, bits bytea NOT NULL);
ALTER TABLE token_vectors ALTER bits SET STORAGE EXTERNAL;
CREATE TABLE passages(
    entry bigint, number integer, repository integer NOT NULL, kind text NOT NULL, vector bigint NOT NULL,
    signs bit varying NOT NULL, PRIMARY KEY(entry, number)
);
CREATE INDEX ON passages(repository, kind);
-- For the default model. One with another number of dimensions needs an index of its own.
CREATE INDEX passages_by_signs ON passages USING hnsw((signs::bit(384)) bit_hamming_ops) WHERE length(signs) = 384;
