"""Contexts and work packages name the files that a task will probably touch."""

import pytest

from lorebook import Lorebook
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput
from tests.support import agent_in_process, commit_all, new_repository, run_json, store, write

TASK = "Apply the discount code to the cart total"
CART = '''def cart_total(items, discount_code=None):
    """The total of a cart, after its discount code is applied."""
    return sum(items) - (5 if discount_code else 0)
'''


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root = new_repository(tmp_path_factory.mktemp("shop") / "repo")
    write(root / "shop/mail.py", 'def send(address):\n    """Deliver a letter over SMTP."""\n')
    write(root / "shop/views.py", "from shop import cart\n\n\ndef page():\n    return cart\n")
    write(root / "tests/test_cart.py", "from shop import cart\n\n\ndef test_imports():\n    assert cart\n")
    write(root / "AGENTS.md", "# Rules\n\n- Ask finance before you change shop/cart.py.\n")
    commit_all(root)
    write(root / "shop/cart.py", CART)
    commit_all(root, "Sum a basket")
    with Lorebook(root) as book:
        store(book, {"title": "Auditors read this module every spring", "files": ["shop/cart.py"]})
        book.index()
        yield book


def test_a_likely_file_comes_with_its_brief(shop):
    context = shop.context(TASK)
    assert context.files == ("shop/cart.py",)
    for said in ("[shop/cart.py] cart_total (1-3)", "Tests: tests/test_cart.py", "Used by: shop/views.py"):
        assert said in context.text
    assert all(said in context.text for said in ("Ask finance", "Sum a basket", "Auditors read this module"))


def test_files_that_are_given_or_named_come_first(shop):
    assert shop.context(f"{TASK}, and see mail.py").files[0] == "shop/mail.py"
    assert shop.context(TASK, files=["./shop/views.py:4", "shop", "gone.py"]).files == ("shop/views.py", "shop/cart.py")
    assert shop.context(files="shop/mail.py").files == ("shop/mail.py",)


@pytest.mark.parametrize("task", ["Teach the parrot to whistle a sonata", "fix it", "Add a dark theme for the blog"])
def test_a_weak_match_names_no_file(shop, task):
    assert "LIKELY FILES" not in shop.context(task).text


def test_files_keep_to_the_budget_and_never_cost_a_memory_its_place(shop):
    for budget in range(40, 400, 20):
        context = shop.context(TASK, files="shop/cart.py", budget=budget)
        alone = shop.context(TASK, files="shop/cart.py", kinds="memory", budget=budget)
        assert estimate_tokens(context.text) <= budget
        assert set(alone.selected_ids) <= set(context.selected_ids)


def test_a_package_names_them(shop):
    text = shop.packages.of(shop.tasks.add(TASK).task.id).text
    assert "[shop/cart.py] cart_total" in text and "Auditors read" in text and text.count("Ask finance") == 1


def test_kinds_narrow_a_context(shop):
    data = run_json(shop.project.root, "context", TASK, "--kinds", "memory")
    assert data["files"] == [] and "cart_total" not in data["context"]
    with pytest.raises(InvalidInput, match="commit"):
        shop.context(TASK, kinds="comit")


def test_totems_context_holds_no_code_or_commits(shop):
    with agent_in_process(shop.project.root, "totem") as agent:
        text = agent.call("engineering_context_tool", tags=[], task=TASK, paths=["shop/cart.py"])
    assert "Auditors read" in text and "cart_total" not in text and "Sum a basket" not in text
