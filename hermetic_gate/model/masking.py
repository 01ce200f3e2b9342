"""Recognise credentials, to keep them out of the jail and out of results."""

import re
from collections.abc import Mapping, Sequence

MASK = "***"

_NAME = re.compile(
    r"(TOKENS?|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)(_|$)"
    r"|(^|_)(AUTH|AUTHORIZATION|CREDS|COOKIE|(API|ACCESS|PRIVATE|SIGNING)_KEY)(_|$)"
    r"|_(KEY|PAT|PASS|PWD|JWT|DSN)$"
)
_URL_USER = re.compile(r"(?<=://)[^/\s]+(?=@)")
_HEADER = re.compile(r"(?i)\b((?:authorization|cookie|[\w-]{0,40}(?:token|api-?key|secret)): *)[^'\"\n]+")
_ASSIGNED = re.compile(r"(?<![\w.-])([\w.-]{1,80})=")
_VALUE = re.compile(r"'[^']*'|\"[^\"]*\"|[^\s&'\"]+")
_FLAG = re.compile(r"(?<!\S)(--[\w-]{1,80}|-u) +(?!-)")
_ISSUED = re.compile(r"\b(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|pypi-|AKIA)[\w-]{16,}")
_USER_FLAGS = ("-u", "--user", "--proxy-user")
_SHORTEST_SECRET = 8


def is_credential_name(name: str) -> bool:
    return _NAME.search(re.sub(r"[-.]", "_", name.lstrip("-").upper())) is not None


def _is_secret(name: str, value: str) -> bool:
    return is_credential_name(name) or (name in _USER_FLAGS and ":" in value and "://" not in value)


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """The longest first, as one may hold another. A short value would match too much else."""
    values = {value for name, value in variables.items() if is_credential_name(name)}
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def mask_values(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def mask_in_prose(text: str) -> str:
    """Mask only what is a credential whatever words stand around it."""
    return _ISSUED.sub(MASK, _URL_USER.sub(MASK, text))


def mask(text: str) -> str:
    """Mask the credentials in one argument, which may itself be a URL or a shell script."""
    text = _HEADER.sub(rf"\1{MASK}", mask_in_prose(text))
    for pattern in (_ASSIGNED, _FLAG):
        for named in reversed(list(pattern.finditer(text))):
            if (value := _VALUE.match(text, named.end())) and _is_secret(named[1], value[0]):
                text = text[: value.start()] + MASK + text[value.end() :]
    return text


def mask_arguments(argv: Sequence[str]) -> list[str]:
    def follows_secret_flag(flag: str, word: str) -> bool:
        is_flag = flag.startswith("-") and "=" not in flag and " " not in flag
        return is_flag and not word.startswith("-") and _is_secret(flag, word)

    return [
        MASK if follows_secret_flag(before, word) else mask(word)
        for before, word in zip(("", *argv), argv, strict=False)
    ]
