import pytest
from jail.toolchains.workstation import Workstation


@pytest.fixture
def station(project):
    """A home in which to install tools, and a project to run them on."""
    return Workstation(project)
