import pytest

from tests.support import write_corpus


@pytest.fixture
def indexed(book, tmp_path):
    """Indexes rows of `(id, text)` or `(id, text, metadata)`, and gives the book."""

    def index(*rows):
        book.index(write_corpus(tmp_path / "rows.jsonl", rows))
        return book

    return index
