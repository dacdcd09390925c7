"""The brief on a file, lines or a symbol."""

import pytest

from lorebook import Lorebook
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput, NotFound
from tests.support import agent_in_process, commit_all, git, run, run_json, write

CART = 'class Cart:\n    def total(self):\n        """Sum the lines."""\n        return sum(self.lines)\n\n\n'
CART += "def add_tax(amount):\n    return amount * 1.2\n"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def shop(repo):
    files = {
        "shop/__init__.py": "",
        "shop/cart.py": CART.replace("sum(", "max("),
        "shop/checkout.py": "from shop.cart import Cart\n\n\ndef pay(cart):\n    return cart.total()\n",
        "shop/report.py": 'def monthly(sales):\n    print("add_tax")  \n    return sales.total()\n',
        "other/__init__.py": "",
        "other/cart.py": "class Trolley:\n    def total(self):\n        return 0\n",
        "other/use.py": "from .cart import Trolley\n",
        "tests/test_cart.py": "from shop import cart\n\n\ndef test_empty():\n    assert cart.Cart().total() == 0\n",
        "AGENTS.md": "# Rules\n\n- Be brief.\n- Never round in `shop/cart.py`.\n- Leave other/cart.py alone.\n",
        "shop/AGENTS.md": "Money is in cents.\n",
        ".cursor/rules/py.mdc": "---\nglobs: *.{py,pyi}\n---\nAnnotate everything.\n",
        ".cursor/rules/ts.mdc": "---\nglobs: *.ts\n---\nNo any.\n",
        ".gitignore": "local.py\n",
        ".env": "A=1\n",
        "prices.toml": "a = 1\n",
    }
    for name, text in files.items():
        write(repo / name, text)
    commit_all(repo, "Start the shop")
    for name, text in (("shop/cart.py", CART), ("prices.toml", "a = 2\n"), (".env", "A=2\n")):
        write(repo / name, text)
    commit_all(repo, f"Sum the lines\n\nThe largest line undercharged everyone. Found with {KEY}.")
    return repo


def paths(answer, part):
    return [item["path"] for item in answer.to_json()[part]]


@pytest.mark.parametrize(
    "name", ["Cart.total", "shop/cart.py::total", "shop.cart.Cart.total", "Cart#total", "[./shop/cart.py:2-4]"]
)
def test_a_symbol_has_its_commits_tests_and_users(book, shop, name):
    answer = book.about(name)
    commits = [(commit["title"], commit["lines"]) for commit in answer.to_json()["commits"]]
    assert commits == [("Sum the lines", 1), ("Start the shop", 2)]
    assert answer.text().startswith("About shop/cart.py:2-4 (method Cart.total)")
    assert "undercharged everyone" in answer.text()
    assert "tests/test_cart.py:5 test_empty" in answer.text()
    assert answer.to_json()["users"][0]["places"] == [{"line": 5, "symbol": "pay"}]
    assert paths(answer, "users") == ["shop/checkout.py"]


@pytest.mark.parametrize("name", ["shop/cart.py::total", "./shop/cart.py::Cart::total", "shop/cart.py::total()"])
def test_a_symbol_is_named_alike_wherever_a_name_is_taken(book, shop, name):
    assert book.about(name).text().startswith("About shop/cart.py:2-4")
    assert book.get(name).to_json()["id"] == "shop/cart.py::Cart.total"
    assert book.search("sum the lines", paths="shop/", why_not=name).why_not.startswith("found:")
    assert "shop/cart.py::Cart.total" in (book.expect("sum the lines", [name]) / "qrels/test.tsv").read_text("utf-8")


def test_the_id_of_a_section_names_its_lines_and_other_ids_lead_to_get(book, shop):
    write(shop / "guide.md", "# Guide\n\nPrices are in cents.\n\n## Refunds\n\nThey take five days.\n")
    assert book.about("guide.md#refunds").text().startswith("About guide.md:5-7")
    memory = book.remember("note", "Deploys run on Tuesdays.").value.id[:8]
    for kind, name in (("memory", memory), ("commit", book.search("start the shop", kinds="commit")[0].id[:10])):
        with pytest.raises(NotFound, match=f"`get` shows that {kind}"):
            book.about(name)


def test_a_file_is_told_from_its_namesake(book, shop):
    ours, theirs = book.about("shop/cart.py"), book.about("other/cart.py")
    assert (paths(ours, "users"), paths(theirs, "users")) == (["shop/checkout.py"], ["other/use.py"])
    assert (paths(ours, "tests"), paths(theirs, "tests")) == (["tests/test_cart.py"], [])
    assert ours.to_json()["changesWith"] == [{"path": "prices.toml", "together": 2, "commits": 2}]


@pytest.mark.parametrize(
    ("path", "text", "user", "using", "stranger", "other"),
    [
        ("w/fs.ts", "export const a = 1", "m.tsx", 'import {\n a\n} from "./w/fs.js"', "n.ts", 'import f from "fs"'),
        ("w/u/index.js", "exports.a = 1", "w/m.js", "const u = require('./u')", "n.js", "require('./u')"),
        ("p/a.go", "package p\nfunc run() {}", "p/b.go", "package p\nfunc b() { run() }", "q/c.go", "func c() {run()}"),
        ("src/fmt.rs", "pub fn a() {}", "src/m.rs", "use crate::fmt::a;", "src/n.rs", "use std::fmt;"),
        ("a/b/Box.java", "class Box {}", "c/M.java", "import a.b.Box;\nclass M {}", "c/N.java", "import x.y.Box;"),
        ("lib/s/x.rb", "X = 1", "lib/m.rb", "require 's/x'", "lib/n.rb", "require 'net/x'"),
        ("p/cart.py", "def getTotal(): 0", "m.py", "import p\np.getTotal()", "n.py", "# getTotal()\nx = 'getTotal'"),
    ],
)
def test_users_in_each_language(book, repo, path, text, user, using, stranger, other):
    for name, code in ((path, text), (user, using), (stranger, other)):
        write(repo / name, code + "\n")
    assert paths(book.about(path), "users") == [user]


def test_memories_on_the_lines_come_first_and_stale_ones_are_marked(book, shop):
    book.remember("note", "The shop is old.", files="shop", importance=1)
    book.remember("note", "Tax is a fifth.", evidence="shop/cart.py::add_tax", importance=1)
    book.remember("note", "Nobody may cache Cart.total yet.")
    book.remember("note", "Totals are plain sums.", evidence="shop/cart.py:4", importance=0.1)
    book.remember("note", "Trolleys are free.", files="other/cart.py")
    book.update(book.remember("note", "Gone.", files="shop/cart.py").value.id, status="delete", reason="wrong")
    write(shop / "shop/cart.py", "import os\n" + CART.replace("1.2", "1.3"))
    answer = book.about("Cart.total")
    assert [memory["by"] for memory in answer.to_json()["memories"]] == ["lines", "name", "file", "folder"]
    assert "STALE: shop/cart.py::add_tax has changed) Tax is a fifth." in answer.text()
    assert "Not committed: lines 9" in book.about("add_tax").text()
    assert "changes that are not committed" in book.about("shop/cart.py").text()


def test_rules_that_name_or_govern_the_file(book, shop):
    rules = {(rule["path"], rule["line"], rule["reach"]) for rule in book.about("shop/cart.py").to_json()["rules"]}
    governing = {("shop/AGENTS.md", 1, "scoped"), (".cursor/rules/py.mdc", 4, "scoped"), ("AGENTS.md", 3, "project")}
    assert rules == {("AGENTS.md", 4, "names"), *governing}


def test_a_folder(book, shop):
    book.remember("note", "Totals are plain sums.", evidence="shop/cart.py:4")
    answer = book.about("shop/")
    assert (answer.to_json()["kind"], paths(answer, "tests")) == ("folder", ["tests/test_cart.py"])
    assert "plain sums" in answer.text()
    assert "Start the shop" in book.about(".").text()


@pytest.mark.parametrize("committed", [True, False])
def test_renamed_and_deleted_files(book, shop, committed):
    (shop / "shop/cart.py").rename(shop / "shop/bag.py")
    (shop / "shop/report.py").unlink()
    if committed:
        commit_all(shop, "Move and drop")
        assert "Sum the lines" in book.about("shop/bag.py").text()
    assert book.about("shop/cart.py").text().startswith("About shop/bag.py (8 lines)\nNote: shop/cart.py was renamed")
    assert book.about("shop/cart.py::add_tax").to_json()["location"] == "shop/bag.py:7-8"
    gone = book.about("shop/report.py").text()
    assert "no longer exists" in gone
    assert ("Move and drop" in gone) == committed


def test_lines_keep_their_commits_through_a_staged_rename(book, shop):
    git(shop, "mv", "shop/cart.py", "shop/bag.py")
    assert [commit["title"] for commit in book.about("shop/bag.py:4").to_json()["commits"]] == ["Sum the lines"]


def test_moved_code_keeps_the_commit_that_wrote_it(book, shop):
    code = "def shipping_cost(parcel, destination):\n    return parcel.weight * destination.rate_per_kilogram\n"
    write(shop / "shop/cart.py", CART + code)
    commit_all(shop, "Charge by weight")
    write(shop / "shop/cart.py", CART)
    write(shop / "shop/post.py", code)
    commit_all(shop, "Split the module")
    assert [commit["title"] for commit in book.about("shipping_cost").to_json()["commits"]] == ["Charge by weight"]


def test_files_outside_git(book, shop, tmp_path):
    write(shop / "new.py", "x = 1\n")
    assert "not committed yet" in book.about("new.py:1").text()
    write(tmp_path / "plain/cart.py", CART)
    write(tmp_path / "plain/pay.py", "import cart\n\ncart.add_tax(1)\n")
    with Lorebook(tmp_path / "plain") as plain:
        assert "Used by: unknown, since this code is not indexed" in plain.about("cart.py::add_tax").text()
        plain.index(tmp_path / "plain")
        answer = plain.about("add_tax")
    assert paths(answer, "users") == ["pay.py"]
    assert "not in git" in answer.text()


@pytest.mark.parametrize("name", ["app/[id]/pa ge.py", "-n.py", "é*'\".py", "a:3", ":(top)b.py", "x::y.py"])
def test_odd_names(book, shop, name):
    write(shop / name, "x = 1\n")
    commit_all(shop, "Add an odd one")
    for asked in (name, f"{name}:1"):
        assert [commit["title"] for commit in book.about(asked).to_json()["commits"]] == ["Add an odd one"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("total", r"several symbols: other/cart\.py::Trolley\.total, shop/cart\.py::Cart\.total"),
        ("cart.py", r"several files: other/cart\.py, shop/cart\.py"),
        ("shop/cart.py::totl", r"nearest names: Cart\.total"),
        ("shop/cart.py:99", "ends at line 8"),
        ("shop/cart.py:5-2", "not a range"),
        ("shop:3", "is a folder"),
        ("nothing", "no file, folder or symbol"),
        ("a\n%_'\"(.py", "no file, folder or symbol"),
        pytest.param("x" * 300, "no file, folder or symbol", id="long"),
        pytest.param("x" * 5000, "limited to", id="too long"),
        (" ", "give a path"),
        *((name, "is not shown") for name in (".env", "local.py", "link.py", "../out.py", ".git/config", "pem.txt")),
    ],
)
def test_clear_errors(book, shop, name, said):
    write(shop / "local.py", "x = 1\n")
    write(shop.parent / "out.py", "x = 1\n")
    write(shop / "pem.txt", "-----BEGIN PRIVATE KEY-----\n")
    (shop / "link.py").symlink_to(".env")
    with pytest.raises((InvalidInput, NotFound), match=said):
        book.about(name)


def test_no_secret_and_no_excluded_file_is_shown(book, shop):
    write(shop / "local.py", "from shop.cart import Cart\n")
    write(shop / "shop/cart.py", CART.replace("Sum the lines", f"Signs with {KEY}"))
    write(shop / ".lorebook/memories/a.md", f"---\nfiles: shop/cart.py\n---\nIt signs with {KEY}.\n")
    for name in ("shop/cart.py", "Cart.total", "shop"):
        said = f"{book.about(name).text()} {book.about(name).to_json()}"
        assert not any(hidden in said for hidden in (KEY, ".env", "local.py"))


@pytest.mark.parametrize("budget", [200, 300, 500])
def test_the_text_keeps_to_its_budget(book, shop, budget):
    for number in range(8):
        book.remember("note", f"Fact {number} about carts. " + "It goes on. " * 10, files="shop/cart.py")
    text = book.about("Cart.total", budget).text()
    assert estimate_tokens(text) <= budget
    assert "of 8):" in text


def test_commits_that_only_reformat_are_passed_over(book, shop):
    write(shop / "shop/cart.py", CART.replace("sum(self.lines)", "sum((self.lines))"))
    commit_all(shop, "Brackets")
    write(shop / ".git-blame-ignore-revs", f"# Layout\n{git(shop, 'rev-parse', '@')}\n")
    assert [commit["title"] for commit in book.about("shop/cart.py:4").to_json()["commits"]] == ["Sum the lines"]
    write(shop / ".git-blame-ignore-revs", "nonsense\n")
    assert [commit["title"] for commit in book.about("shop/cart.py:4").to_json()["commits"]] == ["Brackets"]


def test_the_command_and_the_get_tool(shop):
    assert run_json(shop, "about", "add_tax")["lines"] == [[7, 8]]
    assert "no file, folder or symbol" in run(shop, "about", "nothing", ok=False).stderr
    with agent_in_process(shop) as agent:
        for name in ("shop/cart.py", "shop/cart.py:4", "shop/cart.py::total", "shop/cart.py::Cart.total", "Cart.total"):
            assert "shop/checkout.py" in agent.call("get", id=name)
        assert "return sum(self.lines)" in agent.call("get", id="shop/cart.py::Cart.total")
        assert "Be brief." in agent.call("get", id="AGENTS.md")
        assert "several symbols" in agent.error("get", id="total")
        assert "no record has the id" in agent.error("get", id="abc123")
    assert git(shop, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("glob", "covers"),
    [("shop/*.py", True), ("**/cart.py", True), ("sh?p", True), ("shop/**", True), ("*.go", False), ("other/*", False)],
)
def test_a_memory_is_found_by_a_glob_that_covers_the_file(book, shop, glob, covers):
    book.remember("gotcha", "Prices are in cents.", files=[glob])
    assert ("Prices are in cents." in book.about("shop/cart.py::total").text()) == covers


@pytest.mark.parametrize(
    ("text", "name", "lines"),
    [
        ("# Refunds\n\nMoney goes back.\n\n## Late ones\n\nAsk us.\n", "docs/a.md#refunds", "1-3"),
        ("# Refunds\n\nMoney goes back.\n\n## Late ones\n\nAsk us.\n", "./docs/a.md#Late-Ones", "5-7"),
        ("# Refunds\n\nMoney goes back.\n\n# Refunds\n\nAsk us.\n", "./docs/a.md#refunds-1", "5-7"),
        ("# Shop\n\n## Refunds\n\nMoney goes back.\n\n## Late ones\n\nAsk us.\n", "docs/a.md#refunds", "3-5"),
        ("# Shop\n\nIt sells.\n\n## Refunds\n\n### Late ones\n\nAsk us.\n", "docs/a.md#refunds", "7-9"),
    ],
)
def test_any_heading_names_a_section_wherever_a_name_is_taken(book, repo, text, name, lines):
    write(repo / "docs/a.md", text)
    assert f"docs/a.md:{lines}" in book.about(name).text()
    assert f"docs/a.md:{lines}" in book.get(name).text()
    assert book.search("refunds", paths="docs/a.md", why_not=name).why_not.startswith("found:")
    for call in (book.about, book.get):
        with pytest.raises(NotFound):
            call("docs/a.md#returns")
