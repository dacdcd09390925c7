import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.memory.fragments import strip_fragments

LEAKS = [
    "</parameter>",
    "</parameter>\n</invoke>\n</function_calls>",
    '</content>\n<parameter name="tags">db, locks</parameter>\n</invoke>',
    '</decisions>\n<parameter name="patterns">Retry twice',
    "</decisions>",
    "</decisions>\n<patterns>Retry twice</patterns>\n</invoke>",
    '\n<parameter name="verified">true</parameter>',
    ' <parameter name="other">unclosed',
    "</ns:parameter></ns:invoke>",
    " </invoke>",
    '\n<function_calls>\n<invoke name="run">\n<parameter name="x">1</parameter>\n</invoke>\n</function_calls>',
    '\n<tool_call>{"name": "search"}</tool_call>',
]


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("text", ["Lock rows in id order.", "Use List<T> and <b>bold</b> if a < b."])
def test_a_leak_is_stripped(text, leak):
    assert strip_fragments(text + leak) == text


def test_text_after_a_leak_stays():
    assert strip_fragments("First.</parameter>\n</invoke>\nSecond.") == "First.\nSecond."
    assert strip_fragments("First</invoke> and second") == "First and second"


@pytest.mark.parametrize(
    "text",
    [
        "Return Map<String, List<Integer>> when a < b and c > d",
        "Close every </div> in the template",
        "The footer ends with </div>",
        "Every page needs a closing </title>",
        "The model sometimes leaks </invoke> into its arguments",
        'The <parameter name="port"> element is required',
        'Set <parameter name="timeout">30</parameter> in the service file',
        '<parameter name="timeout">30</parameter>',
        '<suite name="all">\n  <parameter name="tags" value="smoke"/>\n</suite>',
        '<job>\n<parameter name="project">shop</parameter>\n<invoke name="build"></invoke>\n</job>',
        '<invoke name="charge" partnerLink="bank" operation="pay"/>',
        "<title>Home</title>",
        'Strip `</parameter>` and `<invoke name="x">`',
        'Example:\n```xml\n<invoke name="a">\n<parameter name="content">x</parameter>\n</invoke>\n```\n',
        "  indented, with a trailing space and a <br> ",
    ],
)
def test_code_and_real_xml_stay(text):
    assert strip_fragments(text) == text


@given(st.lists(st.sampled_from([*LEAKS, "word", " ", "\n", "<a>", "</a>", "<", ">", "`"]), max_size=12).map("".join))
def test_stripping_only_ever_removes(text):
    rest = iter(text)
    assert all(character in rest for character in "".join(strip_fragments(text).split()))
