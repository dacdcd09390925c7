import pytest


@pytest.fixture
def following(book):
    """A project whose conversations are switched on."""
    book.sources.follow_conversations()
    return book
