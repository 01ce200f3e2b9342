"""The caller's variables that steer a runner or a build tool, and the words in them that are harmless.

A word is harmless if the same tests run with it, and none is easier to pass. Any other word may not be.
"""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple


class Harmless(NamedTuple):
    """Patterns, separated by white space."""

    words: str = ""
    options: str = ""  # OPTION or OPTION=VALUE, where the value may be the next word


class Sifted(NamedTuple):
    kept: str
    dropped: list[str]


_PYTEST = Harmless(
    words=r"""
        -[vqxsl]+ --verbose --quiet --exitfirst --(no-)?showlocals --full-trace --no-header --no-summary
        --disable-(pytest-)?warnings --strict-(markers|config) --ff --failed-first --nf --new-first
        --cache-clear --force-sugar --instafail
    """,
    options=r"""
        -W=error(:.*)? --pythonwarnings=error(:.*)? -p=no:(cacheprovider|sugar) -r=[a-zA-Z]+
        -n=\w+ --numprocesses --maxprocesses --dist=(load\w*|worksteal|no) --maxfail
        --tb --color --code-highlight --capture --show-capture --verbosity --durations(-min)?
        --junit-?xml --basetemp --cov-report --log(-cli|-file)?(-date)?-format
    """,
)
_GO = Harmless(
    words=r"--?(v|x|a|json|race|trimpath|modcacherw|failfast|fullpath|cover)(=true)? --?buildvcs(=\w+)?",
    options=r"--?count=[1-9]\d* --?(p|parallel|mod|shuffle|covermode)",
)
_MAKE = Harmless(
    words=r"""
        -?[Bksw]+ -- -j\d* -l[\d.]* [\d.]+ -O\w* --(jobs|load-average|output-sync|jobserver-\w+)(=.*)?
        --(no-)?print-directory --silent --quiet --keep-going --always-make --warn-undefined-variables
    """
)
_NODE = Harmless(
    words=r"""
        --enable-source-maps --no-warnings --no-deprecation --trace-(warnings|deprecation|uncaught)
        --use-(openssl|system|bundled)-ca --openssl-legacy-provider --experimental-vm-modules
    """,
    options=r"--max[-_](old|semi)[-_]space[-_]size --stack-trace-limit --dns-result-order --disable-warning",
)
_JAVA = Harmless(
    words=r"""
        -X(mx|ms|ss)\w+ -XX:\S+ -server --add-opens=\S+
        -D(file\.encoding|java\.awt\.headless|java\.io\.tmpdir|maven\.repo\.local|org\.gradle\.daemon)=.*
        -D(java\.net\.prefer\w+|javax\.net\.ssl\.\w+|https?\.\w*[pP]roxy\w+)=.*
    """
)
_MAVEN = Harmless(
    words=r"-[BqeVo] -ntp --(batch-mode|quiet|errors|show-version|offline|no-transfer-progress)",
    options=r"-T=[\d.]+C? --threads --color -Dstyle\.color -Dmaven\.repo\.local",
)
_RUST = Harmless(
    options=r"""
        -[DWFLl]=.+ --(deny|warn|forbid|remap-path-prefix)
        -C=(link-args?|linker|target-cpu|debuginfo|split-debuginfo|force-frame-pointers|codegen-units)(=.*)?
    """
)
_NOTHING = Harmless()

_BY_NAME = {
    "PYTEST_ADDOPTS": _PYTEST,
    "PYTEST_PLUGINS": Harmless("_(osx|aix)_support"),  # an enclosing gate's
    "TOX_OVERRIDE": Harmless(r"(\w+\.pass_env\+=[\w,]+;?)+"),
    "PYTHONOPTIMIZE": Harmless("0"),
    "GOFLAGS": _GO,
    "GOWORK": Harmless("auto"),
    "NODE_OPTIONS": _NODE,
    "MAVEN_ARGS": _MAVEN,
    "NEXTEST_RETRIES": Harmless("0"),
    **dict.fromkeys(("MAKEFLAGS", "GNUMAKEFLAGS", "MFLAGS"), _MAKE),
    **dict.fromkeys(("RUSTFLAGS", "RUSTDOCFLAGS", "CARGO_BUILD_RUSTFLAGS"), _RUST),
    **dict.fromkeys(
        ("MAVEN_OPTS", "GRADLE_OPTS", "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"),
        _JAVA,
    ),
    **dict.fromkeys(
        """
        PYTEST_DISABLE_PLUGIN_AUTOLOAD MAKEFILES TOXENV NOXSESSION NOXPYTHON NOXFORCEPYTHON UV_PROJECT
        UV_WORKING_DIR CARGO_ENCODED_RUSTFLAGS CARGO_ENCODED_RUSTDOCFLAGS MOCHA_OPTIONS SPEC_OPTS TESTOPTS
        GTEST_FILTER GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX GTEST_LIST_TESTS GTEST_REPEAT TESTBRIDGE_TEST_ONLY
        """.split(),  # noqa: SIM905
        _NOTHING,
    ),
}
# Tools that take any of their options from a variable. The exceptions change only speed, places and output.
_FAMILY_PREFIXES = ("TOX_", "NEXTEST_", "CARGO_TARGET_", "CARGO_ALIAS_", "NPM_CONFIG_")
_FAMILIES = r"""(?x)
      TOX_(?!(WORK_DIR|ENV_NAME|ENV_DIR|PACKAGE|COLORED|VERBOSE|QUIET|PARALLEL\w*)$).*
    | NEXTEST_(?!(TEST_THREADS|\w*STATUS_LEVEL|\w+_OUTPUT|\w*PROGRESS\w*|VERBOSE|NO_INPUT_HANDLER)$).*
    | CARGO_TARGET_\w+_RUNNER | CARGO_ALIAS_.*
    | (?i: npm_config_(ignore_scripts|script_shell|if_present|workspaces?|node_options|filter) )
"""


def sift(environ: Mapping[str, str]) -> dict[str, Sifted]:
    """Each steering variable that is set, with its harmless part and the rest."""
    sifted = {}
    for name, value in environ.items():
        if value.strip() and (harmless := _harmless_in(name)):
            sifted[name] = _sift(value, harmless)
    return sifted


def _harmless_in(name: str) -> Harmless | None:
    if name in _BY_NAME:
        return _BY_NAME[name]
    if name.startswith("CARGO_TARGET_") and name.endswith("_RUSTFLAGS"):
        return _RUST
    if name.upper().startswith(_FAMILY_PREFIXES) and re.fullmatch(_FAMILIES, name):
        return _NOTHING
    return None


def _sift(value: str, harmless: Harmless) -> Sifted:
    try:
        words = shlex.split(value)
    except ValueError:
        return Sifted("", [value])
    kept: list[str] = []
    dropped: list[str] = []
    while words:
        if length := _harmless_length(words, harmless):
            kept += words[:length]
            del words[:length]
            continue
        dropped.append(words.pop(0))
        # What follows an unknown option may be its value, however harmless it looks alone.
        while words and not words[0].startswith("-"):
            dropped.append(words.pop(0))
    return Sifted(shlex.join(kept) if dropped else value, dropped)


def _harmless_length(words: list[str], harmless: Harmless) -> int:
    """How many words the first option takes up, or 0 if it is not known to be harmless."""
    word = words[0]
    if re.fullmatch("|".join(harmless.words.split()), word):
        return 1
    for option in harmless.options.split():
        name, _, value = option.partition("=")
        value = value or ".+"
        joint = "=" if name.startswith("--") else "=?"  # as in -n4
        if re.fullmatch(name, word):
            has_value = len(words) > 1 and re.fullmatch(f"(?!-){value}", words[1])
            return 2 if has_value else 0
        if re.fullmatch(f"{name}{joint}{value}", word):
            return 1
    return 0
