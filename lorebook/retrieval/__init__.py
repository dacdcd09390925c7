"""Search: reading the query, retrievers, features, the ranker, and explanations."""
