"""Documents read as sections, and changelogs as releases."""

import random
from datetime import date

import pytest

from lorebook.text.changelog import Release, releases
from lorebook.text.markup import read_markup

RST = """\
.. _guide:

=======
 Guide
=======

Opening::

    Not a title
    -----------

.. _setup:

Set up :class:`~shop.Cart` with ``*args``
=========================================

Steps.

----

=== ===
a   b
=== ===

See `the site <https://example.org>`_
-------------------------------------
More.

Use
===
Last.
"""
ASCIIDOC = """\
= Guide
:description: How to shop.
:product: Shop

[#setup]
== Set up *{product}* [[old]]

----
== Not a title
----

=== See link:a.html[the site] and `a_b`
More.

Use
---
Last.
"""
MDX = """\
---
title: Guide
---
import { Tabs } from "ui"
import {
  Tab,
} from "ui"

## Setup <Badge text="new" /> {/* setup */}

<Tabs items={["a", "b"]}
  onChange={() => x > 1}>
<Tab title="With npm">Use `<Tab>` if a < b.</Tab>

```js
import a from "a"
<Row />
```
</Tabs>

## Use
import duties are paid.
"""


def shape(path, text):
    return [(part.heading, part.parents, part.start) for part in read_markup(path, text).sections]


def test_rst_is_cut_at_its_titles():
    setup = "Set up Cart with *args"
    assert shape("a.rst", RST) == [
        ("Guide", (), 3),
        (setup, ("Guide",), 14),
        ("See the site", ("Guide", setup), 25),
        ("Use", ("Guide",), 29),
    ]
    assert read_markup("a.rst", RST).sections[0].body == "Opening::\n\n    Not a title\n    -----------"


def test_asciidoc_is_cut_at_its_titles():
    assert shape("a.adoc", ASCIIDOC) == [
        ("Guide", (), 1),
        ("Set up Shop", ("Guide",), 6),
        ("See the site and a_b", ("Guide", "Set up Shop"), 12),
        ("Use", ("Guide",), 15),
    ]
    assert read_markup("a.adoc", ASCIIDOC).description == "How to shop."


def test_mdx_keeps_what_a_reader_sees():
    setup, use = read_markup("a.mdx", MDX).sections
    assert (setup.heading, setup.body_start, use.start, use.body) == ("Setup", 13, 21, "import duties are paid.")
    assert setup.body == 'With npm Use `<Tab>` if a < b.\n\n```js\nimport a from "a"\n<Row />\n```'


@pytest.mark.parametrize(("path", "text"), [("a.rst", RST), ("a.adoc", ASCIIDOC), ("a.mdx", MDX)])
def test_a_bom_crlf_and_capitals_read_like_a_clean_file(path, text):
    assert read_markup(path.upper(), "\ufeff" + text.replace("\n", "\r\n")) == read_markup(path, text)


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Setup {#install}", "Setup"),
        ("**Bold** and _slanted_ [link](a_(b).md)", "Bold and slanted link"),
        ("`**kwargs` and `<a>`", "**kwargs and <a>"),
        ("snake_case_name, __init__, a * b * c, Vec<T>", "snake_case_name, __init__, a * b * c, Vec<T>"),
        ('<a name="x"></a>Q&amp;A \\#1 [![CI](ci.svg)](ci)', "Q&A #1"),
        ("{func}`total` of /carts/{id}", "total of /carts/{id}"),
    ],
)
def test_markdown_titles_are_clean(written, title):
    assert shape("a.md", f"# {written}\n## Under") == [(title, (), 1), ("Under", (title,), 2)]


@pytest.mark.parametrize(
    "header",
    [
        '---\naliases: [k8s, "a, b"]\ndescription: "How to: upgrade"\n---',
        "---\nAliases:\n- k8s\n- 'a, b'\ndescription: >-\n  How to:\n  upgrade\ntags: [x]\n---",
        '---\ndescription: How to: upgrade\nglobs: *.ts\nalias: k8s, "a, b"\n---',
        '+++\naliases = [\n  "k8s",\n  "a, b",\n]\ndescription = "How to: upgrade"\n+++',
    ],
)
def test_front_matter_gives_aliases_and_a_description(header):
    document = read_markup(".cursor/rules/a.mdc", f"{header}\n# Steps\n")
    assert (document.aliases, document.description) == (("k8s", "a, b"), "How to: upgrade")
    assert [(part.heading, part.start) for part in document.sections] == [("Steps", header.count("\n") + 2)]


def releases_in(path, text):
    return releases(path, read_markup(path, text).sections)


DAY = date(2024, 12, 6)


@pytest.mark.parametrize(
    ("text", "release"),
    [
        ("## 0.28.1 (6th December, 2024)", Release("0.28.1", DAY)),
        ("## [1.2.0] - 2024-12-06", Release("1.2.0", DAY)),
        ("## [1.2.0](https://example.org/v1.1.0...v1.2.0) (2024-12-06)", Release("1.2.0", DAY)),
        ("4.18.2 / 2024-12-06\n===================", Release("4.18.2", DAY)),
        ("Version 3.0.3\n-------------\n\nReleased 2024-12-06\n\n- A fix.", Release("3.0.3", DAY)),
        ("## Version 2.8\n_2024-12-06_ [Milestone](a)", Release("2.8", DAY)),
        ("## Release 4.5.0b1 (released Dec 06, 2024)", Release("4.5.0b1", DAY)),
        ("# v2.0.0-rc.1 (06. December, 2024)", Release("2.0.0-rc.1", DAY)),
        ("## shop 7.1.2 (2024/12/6)", Release("7.1.2", DAY)),
        ("## @shop/cart@1.2.0", Release("1.2.0", None)),
        ("2024.12.06, Version 1.52.1 (Stable)\n\n* A fix.", Release("1.52.1", DAY)),
        ("## 2024.12.06", Release("2024.12.06", DAY)),
        ("## December 6, 2024", Release("", DAY)),
        ("## 1.0 (12/25/2024)", Release("1.0", date(2024, 12, 25))),
        ("## 1.0 (03/04/2024)", Release("1.0", None)),
        ("## 1.0 (2024-02-31)", Release("1.0", None)),
        ("## 1.0\n- Dates after 2024-12-06 work.", Release("1.0", None)),
        ("## [Unreleased]", Release("", None, True)),
        ("## 5.0.0 (in development)", Release("5.0.0", None, True)),
        ("Version 3.2.0\n-------------\n\nUnreleased\n\n- A fix.", Release("3.2.0", None, True)),
        ("## Migrating from 1.0", None),
        ("## Python 3.8 support", None),
    ],
)
def test_releases_are_read_in_the_usual_spellings(text, release):
    assert releases_in("CHANGES", text) == [release]


def test_a_section_belongs_to_the_release_above_it():
    text = "# Changelog\n## 2.0 (2024-12-06)\n### Added\n#### Python 3.12\n## 1.0\n### Added\n## Fixed\n## Thanks"
    new, old = Release("2.0", DAY), Release("1.0", None)
    assert releases_in("CHANGELOG.md", text) == [None, new, new, new, old, old, old, None]


def test_other_documents_have_releases_only_under_release_notes():
    text = "# Shop\n## 1.1 Scope\n## Release notes\n### 1.0"
    assert releases_in("README.md", text) == [None, None, None, Release("1.0", None)]


def test_a_file_may_be_one_release():
    text = "# Notes\n*December 6, 2024*\n## Carts\n## Prices"
    assert releases_in("docs/releases/4.2.md", text) == [Release("4.2", DAY)] * 3


@pytest.mark.parametrize("suffix", [".md", ".mdx", ".rst", ".adoc", ""])
def test_sections_point_at_their_lines_in_any_text(suffix, long):
    chance = random.Random(suffix)
    parts = (RST + ASCIIDOC + MDX).split("\n") + ["", "## 1.0 (ſep 3, 2024)", "+++", "\0", "# `\x01&#0;", "*" * 600] * 4
    for _ in range(5000 if long else 150):
        text = "".join(part + chance.choice("\n\n\n ") for part in chance.choices(parts, k=40))
        found = read_markup(f"CHANGES{suffix}", text).sections
        assert [part.start for part in found] == sorted({part.start for part in found})
        assert len(releases(f"CHANGES{suffix}", found)) == len(found)
        for part in found if suffix != ".mdx" else ():
            assert "\n".join(text.split("\n")[part.body_start - 1 :]).startswith(part.body)
