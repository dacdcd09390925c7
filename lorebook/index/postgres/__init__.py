"""The index on PostgreSQL, where many repositories share the tables of `hub/migrations/002_index.sql`."""
