-- A forge signs its calls with the secret, so a hash of it would not do. It can only ask for a sync.
CREATE TABLE webhooks(repository integer PRIMARY KEY REFERENCES repositories ON DELETE CASCADE, secret text NOT NULL);
