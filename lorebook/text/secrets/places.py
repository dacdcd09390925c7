"""Values that their place shows to be credentials: in a URL, a header, a command, a call or a table."""

import re
from collections.abc import Iterator

from lorebook.text.secrets.labels import ANY, EVEN_PROSE, RANDOM, UNLIKE_WORDS, label_of, looks_secret
from lorebook.text.secrets.values import Span, is_placeholder, is_random, occurrences

# One argument of a command, quoted or not; what may precede it in the same command; and a string in code.
_ARGUMENT = r"[\"']?(?P<value>(?<=\")[^\"\n]{1,200}+(?=\")|(?<=')[^'\n]{1,200}+(?=')|(?!-)[^\s\"'`]{1,200}+)"
_OPTIONS = r"\b(?:[^\n|;&`]|(?<=\\)\n|(?<=\\\r)\n){0,300}?\s"
_STRING = r"[\"'](?P<value>[^\"'\n]{1,200}+)[\"']"
_SCHEMES = (
    r"(?i:bearer|basic|token|api-?key|bot|digest|negotiate|ntlm|oauth|ssws|splunk|key|jwt|[a-z]{2,20}(?= [\w+/=-]{20}))"
)
_HEADER = r"(?i:authorization)[\"'`\]\\]{0,3}[ \t]{0,40}(?:=>|[:=,]|(?<= ))[ \t]{0,40}[\"'`\[\\]{0,3}"
_IDENTIFIED = (
    r"(?:IDENTIFIED|(?i:(?:user|grant)\b[^\n;]{1,120}? identified))(?i: (?:with \w{1,40} )?(?:by|as) (?:password )?)"
)
_OTHER_LANGUAGES = "пароль|密码|密碼|密钥|パスワード|비밀번호"
_CREDENTIAL = r"(?P<value>[\w.~+/:|%-]{6,}+=*+)(?<![.:])"

# Commands that take a password after a flag. Here even a plain word is one, which `guesses` would let stand.
_FLAGS = {
    "mysql|mariadb|7z|rar |unrar": r"-p(?!\d{2,5}:\d)",
    "docker login|az login|oc login|mongosh|mongo -|mongodump|mongorestore|cqlsh|twine": r"-p (?!\d{2,5}:\d)",
    "sqlcmd|bcp |mosquitto_|ipmitool|zip |unzip|isql": "-P ?",
    "redis-cli|valkey-cli": "(?:-a|AUTH|auth) ",
    "ldap|add-generic-password": "-w ?",
    "snmpwalk|snmpget|snmpbulk|snmpset": "-c (?!public)",
    "openssl": "(?:-k |-pass(?:in|out|word)? pass:)",
    "smbclient|rpcclient": r"-U ?[^\s%]{1,60}%",
    "ssh-keygen": "-[NP] ",
    "xfreerdp|cmdkey": "/p(?:ass)?:",
    "sudo -s": "<<< ?",
    "secret set": "(?:--value|--body|-b)[ =]",
    "lftp": r"-u [^\s,]{1,60},",
}
_TOKEN_FLAGS = "influx|doctl|vercel|codecov|flyctl|fly|coveralls"
"""Commands whose `-t` takes a token."""
# A kind; lower-case hints, without one of which the pattern is not tried; what the value must look like; the pattern.
_PLACES = (
    *(
        ("password", names, ANY, rf"\b(?=(?i:{names}))\w++{_OPTIONS}{flag}{_ARGUMENT}")
        for names, flag in _FLAGS.items()
    ),
    (
        "authorization header",
        "authorization",
        ANY,
        rf"{_HEADER}{_SCHEMES} (?![a-z]{{1,15}}\b(?![-_+/=])|\w+=[\"\w]){_CREDENTIAL}",
    ),
    ("authorization header", "authorization", RANDOM, rf"{_HEADER}{_CREDENTIAL}"),
    ("authorization header", "bearer |basic ", RANDOM, rf"\b(?:[Bb]earer|Basic) {_CREDENTIAL}"),
    ("token", "sig=|signature=|code=", RANDOM, r"(?:[?&;](?:sig|code)|[Ss]ignature)=\"?(?P<value>[\w%+/=~-]{16,}+)"),
    ("token", "://", RANDOM, r"https?://(?P<value>[\w-]{16,200}+)(?::(?:x-oauth-basic)?)?@"),
    ("password", "@tcp(|@unix(", ANY, r"\w:(?P<value>[^\s:\"']{1,100}?)@(?:tcp|unix)\("),
    (
        "password",
        "oracle:|sqlplus|expdp|impdp|rman ",
        ANY,
        r"(?:oracle:\w{1,9}:|(?:sqlplus|expdp|impdp|target) (?:-\w+ )?)\w{1,40}/"
        r"(?P<value>[^\s\"']{1,100}(?=@)|[^\s\"'@]{1,100})",
    ),
    (
        "password",
        "curl|http |https ",
        ANY,
        rf"\b(?:curl|https?(?= )){_OPTIONS}(?:-[a-zA-Z]{{0,4}}[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =])"
        r"(?P<quote>[\"'])?[^\s:\"']{0,100}:(?!//)"
        r"(?P<value>(?(quote)(?:(?!(?P=quote)).){1,200}+|[^\s\"'`]{1,200}+))",
    ),
    ("API key", "curl", RANDOM, r"(?:-u|--user) [\"']?(?P<value>[\w-]{16,200}+):(?:[Xx]|api_token)?(?![^\s\"'])"),
    (
        "password",
        "net use|rabbitmqctl",
        UNLIKE_WORDS,
        r"\b(?:net user \S{1,99}+|net use (?:\S{1,2}+ )?\\\S{1,200}+(?: /\S{1,99}+){0,3}"
        rf"|rabbitmqctl (?:add_user|change_password) \S{{1,99}}+) (?!/){_ARGUMENT}",
    ),
    ("password", "set password", ANY, rf"(?i:set password for) \S{{1,200}}+ ?= ?(?i:password\()?{_STRING}"),
    ("token", "sonar.login", RANDOM, rf"sonar\.login ?[=:] ?{_ARGUMENT}"),
    ("token", _TOKEN_FLAGS, RANDOM, rf"\b(?:{_TOKEN_FLAGS}){_OPTIONS}-t[ =]?{_ARGUMENT}"),
    ("password", "sshpass", ANY, rf"\bsshpass -p ?{_ARGUMENT}"),
    ("password", "bundle config", ANY, r"bundle config (?:\S{1,99}+ ){1,3}?[\w.@-]{1,99}+:(?P<value>[^\s/]{1,200}+)"),
    ("password", " on >", ANY, r"(?i:user) \S{1,60}+ on >(?P<value>\S{1,200}+)"),
    (
        "password",
        "auth |enable secret|community",
        UNLIKE_WORDS,
        r"(?m)(?:^AUTH|> AUTH|enable secret(?: \d)?|snmp-server community) (?P<value>\S{1,200}+)",
    ),
    ("password", "pwd={|password={", UNLIKE_WORDS, r";(?i:pwd|password)=\{(?P<value>[^}\n]{1,200}+)\}"),
    (
        "password",
        "%3d",
        UNLIKE_WORDS,
        r"(?i:password|secret|token|api_?key)%3[Dd](?P<value>(?:(?!%26)[^\s&\"']){1,200}+)",
    ),
    ("password", "auth", UNLIKE_WORDS, r"(?i:auth)[\"']?(?:=|: )[\"']?[\w.-]{1,40}+[:/](?P<value>[^\s\"'/]{1,200}+)"),
    # In the hints, a question mark stands for any letter outside ASCII.
    (
        "password",
        "??",
        UNLIKE_WORDS,
        rf"(?i:{_OTHER_LANGUAGES}) ?[:=：是为は] ?[\"'`]?(?P<value>[!#-&(-_a-~]{{1,200}}+)",
    ),
    (
        "password",
        "htpasswd",
        ANY,
        rf"\bhtpasswd (?:-\w{{1,5}} )?-(?:(?=\w{{0,4}}n)\w{{0,4}}b\w{{0,4}}|\w{{0,4}}b\w{{0,4}} (?:-\w )?\S{{1,200}}+)"
        rf" \S{{1,60}}+ {_ARGUMENT}",
    ),
    ("password", "mc alias|mc config", ANY, rf"\bmc (?:alias set|config host add)(?: \S{{1,200}}+){{3}} {_ARGUMENT}"),
    ("password", "chpasswd", ANY, r"\w:(?P<value>[^\s\"':]{1,200}+)[\"']? ?\| ?(?:sudo )?chpasswd"),
    (
        "password",
        "echo |printf ",
        ANY,
        rf"\b(?:echo(?: -n)?|printf) {_ARGUMENT}[\"']? ?\|[^\n|]{{0,200}}?"
        r"(?:(?:password|token|key)-stdin|--stdin \w+$|sudo -S|--with-token|secrets? (?:create|set|put)|kinit)",
    ),
    ("password", "securestring", ANY, rf"(?i:ConvertTo-SecureString (?:-String )?){_STRING}"),
    ("password", "identified ", ANY, rf"{_IDENTIFIED}{_STRING}"),
    ("password", "identified ", ANY, rf"{_IDENTIFIED}(?=[^\s;]{{0,40}}[\d;])(?P<value>[^\s;\"']{{1,100}}+)"),
    ("password", "auth", ANY, rf"(?i:auth) ?[=:] ?[(\[][\"'][^\"'\n]{{1,100}}+[\"'], ?{_STRING}[,)\]]"),
    ("password", "wpa_passphrase ", ANY, rf"\bwpa_passphrase (?:\"[^\"\n]{{1,40}}\"|\S{{1,40}}+) {_ARGUMENT}"),
    ("password", "wifi:", ANY, r"WIFI:(?:\w:[^;\n]{0,60}+;){0,3}P:(?P<value>[^;\n]{1,100}+)"),
    (
        "password",
        "-server |isakmp",
        UNLIKE_WORDS,
        r"(?:(?:tacacs|radius)-server|isakmp) key (?:\d )?(?P<value>\S{1,200}+)",
    ),
    ("API key", "appid=|app_id=|access=", RANDOM, r"[?&](?i:app_?id|access)=(?P<value>\w{24,}+)(?!-)"),
    # A user with a password, as people write them to each other.
    (
        "password",
        "login|log in|cred|sign in|/pass|/ pass|account",
        UNLIKE_WORDS,
        r"(?i:\b(?:log ?in|sign in|creds|credentials|account|user(?:name)? ?/ ?pass(?:word)?)\b)[^\n/]{0,50}?"
        r"(?:: |\b(?:with|is|are|as|using) )`?[\w.@+-]{2,60}+`?(?: / |:(?!/)| and (?=\S{1,40}[!#$])"
        r"|/(?=[\w]{0,30}[!@#$])|(?:(?<=admin)|(?<=root))/)`?(?P<value>[^\s`]{1,100}(?<![.,)]))",
    ),
    ("password", "]:587|]:465", ANY, r"\]:(?:587|465) [^\s:]{1,99}+:(?P<value>\S{1,200}+)"),
    (
        "password",
        "admin:|root:",
        UNLIKE_WORDS,
        r"(?<![^\s`\"'(])(?:admin|root):(?P<value>[^\s`\"']{8,100}(?<![.,)]))(?![^\s`\"'.,)])",
    ),
)
_HINTS = [(hint, number) for number, place in enumerate(_PLACES) for hint in place[1].split("|")]
_BEFORE, _AFTER = 250, 330
# After a user's name, a password may hold any character, so it runs to the last `@` that a host follows.
_URL_PASSWORD = (
    r"://[^\s:/?#\[\]\"]{0,100}+:(?!(?:\d{1,5}|port|PORT)(?:[/?#\"',;)\]>`]|\s)|[\w.-]{1,60}@sha\d|\$\{|//)"
    r"(?P<value>(?:(?!://)[^\s\"]){1,200}?)@(?=[\w\[$<{][^\s@/\"',]{0,200}+(?!@|/[^\s@?=/]{0,20}[#!$][^\s@?=]{0,20}@))"
)
_PGPASS = (
    r":(?<=[a-z\d*]:)(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}+|\*):(?:[A-Za-z_][\w.@-]{0,62}+|\*):"
    r"(?<!:[0-9a-f]{4}:[0-9a-f]{4}:)(?P<value>[^\s\"'`]\S{0,200}(?<![\"'`]))(?=[\"'`]|[ \t\r]*+(?:\n|$|#|>))"
)
_COOKIES = r"(?i:\bcookie[\"']?: ?(?:\[ ?)?|--cookie[ =]|\bcurl [^\n]{0,200}?-b )[\"']?(?P<cookies>[^\n]++)"
_COOKIE = r"(?<![\w.-])(?P<name>[\w.-]{1,100}+)=(?P<value>[^\s;\"']++)"
_SECRET_DATA = r"(?m)^(?P<indent> {0,20})(?:data|stringData):[ \t\r]*+(?P<entries>(?:\n(?P=indent) [^\n]*+)++)"
_SECRET_ENTRY = r"(?m)^ ++[\w.-]++: ++[\"']?(?P<value>[^\s\"']++)[\"']?\r?$"
_INSERT = r"(?i)insert into [^\s(]{1,99}+ ?\((?P<columns>[^()]{1,500}+)\)\s{0,9}values ?\((?P<values>[^\n]{1,2000}+)"
_DIVIDERS = (r"\|\|?|│", ",", r"\t", r" {2,}")


def placed(text: str, lowered: str) -> Iterator[Span]:
    for number in sorted({number for hint, number in _HINTS if hint in lowered}):
        kind, hints, asks, pattern = _PLACES[number]
        least = EVEN_PROSE if asks == ANY else asks
        for left, right in _around(lowered, hints.split("|")):
            found = re.compile(pattern).finditer(text, left, right)
            yield from (Span(*match.span("value"), kind) for match in found if looks_secret(match["value"], least))
    found = (match for match in re.finditer(_PGPASS, text) if looks_secret(match["value"], EVEN_PROSE))
    yield from (Span(*match.span("value"), "password") for match in found)
    if "://" in text and "@" in text:
        found = (match for match in re.finditer(_URL_PASSWORD, text) if not is_placeholder(match["value"]))
        yield from (Span(*match.span("value"), "password") for match in found)
    if "cookie" in lowered or "-b " in lowered:
        yield from _cookies(text)
    if "[" in text:
        yield from _listed(text, lowered)
    if "insert into" in lowered:
        yield from _inserted(text)
    if "kind: secret" in lowered:
        yield from _kubernetes_secrets(text)
    yield from _columns(text, lowered)


def _around(lowered: str, hints: list[str]) -> list[list[int]]:
    """The stretches of text near the hints, each running to the end of a line."""
    stretches: list[list[int]] = []
    for at in occurrences(lowered, hints):
        if stretches and at + _AFTER <= stretches[-1][1]:
            continue
        end = lowered.find("\n", at + _AFTER) + 1 or len(lowered)
        if stretches and at - _BEFORE <= stretches[-1][1]:
            stretches[-1][1] = end
        else:
            stretches.append([max(at - _BEFORE, 0), end])
        if end == len(lowered):
            break
    return stretches


def _cookies(text: str) -> Iterator[Span]:
    for header in re.finditer(_COOKIES, text):
        for cookie in re.compile(_COOKIE).finditer(text, *header.span("cookies")):
            asks = UNLIKE_WORDS if re.search("(?i)sess|sid|auth|token|jwt|remember", cookie["name"]) else RANDOM
            if looks_secret(cookie["value"], asks):
                yield Span(*cookie.span("value"), "cookie")


def _listed(text: str, lowered: str) -> Iterator[Span]:
    """The generated strings in a list such as `"api_keys": […]`."""
    for found in re.finditer(r"(?:key|token|secret|password)s[\"']? ?[:=] ?\[([^\[\]]{1,2000}+)\]", lowered):
        name = re.split(r"\W", text[max(found.start() - 30, 0) : found.start()])[-1]
        if found[0].startswith("key") and not re.search(r"(?i)api|secret|access", name):
            continue
        items = re.compile(r"[^\s\"',]++").finditer(text, *found.span(1))
        yield from (Span(*item.span(), "secret") for item in items if looks_secret(item[0], RANDOM))


def _inserted(text: str) -> Iterator[Span]:
    """The values that an SQL statement puts in a column such as `password`."""
    for statement in re.finditer(_INSERT, text):
        values = re.compile(r"'(?P<value>[^']*+)'|[^,\s(]++(?:\([^)]*+\)?)?").finditer(text, *statement.span("values"))
        for column, value in zip(statement["columns"].split(","), values, strict=False):
            if (label := label_of(column)) and value["value"] and looks_secret(value["value"], label.asks):
                yield Span(*value.span("value"), label.kind)


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its name."""
    for document in re.finditer(r"(?s)(?:(?!\n---).)++", text):
        if re.search(r"kind: Secret\b", document[0]):
            for data in re.compile(_SECRET_DATA).finditer(text, *document.span()):
                entries = re.compile(_SECRET_ENTRY).finditer(text, *data.span("entries"))
                yield from (Span(*e.span("value"), "secret") for e in entries if looks_secret(e["value"], ANY))


def _columns(text: str, lowered: str) -> Iterator[Span]:
    """The cells under a heading such as `Password`, in Markdown, CSV or a command's output."""
    heading = re.compile(r"(?:password|passwd|secret|token|key)\**+(?: {0,80}+[|,\t?(]|  |\r?\n)")
    done = 0
    while found := heading.search(lowered, done):
        start = text.rfind("\n", 0, found.start()) + 1
        if not (done := text.find("\n", found.start()) + 1):
            return
        header = text[start:done]
        if len(header) > 300 or not re.fullmatch(r"[\w\s|│,*/()-]+", header) or re.search(r"^\s.*,|,\s*$", header):
            continue
        divider = next((divider for divider in _DIVIDERS if re.search(divider, header.strip())), "")
        names = [header[slice(*cell)].partition(" (")[0] for cell in _cells(header, divider)] if divider else []
        labels = {n: label for n, name in enumerate(names) if name.count(" ") < 3 and (label := label_of(name))}
        while labels and (row := re.compile(r"[^\n]+\n?").match(text, done)):
            cells = _cells(row[0], divider)
            if len(cells) != len(names) and re.search(r"\w", row[0]):
                break
            for n, (left, right) in enumerate(cells):
                value = row[0][left:right]
                asks = max(labels[n].asks, UNLIKE_WORDS) if n in labels else None
                if asks and looks_secret(value, asks) and (labels[n].kind == "password" or is_random(value)):
                    yield Span(done + left, done + right, labels[n].kind)
            done = row.end()


def _cells(row: str, divider: str) -> list[tuple[int, int]]:
    """Where each cell's text is, without the spaces and quotes around it."""
    edges = [0, *(edge for match in re.finditer(divider, row.rstrip()) for edge in match.span()), len(row)]
    cells = []
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        start = right - len(row[left:right].lstrip(' \t`"'))
        cells.append((start, start + len(row[start:right].rstrip(' \t\r\n`"'))))
    return cells
