from hypothesis import given
from hypothesis import strategies as st

from lorebook.admin.erase import Quotes
from lorebook.model.record_data import from_data

prose = st.text("abİß数 \n.*(\\", max_size=40)


def quotes_of(**fields):
    return Quotes([from_data({"id": "a", "title": "Fix", **fields})], [])


@given(prose, prose, prose)
def test_a_quotation_never_survives_whatever_is_around_it(before, middle, after):
    statement = f"the secret of {middle} the vault is here"
    quotes = quotes_of(statement=statement)
    assert quotes.found_in(text := before + statement + after)
    assert not quotes.found_in(quotes.redacted(text))


def test_short_titles_paths_and_labels_are_not_taken_for_quotations():
    quotes = quotes_of(tags=["continuous-integration"], metadata={"path": "src/billing/cart.py"})
    text = "Fix src/billing/cart.py in continuous-integration"
    assert quotes.redacted(text) == text


def test_text_without_spaces_is_found():
    quotes = quotes_of(statement="我们选择了这个数据库作为主存储。密码保存在第三个保险箱的最下层。")
    assert quotes.redacted("据说密码保存在第三个保险箱的最下层里") == "据说[purged]里"
