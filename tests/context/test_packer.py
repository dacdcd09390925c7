import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook.context.forms import shrinking
from lorebook.context.packer import Group, Item, Need, Packer, Section
from lorebook.context.repeats import Wording
from lorebook.context.tokens import estimate_tokens

SECTIONS = A, B = Section("A"), Section("B", "b")
THING, ALARM = Group("thing", "ask"), Group("alarm", "look", urgent=True)


def item(key, section=A, score=0.0, need=Need.WANTED):
    return Item(
        key, section, (f"- {key} {'in full ' * 10}", f"- {key}"), ALARM if need is Need.ALWAYS else THING, score, need
    )


forms = st.lists(st.text(min_size=1, max_size=80), min_size=1, max_size=3).map(lambda texts: shrinking(*texts))
items = st.builds(
    Item,
    st.just(""),
    st.sampled_from(SECTIONS),
    forms,
    st.sampled_from([THING, ALARM]),
    st.floats(0, 1),
    st.sampled_from(Need),
)


@settings(max_examples=200)
@given(st.lists(items, max_size=14), st.integers(1, 60) | st.integers(1, 900), st.integers(0, 200), st.booleans())
def test_the_budget_and_the_ceilings_are_hard_limits(items, budget, ceiling, in_tokens):
    measure = estimate_tokens if in_tokens else len
    packed = Packer(SECTIONS, budget, measure, {"b": ceiling}).pack(items)
    assert measure(packed.text) <= budget
    assert measure(packed.sections.get(B, "")) <= ceiling
    if packed.shown:
        for group in (THING, ALARM):
            left_out = sum(i.group is group and i not in packed.shown for i in items)
            assert group.note(left_out).strip() in packed.text


def test_fills_by_score_and_prints_in_section_order():
    given = [item("best", B, 0.9), item("good", A, 0.5), item("poor" * 20, A, 0.1)]
    text = Packer(SECTIONS, 70, len, {"b": 70}).pack(given).text
    assert text == "## A\n- good\n\n## B\n- best\n\nNot shown: 1 thing (ask)"


def test_shortens_before_it_omits():
    given = [item(f"n{n}", score=-n) for n in range(10)]
    packed = Packer(SECTIONS, 175, len).pack(given)
    assert [form == i.forms[0] for i, form in packed.shown.items()] == [True] + [False] * 9


def test_spare_items_get_room_after_the_wanted_and_before_those_grow():
    given = [item("spare" * 9, score=9, need=Need.SPARE), item("wanted")]
    assert list(Packer(SECTIONS, 55, len).pack(given).shown.values()) == ["- wanted"]
    assert list(Packer(SECTIONS, 100, len).pack(given).shown.values()) == ["- " + "spare" * 9, "- wanted"]


def test_what_always_shows_shrinks_to_a_line_and_then_to_a_count():
    given = [*(item(f"alarm{n}", need=Need.ALWAYS) for n in range(30)), item("wanted", score=9)]
    texts = [Packer(SECTIONS, budget, len).pack(given).text for budget in (5000, 360, 150, 25)]
    assert texts[0].count("in full") == 310
    assert "- alarm29" in texts[1] and "Not shown" not in texts[1]
    assert "- wanted" in texts[2] and "alarms (look)" in texts[2]
    assert texts[3] == "Not shown: 30 alarms"


@pytest.mark.parametrize(
    ("other", "repeats"),
    [
        ("retry failed payment call for 30 seconds before giving up.", True),
        ("Always retry a failed payment call for 30 seconds before giving up", True),
        ("Retry a failed payment call for 300 seconds before giving up", False),
        ("Never retry a failed payment call for 30 seconds before giving up", False),
        ("Retry a failed refund call for 30 seconds before giving up", False),
        ("Retry a failed payment call for 30 seconds after giving up", False),
    ],
)
def test_only_true_repeats_are_duplicates(other, repeats):
    assert Wording(other).repeats(Wording("Retry a failed payment call for 30 seconds before giving up")) is repeats
