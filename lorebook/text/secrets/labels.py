"""Values that a label shows to be credentials: `DB_PASSWORD=…`, `<apiKey>…`, `--token …`, "the password is …"."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lorebook.text.secrets.values import (
    CREDENTIAL_WORDS,
    ORDINARY_WORDS,
    Span,
    is_code,
    is_literal,
    is_odd_word,
    is_phrase,
    is_placeholder,
    is_random,
    is_scrambled,
    is_unlike_words,
    occurrences,
    word_set,
    words_of,
)

# How much a value must look like a credential. A sure label asks nothing, and `key` alone asks the most.
# Quoted in a command, where no caption or message would stand, even a sentence is one.
EVEN_PROSE, ANY, UNLIKE_WORDS, RANDOM = range(4)

_CUES = (
    "pass|pw|secret|token|key|auth|cred|psk|salt|pepper|pat|pin|mnemonic|phrase|sess|cookie|bearer|hmac|community|seed"
)
_PASSWORDS = word_set("pass pwd pw psw pswd passcode psk bindpw rootpw creds")
_PASSWORD_ENDS = tuple(
    word_set(
        "password passwd passphrase passwort storepass keypass requirepass masterauth sshpass dbpass dbpwd dbpw "
        "userpass adminpass adminpw rootpass"
    )
)
_SURE_KEYS = word_set(
    "api secret access private priv master encryption encrypt signing sign auth app application account client shared "
    "preshared license licence subscription admin service role session jwt hmac aes crypto cipher deploy consumer "
    "webhook write ingest integration routing unseal recovery functions developer server storage sas"
)
_SURE_TOKENS = _SURE_KEYS | word_set("refresh bearer oauth bot personal security slack github gitlab vault npm")
_NO_SECRET = word_set(
    "public pub publishable foreign sort partition cache idempotency page continuation cancellation host gpg site "
    "has is max min num row issue project revision websocket reporter dedup control"
)
# Words after a label that say which one it is, as in `PASSWORD_PROD`, and those that make it about something else.
_SUFFIXES = word_set(
    "prod production staging stage dev test live old new value b base hex data raw plain string str confirm "
    "confirmation"
)
_ABOUT = word_set(
    "id ids name names file files path dir url uri endpoint type length len size count ttl expiry expires expiration "
    "at time timeout policy field label ref arn version algorithm alg format prefix pattern regex header error "
    "sha hash digest message env var fingerprint provider method mode class user username alias lifetime host server "
    "address email"
)

_BARE = r"[^\s\"'`]"
_VALUE = (
    r"(?:(?:[bruN@]|SecretStr\(|\[\]byte\()?(?P<quote>\"{3}|'{3}|\\?[\"']|`)"
    r"(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])|(?<=\w)''(?=\w)){0,8000}+)(?P=quote)"
    r"|[“‘](?P<curly>[^\n”’]{1,200}+)[”’]"
    rf"|[\"']?(?P<bare>{_BARE}{{1,300}}+))"
)
_CLOSE = r"(?:\\?[\"'`]\]?|\]|\*\*?|\.{3,40})?"
_GAP = r"[ \t]{0,80}+"
_ASIDE = r"(?: \d| \[[\w*]{0,30}\]| \([\w ]{1,30}\))"
_OPERATOR = r"(?:=>|<-(?= [\"'])|: !!(?:str|binary)|[:?|]{0,2}=(?![=~])|:-(?=[^\s}]{1,200}+\})|:(?!:)|：)"
_FILLER = r"(?: (?:for|of|on|to|in|at|from|I|we|you)(?: [\w./@'`-]{1,40}+){1,6}?| \([^()\n]{1,40}\))"
# What can stand between a label and its value, and the least that the value must then look like.
_LINKS = {
    "block": (rf"{_CLOSE}{_GAP}(?:: [|>][-+]?|= <<-?\w{{1,20}}){_GAP}\r?\n{_GAP}", ANY),
    "typed": (rf"\??(?:: ?[&\w.\[\]<>| ']{{1,30}}?| string|\[\d*\]) ={_GAP}(?=[bru]?[\"'])", ANY),
    "entry": (
        r"(?:[\"']?(?:,|: ?\{|(?=\s))\s{0,80}+[\"']?(?:Parameter)?(?i:value)[\"']?\s?[:=]\s?"
        r"|[\"']?(?: --[\w-]{1,20} [^\s]{1,60}+){0,3}?[ \\\n]{1,20}--(?:value|secret-string|body)[ =]"
        r"|</(?:key|name)>\s{0,80}+<(?:string|value)>"
        r"|\" \{[^{}]{0,200}?\b(?:default|value) {0,20}= (?=\"))",
        ANY,
    ),
    "element": (r"[\"']?(?: [\w:]{1,30}=\"[^\"\n]{0,200}+\"){0,3}>(?:<!\[CDATA\[)?(?=[^<\n]{1,300}+<[/])", ANY),
    "assigned": (rf"{_CLOSE}{_ASIDE}?{_GAP}{_OPERATOR}(?:\*\*?(?= ))?{_GAP}", ANY),
    "next line": (
        rf"{_CLOSE}{_GAP}[:=]\s{{1,80}}+(?:```\w{{0,9}}\s{{1,9}})?(?=\S{{1,300}}+{_GAP}(?:\r?\n|$))",
        UNLIKE_WORDS,
    ),
    "item": (rf"{_CLOSE}:{_GAP}\r?\n{_GAP}- (?=\S{{1,300}}+{_GAP}(?:\r?\n|$))", UNLIKE_WORDS),
    "argument": (
        r"(?:[\"'], ?(?:default=)?|\(|[\"']\)? (?:\|\||\?\?|or) | (?:\|\||\?\?|===?) )"
        r"(?=[\"'][^\"'\n]{1,300}+[\"'](?!,))",
        UNLIKE_WORDS,
    ),
    "cell": (rf"{_CLOSE}{_GAP}[|│]{_GAP}(?=\S{{1,300}}+{_GAP}[|│])", UNLIKE_WORDS),
    "sentence": (
        rf"{_CLOSE}{_FILLER}?(?:(?: (?:is|was|are|is now|is still|is just|should be|will be|to|as|->|→|[—–-])|'s"
        r"| (?:is |was |has been |got )?(?:set|changed|reset|rotated|updated) to):?|:|(?<=\)) =) \*{0,2}",
        UNLIKE_WORDS,
    ),
    "spaced": (rf"{_CLOSE}[ \t]{{1,80}}+(?:[057] )?", UNLIKE_WORDS),
}


class Label(NamedTuple):
    kind: str
    asks: int


def names_credential(name: str) -> bool:
    return bool(label_of(name)) or name.lower().endswith("authorization")


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    """What a name such as `spring.datasource.password` or `X-API-Key` says of its value, if it names a credential."""
    words = [word for word in words_of(name[-100:]) if not word.isdigit()]
    while len(words) > 1 and words[-1] in _SUFFIXES:
        words.pop()
    if "masked" in words or words[-3:] == ["public", "key", "token"]:
        return None
    if not words or (words[-1] in _ABOUT and words[-2:] not in (["secret", "id"], ["jsession", "id"])):
        return None
    for end in range(len(words), max(len(words) - 3, 0), -1):
        if label := _label_ending_in(words[end - 1], words[end - 2] if end > 1 else "", name.isupper()):
            further = UNLIKE_WORDS if name.isupper() and label.asks == ANY else RANDOM
            return label if end == len(words) else label._replace(asks=further)
    return None


def _label_ending_in(last: str, before: str, capitals: bool) -> Label | None:
    if last.endswith(_PASSWORD_ENDS) or (last == "phrase" and before in ("seed", "recovery", "pass")):
        return Label("password", ANY)
    if last == "seed" and before in ("totp", "otp", "mfa"):
        return Label("secret", UNLIKE_WORDS)
    if last == "mnemonic":
        return Label("password", ANY if capitals or before else RANDOM)
    if before in _NO_SECRET:
        return None
    if last in _PASSWORDS:
        return Label("password", ANY if before or last not in ("pass", "creds") else UNLIKE_WORDS)
    if last.endswith("secret"):
        return Label("secret", ANY)
    if last.endswith("token"):
        sure = (last.removesuffix("token") or before) in _SURE_TOKENS
        return Label("token", ANY if sure else UNLIKE_WORDS)
    if last.endswith("key") and last not in ("monkey", "hotkey", "turkey"):
        owner = last.removesuffix("key") or before
        if (before, last) == ("access", "key") or last == "accesskey":
            return Label("API key", UNLIKE_WORDS)
        if owner in ("api", "secret", "private", "encryption", "signing", "master"):
            return Label("API key", ANY)
        return Label("API key", UNLIKE_WORDS if owner in _SURE_KEYS or (capitals and before) else RANDOM)
    if last in ("auth", "credential", "credentials", "salt", "pepper", "pin", "community", "secrets", "passwords"):
        return Label("secret", UNLIKE_WORDS)
    if last == "setcookie" or (last == "cookie" and before in ("erlang", "erl", "release", "magic")):
        return Label("secret", ANY if last == "cookie" else UNLIKE_WORDS)
    if last == "cookie" and capitals and before not in ("", "set"):
        return Label("token", UNLIKE_WORDS)
    if last in ("pat", "keys", "tokens", "bearer", "hmac", "jsessionid", "phpsessid") or (
        last == "cookie" and before not in ("", "set")
    ):
        return Label("token", RANDOM)
    return None


def labelled(text: str, lowered: str) -> Iterator[Span]:
    cue, at = re.compile(rf"(?:{_CUES})[\w.-]{{0,60}}+"), 0
    for place in occurrences(lowered, _CUES.split("|")):
        if place < at or not (found := cue.match(lowered, place)):
            continue
        at = found.start() + len(found[0].rstrip(".-"))
        before = lowered[max(found.start() - 60, 0) : found.start()]
        start = found.start() - len(before) + len(before.rstrip("abcdefghijklmnopqrstuvwxyz0123456789_.-"))
        name = text[start:at]
        # In "API key: …" and "Secret Access Key", the word before belongs to the label.
        owner = re.search(r"[A-Za-z]+ $", text[max(start - 20, 0) : start]) if name.isalpha() else None
        qualified = owner and owner[0].lower().strip() in _SURE_TOKENS | _NO_SECRET | {"seed"}
        label = label_of(f"{owner[0]}{name}".lower() if owner and qualified else name)
        # In a link to a Google document, `key` names the document.
        if (
            label
            and "docs.google.com" not in lowered[max(start - 80, 0) : start].rpartition(" ")[2]
            and (span := _value_after(text, start, at, label))
        ):
            yield span
            at = span.end


def _value_after(text: str, start: int, end: int, label: Label) -> Span | None:
    name, lead = text[start:end], text[max(start - 80, 0) : start].rpartition("\n")[2]
    for link, (pattern, least) in _LINKS.items():
        if not (joint := re.compile(pattern).match(text, end)):
            continue
        if not (value := re.compile(_VALUE).match(text, joint.end())):
            continue
        if link == "item" and label.kind != "password" and name.lower() != "passwords":
            least = RANDOM  # Under `secrets`, a list has the names of secrets.
        if link == "spaced" and _is_command(name, lead):
            link, least = "flag", ANY
        asks = max(label.asks, least)
        if link in ("sentence", "spaced") and _is_plain_english(name, lead, joint[0], asks):
            continue
        above = text[max(start - 400, 0) : start - len(lead)]
        setting = _Setting(name, above, lead, link, joint[0], label.kind, asks)
        if stop := _scrambled_end(text, joint.end(), setting):
            return Span(joint.end(), stop, _kind(name, label))
        if value["bare"] is None:
            group = "quoted" if value["quote"] else "curly"
            if link in ("sentence", "spaced") and label.kind == "password" and value["quote"] != "`":
                asks = label.asks
            if link == "argument" and name.isupper() and lead.endswith(("define('", 'define("')):
                asks = label.asks
            if name.isupper() and is_scrambled(value[group].replace(" ", "")):
                asks = min(asks, ANY)
            if asks == ANY and " " in value[group] and setting.takes_prose:
                asks = EVEN_PROSE
            # A quote straight after `"password: ` closes the string that holds the label.
            closes = (
                re.match(r"[,;)+.%]*(?:\s|$)|[,;)+.%]+[\w$.]*[(+.,]?$", value[group])
                or text[value.end() : value.end() + 1].isalnum()
            )
            if not closes and looks_secret(value[group], asks):
                return Span(*value.span(group), _kind(name, label))
        elif stop := _bare_end(text, value.start("bare"), setting):
            return Span(value.start("bare"), stop, _kind(name, label))
    return None


def looks_secret(value: str, asks: int) -> bool:
    if asks == EVEN_PROSE and " " in value.strip():
        return not is_placeholder(value) and not re.search(r"[$`][A-Za-z({]|^\W* |(?i:\bpassword\b)|[:=] ?$", value)
    if not is_literal(value):
        return False
    if asks == RANDOM:
        return len(value) >= 16 and is_random(value) and bool(re.fullmatch(r"(?:base64:)?[\w+/=.,~%!@#$^&*-]+", value))
    return asks <= ANY or is_unlike_words(value)


def _kind(name: str, label: Label) -> str:
    return "AWS secret key" if words_of(name)[-3:] == ["secret", "access", "key"] else label.kind


def _is_plain_english(name: str, lead: str, joint: str, asks: int) -> bool:
    """Whether the label is a word like any other here: "pass" as a verb, or a key that names an entry or a signer."""
    if name.lower() == "pass":
        return not re.search(r"\bis\b|:", joint) and not re.search(
            r"(?i)\b(?:user(?:name)?|login) \S+ (?:and )?$", lead
        )
    return asks == RANDOM and not joint.strip() and bool(lead.strip()) and name.lower() != "pat"


def _is_command(name: str, lead: str) -> bool:
    """Whether a space is all that this label needs before its value, as in `--password x` and `ENV PASSWORD x`."""
    directive = not lead.strip() and name in ("requirepass", "masterauth", "bindpw", "rootpw", "auth_pass")
    setters = (
        r"^ENV|\bsetx?|\bsetenv|\bset -[a-zA-Z]+|(?:(?:machine \S+|default) +login|wifi connect) \S+|(?i:config set)"
    )
    setter = re.search(rf"(?:{setters}|git config(?: --\w+)?)\s+$", lead)
    return directive or name.startswith("-") or bool(setter and (not name.isalpha() or "set" not in setter[0]))


class _Setting(NamedTuple):
    """What stands before an unquoted value."""

    name: str
    above: str
    """The last few lines before this one."""
    lead: str
    """The line up to the name."""
    link: str
    joint: str
    """The text between the name and the value."""
    kind: str
    asks: int

    @property
    def is_shell(self) -> bool:
        """Whether it is written as variables and flags are, where an unquoted word is never code."""
        return self.link == "flag" or (
            self.joint == "="
            and (
                self.name.isupper() or self.name.startswith("-") or bool(re.search(r"(?:^|\s)-[\w-]+[ =]$", self.lead))
            )
        )

    @property
    def takes_prose(self) -> bool:
        """Whether several words here are a passphrase, and not the caption of a form's field."""
        is_sql = self.name == "PASSWORD" and self.link == "spaced"
        return self.is_shell or is_sql or (self.link == "assigned" and self.name.lower().endswith("passphrase"))

    @property
    def follows_account(self) -> bool:
        """Whether a user or a network was named just before, as in "user bob, password …" and in `.netrc`."""
        before = f"{self.above[-80:]}{self.lead}"
        who = r"(?!(?:and|or|with|without|name|page|form|screen|[a-z]+s) )[\w.@-]+"
        account = rf"\b(?:user(?:name)?|login|ssid|wi-?fi|network)(?: is|:| ?=)? ?\b{who}(?:,|,?\s+)(?:and |with )?"
        return bool(re.search(rf"(?i)(?:{account}|\b(?:wi-?fi|network) )$", before))

    @property
    def in_connection_string(self) -> bool:
        return self.joint == "=" and bool(re.search(r"=.*; ?$|[?&]$|&amp;$", self.lead))


def _scrambled_end(text: str, start: int, setting: _Setting) -> int | None:
    """Where a password manager's unquoted password ends. Its own quotes and brackets do not end it."""
    if setting.asks == RANDOM or setting.in_connection_string or setting.link in ("element", "entry", "argument"):
        return None
    word = re.split(r"\s|</\w+>", text[start : start + 70], maxsplit=1)[0]
    if re.match(r"[bruN@]?\\?([\"'`]).*\1(?:[\W]*$|[,;)])", word):
        return None
    for quote in "\"'`":
        if len(re.findall(rf"(?<![A-Za-z]){quote}|{quote}(?![a-z])", setting.lead + setting.joint)) % 2:
            word = word.partition(quote)[0].removesuffix("\\")
    if setting.lead.strip() or setting.link != "assigned" or setting.joint != "=":
        word = re.sub(r"[,;.]$", "", word)
    for opening, closing in ("()", "{}", "[]"):
        if setting.lead.count(opening) > setting.lead.count(closing):
            word = word.removesuffix(closing)
    return start + len(word) if is_scrambled(word) and "[masked" not in word else None


def _bare_end(text: str, start: int, setting: _Setting) -> int | None:
    """Where an unquoted value ends, if it is a credential. Here it has to be told from code and from prose."""
    line = text[start : start + 300].partition("\n")[0].rstrip()
    if not (value := _first_value(line, setting)) or (is_code(value) and not _is_plain_data(value, setting)):
        return None
    rest = line[len(value) :]
    phrase = re.sub(r"\s+#.*", "", line)
    if re.fullmatch(r"(?:[a-z]{4} ){3}[a-z]{4}", phrase) or (
        re.fullmatch(r"[a-z]+(?: [a-z]+){2,}", phrase) and re.search("(?i)phrase|mnemonic", setting.name)
    ):
        return start + len(phrase) if is_phrase(phrase) and setting.link != "spaced" else None
    if setting.kind == "password" and setting.link in ("assigned", "sentence") and _is_passphrase(phrase, setting):
        return start + len(phrase)
    if is_odd_word(value) and is_literal(value) and _odd_word_is_value(value, rest, setting):
        return start + len(value)
    # Words joined by hyphens are a passphrase, where they follow "the password is".
    passphrase = (
        setting.kind == "password"
        and setting.link == "sentence"
        and re.fullmatch(r"(?:[a-z]{3,}-){2,}[a-z]+|[a-z]{18,}|\d{6,}", value)
    )
    if not looks_secret(value, ANY if passphrase and is_phrase(value.replace("-", " ")) else setting.asks):
        return None
    if setting.asks == ANY and not is_unlike_words(value) and not _word_is_value(value, rest, setting):
        return None
    if setting.link == "spaced" and setting.kind != "password" and not (is_random(value) and len(value) >= 12):
        return None
    more = r"(?:\r?\n[ \t]++[\w+/=-]{16,}+(?!\S))*+" if setting.link == "block" else ""
    run = re.compile(rf"{_BARE}*+{more}" if len(value) == 300 else more).match(text, start + len(value))
    return run.end() if run else None


def _is_passphrase(phrase: str, setting: _Setting) -> bool:
    """Whether the rest of the line is a few unrelated words, and no sentence or command."""
    words = phrase.split(" ")
    odd = sum(map(is_odd_word, words))
    is_plain = bool(re.fullmatch(r"[a-z]+(?: [a-z]+){3,7}", phrase))
    return is_plain and not setting.is_shell and odd >= len(words) - 1 and is_phrase(phrase)


def _odd_word_is_value(value: str, rest: str, setting: _Setting) -> bool:
    """Whether a word such as "sunflower" is a password here, in a sentence or in indented settings."""
    name = setting.name.lower()
    ends = re.match(r"\s*$|[,.;!)](?:\s|$)|,\w+=| [(#-]| (?:now|btw|if|but|for now)\b", rest)
    in_code = re.search(
        r"(?m)\w\(|[;)]\s*$|^\s*(?:def|if|else|for|class|func|let|var|const)\b", setting.above[-160:] + setting.lead
    )
    if not ends or (name == "pin") != value.isdigit():
        return False
    if setting.link == "assigned":
        if in_code or re.search(rf"\b{value}\b", setting.above) or not value.islower() or rest in (",", ";"):
            return False
        is_setting = not setting.lead.strip() and ("." not in name or setting.joint == "=")
        if name == "token":
            return is_setting and setting.joint == ": " and setting.above.rstrip().endswith("user:")
        return setting.asks == ANY and (is_setting or setting.follows_account or setting.lead.endswith(" ("))
    if name not in ("password", "passphrase", "passcode", "passwd", "pw", "pwd", "pass", "pin"):
        return False
    if setting.link == "spaced" or name == "pass":
        return setting.follows_account
    if setting.link != "sentence" or re.search(
        r"(?i)\b(?:if|when|whether|unless|a|each|every)(?: \w+){0,2} $", setting.lead
    ):
        return False
    return bool(
        re.search(r"\b(?:is|was|now|still|(?:set|changed|reset) to):? $", setting.joint)
        or (setting.joint == " to " and re.search(r"(?i)\b(?:set|changed|reset)\b", setting.lead))
    )


def _first_value(line: str, setting: _Setting) -> str:
    """The value at the start of the line, without the punctuation of whatever holds it."""
    stops = r"\s|\\[nr\"]|</|\]\]>|[\"'`](?!\w)|[;,&](?=[\w. -]{1,30}=)|(?<=[(\[])[\"']"
    if setting.name.startswith("--") and setting.kind == "password":
        stops = stops.replace("[;,&]", ",")
    if setting.in_connection_string:
        stops += "|&" if setting.lead.endswith(("?", "&", "&amp;")) else "|;"
    value = re.split(stops, line, maxsplit=1)[0].rstrip(",;:").removesuffix("**")
    if setting.link in ("sentence", "spaced") or re.search(r"\w $", setting.lead):
        value = value.rstrip(".?")
    for opening, closing in ("()", "{}", "[]", "()"):
        while value.endswith(closing) and value.count(closing) > value.count(opening):
            value = value[:-1]
    return value


def _is_plain_data(value: str, setting: _Setting) -> bool:
    """Whether a value that could be an expression stands where no expression can."""
    unindented = not setting.lead or setting.lead.endswith("export ")
    return setting.is_shell and unindented and bool(re.search(r"\d", value)) and not re.search(r"[(\[]$|\(\)", value)


def _word_is_value(value: str, rest: str, setting: _Setting) -> bool:
    """Whether a plain word or number after a sure label is its value, and not a variable, a type or prose."""
    words, label = words_of(value), words_of(setting.name)
    if not re.fullmatch(r"[\w!@#$%^&*+=/.~-]{3,}", value) or value[0] == "-" or value.lower() in label:
        return False
    # Three characters are more often a variable or a type, such as `buf` or `u32`, except where no code can stand.
    if len(value) == 3 and not (setting.is_shell and setting.link != "flag") and not re.search(r"\d[A-Za-z!]", value):
        return False
    if value.isdigit():
        return setting.kind == "password" or len(value) >= 8
    if setting.link in ("element", "entry", "block") or setting.in_connection_string:
        return True
    if setting.link == "flag":
        is_option = re.match(r"\s*(?:$|[-\\`\"'|&;>]|\S+[/:.@]\w)", rest) or not setting.name.startswith("-")
        return bool(is_option) and not value.isupper() and value.lower() not in CREDENTIAL_WORDS
    if setting.is_shell:
        return not rest.startswith((",", ")"))
    has_word = any(word in ORDINARY_WORDS for word in words if len(word) > 1 or not re.search(r"\d", value))
    is_name = value.isupper() or (len(words) > 1 and value.isidentifier() and has_word and "super" not in words)
    if is_name or value.lower() in CREDENTIAL_WORDS - {"secret"} or re.match(r"(?:self|this|cls)\.|_", setting.name):
        return False
    if setting.joint == ":":
        return False
    if setting.joint == "=" and re.match(r" \w+=", rest):
        return True
    ends = re.fullmatch(r"\s*|\s+#.*|[`\"'].*", rest)
    if "=" in setting.joint:
        # Code assigns inside a block or after a keyword. A settings file starts at the margin.
        return bool(ends) and (
            not setting.lead or (setting.joint == "=" and bool(re.search(r"=\S+ $|[`\"']$", setting.lead)))
        )
    return bool(ends) and not re.search(
        r"(?:param|type|let|var|val|case|if|else|for|in|not|and|or) $|[(.]$", setting.lead
    )
