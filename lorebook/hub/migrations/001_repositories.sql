-- `key` names the repository's mirrors. `url` may hold credentials. `commit` is the one that searches show.
CREATE TABLE repositories(
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    url text NOT NULL,
    key uuid NOT NULL DEFAULT gen_random_uuid(),
    commit text NOT NULL DEFAULT '',
    synced timestamptz,
    problem text NOT NULL DEFAULT ''
);

-- A row for each repository that is to be synced. `requests` tells a worker whether more were made while it worked.
CREATE TABLE sync_jobs(
    repository integer PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    requests bigint NOT NULL DEFAULT 1,
    failures integer NOT NULL DEFAULT 0,
    due timestamptz NOT NULL DEFAULT now()
);
