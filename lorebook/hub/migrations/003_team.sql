-- What is in no repository: tokens, the notes of tasks' statuses, and the counters of handles.
CREATE TABLE tokens(
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE "C" NOT NULL UNIQUE,
    digest text NOT NULL UNIQUE, read_only boolean NOT NULL, sees_all boolean NOT NULL,
    created timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE grants(
    token integer REFERENCES tokens ON DELETE CASCADE, repository integer REFERENCES repositories ON DELETE CASCADE,
    PRIMARY KEY(token, repository)
);

-- `version` counts a repository's changes of status. A writer locks the row, so they commit in that order.
CREATE TABLE ledgers(repository integer PRIMARY KEY REFERENCES repositories ON DELETE CASCADE, version bigint NOT NULL);
-- Each task's last change of status. `member` is the name of the token that made it, and `request` tells a repeat.
CREATE TABLE notes(
    repository integer REFERENCES repositories ON DELETE CASCADE, task text COLLATE "C", version bigint NOT NULL,
    member text NOT NULL, request text NOT NULL, note text NOT NULL, PRIMARY KEY(repository, task)
);
CREATE INDEX ON notes(repository, version);
CREATE TABLE handles(
    repository integer REFERENCES repositories ON DELETE CASCADE, prefix text, board text, last bigint NOT NULL,
    request text NOT NULL, PRIMARY KEY(repository, prefix, board)
);
