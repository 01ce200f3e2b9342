"""The known toolchains of Python.

A variable changes what the tool's own test suite sees, and that of every tool built on it. So a tool
that matters only when it drives the run counts as in use by the command or the project, not by PATH.
"""

from hermetic_gate.jail.toolchains.schema import Place, Role, Toolchain

_UV_SETTINGS = "$XDG_CONFIG_HOME/uv/uv.toml"
_DOWNLOAD_LOGS = ("pkgs/urls", "pkgs/urls.txt")  # conda's, with any token that a URL held

PYTHON_TOOLCHAINS = (
    Toolchain(
        "pyenv",
        (
            Place(Role.SOFTWARE, ("~/.pyenv",), "PYENV_ROOT", pythons=("versions/*",)),
            Place(Role.SETTINGS, ("~/.python-version",)),  # found from a project below the home
        ),
        on_path=("pyenv",),
        selectors=("PYENV_VERSION",),
    ),
    Toolchain(
        "uv",
        (
            Place(
                Role.CACHE,
                ("$XDG_CACHE_HOME/uv",),
                "UV_CACHE_DIR",
                setting=(_UV_SETTINGS, "cache-dir"),
                if_missing=("UV_NO_CACHE", "1"),  # uv stops if it cannot create its cache
            ),
            Place(Role.SOFTWARE, ("$XDG_DATA_HOME/uv/python",), "UV_PYTHON_INSTALL_DIR", pythons=("*",)),
            Place(Role.CACHE, ("$XDG_DATA_HOME/uv/tools",), "UV_TOOL_DIR"),  # `uvx` takes a lock there
            # Without its index setting uv finds the lock file stale. UV_CONFIG_FILE is no way to pass
            # it on, as that replaces the project's settings too.
            Place(Role.SETTINGS, (_UV_SETTINGS,), link=".config/uv/uv.toml"),
            Place(Role.SETTINGS, (), "UV_CONFIG_FILE"),
            Place(Role.SETTINGS, ("$XDG_CONFIG_HOME/uv/.python-version",), link=".config/uv/.python-version"),
            Place(Role.PRIVATE, ("$XDG_DATA_HOME/uv",), secrets=("credentials",)),
        ),
        on_path=("uv", "uvx"),
        selectors=("UV_PROJECT_ENVIRONMENT", "UV_PYTHON"),
    ),
    Toolchain(
        "pipx",
        # pipx writes a log at every start. Its applications need none of this: their links lead to them.
        (Place(Role.CACHE, ("~/.local/pipx", "$XDG_DATA_HOME/pipx"), "PIPX_HOME", pythons=("venvs/*",)),),
        in_command=("pipx",),
    ),
    Toolchain(
        "conda",
        (
            Place(Role.SOFTWARE, ("~/.conda/envs",), link=".conda/envs", pythons=("*",)),
            Place(Role.SOFTWARE, ("$CONDA_ENVS_PATH", "$CONDA_ENVS_DIRS"), pythons=("*",)),
            Place(
                Role.SOFTWARE,
                ("~/miniforge3", "~/miniconda3", "~/anaconda3", "/opt/conda"),
                secrets=_DOWNLOAD_LOGS,
                screened=(".condarc",),
                pythons=("envs/*",),
            ),
            Place(Role.CACHE, ("~/.conda/pkgs",), link=".conda/pkgs", secrets=("urls", "urls.txt")),
            Place(Role.SETTINGS, ("~/.condarc",), link=".condarc"),
        ),
        on_path=("conda", "mamba"),
    ),
    Toolchain(
        "mamba",
        (
            Place(
                Role.SOFTWARE,
                ("~/micromamba", "$XDG_DATA_HOME/mamba"),
                "MAMBA_ROOT_PREFIX",
                secrets=_DOWNLOAD_LOGS,
                screened=(".condarc", ".mambarc"),
                pythons=("envs/*",),
            ),
        ),
        on_path=("micromamba", "mamba"),
    ),
    Toolchain(
        "pixi",
        (Place(Role.CACHE, ("$RATTLER_CACHE_DIR", "$XDG_CACHE_HOME/rattler/cache"), "PIXI_CACHE_DIR"),),
        in_command=("pixi",),
        in_project=("pixi.lock",),
    ),
    Toolchain(
        "poetry",
        (
            Place(Role.CACHE, ("$XDG_CACHE_HOME/pypoetry",), "POETRY_CACHE_DIR", pythons=("virtualenvs/*",)),
            Place(
                Role.SOFTWARE,
                (),
                "POETRY_VIRTUALENVS_PATH",
                setting=("$XDG_CONFIG_HOME/pypoetry/config.toml", "path"),
                pythons=("*",),
            ),
            Place(Role.SOFTWARE, ("$XDG_DATA_HOME/pypoetry/python",), "POETRY_PYTHON_INSTALLATION_DIR"),
            Place(
                Role.SOFTWARE,
                ("$XDG_CONFIG_HOME/pypoetry",),
                "POETRY_CONFIG_DIR",
                secrets=("auth.toml",),
                screened=("config.toml",),
            ),
        ),
        in_command=("poetry",),
        in_project=("poetry.lock",),
    ),
    Toolchain(
        "hatch",
        (
            Place(Role.CACHE, ("$XDG_DATA_HOME/hatch",), "HATCH_DATA_DIR", pythons=("env/virtual/*/*/*",)),
            Place(Role.CACHE, ("$XDG_CACHE_HOME/hatch",), "HATCH_CACHE_DIR"),
            Place(Role.SETTINGS, ("$XDG_CONFIG_HOME/hatch/config.toml",), "HATCH_CONFIG"),
        ),
        in_command=("hatch",),
        in_project=("hatch.toml",),
    ),
    Toolchain(
        "pdm",
        (
            Place(Role.CACHE, ("$XDG_CACHE_HOME/pdm",), "PDM_CACHE_DIR"),
            Place(
                Role.SOFTWARE,
                ("$XDG_DATA_HOME/pdm",),
                link=".local/share/pdm",
                pythons=("venvs/*", "python/*"),
            ),
            Place(Role.SETTINGS, ("$XDG_CONFIG_HOME/pdm/config.toml",), "PDM_CONFIG_FILE"),
        ),
        in_command=("pdm",),
        in_project=("pdm.lock",),
    ),
    Toolchain(
        "pipenv",
        (Place(Role.SOFTWARE, ("$XDG_DATA_HOME/virtualenvs",), "WORKON_HOME", pythons=("*",)),),
        in_command=("pipenv",),
        in_project=("Pipfile",),
    ),
    Toolchain(
        "pip",
        (
            Place(Role.CACHE, ("$XDG_CACHE_HOME/pip",), "PIP_CACHE_DIR"),
            Place(
                Role.SETTINGS,
                ("$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf"),
                link=".config/pip/pip.conf",
            ),
        ),
        in_command=("pip", "pip3", "pipx", "tox", "nox"),
    ),
    Toolchain(
        "pre-commit",
        (Place(Role.CACHE, ("$XDG_CACHE_HOME/pre-commit",), "PRE_COMMIT_HOME"),),
        in_command=("pre-commit", "pre_commit", "make", "just", "tox", "nox"),
    ),
)
