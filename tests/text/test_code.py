"""Source files cut into pieces."""

import random
import subprocess
import sys

import pytest

from lorebook.limits import PARSED_BYTES
from lorebook.text.code import CARD_TOKENS, DEFINITION_LINES, PIECE_CHARACTERS, outline
from lorebook.text.definitions import Import

# Each sample imports `money`, and has a documented `Cart.total` that calls `add_up`.
SAMPLES = {
    "cart.py": """import money

class Cart:
    limit = 3

    # Sums the prices. Slowly.
    @cached
    def total(self):
        return add_up(self)
""",
    "cart.js": """const money = require("money");

function Cart() {}

/** Sums the prices. Slowly. */

Cart.prototype.total = function () {
  return add_up(this);
};
""",
    "cart.ts": """import { Money } from "money";

export class Cart {
  private limit = 3;

  /** Sums the prices. Slowly. */
  @cached()
  total(): Money {
    return add_up(this);
  }
}
""",
    "cart.tsx": """import money from "money";

export class Cart {
  // Sums the prices. Slowly.
  total = () => {
    return <b>{add_up(this)}</b>;
  };
}
""",
    "cart.go": """package shop

import "money"

type Cart[T any] struct{ items []T }

// Sums the prices. Slowly.
func (c *Cart[T]) total() int {
\treturn add_up(c)
}
""",
    "cart.rs": """use money;

pub struct Cart<T>(Vec<T>);

impl<T> Priced for Cart<T> {
    type Unit = u32;

    /// Sums the prices. Slowly.
    #[inline]
    fn total(&self) -> u32 {
        add_up(self)
    }
}
""",
    "Cart.java": """import money;

public class Cart {
  private int limit = 3;

  /**
   * Sums the {@code prices}. Slowly.
   */
  @Override
  public int total() {
    return add_up(this);
  }
}
""",
    "Cart.cs": """using money;

namespace Shop {
  public class Cart {
    /// <summary>
    /// Sums the prices. Slowly.
    /// </summary>
    [Pure]
    public int total() {
      return add_up(this);
    }
  }
}
""",
    "cart.hpp": """#include <money>
SHOP_BEGIN_NAMESPACE
template <typename T> class SHOP_API Cart {
  int total() const;
};

/// Sums the prices. Slowly.
template <typename T>
SHOP_INLINE int Cart<T>::total() const {
  return add_up(*this);
}
""",
    "cart.rb": """require "money"

class Cart
  # Sums the prices. Slowly.
  def total
    add_up(self)
  end
end
""",
    "Cart.php": """<?php
use money;

class Cart {
    /** Sums the prices. Slowly. */
    #[Pure]
    public function total(): int {
        return add_up($this);
    }
}
""",
    "Cart.kt": """import money

class Cart(val limit: Int) {
    /** Sums the prices. Slowly. */
    @Cached
    fun total(): Int {
        return add_up(this)
    }
}
""",
    "Cart.swift": """import money

struct Cart {}

extension Cart {
    var limit: Int { 3 }

    /// Sums the prices. Slowly.
    @inlinable
    func total() -> Int {
        return add_up(self)
    }
}
""",
    "cart.ex": '''defmodule Cart do
  import money

  @doc """
  Sums the prices. Slowly.

  def example(cart) do
  """
  def total(cart) do
    add_up(cart)
  end
end
''',
}


def shape(path, text):
    return [(piece.symbol, piece.kind, piece.start, piece.end) for piece in outline(path, text).pieces]


def check_partition(path, text):
    lines = text.split("\n")
    found = outline(path, text)
    covered = [line for piece in found.pieces for line in range(piece.start, piece.end + 1)]
    assert covered == sorted(set(covered))
    assert {at for at, line in enumerate(lines, 1) if line.strip()} <= set(covered)
    for piece in found.pieces:
        assert piece.text == "\n".join(lines[piece.start - 1 : piece.end])
        assert lines[piece.start - 1].strip() and lines[piece.end - 1].strip()
        assert piece.end - piece.start < DEFINITION_LINES
        assert len(piece.text) <= PIECE_CHARACTERS or piece.start == piece.end
    assert all(1 <= symbol.start <= symbol.line <= symbol.end <= len(lines) for symbol in found.symbols)
    assert len(found.card.split()) <= CARD_TOKENS
    return found


@pytest.mark.parametrize("path", SAMPLES)
def test_a_method_is_a_piece_with_what_stands_above_it(path):
    found = check_partition(path, SAMPLES[path])
    [piece] = [piece for piece in found.pieces if piece.symbol == "Cart.total"]
    assert "add_up" in piece.text and "Sums the" in piece.text and "money" not in piece.text
    assert (piece.doc, piece.defines) == ("Sums the prices.", ("total",))
    assert found.find("total")[-1].start == piece.start
    assert found.find("Cart::total") == found.find("total")
    assert any("Cart" in piece.defines for piece in found.pieces)
    assert found.imports == (Import("money"),)
    assert "total" in found.card and not found.is_test


@pytest.mark.parametrize("path", SAMPLES)
def test_a_bom_and_crlf_read_like_a_clean_file(path):
    assert outline(path, "\ufeff" + SAMPLES[path].replace("\n", "\r\n")) == outline(path, SAMPLES[path])


def test_c_definitions_are_named_through_their_declarators():
    text = """#ifndef CART_H
#include "item.h"
#define LIMIT 3
SHOP_EXTERN int cart_size(void);
typedef struct cart_s {
  int size;
  CART_PRIVATE_FIELDS
} cart_t;

static const char **cart_names(cart_t *cart) {
  return 0;
}
#endif
"""
    assert [(piece.kind, set(piece.defines)) for piece in outline("cart.h", text).pieces] == [
        ("statements", {"LIMIT", "cart_size"}),
        ("struct", {"cart_s", "cart_t", "size"}),
        ("function", {"cart_names"}),
    ]


def test_small_statements_share_a_piece_and_still_define_their_names():
    found = outline(
        "a.py", 'from . import b, c as d\nLIMIT = 3\nx, y = 1, 2\n\ndef f():\n    """Does it."""\n    z = 1\n'
    )
    assert [(piece.defines, piece.doc) for piece in found.pieces] == [(("LIMIT", "x", "y"), ""), (("f",), "Does it.")]
    assert found.imports == (Import(".", ("b", "c")),)
    assert [(symbol.kind, symbol.start, symbol.end) for symbol in found.find("LIMIT")] == [("constant", 2, 2)]


def test_a_long_definition_is_split_at_blank_lines_and_keeps_its_span():
    found = check_partition("a.py", "def f():\n" + ("    step()\n" * 9 + "\n") * 25)
    assert [piece.symbol for piece in found.pieces] == ["f"] * 3
    assert all(piece.end % 10 == 0 for piece in found.pieces)
    assert [(symbol.start, symbol.end) for symbol in found.find("f")] == [(1, 250)]


@pytest.mark.parametrize(
    ("text", "symbol"),
    [
        ("exports.parse = function () {\n}", "parse"),
        ("module.exports = function parse() {\n}", "parse"),
        ("module.exports = {\n  parse() {\n  },\n  limit: 3,\n}", "parse"),
        ("app.use = function use(fn) {\n}", "app.use"),
        ("export const parse = async () => {\n}", "parse"),
        ("const Row = memo(() => {\n})", "Row"),
        ("const api = {\n  parse: () => {\n  }\n}", "api.parse"),
        ("(function () {\n  function parse() {\n  }\n})()", "parse"),
        ("defineGetter(req, 'ip', function ip() {\n})", "ip"),
        ("export default function () {\n}", "default"),
        ("app.get('/cart', (req, res) => {\n})", "app.get /cart"),
    ],
)
def test_javascript_idioms_define_names(text, symbol):
    assert symbol in [piece.symbol for piece in outline("a.js", text).pieces]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.js", "describe('cart', () => {\n  it('sums', () => {\n  })\n  it.skip('empties', () => {\n  })\n})"),
        ("a.rb", "RSpec.describe 'cart' do\n  it 'sums' do\n  end\n  it 'empties' do\n  end\nend"),
    ],
)
def test_test_blocks_are_named_by_their_titles(path, text):
    assert shape(path, text) == [("cart > sums", "test", 1, 3), ("cart > empties", "test", 4, 6)]
    assert all(piece.is_test and not piece.defines for piece in outline(path, text).pieces)


def test_an_inline_test_module_marks_only_its_own_pieces():
    found = outline("src/a.rs", "fn total() {}\n\n#[cfg(test)]\nmod tests {\n    fn sums() {}\n}\n")
    assert [(piece.symbol, piece.is_test) for piece in found.pieces] == [
        ("total", False),
        ("tests", True),
        ("tests.sums", True),
    ]
    assert not found.is_test and "sums" not in found.card
    assert outline("tests/a.rs", "fn total() {}").pieces[0].is_test


def test_other_languages_are_cut_by_their_lines():
    script = "#!/bin/sh\nset -e\n\n# Ships it.\ndeploy() {\n  push\n\n  wait\n}\n\ndeploy\n"
    assert shape("bin/ship", script) == [
        ("", "statements", 1, 2),
        ("deploy", "function", 4, 9),
        ("", "statements", 11, 11),
    ]
    assert shape("a.sql", "CREATE TABLE IF NOT EXISTS carts (\n  id int\n);") == [("carts", "struct", 1, 3)]
    jobs = "".join(f"job{n}:\n" + "  a: b\n\n" * 6 for n in range(9))
    assert [piece.text[:3] for piece in outline("ci.yml", jobs).pieces] == ["job"] * 3
    assert outline("bin/ship", "#!/usr/bin/env python3\nx = 1").language == "python"


def test_the_card_has_the_path_the_main_type_and_the_names():
    text = 'class ShoppingCart:\n    """What a customer is about to buy. More."""\n\n    def add_item(self): ...\n'
    assert outline("src/shop/cartModel.py", text).card == (
        "shop cart model\nshopping cart: What a customer is about to buy.\nshopping cart, add item"
    )


def test_a_file_that_does_not_parse_still_names_its_functions():
    found = check_partition("a.py", "def first(:\n    x = ((\n\n<<<<<<< HEAD\ndef second():\n    pass\n")
    assert found.find("first") and found.find("second")


def test_a_file_past_the_parsing_limit_is_cut_by_its_lines():
    found = check_partition("a.py", "def first():\n    pass\n" + f"x = '{'y ' * 50}'\n" * (PARSED_BYTES // 100))
    assert found.pieces[0].symbol == "first"


@pytest.mark.parametrize("path", [*SAMPLES, "cart.c"])
def test_deep_nesting_is_cut(path):
    for text in ("(" * 3000 + ")" * 3000, "class A {\n" * 1500 + "}\n" * 1500, "a<" * 1000, "a = " * 3000 + "1"):
        assert check_partition(path, text).pieces


@pytest.mark.parametrize("path", [*SAMPLES, "cart.c", "cart.yml"])
def test_pieces_partition_the_lines_of_any_text(path, long):
    chance = random.Random(path)
    noise = ["", " ", "{", "}", "/*", "*/", '"', '"""', "end", "#if X", "é漢\0", "\ud800", "\f", "\u2028", "x " * 4000]
    own = SAMPLES.get(path, SAMPLES["cart.hpp"]).split("\n")
    others = "\n".join(SAMPLES.values()).split("\n")
    for _ in range(2000 if long else 40):
        lines = own * chance.randint(1, 12)
        for _ in range(chance.randint(0, 12)):
            at, other = chance.randrange(len(lines)), chance.choice(chance.choice((noise, own, others)))
            lines[at] = chance.choice((other, lines[at] + other, lines[at][: chance.randint(0, 20)]))
        check_partition(path, "".join(line + chance.choice("\n\n\n\n\n ") for line in lines))


def test_grammars_load_only_when_they_are_needed():
    code = "import sys, lorebook.text.code as c; c.outline('a.sh', 'x'); print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(("path", "unit"), [("A.java", "a<"), ("a.kt", "/*"), ("a.swift", "/*"), ("a.js", "((")])
def test_a_text_that_stalls_its_grammar_is_cut_by_its_lines(path, unit):
    assert check_partition(path, "class Cart {\n}\n" + unit * 40_000).find("Cart")
