"""The languages that have a tree-sitter grammar, and what each grammar calls a definition and an import."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

UNNAMED = frozenset({"test", "block", "impl"})
"""These have a title, or the name of a type that is defined elsewhere, so they define no name."""
TYPES = frozenset({"class", "struct", "interface", "trait", "enum", "object", "impl", "module"})
"""The kinds of definition whose functions are methods, apart from a module's."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    grammar: str
    """The function that gives the grammar, as `module.function`."""
    kinds: Mapping[str, str]
    """What a definition is, by the type of its node."""
    wrappers: frozenset[str]
    """Nodes that only hold definitions, such as an `export`. When there is one, the node's lines are its lines."""
    blocks: frozenset[str]
    """Nodes whose definitions belong to the scope around them, such as an `#ifdef`."""
    imports: str
    """A query that captures each imported module as `@import`."""


def _language(name: str, grammar: str, *, wrappers: str, blocks: str, imports: str, **kinds: str) -> Language:
    by_node = {node: kind.rstrip("_") for kind, nodes in kinds.items() for node in nodes.split()}
    return Language(
        name, f"tree_sitter_{grammar}", by_node, frozenset(wrappers.split()), frozenset(blocks.split()), imports
    )


_CONDITIONALS = "preproc_if preproc_ifdef preproc_else preproc_elif preproc_elifdef"

PYTHON = _language(
    "python",
    "python.language",
    class_="class_definition",
    function="function_definition",
    variable="assignment",
    type="type_alias_statement",
    wrappers="decorated_definition expression_statement",
    blocks="block if_statement elif_clause else_clause try_statement except_clause finally_clause with_statement",
    imports="""(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
        (import_from_statement module_name: (_) @import)""",
)
JAVASCRIPT = _language(
    "javascript",
    "javascript.language",
    class_="class_declaration abstract_class_declaration class",
    function="""function_declaration generator_function_declaration method_definition function_expression
        arrow_function""",
    declaration="function_signature method_signature abstract_method_signature",
    variable="variable_declarator assignment_expression field_definition public_field_definition pair",
    constant="enum_assignment",
    interface="interface_declaration",
    type="type_alias_declaration",
    enum="enum_declaration",
    module="internal_module module",
    block="call_expression",
    wrappers="""export_statement expression_statement lexical_declaration variable_declaration ambient_declaration
        parenthesized_expression unary_expression""",
    blocks="statement_block if_statement else_clause try_statement object",
    imports="""(import_statement source: (_) @import) (export_statement source: (_) @import)
        (call_expression function: (import) arguments: (arguments . (string) @import))
        (call_expression function: (identifier) @_f arguments: (arguments . (string) @import) (#eq? @_f "require"))""",
)
TYPESCRIPT = replace(JAVASCRIPT, name="typescript", grammar="tree_sitter_typescript.language_typescript")
TSX = replace(JAVASCRIPT, name="tsx", grammar="tree_sitter_typescript.language_tsx")
GO = _language(
    "go",
    "go.language",
    function="function_declaration method_declaration",
    declaration="method_elem",
    type="type_spec type_alias",
    constant="const_spec",
    variable="var_spec",
    wrappers="type_declaration const_declaration var_declaration var_spec_list",
    blocks="",
    imports="(import_spec path: (_) @import)",
)
RUST = _language(
    "rust",
    "rust.language",
    function="function_item",
    declaration="function_signature_item",
    struct="struct_item union_item",
    enum="enum_item",
    trait="trait_item",
    impl="impl_item",
    module="mod_item",
    type="type_item associated_type",
    constant="const_item static_item enum_variant",
    macro="macro_definition",
    wrappers="",
    blocks="foreign_mod_item declaration_list",
    imports="(use_declaration argument: (_) @import) (mod_item name: (_) @import !body)",
)
JAVA = _language(
    "java",
    "java.language",
    class_="class_declaration record_declaration",
    function="method_declaration constructor_declaration compact_constructor_declaration",
    declaration="annotation_type_element_declaration",
    interface="interface_declaration annotation_type_declaration",
    enum="enum_declaration",
    constant="enum_constant",
    variable="variable_declarator",
    wrappers="field_declaration constant_declaration",
    blocks="enum_body_declarations",
    imports="(import_declaration [(scoped_identifier) (identifier)] @import)",
)
CSHARP = _language(
    "csharp",
    "c_sharp.language",
    class_="class_declaration record_declaration",
    function="""method_declaration constructor_declaration destructor_declaration local_function_statement
        operator_declaration conversion_operator_declaration indexer_declaration""",
    interface="interface_declaration",
    struct="struct_declaration",
    enum="enum_declaration",
    type="delegate_declaration",
    property="property_declaration event_declaration",
    constant="enum_member_declaration",
    variable="variable_declarator",
    wrappers="field_declaration event_field_declaration variable_declaration global_statement",
    blocks=f"namespace_declaration file_scoped_namespace_declaration declaration_list {_CONDITIONALS}",
    imports="(using_directive [(qualified_name) (identifier)] @import .)",
)
C = _language(
    "c",
    "c.language",
    class_="class_specifier",
    function="function_definition",
    struct="struct_specifier union_specifier",
    enum="enum_specifier",
    type="type_definition alias_declaration concept_definition",
    constant="enumerator",
    variable="declaration field_declaration",
    macro="preproc_def preproc_function_def",
    wrappers="template_declaration friend_declaration",
    blocks=f"namespace_definition linkage_specification declaration_list {_CONDITIONALS}",
    imports="(preproc_include path: (_) @import)",
)
CPP = replace(C, name="cpp", grammar="tree_sitter_cpp.language")
RUBY = _language(
    "ruby",
    "ruby.language",
    class_="class",
    function="method singleton_method",
    module="module",
    constant="assignment",
    block="call",
    wrappers="",
    blocks="body_statement block_body singleton_class if unless then else begin",
    imports="""(call method: (identifier) @_f arguments: (argument_list (string) @import .)
        (#any-of? @_f "require" "require_relative" "load" "autoload"))""",
)
PHP = _language(
    "php",
    "php.language_php",
    class_="class_declaration",
    function="function_definition method_declaration",
    interface="interface_declaration",
    trait="trait_declaration",
    enum="enum_declaration",
    constant="const_element enum_case",
    variable="property_element",
    wrappers="const_declaration property_declaration",
    blocks="namespace_definition compound_statement if_statement",
    imports="""(namespace_use_declaration (namespace_use_clause . (_) @import))
        (namespace_use_declaration (namespace_name) @import)
        (require_expression (_) @import) (require_once_expression (_) @import)
        (include_expression (_) @import) (include_once_expression (_) @import)""",
)
KOTLIN = _language(
    "kotlin",
    "kotlin.language",
    class_="class_declaration",
    function="function_declaration secondary_constructor",
    object="object_declaration",
    type="type_alias",
    property="property_declaration",
    constant="enum_entry",
    wrappers="",
    blocks="companion_object class_body",
    imports="(import (qualified_identifier) @import)",
)
SWIFT = _language(
    "swift",
    "swift.language",
    class_="class_declaration",
    function="function_declaration init_declaration deinit_declaration subscript_declaration",
    declaration="protocol_function_declaration",
    interface="protocol_declaration",
    type="typealias_declaration",
    property="property_declaration protocol_property_declaration",
    constant="enum_entry",
    wrappers="",
    blocks="",
    imports="(import_declaration (identifier) @import)",
)

BY_SUFFIX = {
    suffix: language
    for language, suffixes in (
        (PYTHON, ".py .pyi .pyw"),
        (JAVASCRIPT, ".js .jsx .mjs .cjs"),
        (TYPESCRIPT, ".ts .mts .cts"),
        (TSX, ".tsx"),
        (GO, ".go"),
        (RUST, ".rs"),
        (JAVA, ".java"),
        (CSHARP, ".cs .csx"),
        (C, ".c .h"),
        (CPP, ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .inl .tpp .cu .cuh .cppm .ino"),
        (RUBY, ".rb .rake .gemspec .ru"),
        (PHP, ".php .phtml"),
        (KOTLIN, ".kt .kts"),
        (SWIFT, ".swift"),
    )
    for suffix in suffixes.split()
}
_RUBY_FILES = ("rakefile", "gemfile", "vagrantfile", "podfile", "fastfile")
_INTERPRETERS = {"python": PYTHON, "node": JAVASCRIPT, "ruby": RUBY, "php": PHP}
_SHEBANG = re.compile(rf"#!.{{0,80}}?\b({'|'.join(_INTERPRETERS)})")
_ONLY_IN_CPP = re.compile(r"^[ \t]*(?:template ?<|namespace\b[\w: ]*\s\{|class \w+|public:)|\bstd::", re.MULTILINE)


def language_of(path: str, text: str = "") -> Language | None:
    """The language by the file's name. The text decides for a script without a suffix, and for a `.h` file."""
    name = posixpath.basename(path).lower()
    suffix = posixpath.splitext(name)[1]
    if suffix == ".h" and _ONLY_IN_CPP.search(text):
        return CPP
    if name in _RUBY_FILES:
        return RUBY
    if not suffix and (shebang := _SHEBANG.match(text)):
        return _INTERPRETERS[shebang[1]]
    return BY_SUFFIX.get(suffix)
