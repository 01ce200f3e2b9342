"""Fixtures for tests that drive the real `gate` command. See `harness` for an overview."""

import os

import hypothesis
import pytest

pytest.register_assert_rewrite("harness")

from harness import Account, Lab, Project, enclosure  # noqa: E402

# The same examples on every run, and nothing stored between runs.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 200)),
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    enclosure.enter(config)
    if os.environ.get("CI") == "true":
        config.pluginmanager.import_plugin("harness.no_skips")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because many tests wait for a time limit."""
    return os.cpu_count() + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Before `-m` looks. What is left without the marker needs no namespace and no installed tool."""
    for item in items:
        if {"account", "browser"}.intersection(item.fixturenames):
            item.add_marker("lab")


@pytest.fixture(params=["root", "user"])
def account(request):
    """Who runs gate. A test runs once as each, unless it is marked `as_root` or `as_user`."""
    return Account.root() if request.param == "root" else Account.plain_user()


@pytest.fixture
def lab(account):
    """The machine that gate runs on: no route out, and mounts of its own."""
    with enclosure.folder() as folder, Lab(folder, account) as lab:
        yield lab


@pytest.fixture
def project(lab):
    """An empty project in the lab."""
    with Project(lab) as project:
        yield project


@pytest.fixture
def busy_cpus(project):
    """Processes that keep the machine's CPUs busy, up to four."""
    for _ in range(min(os.cpu_count(), 4)):
        project.start("sh", "-c", "while :; do :; done")
