"""What a source file defines and imports: read from its syntax tree, or from its lines if it has none."""

import importlib
import itertools
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.text import languages
from lorebook.text.languages import TYPES, Language
from lorebook.text.regex import lazy_regex

if TYPE_CHECKING:
    from tree_sitter import Language as Grammar
    from tree_sitter import Node, Query

LONG_LINES = 100
"""A longer function is also cut at the functions inside it."""

_ABOVE_NODES = "comment line_comment block_comment multiline_comment documentation_comment attribute_item decorator"
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
_TEST_CALL = lazy_regex(
    r"(?:RSpec\.|Deno\.)?[xf]?(?:describe|context|suite|it|test|specify|scenario|feature|shared_examples(?:_for)?)"
    r"(?:\.(?:describe|only|skip|each|todo|concurrent|serial|sequential|skipIf|runIf|fails))*"
)
_TEST_MARK = lazy_regex(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)")
_EXPORTED = lazy_regex(r"^(?:module\.)?exports\b\.?|^this\.|\.prototype\b")
_TYPE_ARGUMENTS = lazy_regex(r"<[^<>]*>|\[[^\[\]]*\]")
_PLAIN_NAME = lazy_regex(r"[\w$#.]+")
_NO_DELIMITERS = bytes(set(range(256)) - set(b"<>;{})"))
# The C grammars do not expand macros, and lose their way at `BEGIN_NAMESPACE`, `EXPORT int f()` and `class API Cart`.
_BARE_MACRO = lazy_regex(
    rb"(?P<directive>^[ \t]*+#.*)"
    rb"|\b[A-Z][A-Z0-9]*_(?:API|EXPORT|EXTERN|INLINE|CONSTEXPR\d*|NOEXCEPT|NODISCARD|DEPRECATED|NORETURN)(?= [\w{(])"
    rb"|^(?<![,(=|&+\\]\n)[ \t]*+[A-Z][A-Z0-9]*_[A-Z0-9_]+$"
    rb"|(?:(?<=class )|(?<=struct ))[A-Z][A-Z0-9_]+(?= \w+ ?(?:[:{]|final|$))"
    rb"|\b[A-Z][A-Z0-9]*_[A-Z0-9_]+(?= (?:auto|void|int|char|bool|const|constexpr|static|inline"
    rb"|explicit|extern|unsigned|struct|class|template|friend|virtual|operator|\w+_t)\b)",
    re.MULTILINE,
)


@dataclass
class Definition:
    """Rows count from 0, and `last` is included."""

    name: str
    """Without the names of the definitions around it. It may have dots of its own, as a Go method's has."""
    kind: str
    first: int
    """The first row of the comments and attributes above it."""
    row: int
    """The row that holds its name."""
    last: int
    doc: str = ""
    """Its docstring or the comment above it, as written."""
    is_test: bool = False
    members: list["Definition"] = field(default_factory=list)


@dataclass(frozen=True)
class Import:
    module: str
    """As written, without quotes: `./cart`, `..models`, `crate::cart::{Cart, Item}`."""
    names: tuple[str, ...] = ()
    """What a Python `from` takes, since each name may itself be a module."""


@dataclass
class Contents:
    definitions: list[Definition]
    imports: list[Import]
    doc: str


def read(lines: list[str], language: Language | None) -> Contents:
    data = "\n".join([*lines, ""]).encode(errors="replace")
    if language in (languages.C, languages.CPP):
        data = _BARE_MACRO.sub(lambda macro: macro["directive"] or b" " * len(macro[0]), data)
    root = _parse(data, language) if language and len(data) <= limits.PARSED_BYTES else None
    if language is None or root is None:
        return _read_lines(lines)
    contents = _TreeReader(language, lines, data, root).contents()
    if root.has_error:
        # The parser may have skipped a stretch. Its lines can still name what they define.
        known = {row for found in contents.definitions for row in range(found.first, found.last + 1)}
        missed = [found for found in _line_definitions(lines) if known.isdisjoint(range(found.row, found.last + 1))]
        contents.definitions = sorted(contents.definitions + missed, key=lambda found: found.row)
    return contents


@cache
def _load(language: Language) -> tuple["Grammar", "Query"]:
    import tree_sitter

    module, function = language.grammar.split(".")
    grammar = tree_sitter.Language(getattr(importlib.import_module(module), function)())
    patterns = [f"({node}) @above" for node in _ABOVE_NODES.split() if grammar.id_for_node_kind(node, True)]
    return grammar, tree_sitter.Query(grammar, " ".join([*patterns, language.imports]))


def _parse(data: bytes, language: Language) -> "Node | None":
    """The syntax tree, or None if it takes some twenty times the usual processor time.

    Grammars take quadratic time on some texts, such as thousands of unclosed comments. The parser only reports
    progress between tokens, so once it is late it is also told that the text has ended.
    """
    from tree_sitter import Parser

    if b"<" * 500 in data.translate(None, _NO_DELIMITERS):
        return None  # Each `<` may open a type or compare, and giving up on them is one step that nothing can stop.
    parser = Parser(_load(language)[0])
    deadline = time.thread_time() + 0.5 + len(data) / 250_000

    def is_late(*_: object) -> bool:
        return time.thread_time() > deadline

    try:
        tree = parser.parse(lambda at, _: b"" if is_late() else data[at : at + 65536], progress_callback=is_late)
    except ValueError:
        return None
    return None if is_late() or _has_long_error(tree.root_node) else tree.root_node


def _has_long_error(root: "Node") -> bool:
    """Whether the parser skipped thousands of tokens in a row. A query over them would take quadratic time."""
    broken = [root]
    while broken:
        node = broken.pop()
        if node.is_error and node.child_count > 5_000:
            return True
        broken += [child for child in node.children if child.has_error]
    return False


def _last_row(node: "Node") -> int:
    row, column = node.end_point
    return row if column or row == node.start_point[0] else row - 1


def _child(node: "Node", *fields: str) -> "Node | None":
    return next(filter(None, map(node.child_by_field_name, fields)), None)


def _of_type(node: "Node", *types: str) -> "Node | None":
    return next((child for child in node.named_children if child.type in types), None)


class _TreeReader:
    """Walks the top of a syntax tree: the file, its types, and no function but a long one."""

    def __init__(self, language: Language, lines: list[str], data: bytes, root: "Node") -> None:
        from tree_sitter import QueryCursor

        self.language, self.lines, self.data, self.root = language, lines, data, root
        cursor = QueryCursor(_load(language)[1])
        cursor.set_max_start_depth(200)
        self.captures = cursor.captures(root)
        self.above = {
            _last_row(node): node
            for node in self.captures.get("above", ())
            if not lines[node.start_point[0]][: node.start_point[1]].strip()
        }
        """Comments and attributes that open their line, by their last row."""

    def contents(self) -> Contents:
        definitions = self.find(self.root.named_children, 0)
        self.attach_above(definitions, 0)
        imports = map(self.imported, sorted(self.captures.get("import", ()), key=lambda node: node.start_byte))
        doc = self.docstring(self.root) or _opening_comment(self.lines, definitions)
        return Contents(definitions, list(dict.fromkeys(imports)), doc)

    def text(self, node: "Node | None") -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def imported(self, node: "Node") -> Import:
        module = " ".join(self.text(node).split())
        statement = node.parent if self.language is languages.PYTHON else None
        is_from = statement is not None and statement.type == "import_from_statement"
        taken = statement.children_by_field_name("name") if statement and is_from else []
        return Import(module.strip("\"'`<>()"), tuple(self.text(_child(name, "name") or name) for name in taken))

    def find(self, nodes: Iterable["Node"], depth: int) -> list[Definition]:
        found: list[Definition] = []
        for node in nodes if depth < limits.DEFINITION_DEPTH else ():
            if kind := self.language.kinds.get(node.type):
                found += self.define(node, kind, depth + 1)
            elif node.type in self.language.wrappers:
                inner = self.find(node.named_children, depth + 1)
                if len(inner) == 1:
                    inner[0].first, inner[0].last = node.start_point[0], _last_row(node)
                found += inner
            elif node.type in self.language.blocks or node.is_error:
                found += self.find(node.named_children, depth + 1)
        return found

    def define(self, node: "Node", kind: str, depth: int) -> list[Definition]:
        if kind == "block":
            return self.call(node, depth)
        match self.language.name:
            case "c" | "cpp":
                return self.define_in_c(node, kind, depth)
            case "javascript" | "typescript" | "tsx":
                return self.define_in_javascript(node, kind, depth)
            case "go":
                return self.define_in_go(node, kind, depth)
        named = _child(node, "name", "left")
        body = _child(node, "body")
        name = self.text(named)
        match self.language.name, node.type:
            case "python" | "ruby", "assignment" if named and named.type not in ("identifier", "constant"):
                targets = named.named_children if named.type.endswith("_list") else []
                return [self.make(node, self.text(it), kind, it) for it in targets if not it.child_count]
            case "ruby", "assignment" if not name[:1].isupper():
                return []
            case "rust", "impl_item":
                named = _child(node, "type")
                name = (re.findall(r"\w+", _qualified(self.text(named))) or ["impl"])[-1]
            case "rust", "mod_item" if body is None:
                return []
            case "php", "const_element":
                name = self.text(node.named_children[0])
            case "csharp", _ if named is None:
                name = "this" if node.type == "indexer_declaration" else "operator"
            case "swift", "init_declaration" | "deinit_declaration" | "subscript_declaration":
                name, body = node.type.partition("_")[0], node
            case "swift", "class_declaration":
                word = self.text(_child(node, "declaration_kind"))
                kind = {"extension": "impl", "struct": "struct", "enum": "enum"}.get(word, kind)
            case "swift", "protocol_property_declaration" if named:
                name = self.text(_child(named, "bound_identifier"))
            case "kotlin", _:
                named = named or _of_type(_of_type(node, "variable_declaration") or node, "identifier")
                name = "constructor" if node.type == "secondary_constructor" else self.text(named)
                body = _of_type(node, "class_body", "enum_class_body", "function_body", "block")
                words = {child.type for child in node.children}
                kind = "interface" if "interface" in words else "enum" if "enum_class_body" in words else kind
                if kind == "function" and named and (receiver := named.prev_named_sibling):
                    name = f"{self.text(receiver)}.{name}" if receiver.type.endswith("_type") else name
        if kind == "function" and body is None and self.language is not languages.RUBY:
            kind = "declaration"
        return [self.make(node, _qualified(name).lstrip("$"), kind, named, body, depth)] if name else []

    def make(
        self, node: "Node", name: str, kind: str, named: "Node | None", body: "Node | None" = None, depth: int = 0
    ) -> Definition:
        first, last = node.start_point[0], _last_row(node)
        found = Definition(name[:200], kind, first, named.start_point[0] if named else first, last)
        if body is not None:
            found.doc = self.docstring(body)
            if kind in TYPES:
                found.members = self.find(body.named_children, depth)
            elif kind == "test":
                inner = self.inside(body, depth)
                is_suite = any(it.kind == "test" for it in inner)
                found.members = [it for it in inner if is_suite and it.kind != "block"]
            elif kind == "variable" or last - first >= LONG_LINES:
                found.members = self.inside(body, depth)
        return found

    def inside(self, body: "Node", depth: int) -> list[Definition]:
        """The definitions in a function's body that are worth a name: no local variables."""
        found = self.find(body.named_children, depth)
        return [it for it in found if it.kind in TYPES or it.kind in ("function", "test", "block")]

    def docstring(self, body: "Node") -> str:
        if self.language is languages.PYTHON:
            first = next((child for child in body.named_children if child.type != "comment"), None)
            if first and first.type == "expression_statement" and (string := _of_type(first, "string")):
                return self.text(_of_type(string, "string_content"))
        return ""

    def define_in_go(self, node: "Node", kind: str, depth: int) -> list[Definition]:
        owner = ""
        if receiver := _child(node, "receiver"):
            kind, owner = "method", "".join(re.findall(r"\w+", _qualified(self.text(receiver)))[-1:]) + "."
        shape = _child(node, "type") if kind == "type" else None
        if shape and shape.type in ("struct_type", "interface_type"):
            kind = shape.type.removesuffix("_type")
        names = [name for name in node.children_by_field_name("name") if name.is_named and self.text(name) != "_"]
        return [self.make(node, owner + self.text(name), kind, name, shape, depth) for name in names]

    def define_in_c(self, node: "Node", kind: str, depth: int) -> list[Definition]:
        body = _child(node, "body")
        if named := _child(node, "name"):
            if kind in TYPES and body is None:
                return []
            return [self.make(node, _qualified(self.text(named)), kind, named, body, depth)]
        if kind in TYPES:
            return self.find(body.named_children, depth) if body and kind == "enum" else []
        shape = _child(node, "type")
        shape_kind = self.language.kinds.get(shape.type, "") if shape else ""
        shape_body = _child(shape, "body") if shape and shape_kind else None
        found = self.define(shape, shape_kind, depth + 1) if shape and shape_body else []
        for declarator in node.children_by_field_name("declarator"):
            named, parameters = declarator, None
            for _ in range(limits.DEFINITION_DEPTH):
                parameters = _child(named, "parameters") or parameters
                inner = _child(named, "declarator")
                if not inner and named.type.endswith("_declarator") and named.named_children:
                    inner = named.named_children[-1]
                if inner is None:
                    break
                named = inner
            name = _qualified(self.text(named).partition("(")[0] if "operator" in named.type else self.text(named))
            if kind == "function" and name.isupper() and parameters and shape is None:
                # A macro that makes a function, such as `TEST(cart, total)`, is named by its arguments.
                title = ".".join(re.findall(r"\w+", self.text(parameters))) or name
                found.append(self.make(node, title, "test" if "TEST" in name else kind, named))
            elif kind == "type" and shape_body:
                # `typedef struct cart_s { ... } cart_t` is one definition with two names.
                found.insert(0, self.make(node, name, shape_kind, named, None if found else shape_body, depth))
            elif name:
                its_kind = "declaration" if kind == "variable" and parameters else kind
                found.append(self.make(node, name, its_kind, named))
        return found

    def define_in_javascript(self, node: "Node", kind: str, depth: int) -> list[Definition]:
        named = _child(node, "name", "left", "property", "key")
        name, value = self.text(named).strip("\"'"), node
        if kind == "variable":
            for _ in range(limits.DEFINITION_DEPTH):
                inner = _child(value, "value", "right")
                if value.type in ("as_expression", "satisfies_expression", "parenthesized_expression"):
                    inner = next(iter(value.named_children), None)
                if inner is None:
                    break
                value = inner
            if not _PLAIN_NAME.fullmatch(name) or self.text(value).startswith(("require(", "await import(")):
                return []
            name = _EXPORTED.sub("", name)
            if value.type == "object":
                if not name:
                    return self.inside(value, depth)
                return [self.make(node, name, kind, named, value, depth)]
            if value.type == "call_expression" and (given := self.function_argument(value)):
                value = given  # A wrapped function, as in `const Row = memo(() => ...)`.
            kind = "function" if value.type in _FUNCTION_VALUES else "class" if value.type == "class" else kind
            if kind == "variable":
                return [self.make(node, name, kind, named)] if name and node.type != "pair" else []
            name = name or self.text(_child(value, "name"))
        return [self.make(node, name or "default", kind, named, _child(value, "body"), depth)]

    def function_argument(self, call: "Node") -> "Node | None":
        arguments = _child(call, "arguments")
        return _of_type(arguments, *_FUNCTION_VALUES) if arguments else None

    def call(self, node: "Node", depth: int) -> list[Definition]:
        """A call that defines something: `describe("cart", ...)`, `get "/cart" do`, `attr_reader :total`."""
        callee, listed = _child(node, "function", "method"), _child(node, "arguments")
        arguments = listed.named_children if listed else []
        if callee and (called := _of_type(callee, *_FUNCTION_VALUES)) and callee.type == "parenthesized_expression":
            given = [_child(function, "body") for function in (called, self.function_argument(node)) if function]
            return self.find(filter(None, given), depth)  # A function that wraps the whole module.
        verb = self.text(callee).partition("(")[0]
        if verb.startswith("attr_"):
            return [self.make(node, self.text(it)[1:], "property", it) for it in arguments if "symbol" in it.type]
        function = _child(node, "block") or self.function_argument(node)
        if function is None:
            return self.find([it for it in arguments if it.type in ("method", "singleton_method", "object")], depth)
        body = _child(function, "body")
        first = arguments[0] if arguments and arguments[0] != function else None
        title = " ".join(self.text(first).strip("\"'`:").split())
        if _TEST_CALL.fullmatch(verb) and first:
            return [self.make(node, title, "test", None, body, depth)]
        if named := _child(function, "name"):
            return [self.make(node, self.text(named), "function", named, body, depth)]
        if first and ("string" in first.type or "symbol" in first.type) and _PLAIN_NAME.fullmatch(verb):
            return [self.make(node, f"{verb} {title}", "block", None, body, depth)]
        return self.inside(body, depth) if body else []

    def attach_above(self, definitions: list[Definition], floor: int) -> None:
        """Extend each definition upwards over its comments and attributes, though not above the row `floor`."""
        for found in definitions:
            comments: list[str] = []
            while True:
                node = self.above.get(found.first - 1)
                if node is None and not comments and not self.lines[found.first - 1].strip():
                    # Some projects leave a blank line under a doc comment. One that opens the file is the file's.
                    node = self.above.get(found.first - 2)
                    if node and not (node.start_point[0] and self.text(node).startswith("/**")):
                        break
                if node is None or node.start_point[0] < floor or (text := self.text(node)).startswith(("#!", "//!")):
                    break
                found.first = node.start_point[0]
                if "comment" in node.type:
                    comments.append(text.rstrip())
                found.is_test = found.is_test or _TEST_MARK.match(text) is not None
            found.doc = found.doc or "\n".join(reversed(comments))
            self.attach_above(found.members, found.row + 1)
            floor = max(floor, found.last + 1)


def _qualified(name: str) -> str:
    """`Cart.total` for `Cart<T>::total`."""
    name = name[:400]
    while re.match(r"[\w(&]", name) and "operator" not in name and _TYPE_ARGUMENTS.search(name):
        name = _TYPE_ARGUMENTS.sub("", name)
    return " ".join(name.replace("::", ".").split()).lstrip(".")


_COMMENT = lazy_regex(r"\s*(?:#(?![!\[a-z])|//|/\*|\*|--|;|%|\(\*)")
_ATTRIBUTE = lazy_regex(r"\s*(?:@\w|#\[)")
_ELIXIR_DOC = lazy_regex(r'@\w*doc (?:~[sS])?"""')
_LEGAL = lazy_regex(r"copyright|licen[sc]e|\(c\)|-\*-|frozen_string_literal|eslint|go:build", re.IGNORECASE)
_CLOSER = lazy_regex(r"\s*(?:[{})\]]|(?:end\w*|fi|done|esac)\b)")
_KEYWORD_KINDS = {
    **dict.fromkeys(("def", "defp", "defn", "defun", "fn", "fun", "func", "function", "proc", "sub"), "function"),
    **dict.fromkeys(("procedure", "rpc", "subroutine", "defguard", "defdelegate"), "function"),
    **dict.fromkeys(("defmacro", "defmacrop", "macro"), "macro"),
    **dict.fromkeys(("defmodule", "module"), "module"),
    **dict.fromkeys(("interface", "protocol", "defprotocol", "service"), "interface"),
    **dict.fromkeys(("struct", "message", "model", "table", "view"), "struct"),
    **dict.fromkeys(("class", "contract", "mixin"), "class"),
    **{word: word for word in ("trait", "enum", "object", "type")},
}
_MODIFIERS = """pub export default public private protected internal static final abstract sealed case open override
    async local inline data suspend create or replace"""
_KEYWORD_LINE = lazy_regex(
    rf"\s*\(?(?:(?:{'|'.join(_MODIFIERS.split())}) ){{0,4}}({'|'.join(_KEYWORD_KINDS)})[ (](?:if not exists )?"
    r"[\"`]?([^\W\d](?:[\w.:-]*\w)?[?!]?)[\"`]?(?= *(?:$|[(\[{<:=;,)]|(?:do|extends|implements|where|as|with)\b))",
    re.IGNORECASE,
)
_SHELL_FUNCTION = lazy_regex(r"\s*([\w:.-]+) ?\(\) *(?:\{|$)")
_C_LIKE_FUNCTION = lazy_regex(r"\s*(?!(?:else|return|new|await)\b)(?:[\w<>\[\]?,]+[ *]+){1,5}(\w+)\([^;]*\)[ \w]*\{$")
_TEST_LINE = lazy_regex(r"\s*@?(?:describe|test|it) [\"'](.+)[\"'].*(?:do|\{)$")
_IMPORT_LINE = lazy_regex(
    r"\s*(?:from|import|require|use|alias|using|source|#include|#import|@import|include)[ (]+[\"'<]?([\w@$./:-]+)"
    r"(?=[\"'>;,)]|$| (?:import|as)\b)"
)


def _read_lines(lines: list[str]) -> Contents:
    code = [line for line in lines if not _COMMENT.match(line)]
    imports = dict.fromkeys(Import(match[1]) for line in code if (match := _IMPORT_LINE.match(line[:200])))
    definitions = _line_definitions(lines)
    return Contents(definitions, list(imports), _opening_comment(lines, definitions))


def _line_definitions(lines: list[str]) -> list[Definition]:
    """Definitions by the look of their first line. Each ends where the indentation returns to its own."""
    found: list[Definition] = []
    around: list[tuple[int, Definition]] = []
    previous, comment, in_doc = 0, None, False
    for row, line in enumerate(lines):
        if in_doc:
            previous, in_doc = row, '"""' not in line
            continue
        if not (stripped := line.lstrip()):
            comment = None
            continue
        indent = len(line) - len(stripped)
        while around and indent <= around[-1][0]:
            if indent == around[-1][0] and _CLOSER.match(line):
                if stripped.rstrip().endswith(("{", ":", " do")):
                    break  # The end of a long signature.
                around.pop()[1].last = row
            else:
                around.pop()[1].last = previous
        previous = row
        if _COMMENT.match(line) or _ATTRIBUTE.match(line):
            comment = row if comment is None else comment
            in_doc = _ELIXIR_DOC.match(stripped) is not None
            if not stripped.startswith("@test"):
                continue
        if len(around) < limits.DEFINITION_DEPTH and (named := _named_by(line[:200].rstrip())):
            first = row if comment is None else comment
            doc = "\n".join(above for above in lines[first:row] if not _ATTRIBUTE.match(above))
            definition = Definition(*named, first, row, row, doc)
            (around[-1][1].members if around else found).append(definition)
            around.append((indent, definition))
        comment = None
    for _, definition in around:
        definition.last = previous
    return found


def _named_by(line: str) -> tuple[str, str] | None:
    """The name and kind of what a line defines."""
    if match := _KEYWORD_LINE.match(line):
        return match[2], _KEYWORD_KINDS[match[1].lower()]
    if match := _TEST_LINE.match(line):
        return match[1], "test"
    if line.endswith(("{", ")", "}")) and (match := _SHELL_FUNCTION.match(line) or _C_LIKE_FUNCTION.match(line)):
        return match[1], "function"
    return None


def _opening_comment(lines: list[str], definitions: list[Definition]) -> str:
    """The first comment of the file that is no licence and belongs to no definition."""
    top = lines[: min(60, definitions[0].first if definitions else 60)]
    for is_comment, run in itertools.groupby(top, lambda line: _COMMENT.match(line) is not None):
        text = "\n".join(run)
        if is_comment and not _LEGAL.search(text):
            return text
        if not is_comment and text.strip() and not text.startswith(("#!", "<?")):
            break
    return ""
