"""Say which programs a command runs, and whether one of them crosses the jail's boundary."""

import ipaddress
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hermetic_gate.audit.values import HOLE, Value


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ALWAYS = _words(
    "aws az curl dig docker docker-compose ftp gcloud gh glab gsutil helm host kubectl nc ncat npx nslookup "
    "ping pip pipx podman scp sftp ssh ssh-keyscan systemctl telnet terraform twine uvx wget"
)
_NODE = _words("add audit ci dlx i install publish update upgrade view")
_SYSTEM = _words("create download install search update upgrade")
_SUBCOMMANDS = {
    "git": _words("clone fetch ls-remote pull push send-email"),
    "hg": _words("clone incoming outgoing pull push"),
    "svn": _words("checkout co commit export update"),
    "uv": _words("add build lock pip publish run sync tool"),
    "poetry": _words("add install lock publish update"),
    "cargo": _words("add fetch install publish search update"),
    "go": _words("get install"),
    "gem": _words("fetch install push update"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), _NODE),
    **dict.fromkeys(("apk", "apt", "apt-get", "brew", "conda", "dnf", "mamba", "yum"), _SYSTEM | {"add"}),
}
_GIT_PAIRS = {("remote", "update"), ("remote", "prune"), ("submodule", "update"), ("submodule", "add")}
_GIT_PAIRS |= {("lfs", "fetch"), ("lfs", "pull"), ("lfs", "push")}
_OPTIONS_WITH_VALUES = _words(
    "-C -c -R --git-dir --work-tree --namespace --cwd --config --directory --prefix"
)
_SHELLS = _words("sh bash dash ksh zsh")
_WRAPPERS = _words("command env exec nice nohup setsid stdbuf sudo time timeout xargs")
_SHELL_WORDS = _words("! { do elif else if then until while")
_REMOTE = re.compile(r"^[\w+]+://|^[\w.\0-]+@[\w.\0-]+:")
_DEEPEST = 8


class Reading(NamedTuple):
    programs: tuple[str, ...]
    crossing: str | None  # such as `git fetch`


def read_command(command: Value, shell: bool) -> Reading:
    """Text is read as a shell would, since a helper may split it."""
    if shell and isinstance(command, tuple):
        command = " ".join(command)
    argvs = [argv for each in _statements(command) for argv in _unwrap(each, 0)]
    programs = ["sh"] * shell + [name for argv in argvs if HOLE not in (name := program_name(argv[0]))]
    return Reading(tuple(dict.fromkeys(programs)), next(filter(None, map(_crossing, argvs)), None))


def program_name(path: str) -> str:
    """Without its folder, and without the version that Python's programs carry."""
    return re.sub(r"^(python|pip)[\d.]*$", r"\1", posixpath.basename(path))


def is_loopback(address: str) -> bool:
    """For a host, a host with a port, or a URL."""
    authority = re.split(r"[/?#]", address.split("://", 1)[-1])[0].rpartition("@")[2]
    if authority.startswith("["):
        authority = authority[1:].partition("]")[0]
    host = authority.partition(":")[0] if authority.count(":") == 1 else authority
    try:
        parsed = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost" or host.endswith(".localhost")
    return parsed.is_loopback or parsed.is_unspecified


def _statements(command: Value) -> Iterator[Sequence[str]]:
    if isinstance(command, tuple):
        yield command
        return
    text = re.sub(r"(?m)(^|\s)#[^'\"\n]*$", "", command.replace("\\\n", " "))
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|()`\n<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # a quote is closed in a part that is not known
        tokens = text.split()
    words: list[str] = []
    for token in tokens:
        if token and not token.strip(";&|()`\n"):
            yield words
            words = []
        elif words or not (token in _SHELL_WORDS or re.match(r"\w+=", token)):
            words.append(token)
    yield words


def _unwrap(argv: Sequence[str], depth: int) -> Iterator[Sequence[str]]:
    """The command, and those that it runs in turn."""
    if not argv or not argv[0] or depth > _DEEPEST:
        return
    yield argv
    name, rest = program_name(argv[0]), list(argv[1:])
    if name in _WRAPPERS and rest[:1] != ["-v"]:
        while rest and re.match(r"-|\w+=|[\d.]+[smh]?$", rest[0]):
            del rest[: 2 if rest[0] in ("-u", "-g", "-s", "-C") else 1]
        yield from _unwrap(rest, depth + 1)
    elif name in _SHELLS:
        script = next((rest[n + 1] for n, word in enumerate(rest[:-1]) if re.fullmatch(r"-\w*c", word)), "")
        for statement in _statements(script):
            yield from _unwrap(statement, depth + 1)
    elif name in ("python", HOLE) and "-m" in rest:
        before = rest[: rest.index("-m")]
        if all(word.startswith("-") for word in before):
            yield from _unwrap(rest[len(before) + 1 :], depth + 1)


def _crossing(argv: Sequence[str]) -> str | None:
    name, rest = program_name(argv[0]), argv[1:]
    remotes = [word for word in rest if _REMOTE.match(word)]
    only_local = bool(remotes) and all(url.startswith("file://") or is_loopback(url) for url in remotes)
    if list(rest) in (["--version"], ["--help"]):
        return None
    if name in _ALWAYS:
        is_fetch = name in ("curl", "wget")
        return None if is_fetch and (only_local or (not remotes and any(map(is_loopback, rest)))) else name
    operands = [
        word
        for before, word in zip(argv, rest, strict=False)
        if not word.startswith("-") and before not in _OPTIONS_WITH_VALUES
    ]
    while operands[:1] == [HOLE]:  # options that are not known
        del operands[0]
    if name == "git" and tuple(operands[:2]) in _GIT_PAIRS and not only_local:
        return " ".join([name, *operands[:2]])
    if operands and operands[0] in _SUBCOMMANDS.get(name, ()):
        from_folder = name in ("git", "hg") and operands[1:2] and operands[1].startswith(("/", "."))
        return None if only_local or (from_folder and not remotes) else f"{name} {operands[0]}"
    return None
