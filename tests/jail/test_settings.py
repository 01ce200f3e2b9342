"""Settings, as the command reads them from `gate.toml` or `pyproject.toml`."""

import pytest
from harness import as_user

pytestmark = as_user

SHOW = 'command = ["sh", "-c", "echo ${ONE_TOKEN:-no} ${TWO_TOKEN:-no}"]\n'
TOKENS = {"ONE_TOKEN": "one", "TWO_TOKEN": "two"}
ACCEPTED = {
    "plain": ("gate.toml", SHOW + 'pass-env = ["ONE_TOKEN"]\n'),
    "pyproject": ("pyproject.toml", "[tool.gate]\n" + SHOW + 'pass-env = ["ONE_TOKEN"]\n'),
    "byte-order mark": ("gate.toml", "\ufeff" + SHOW + 'pass-env = ["ONE_TOKEN"]\n'),
    "CRLF": ("gate.toml", (SHOW + 'pass-env = ["ONE_TOKEN"]\n').replace("\n", "\r\n")),
    "underscore": ("gate.toml", SHOW + 'pass_env = ["ONE_TOKEN"]\n'),
    "string for a list": ("gate.toml", SHOW + 'pass-env = "ONE_TOKEN"\n'),
}


def usage_error(project, *flags):
    """Check that gate stops before it runs anything, and return its message."""
    run = project.shell("touch ran", *flags)
    assert (run.status, run.stdout) == (2, "")
    assert not (project.root / "ran").exists()
    assert "Traceback" not in run.stderr
    return run.stderr


@pytest.mark.parametrize("form", ACCEPTED)
def test_a_reasonable_spelling_is_accepted(project, form):
    project.write(*ACCEPTED[form])
    run = project.gate("run", env=TOKENS)
    assert (run.status, run.stdout) == (0, "one no\n")


def test_lists_add_up_and_flags_beat_the_file(project):
    project.write("gate.toml", SHOW + 'pass-env = ["ONE_TOKEN"]\nisolation = "none"\n')
    run = project.gate("run", "--pass-env", "TWO_TOKEN", "--isolation", "namespaces", env=TOKENS)
    assert (run.stdout, run.result["isolation"]) == ("one two\n", "namespaces")


def test_a_command_on_the_line_replaces_the_configured_one(project):
    project.write("gate.toml", SHOW)
    assert project.shell("echo given").stdout == "given\n"


def test_settings_are_found_from_a_subfolder(project):
    project.write(*ACCEPTED["plain"])
    project.write("part/file")
    project.make_repository()
    assert project.gate("run", cwd="part", env=TOKENS).stdout == "one no\n"


@pytest.mark.parametrize("duration", ["90", '"90"', '"90s"', '"1.5m"', '"1h"'])
def test_each_form_of_duration_is_accepted(project, duration):
    project.write("gate.toml", f"timeout = {duration}\n")
    assert project.shell("true").status == 0


@pytest.mark.parametrize(("file", "header"), [("gate.toml", ""), ("pyproject.toml", "[tool.gate]\n")])
def test_an_unknown_key_is_named_with_its_file_and_the_nearest_valid_one(project, file, header):
    project.write(file, header + "timeuot = 90\n")
    message = usage_error(project)
    assert [word for word in (file, "timeuot", "timeout") if word not in message] == []


@pytest.mark.parametrize(
    "line",
    [
        'timeout = "soon"',
        "timeout = -1",
        "timeout = true",
        "timeout = nan",
        'clean-env = "perhaps"',
        "pass-env = [1]",
        'isolation = "namespace"',
        'env = "A=1"',
    ],
)
def test_a_bad_value_is_named_with_its_file_and_key(project, line):
    project.write("gate.toml", line)
    message = usage_error(project)
    assert "gate.toml" in message
    assert line.split()[0] in message


@pytest.mark.parametrize("content", [b"timeout = \n", b"timeout = '\xff'\n"], ids=["syntax", "encoding"])
def test_a_file_that_is_not_toml_is_named(project, content):
    (project.root / "gate.toml").write_bytes(content)
    assert "gate.toml" in usage_error(project)


def test_a_key_that_was_pasted_twice_is_explained(project):
    project.write("gate.toml", 'tolerate = ["test_a=dns"]\ntolerate = ["test_b=dns"]\n')
    assert "in one list" in usage_error(project)


def test_settings_in_both_files_are_an_error(project):
    project.write("gate.toml", "timeout = 90\n")
    project.write("pyproject.toml", "[tool.gate]\nclean-env = true\n")
    message = usage_error(project)
    assert "gate.toml" in message
    assert "pyproject.toml" in message


@pytest.mark.parametrize("flags", [["--timeout", "soon"], ["--isolation", "maybe"], ["--no-such-flag"]])
def test_a_bad_flag_is_named(project, flags):
    assert flags[0].lstrip("-") in usage_error(project, *flags)
