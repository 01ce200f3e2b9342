import pytest
from push.clones import Clone


@pytest.fixture
def clone(project):
    return Clone(project)


@pytest.fixture
def guarded(clone):
    clone.sh("gate hook install")
    return clone
