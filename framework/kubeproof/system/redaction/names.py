"""Which names announce a secret, and which values are too ordinary to be one."""

import re
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORDS = ("password", "passwd", "passphrase")
_JOINED = (*_PASSWORDS, "token", "apikey", "accesskey", "secretkey", "privatekey", "dbpass", "clientsecret")
_ALONE = _set("pass pwd pw passwords tokens secret secrets credential credentials creds salt")
_ENCODINGS = _set("b base data hex pem value")
_ABOUT_A_SECRET = _set(
    "name names namespace ns ref file filename path dir directory mount volume type kind enabled length size ttl "
    "timeout expiry expiration seconds interval algorithm format prefix header policy mode provider backend store "
    "endpoint url uri host audience issuer selector label annotation field version through strategy count limit"
)
_OTHER_KEYS = _set(
    "topology label annotation taint toleration selector node zone public pub partition sort cache primary foreign "
    "idempotency routing object map config lock election shard group password username user"
)
_SECRET_KEYS = _set("api access secret private encryption signing master license client")
_OTHER_TOKENS = _set("continue page next")
_COMMON = _set(
    "true false none null nothing enabled disabled default auto always never required optional debug info warn "
    "warning error test testing admin root user username password pass secret token value name data type kind "
    "status ready running pending failed opaque http https localhost postgres postgresql mysql redis cluster "
    "kubernetes namespace operator server client service config example string file local [redacted] "
    # What kubeproof itself tries in any field of a sample, also in one for a password.
    "edited /edited 17gi 17gb https://example.com v1.2.3"
)
_SETTING = re.compile(r"(?:(?:require|admin|root|user|key|store|bind)(?:pass|pw)|masterauth|erlang.?cookie)$")
_REFERENCE = re.compile(r"\$\([\w.-]+\)|\$\{[\w.-]+\}|\$[A-Z_]+|(?:/[a-z]+|\.)(?:/[\w.-]+)+/?")


@lru_cache(maxsize=4096)
def is_secret_variable(name: str) -> bool:
    """Of an environment variable, a flag or a ConfigMap's entry: DB_PASS, but not BYPASS or SECRET_NAME."""
    words = _words(name)
    if not words or words[-1] in _ABOUT_A_SECRET or words == ["pwd"] or words[-2:] == ["password", "key"]:
        return False
    if words[-1] == "id":
        return words[-3:-1] == ["access", "key"] or words[-2:] == ["secret", "id"]
    if words[-1] in ("key", "keys") and len(words) > 1 and words[-2] not in _OTHER_KEYS:
        return True
    return any(word in _ALONE or word.endswith(_JOINED) for word in words)


@lru_cache(maxsize=4096)
def is_secret_field(name: str) -> bool:
    """Of any other field, in an object or a log. There a `key` or a `tlsSecret` only refers to something."""
    if name.isupper():
        return is_secret_variable(name)
    before, last = ["", "", *_words(name)][-2:]
    if last == "key":
        return before in _SECRET_KEYS
    if last == "secret":
        return before in ("client", "shared", "api")
    return before not in _OTHER_TOKENS and (last.endswith(_JOINED) or (last in ("pass", "pwd") and bool(before)))


@lru_cache(maxsize=4096)
def is_secret_setting(name: str) -> bool:
    """Of a configuration file or a chart's values: jwt.secret and requirepass, but not password_encryption."""
    last = ["", *_words(name)][-1]
    if last in _ALONE or last in ("key", "keys"):
        return is_secret_variable(name) or name == "pwd"
    return is_secret_field(name) or _SETTING.search(name.lower()) is not None


def is_about_a_secret(name: str) -> bool:
    """As are the name and the key of a reference to one."""
    return ["", *_words(name)][-1] in (*_ABOUT_A_SECRET, "key")


def may_name_an_object(name: str) -> bool:
    """TLS_SECRET may hold a Secret's name as well as a secret."""
    return _words(name)[-1:] in (["secret"], ["secrets"], ["credentials"])


def is_common(value: str) -> bool:
    """Hiding such a word wherever it stands would shred a report, and so give it away."""
    return value.lower() in _COMMON


def is_reference(value: str) -> bool:
    """To another variable, or to a file."""
    return _REFERENCE.fullmatch(value) is not None


def _words(name: str) -> list[str]:
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and words[-1] in _ENCODINGS:
        words.pop()
    return words
