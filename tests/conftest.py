"""Fixtures for tests that drive the real `gate` command. See `harness` for an overview."""

import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import Account, Lab, Project, enclosure  # noqa: E402


def pytest_configure(config):
    enclosure.enter(config)
    if os.environ.get("CI") == "true":
        config.pluginmanager.import_plugin("harness.no_skips")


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
