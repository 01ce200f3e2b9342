import pytest
from push.clones import Clone


@pytest.fixture
def clone(project):
    return Clone(project)


@pytest.fixture(params=[False, True], ids=["plain", "linked"])
def linked(request):
    return request.param


@pytest.fixture
def guarded(project, linked):
    """A plain clone and then a linked worktree, with the hook installed."""
    clone = Clone(project, linked=linked)
    clone.sh("gate hook install")
    return clone
