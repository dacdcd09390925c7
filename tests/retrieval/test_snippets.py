from hypothesis import given
from hypothesis import strategies as st

from lorebook.retrieval.snippets import WIDTH, make_snippet
from lorebook.text.terms import WORD, split_humps, stem

WORDS = ["Happy", "happiness", "skies", "dying", "getUserById", "user", "a_user", "is", "naïve", "possibility", "x."]
words = st.sampled_from(WORDS)


@given(st.lists(words, max_size=120), st.lists(words, min_size=1, max_size=3))
def test_a_snippet_highlights_exactly_the_words_with_a_stem_of_the_query(passage, query):
    stems = {stem(word) for word in WORD.findall(" ".join(query))}
    snippet = make_snippet(" ".join(passage), stems)
    expected = [
        m.span() for m in WORD.finditer(snippet.text) if stems & set(map(stem, [m[0], *split_humps(m[0]).split()]))
    ]
    assert list(snippet.highlights) == expected
    assert len(snippet.text) <= WIDTH + 1
