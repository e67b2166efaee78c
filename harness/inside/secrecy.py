"""What looks like a secret, so that it is neither passed on nor printed."""

import json
import re
import shlex
from typing import Iterable, Iterator, List, Sequence, Tuple

WITHHELD = "(withheld)"
# A shorter one would be found by chance, in words and numbers that have nothing to do with it.
_SHORTEST_SOUGHT = 6

_Span = Tuple[int, int]

_OWNER = (
    "API|ACCESS|SECRET|PRIVATE|AUTH|ACCOUNT|APP|CLIENT|SERVICE|MASTER|LICEN[CS]E|ENCRYPTION|SIGNING"
    "|SSH|DEPLOY|WANDB|NGC|HF|AWS|OPENAI|ANTHROPIC|COMET|NEPTUNE|CLEARML|KAGGLE"
)
# Whole words of a name, so that TOKENIZERS_PARALLELISM and NCCL_IB_PKEY are none.
_SECRET_WORD = re.compile(
    r"\w*(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PSWD|PASSPHRASE|PASSCODE|CREDENTIALS?|PWD)\d*"
    rf"|\w*({_OWNER})KEYS?\d*"
    r"|(SSH|PG|DB|SQL|MYSQL|REDIS|ROOT|ADMIN|USER|PROXY|S?FTP|SMTP|MAIL|VNC|KEY|STORE)?(PASS|PW)\d*"
    r"|(KEYS?|PAT|PSK|CREDS|AUTH|AUTHORIZATION|BEARER|COOKIE|DSN|JWT|SAS)\d*"
    r"|WEBHOOK"
)
_SECRET_PAIR = re.compile(r"CONN(ECTION)?_?STR|(API|AUTH|ACCESS)_TOKENS")
# A name that holds such a word and is a plain setting: EOS_TOKEN, SECRET_NAME, KEY_DIM.
_SETTING = re.compile(
    r"(^|_)(BOS|EOS|EOD|EOT|PAD|UNK|MASK|SEP|CLS|MAX|MIN|NUM|PER)_(TOKEN|KEYS?)(_|$)"
    r"|(^|_)(START|END|STOP|SPECIAL|IMAGE|PLACEHOLDER|INITIALIZER)_TOKEN$"
    r"|(^|_)(CACHE|SORT|PRIMARY|PARTITION|METRIC|LABEL|TEXT|INPUT|OUTPUT|S3|OBJECT|PROMPT|JSON"
    r"|RESPONSE|ANSWER|REWARD|TARGET|COLUMN|IMAGE|CAPTION|PUBLIC|TOPOLOGY)_KEYS?$"
    r"|(^|_)(FORWARD|BACKWARD|FIRST|SECOND|SINGLE|MULTI|ONE|TWO|LOW|HIGH|BAND)_PASS(_|$)"
    r"|_(FILE|PATH|DIR|NAME|TYPE|MODE|METHOD|LIMIT|LENGTH|LEN|SIZE|COUNT|BUDGET|TIMEOUT|TTL"
    r"|DIM|HEADS|DROPOUT|RATE|RATIO|FIELD|COLUMN|SOCK|STDIN|REF|AT_K|THROUGH)$"
    r"|(^|_)TOKEN_IDS?$|^(OLD)?PWD$"
)
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off", re.IGNORECASE)

# The group in each is the secret. No other text has these forms.
_UNMISTAKABLE = [
    re.compile(pattern)
    for pattern in (
        r"://[^/\s:@]{0,256}:(?!\d+/)([^\s@]{1,256}(?:@[^\s@/,;]{1,256})*)@(?!sha256:)",
        r"https?://([\w-]{20,256})@",
        r"(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks)/([\w/-]*)",
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?:-----(?:[\w\s+/=:,\\]|-(?!-))*)?)",
        r"(?<![A-Za-z0-9])((?:"
        r"(?:hf|gh[pousr]|npm|[sr]k_live|gsk|r8)_[A-Za-z0-9]{16}|(?:github_pat|wandb_v1)_\w{16}"
        r"|(?:sk|nvapi|glpat|gldt|glrt|xox[a-z]|pypi)-[\w-]{16}|(?:dckr_pat_|hvs\.|ya29\.)[\w-]{16}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30}|dapi[0-9a-f]{32}"
        r"|eyJ[\w-]{8,256}\.[\w-]{8}[\w.-]*)[\w-]*)",
        r"(?i)authorization[\"']?\s?[:=]\s?[\"']?(?:bearer|basic|token|api-?key) ([\w.+/=~-]+)",
    )
]
# These would be found in too much of a log.
_LIKELY = [
    re.compile(pattern)
    for pattern in (
        # user:password@host, and not image:tag@digest, azureml:name@latest or metric:recall@5.
        r"(?<![\w.%+:/@\\-])(?!(?:mailto|azureml|serviceAccount):)[\w.%+\\-]{1,64}:(?!//)"
        r"([^\s/,]{1,256}(?=@)|[^\s@]{1,256}(?=@[\w.-]{1,256}:\d))"
        r"@(?!sha256:|latest\b)(?:[A-Za-z][\w-]|\d+\.\d+\.\d+\.\d|\[)",
        r"(?i)(?<![A-Za-z0-9])(?:bearer|basic) ([\w.+/=-]{16,})",
    )
]
_LONG_RUN = re.compile(r"[A-Za-z0-9+]{32,}")
# What a secret follows, though nothing in it is a secret's name.
_LEAD = re.compile(
    r"\b(?:sshpass +-p *|(?:docker|podman|oras|skopeo|registry) +login\b[^\n;&|]{0,200}? -p[ =]*"
    r"|mysql\w*\b[^\n;&|]{0,200}? -p"
    r"|(?:curl|wget)\b[^\n;&|]{0,200}? (?:-u *|--(?:proxy-)?user[ =])[\"']?[^\s:]{0,64}:"
    r"|(?:wandb|swanlab) +login +(?:--relogin +|--host[ =]\S+ +)*"
    r"|aws +configure +set +\S*(?:secret_access_key|session_token) +)(?![\s-])"
)
_NAMED = re.compile(
    r"(?<![\w./-])(?:(?P<flag>--?[A-Za-z][\w.-]{0,80})[\"']?"
    r"(?: *\\\n\s*|\n\s*- +|,? +)(?![\s=]|-\D)"
    r"|(?P<name>[\w.-]{1,80})(?P<sign>[\"']?(?: *= +| ?=(?!=)|:[-=]|: +)|[\"']:))"
)
# A variable as Kubernetes, AWS Batch and TAO list one.
_LISTED = re.compile(
    r"(?i)\b(?:name|variable)[\"']?: *[\"']?(?P<name>\w{1,80})[\"']?,?\s+[\"']?value[\"']?: *"
)
_VALUE = re.compile(r"""\\?"([^"\n]*?)\\?"|'([^'\n]*)'|["']?([^\s"']*[^\s"',;\\}\])])""")
# It says where the secret is kept, or is the start of something else.
_NOT_A_VALUE = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*$|[({])|[{\[|>]|\0|\(withheld|os\.(?:environ|getenv)"
    r"|(?i:none|null|bearer|basic|token)$"
)
# A line of `set -x`, `env` or `export -p`.
_TRACED = re.compile(r"(?m)^(?:\++ |(?:export |declare -x )?([A-Z_][A-Z0-9_]*)=)(.*)")


def is_secret_name(name: str) -> bool:
    words = _words_of(name)
    joined = "_".join(words)
    named = any(_SECRET_WORD.fullmatch(word[-40:]) for word in words)
    return (named or bool(_SECRET_PAIR.search(joined))) and not _SETTING.search(joined)


def is_secret_value(value: str) -> bool:
    """Whether it is a secret, or holds one."""
    return next(_spans(value), None) is not None


def is_secret(name: str, value: str) -> bool:
    return is_secret_value(value) or (is_secret_name(name) and not _SWITCH.fullmatch(value))


def is_announced(words: Sequence[str], index: int) -> bool:
    """Whether the words before that one of a command make it a secret, as `--token` does."""
    lead = " ".join(one[-100:] for one in words[max(index - 8, 0) : index]) + " "
    return any(end > len(lead) for _, end in _named(lead + shlex.quote(words[index])))


def secrets_in(text: str) -> List[str]:
    """The secret parts of a value, a command or a whole job file."""
    return [text[start:end] for start, end in _spans(text)]


def withheld(text: str) -> str:
    """A value or a command, less its secret parts."""
    return _without(text, _spans(text))


def without_known(text: str, secrets: Iterable[str]) -> str:
    """Each is sought line by line too, and as JSON, Python and a shell would quote it."""
    lines = {line.strip() for secret in secrets for line in (secret, *secret.splitlines())}
    forms = {form for line in lines if len(line) >= _SHORTEST_SOUGHT for form in _forms(line)}
    found = (re.finditer(re.escape(form), text) for form in forms if form in text)
    return _without(text, (match.span() for matches in found for match in matches))


def without_printed(log: str) -> str:
    """Less the secrets that need not be known to be told: tokens, logins, a shell's variables."""
    spans = list(_matched(_UNMISTAKABLE, log))
    for line in _TRACED.finditer(log):
        if line.group(1) and is_secret_name(line.group(1)) and not _SWITCH.fullmatch(line.group(2)):
            spans.append(line.span(2))
        else:
            spans += [(line.start() + a, line.start() + b) for a, b in _spans(line.group())]
    return _without(log, spans)


def shown(text: str) -> str:
    """A piece of the user's file, fit for a message."""
    if is_secret_value(text):
        return WITHHELD
    name, equals, _ = text.replace("\0", "").partition("=")
    printable = "".join(c if c.isprintable() else "?" for c in name[:80])
    return printable + ("=..." if equals else "..." if len(name) > 80 else "")


def shown_value(name: str, value: str) -> str:
    return WITHHELD if is_secret(name, value) else value


def _words_of(name: str) -> List[str]:
    return re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper())


def _spans(text: str) -> Iterator[_Span]:
    yield from _matched([*_UNMISTAKABLE, *_LIKELY], text)
    yield from _named(text)
    yield from (run.span() for run in _LONG_RUN.finditer(text) if _is_random(run.group()))


def _matched(patterns: Iterable["re.Pattern[str]"], text: str) -> Iterator[_Span]:
    for match in (match for pattern in patterns for match in pattern.finditer(text)):
        if not _NOT_A_VALUE.match(match.group(1)):
            yield match.span(1)


def _named(text: str) -> Iterator[_Span]:
    """The values that follow a secret's name, or a command that takes one."""
    for pattern in (_LEAD, _NAMED, _LISTED):
        taken = 0
        for lead in pattern.finditer(text):
            parts = lead.groupdict()
            name = parts.get("flag") or parts.get("name")
            if lead.end() < taken or (name and not _names_a_secret(name)):
                continue
            value = _VALUE.match(text, lead.end(), lead.end() + 4096)
            part = value.group(value.lastindex or 0) if value else ""
            if not value or _SWITCH.fullmatch(part) or _NOT_A_VALUE.match(part):
                continue
            if not (name and _is_ordinary(name, parts.get("sign") or "", part)):
                taken = value.end()
                yield value.span(value.lastindex or 0)


def _names_a_secret(name: str) -> bool:
    """Or a parameter of a signed address, or of a connection string."""
    return is_secret_name(name) or name.lower().rpartition("-")[2] in ("sig", "signature", "pwd")


def _is_ordinary(name: str, sign: str, value: str) -> bool:
    """Among a program's settings, such words mean other things too. A variable's name is surer."""
    *others, last = _words_of(name)
    if last == "PWD" and not others:
        return value.startswith(("/", ".", "$"))
    if name.isupper():
        return False
    if not re.search("PASS|SECRET|PWD", name.upper()) and re.fullmatch(r"\d{1,4}|\d*\.\d+", value):
        return True
    if last in ("KEY", "KEYS") and not re.search(rf"\b({_OWNER})\b", " ".join(others)):
        is_a_column = bool(re.fullmatch(r"[a-z_.,/]+", value))
        return is_a_column if others else ":" in sign or (is_a_column and name[0] != "-")
    return ":" in sign and not _SECRET_WORD.fullmatch(last[-40:])  # as in "KeyError: 'loss'"


def _is_random(run: str) -> bool:
    """Mixed case and digits. A commit or a digest is in one case, and stays."""
    return all(sum(map(kind, run)) >= 3 for kind in (str.islower, str.isupper, str.isdigit))


def _forms(secret: str) -> Tuple[str, ...]:
    quoted = (secret.replace("'", "'\\''"), re.sub(r'([$`"\\])', r"\\\1", secret))
    return (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], *quoted)


def _without(text: str, spans: Iterable[_Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], WITHHELD]
        done = max(done, end)
    return "".join([*parts, text[done:]])
