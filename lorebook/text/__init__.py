"""How documents and queries alike become terms, passages and vectors."""
