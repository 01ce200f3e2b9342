"""`gate adopt` among ignore rules, links, subfolders and earlier adoptions."""

import pytest
from harness import as_user
from harness.advice import paste, printed
from push.clones import judged

pytestmark = as_user

ADOPT = ("adopt", "--yes", "--", "sh", "check.sh")


@pytest.fixture
def bare(clone):
    """With no settings in its history."""
    clone.sh("git rm -q gate.toml; git commit -q --amend -m Start")
    return clone


def test_ignored_settings_and_register_are_named_and_get_committed(bare, project):
    bare.commit({".gitignore": "*.yaml\n*.toml\n"})
    assert "Git ignores flake_register.yaml (.gitignore:1)" in project.gate("init").stderr
    adopted = project.gate(*ADOPT)
    assert "Git ignores gate.toml (.gitignore:2)" in adopted.stderr
    bare.sh(printed(adopted)[-1])
    assert bare.sh("git show --format= --name-only").split() == ["flake_register.yaml", "gate.toml"]
    assert printed(project.gate(*ADOPT)) == []


def test_the_commit_line_has_what_links_lead_to(bare, project):
    project.write(project.outside / "register.yaml", "entries: []")
    bare.sh(
        f"ln -s config/python.toml pyproject.toml; ln -s {project.outside}/register.yaml flake_register.yaml"
    )
    bare.commit({"config/python.toml": "[tool.other]\n"})
    adopted = project.gate(*ADOPT)
    assert "outside/register.yaml, which a commit of this repository cannot hold" in adopted.stderr
    paste(project, adopted)
    assert bare.sh("git status --porcelain") == ""
    assert judged(bare.push()) == ["good"]
