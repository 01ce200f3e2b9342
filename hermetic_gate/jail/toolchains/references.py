"""Paths that the caller's variables and the command's arguments name."""

import re

from hermetic_gate.jail.toolchains.caller import Caller
from hermetic_gate.jail.toolchains.disk import within
from hermetic_gate.jail.toolchains.exposure import TEMPORARY_FOLDERS

# Variables that name code or public certificates. A rule such as "ends in _PATH" would also match
# those that name keys and tokens.
_VARIABLES = """
    PYTHONPATH MYPYPATH NODE_PATH PERL5LIB RUBYLIB GEM_PATH CLASSPATH R_LIBS R_LIBS_USER
    LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
    PKG_CONFIG_PATH CMAKE_PREFIX_PATH ACLOCAL_PATH LOCALE_ARCHIVE LOCPATH TERMINFO TERMINFO_DIRS TZDIR
    JAVA_HOME GOROOT DOTNET_ROOT ANDROID_HOME CUDA_HOME MAVEN_HOME GRADLE_HOME
    PIP_FIND_LINKS PIP_CONSTRAINT UV_FIND_LINKS UV_CONSTRAINT
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE PIP_CERT
"""
_CERTIFICATE_SUFFIXES = ("_CA_BUNDLE", "_CA_CERTS", "_CA_CERTS_FILE", "_CAINFO", "_SSL_ROOTS_FILE_PATH")
_PROGRAM_VARIABLES = ("CC", "CXX", "RUSTC_WRAPPER", "SHELL", "UV_PYTHON", "CONDA_EXE", "MAMBA_EXE")

# What an earlier run left at such an option's path would, read-only, stop this run from writing there.
_OUTPUT_OPTION = r"-o$|--.*(temp|tmp|xml|out|log|report|cache|html|json|result|work|target|dest)"


def named_by_variables(caller: Caller) -> list[str]:
    bundles = [name for name in caller.environ if name.endswith(_CERTIFICATE_SUFFIXES)]
    return [path for name in (*_VARIABLES.split(), *bundles) for path in caller.paths(name)]


def programs_named(caller: Caller) -> list[str]:
    """The command, and what it is likely to start: `make test` names none of these."""
    names = [*caller.command[:1], "pytest", "python", "tox", "nox"]
    names += [caller.environ[variable] for variable in _PROGRAM_VARIABLES if caller.environ.get(variable)]
    return [caller.which(name) for name in names]


def named_by_arguments(caller: Caller) -> list[str]:
    """Inputs in the temporary folders. An argument never opens the home: `cat ~/.netrc` must fail."""
    found = []
    for previous, argument in zip(caller.command, caller.command[1:], strict=False):
        option, value = ("" if "=" in previous else previous), argument
        if argument.startswith("-"):
            option, _, value = argument.partition("=")
        if not value.startswith("/") or re.match(_OUTPUT_OPTION, option):
            continue
        path = caller.path(value.partition("::")[0])  # a pytest node id
        real = caller.links.real(path)
        in_home = within(real, caller.links.real(caller.home))
        if not in_home and any(within(real, folder) for folder in TEMPORARY_FOLDERS):
            found.append(path)
    return found
