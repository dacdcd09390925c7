import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.admin import jsonc

ENTRY = {"command": "lorebook", "args": ["serve"]}
PLACE = ["servers", "lorebook"]
words = st.text('ab/*"\\,{} é', max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
gaps = st.sampled_from(["", " ", "\n  ", "\r\n\t", " // a, } comment\n", '/* "b": [ */', "\n\n  // c\n  "])


@st.composite
def spelled(draw, value):
    """The value as JSON with comments, odd spacing and trailing commas."""
    if not isinstance(value, dict):
        return json.dumps(value)
    members = [
        f"{draw(gaps)}{json.dumps(key)}:{draw(gaps)}{draw(spelled(item))}{draw(gaps)}" for key, item in value.items()
    ]
    return "{" + ",".join(members) + ("," if members and draw(st.booleans()) else "") + draw(gaps) + "}"


@given(st.data(), st.dictionaries(words, values, max_size=3), st.dictionaries(words, values, max_size=2))
def test_adding_only_inserts_and_removing_keeps_the_rest(data, top, servers):
    config = top | ({"servers": servers} if servers else {})
    text = data.draw(spelled(config))
    assert jsonc.parse(text).value == config
    added = jsonc.add(text, PLACE, ENTRY)
    assert jsonc.parse(added).value == top | {"servers": servers | {"lorebook": ENTRY}}
    rest = iter(added)
    assert all(character in rest for character in text)
    removed = jsonc.remove(added, PLACE)
    assert (jsonc.value_at(removed, []) or {}) == config
    assert [removed.count(comment) for comment in ("comment", "// c")] == [text.count(c) for c in ("comment", "// c")]


@given(st.data(), st.dictionaries(words, values, min_size=2, max_size=4))
def test_any_member_can_be_removed(data, config):
    text, key = data.draw(spelled(config)), data.draw(st.sampled_from(sorted(config)))
    assert jsonc.parse(jsonc.remove(text, [key])).value == {k: v for k, v in config.items() if k != key}


@given(st.dictionaries(words, values, max_size=3), st.sampled_from([None, 2, 4, "\t"]))
def test_plain_json_stays_plain(config, indent):
    added = jsonc.add(json.dumps(config, indent=indent), PLACE, ENTRY)
    assert json.loads(added) == config | {"servers": {"lorebook": ENTRY}}


def test_the_files_indentation_is_followed():
    config = {"servers": {"other": {"command": "x"}}, "inputs": []}
    added = jsonc.add(json.dumps(config, indent="\t"), PLACE, ENTRY)
    config["servers"]["lorebook"] = ENTRY
    assert added == json.dumps(config, indent="\t")


@given(st.text('{}[]",:/* \n1a\\', max_size=30))
def test_any_text_is_read_or_refused_with_a_line(text):
    try:
        assert jsonc.value_at(jsonc.add(text, PLACE, ENTRY), PLACE) == ENTRY
    except jsonc.BadConfig as error:
        assert error.line >= 1


def test_deep_nesting_is_refused():
    with pytest.raises(jsonc.BadConfig, match="nested"):
        jsonc.parse("[" * 100_000)
