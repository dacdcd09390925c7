"""Which of a project's files are worth searching, judged by a file's path and its first bytes.

Paths are relative to the project and have forward slashes. Letter case makes no difference, except in `CartTest.java`.
"""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from lorebook import limits
from lorebook.text.blobs import without_blobs
from lorebook.text.languages import BY_SUFFIX
from lorebook.text.regex import lazy_regex

HEAD_BYTES = 8_192
"""How much of a file `judge` wants to see."""

Reason = Literal[
    "secret", "vendored", "generated", "minified", "binary", "lock", "data", "snapshot", "translation", "legal",
    "empty", "encoding", "large",
]  # fmt: skip


@dataclass(frozen=True)
class Verdict:
    kind: Literal["document", "code", "left out"]
    reason: Reason | None = None
    """Why it is left out. `encoding` and `large` are files that a user would expect to find, so tell them."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _suffixes(reason: Reason, words: str) -> dict[str, Reason]:
    return {f".{word}": reason for word in words.split()}


MARKDOWN = (".md", ".markdown", ".mdown", ".mdx", ".mdc")
RST = (".rst", ".rest")
ASCIIDOC = (".adoc", ".asciidoc")
_MARKUP = frozenset({*MARKDOWN, *RST, *ASCIIDOC, ".rdoc", ".org", ".textile", ".pod"})
_RULE_FILES = _set(".cursorrules .windsurfrules .clinerules .roorules .goosehints .rules")
_PROSE_NAME = lazy_regex(
    r"(?:readme|changelog|changes|history|news|contributing|hacking|install|todo|faq|security|upgrading|releases"
    r"|code_of_conduct|maintainers)(?:\.(?:old|[\d.x]+))?"
)
_CODE_IN_TXT = lazy_regex(r"(?:cmakelists|robots|meson_options|runtime|.*(?:requirements|constraints).*)\.txt")
_OTHER_SOURCE = _set(""".sh .bash .zsh .fish .ps1 .ex .exs .erl .hrl .scala .clj .cljs .hs .ml .fs .lua .pl .pm .r .jl
    .dart .zig .nim .m .mm .groovy .vue .svelte .astro .elm .sol .proto .graphql .tf .vb .el .f90""")
_CONFIG = _set(".json .jsonc .json5 .yaml .yml .toml .ini .cfg .conf .xml .properties .plist .txt")
_BULKY = _set(".json .yaml .yml .xml .plist .sql .html .htm")

_BY_SUFFIX = {
    **_suffixes("secret", """env pem key p8 p12 pfx jks keystore kdbx ppk gpg pgp snk crt cer csr der ovpn tfstate
        tfvars keytab mobileprovision publishsettings kubeconfig htpasswd secret secrets credentials jwk"""),
    **_suffixes("binary", """png jpg jpeg gif bmp ico icns webp avif tif tiff heic psd ai eps svg pdf doc docx xls xlsx
        ppt pptx odt zip gz tgz bz2 xz zst br 7z rar tar jar war whl egg gem nupkg deb rpm apk dmg iso exe dll so dylib
        a o obj lib pdb class pyc pyo wasm node bin beam ttf otf woff woff2 eot mp3 mp4 wav ogg flac mov avi webm db
        sqlite sqlite3 parquet npy npz pkl pickle onnx pt safetensors gguf h5 ds_store"""),
    **_suffixes("lock", "lock lockb lockfile sum resolved"),
    **_suffixes("data", "csv tsv jsonl ndjson geojson log dat dump har arff ipynb srl eml mbox excalidraw drawio"),
    **_suffixes("snapshot", "snap ambr golden stderr stdout approved verified expected"),
    **_suffixes("translation", "po pot mo xlf xliff arb strings stringsdict"),
    **_suffixes("generated", "map pbxproj xcworkspacedata storyboard xib sln tsbuildinfo orig rej"),
}  # fmt: skip
_SECRET_PATH = lazy_regex(
    r"(?:^|/)(?:\.envrc|\.flaskenv|\.dev\.vars|[._]netrc|\.npmrc|\.yarnrc\.yml|\.pypirc|\.pgpass|\.my\.cnf|\.s3cfg"
    r"|\.boto|\.?htpasswd|\.git-credentials|\.dockercfg|\.vault[-_](?:token|pass\w*)|kubeconfig(?:\.ya?ml)?|shadow"
    r"|\.terraformrc|\.\w+_history|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|auth\.json|local\.settings\.json|wp-config\.php"
    r"|(?:local|key|keystore|signing)\.properties|[^/]*\.tf(?:state|vars)\.\w+|\.docker/config\.json"
    r"|\.?htdigest|\.authinfo|\.mylogin\.cnf|rclone\.conf|\.sentryclirc)$"
    r"|(?:^|/)\.(?:ssh|aws|gnupg|kube|secrets|envs)/"
)
_SECRET_NAME = lazy_regex(
    r"(?:^|[._-])(?:secrets?|credentials?|creds|passw(?:ords?|d)|api[_-]?keys?|service[_-]?account(?:[_-]?key)?)(?:[._-]|$)"
    r"|^\.?(?:access[_-])?token(?:\.|$)"
)
_ENVIRONMENT = lazy_regex(r"(?:^|\.)env(?:[._-]|$)")
_COPY = lazy_regex(r"(?:~|[._ -](?:bak|backup|bk|old|orig|save|copy|tmp|sw[op]|txt|\d+))$")
_NAMES_SETTINGS = lazy_regex(r"(?:^|[/._-])(?:(?:dot|set)?env(?:s|file|vars|ironments?)?|secrets?)(?:[/._-]|$)")
_VARIABLE = lazy_regex(r"(?:export )?[A-Z][A-Z\d_]*=")
_PRIVATE_KEY = lazy_regex(
    r"\A\s*(?:-----BEGIN [A-Z ]+-----|PuTTY-User-Key-File|AGE-SECRET-KEY-|\$ANSIBLE_VAULT;)"
    r"|\A# (?:Netscape )?HTTP Cookie File|\A\s*\{[^{}]*\"private_key\": ?\"-----BEGIN "
    r"|\A\s*\{\s*\"type\": ?\"(?:service_account|authorized_user)\"|^ +client-key-data: \S{40}",
    re.MULTILINE,
)
_VENDORED = lazy_regex(
    r"(?:^|/)(?:node_modules|bower_components|jspm_packages|_?vendor(?:ed)?|(?:third|3rd)[_-]?party|site-packages"
    r"|\.?venv|\.yarn|carthage|godeps|\.bundle|gtest|gmock|googletest)/|^(?:deps|extern|external|pods|ios/pods)/"
    r"|(?:^|/)(?:gradlew|mvnw)(?:\.\w+)?$|(?:^|/)(?:jquery|underscore|lodash|modernizr)(?:[.-][\d.]+|\.slim)?\.js$"
    r"|(?:^|/)bootstrap(?:\.css|\.bundle\.js)$"
)
_GENERATED = lazy_regex(
    r"(?:^|/)(?:dist|_build|__pycache__|_*generated_*|htmlcov|[^/]*\.egg-info"
    r"|\.(?:git|hg|svn|next|nuxt|tox|idea|gradle|terraform|\w+_cache))/|^target/|(?:^|/)obj/(?:debug|release)/"
    r"|(?:_pb2(?:_grpc)?\.pyi?|\.pb(?:\.gw)?\.(?:go|cc|h|swift)|_pb\.(?:js|d\.ts)|[._](?:generated|gen)\.\w+"
    r"|\.(?:g|designer)\.cs|\.(?:g|freezed)\.dart|publicapi\.(?:un)?shipped\.txt|(?:stan|psalm|lint)-baseline\.\w+)$"
)
_PATTERNS: tuple[tuple[Reason, re.Pattern[str]], ...] = (
    ("vendored", _VENDORED),
    ("generated", _GENERATED),
    ("minified", lazy_regex(r"[.-]min\.(?:[cm]?js|css)$|\.(?:bundle|chunk)\.(?:js|css)$")),
    ("lock", lazy_regex(r"[.-]lock\.(?:json|ya?ml|hcl|toml)$|shrinkwrap\.json$|(?:^|/)(?:\.pnp\.c?js|pylock\.toml)$")),
    ("snapshot", lazy_regex(r"(?:^|/)(?:__snapshots__|cassettes|vcr_cassettes)/|\.(?:approved|verified)\.\w+$")),
)
_LEGAL_NAME = lazy_regex(
    r"(?:(?:\w+-|un)?licen[sc]e(?:-[\w.-]+|\.(?:mit|bsd|apache\d?))?|copying(?:\.lesser)?|copyright|notice|patents"
    r"|authors|contributors|\.mailmap)(?:\.(?:txt|md|rst))?"
)
_LANGUAGES = """ar bg bn ca cs da de el es fa fi fr he hi hr hu id it ja jp ko nb nl pl pt ro ru sk sl sr sv ta th
    tr uk ur vi zh"""
_LOCALE = rf"(?:{'|'.join(_LANGUAGES.split())})(?:[_-](?:[a-z]{{2}}|han[st]|latn))?"
_TRANSLATION = lazy_regex(
    rf"(?:^|/)(?:_?locales?|i18n|l10n|langs?|translations?)/(?:[^/]+\.)?(?!en\b|en_)(?:{_LOCALE}[/.]"
    r"|[a-z]{2}(?:[_-][a-z]{2,4})?(?:/|\.\w+$))"
    rf"|(?:^|/)values-{_LOCALE}(?:-r\w\w)?/|(?:^|/)readme[._-]{_LOCALE}\.\w+$"
    rf"|[._]{_LOCALE}\.(?:resx|properties)$"
)
_TEST_FOLDER = lazy_regex(r"(?:^|/)(?:_*tests?_*|specs?|e2e|testdata|__mocks__|cypress|[^/]+[._-]tests?)/|^testing/")
_TEST_FILE = lazy_regex(r"^(?:test[_-].+|tests|conftest|.+[._-](?:tests?|spec|unittest|cy))\.\w+$")
_TEST_BY_CASE = lazy_regex(r"[a-z](?:Tests?|Spec|IT)\.(?:java|kt|cs|swift|php|scala|groovy|m)$|[a-z]Tests?/")
_FIXTURES = lazy_regex(r"(?:^|/)(?:_*fixtures_*|test[_-]?data|snapshots|golden|corpus|roots)/")
_SIDE_FOLDER = lazy_regex(r"(?:^|/)_?(?:examples?|samples?|demos?|bench\w*|playground|contrib|archived?|legacy)/")
_COMMENT = r"^[ \t]*(?:#|//|/?\*|<!--|--|;|\"\"\")"
_FORBIDS_EDITS = lazy_regex(
    rf"{_COMMENT}(?:.*(?:@generated\b|<auto-?generated|generated\b.*(?:\n.*)?\bdo not (?:edit|modify))"
    r"|.*\bdo not (?:edit|modify)\b.*(?:\n.*)?generated\b)",
    re.IGNORECASE | re.MULTILINE,
)
_SAYS_GENERATED = lazy_regex(
    rf"{_COMMENT}[^\w\n]*(?:(?:this )?(?:file|code) (?:is |was |has been )?)?"
    r"(?:(?:auto-?|automatically |machine[- ])generated\b|generated (?:by|from|automatically|with) (?!django))",
    re.IGNORECASE | re.MULTILINE,
)
_DUMP = lazy_regex(r"^-- (?:MySQL|MariaDB|PostgreSQL database) dump", re.MULTILINE)


def is_test_path(path: str) -> bool:
    lower = path.lower()
    name = posixpath.basename(lower)
    return bool(_TEST_FOLDER.search(lower) or _TEST_FILE.match(name) or _TEST_BY_CASE.search(path))


@lru_cache(maxsize=20_000)
def is_side_path(path: str) -> bool:
    """Whether the file is an example, a benchmark or the like, and no part of the product."""
    return _SIDE_FOLDER.search(path.lower()) is not None


def is_source_path(path: str) -> bool:
    """Whether the file is in a programming language, by its name."""
    suffix = posixpath.splitext(path)[1].lower()
    return suffix in BY_SUFFIX or suffix in _OTHER_SOURCE


@lru_cache(maxsize=100_000)
def judge_path(path: str) -> Verdict:
    """What the path alone says. A file that is left out here need not be opened."""
    path = path.lower()
    name = posixpath.basename(path)
    suffix = name[name.rfind(".") :] if "." in name else ""
    is_source = suffix in BY_SUFFIX or suffix in _OTHER_SOURCE
    is_markup = suffix in _MARKUP
    if _holds_secrets(path):
        return Verdict("left out", "secret")
    if reason := _BY_SUFFIX.get(suffix) or next((why for why, pattern in _PATTERNS if pattern.search(path)), None):
        return Verdict("left out", reason)
    if "/lc_messages/" in path or (_TRANSLATION.search(path) and not is_source):
        return Verdict("left out", "translation")
    if (
        _LEGAL_NAME.fullmatch(name)
        and not is_source
        and not (is_markup and "/" in path and not name.startswith("licen"))
    ):
        return Verdict("left out", "legal")
    if _FIXTURES.search(path) and is_test_path(path) and not is_source and not name.startswith("readme"):
        return Verdict("left out", "data")
    if suffix == ".txt":
        is_code = _CODE_IN_TXT.fullmatch(name) or "requirements/" in path or is_test_path(path)
        return Verdict("code" if is_code else "document")
    return Verdict("document" if is_markup or name in _RULE_FILES or _PROSE_NAME.fullmatch(name) else "code")


def _holds_secrets(path: str) -> bool:
    """A copy such as `server.key.bak` is judged by the name of its original too."""
    for _ in range(3):
        name = posixpath.basename(path)
        suffix = name[name.rfind(".") :] if "." in name else ""
        is_written = suffix in BY_SUFFIX or suffix in _OTHER_SOURCE or suffix in _MARKUP
        # `secrets.py` handles secrets and `secrets.md` explains them, while `secrets.yml` holds them.
        may_hold_secrets = suffix in _CONFIG or suffix in ("", name, ".enc", ".csv")
        in_secret_folder = "/secrets/" in f"/{path}" or "/credentials/" in f"/{path}"
        if (
            _BY_SUFFIX.get(suffix) == "secret"
            or _SECRET_PATH.search(path)
            or (_ENVIRONMENT.search(name) and (name.startswith(".env") or not is_written) and "." in name)
            or (may_hold_secrets and (_SECRET_NAME.search(name) or in_secret_folder) and not _is_workflow(path))
        ):
            return True
        if not (copy := _COPY.search(name)):
            break
        path = path.removesuffix(copy[0])
    return False


def _is_environment(path: str, text: str) -> bool:
    """Whether a file such as `env/production` or `setenv.sh` does nothing but set variables."""
    if not _NAMES_SETTINGS.search(path) or posixpath.splitext(path)[1] in BY_SUFFIX:
        return False
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    return bool(lines) and sum(bool(_VARIABLE.match(line)) for line in lines) >= 0.9 * len(lines)


def _is_workflow(path: str) -> bool:
    return path.startswith(".github/workflows/")


def judge(path: str, head: bytes, size: int) -> Verdict:
    """The verdict on a file of `size` bytes, given its first `HEAD_BYTES`."""
    verdict = judge_path(path)
    if verdict.reason:
        return verdict
    if reason := _reason_in_head(path.lower(), head[:HEAD_BYTES], size, verdict.kind == "document"):
        return Verdict("left out", reason)
    return Verdict("code") if head.startswith(b"#!") else verdict


def _reason_in_head(path: str, head: bytes, size: int, is_document: bool) -> Reason | None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "encoding"
    if b"\0" in head or head.startswith(b"version https://git-lfs"):
        return "binary"
    text = head.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    suffix = posixpath.splitext(path)[1]
    if text.count("\ufffd") > 3 + len(text) // 10:
        return "encoding" if is_document or suffix in BY_SUFFIX else "binary"
    if size <= len(head) and not text.strip():
        return "empty"
    if _PRIVATE_KEY.search(text) or _is_environment(path, text):
        return "secret"
    if is_document:
        # A generated reference page still answers questions, and a paragraph may be one long line.
        return "data" if suffix == ".txt" and size > limits.DATA_BYTES and _is_table(text) else None
    opening = _opening_comments(text)
    # Further down, a comment that only says "generated" is about something else, such as the files to ignore.
    if _FORBIDS_EDITS.search("\n".join(opening)) or _SAYS_GENERATED.search("\n".join(opening[:4])):
        return "generated"
    if (suffix in _BULKY and size > limits.DATA_BYTES and not _describes_an_api(path)) or (
        _DUMP.search(text) and "schema" not in path and "structure" not in path
    ):
        return "data"
    text = without_blobs(text)
    if len(text) > 1_000 and sum(len(line) for line in text.split("\n") if len(line) > 1_000) > 0.7 * len(text):
        return "data" if suffix in _CONFIG else "minified"
    return "large" if size > limits.CODE_BYTES else None


def _opening_comments(text: str) -> list[str]:
    """The lines above the first line of code. A generator that only prints such a warning has it further down."""
    lines = [line[:200] for line in text.split("\n", 40)[:40]]
    is_code = re.compile(r"(?!package |<\?)[\w{\[].*[=({:;]|(?:import|from|use|using) ").match
    return list(takewhile(lambda line: not is_code(line), lines))


def _is_table(text: str) -> bool:
    """Whether the text is a word list or rows of numbers, and no prose."""
    return text.count(" ") < 2 * text.count("\n") or sum(map(str.isdigit, text)) > len(text) // 4


def _describes_an_api(path: str) -> bool:
    return re.search(r"(?:openapi|swagger|schema|structure)[^/]*\.(?:ya?ml|sql)$", path) is not None


def usefulness(path: str) -> tuple[int, int, str]:
    """A sort key that puts first the files to keep when a project has too many. Shallow paths lead their rank."""
    lower = path.lower()
    name = posixpath.basename(lower)
    suffix = posixpath.splitext(name)[1]
    verdict = judge_path(path)
    is_source = suffix in BY_SUFFIX or suffix in _OTHER_SOURCE
    if verdict.reason:
        rank = 7
    elif is_test_path(path) and not (verdict.kind == "document" and "spec" in lower):
        rank = 4 if is_source else 6
    elif _SIDE_FOLDER.search(lower) or _TRANSLATION.search(lower):
        rank = 5
    elif "/" not in path or name in ("agents.md", "claude.md") or suffix == ".mdc":
        rank = 0
    elif is_source:
        rank = 1 if not re.search(r"(?:^|/)migrations?/", lower) else 5
    else:
        rank = 1 if name.startswith("readme") or "adr/" in lower else 2 if verdict.kind == "document" else 3
    return rank, path.count("/"), path
