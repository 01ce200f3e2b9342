"""The few forms of a shell script that surely run gate, and fail if it does. Any other form is in doubt."""

import re
import shlex
from collections.abc import Sequence

_WORD = r"""(?:[\w@%+=:,./$-]|'[^']*'|"[^"`]*")+"""
_FAILS = r"exit(?: (?:[1-9]\d?|\$\?))?"
_OR_FAILS = rf"\|\| (?:{_FAILS}|\{{ echo(?: {_WORD}| >&2)+; exit [1-9]\d?; \}})"
_CALL = (
    rf"(?:cd {_WORD} && )?(?:exec |(?:uv|poetry|pdm|pipenv) run )?"
    r"""["']?(?:[\w./$-]*/)?gate["']? hook pre-push"""
    rf"""(?: --project[= ]{_WORD})?(?: "?\$[@12]"?)*(?: 2>&1| >&2)?"""
)
_LINE = re.compile(
    rf"""(?:(?:printf '%s\\n'|echo) "\$\w+" \| )?(?:{_CALL}|\({_CALL}\))(?: <<< ?"\$\w+")?"""
    rf"(?P<or_fails> {_OR_FAILS})?(?: +#.*)?"
)
_STEERS = re.compile(r"if|elif|else|case|for|while|until|[{}]|<<|cd|exec|eval|return|alias")
_SETS_ERREXIT = re.compile(r"(?:^#!.*|\bset(?: [^;&|#]*)?) ([-+])(?:[a-z]*e[a-z]*|o errexit)\b")


def surely_blocks(earlier: Sequence[str], line: str, later: Sequence[str], stops_at_failure: bool) -> bool:
    """`line` is gate's, among the other commands. `stops_at_failure` is whether the shell starts with -e."""
    if earlier and earlier[-1] == "if true; then" and later and later[0] == "fi":
        earlier, later = earlier[:-1], later[1:]
    form = _LINE.fullmatch(line)
    if not form or not all(map(_is_plain, earlier)):
        return False
    if form["or_fails"] or line.startswith("exec ") or errexit_after(earlier, stops_at_failure):
        return True
    return not later or bool(re.fullmatch(_FAILS, later[0])) or _exits_with_kept_status(later)


def errexit_after(lines: Sequence[str], at_first: bool = False) -> bool:
    signs = [sign for line in lines for sign in _SETS_ERREXIT.findall(line)]
    return signs[-1] == "-" if signs else at_first


def _exits_with_kept_status(later: Sequence[str]) -> bool:
    kept = re.fullmatch(r"(\w+)=\$\?", later[0])
    if not kept or later[-1] not in (f"exit ${kept[1]}", f'exit "${kept[1]}"'):
        return False
    return all(_is_plain(line) and f"{kept[1]}=" not in line for line in later[1:-1])


def _is_plain(line: str) -> bool:
    """Whether it is a whole command, after which the script either fails or goes on with the next line."""
    line = re.sub(rf" {_OR_FAILS}$", "", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # a quotation or a backslash leads on to the next line
        return False
    is_whole = not line.endswith(("&&", "|")) and line.count("(") == line.count(")")
    return is_whole and not any(map(_STEERS.fullmatch, words)) and not re.search(r"(?<!-)\bexit\b", line)
