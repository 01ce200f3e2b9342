"""Which of the caller's variables reach the command."""

import pytest
from harness import as_user, need

pytestmark = as_user

DROPPED = {
    "Git": ["GIT_DIR", "GIT_AUTHOR_NAME", "GIT_CONFIG_GLOBAL", "GIT_SSH_COMMAND"],
    "ssh": ["SSH_AUTH_SOCK", "SSH_AGENT_PID"],
    "XDG": ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"],
    "proxies": ["HTTP_PROXY", "https_proxy", "ALL_PROXY", "no_proxy"],
    "editors and pagers": ["EDITOR", "VISUAL", "PAGER", "MANPAGER"],
    "display and bus": ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"],
    "shell hooks": ["BASH_ENV", "ENV", "PROMPT_COMMAND", "ZDOTDIR"],
    "credentials": ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD", "SERVICE_API_KEY", "npm_token"],
}


def variables(project, *flags, env=None):
    run = project.gate("run", *flags, "--", "env", "-0", env=env)
    assert run.status == 0
    return dict(entry.split("=", 1) for entry in run.stdout.split("\0") if entry)


def path_of_a_test(project, *flags):
    project.pytest("import os\ndef test_it(): open('path', 'w').write(os.environ['PATH'])", *flags)
    return (project.root / "path").read_text()


def test_variables_that_tie_a_run_to_its_machine_are_dropped(project):
    callers = {name: "/of-the-caller" for names in DROPPED.values() for name in names}
    seen = variables(project, env=callers)
    assert [name for name in callers if seen.get(name) == "of-the-caller"] == []


def test_other_variables_arrive_unchanged(project):
    callers = {
        "CI": "true",
        "APP_MODE": "two words\nand a line",
        "EMPTY": "",
        "TOKENIZERS_PARALLELISM": "false",
        "KEYBOARD": "qwerty",
        "GITHUB_ACTIONS": "true",
    }
    assert variables(project, env=callers).items() >= callers.items()


@pytest.mark.parametrize("flags", [[], ["--clean-env"]])
def test_the_command_has_the_shims_before_the_callers_path_and_a_test_has_none(project, flags):
    need("go")
    assert variables(project, *flags)["PATH"] == f"/run/gate/bin:{project.env['PATH']}"
    assert path_of_a_test(project, *flags) == project.env["PATH"]


def test_time_zone_language_and_git_are_fixed(project):
    seen = variables(project, env={"TZ": "Asia/Tokyo", "LANG": "C", "LC_ALL": "POSIX"})
    fixed = {
        "TZ": "UTC",
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ASKPASS": "",
        "SSH_ASKPASS": "",
        "GIT_TERMINAL_PROMPT": "0",
    }
    assert seen.items() >= fixed.items()
    assert seen.get("LC_ALL") != "POSIX"  # it would overrule LANG


def test_pass_env_lets_the_named_variables_through(project):
    callers = {"ONE_TOKEN": "1", "TWO_TOKEN": "2", "TZ": "Asia/Tokyo"}
    seen = variables(
        project, "--pass-env", "ONE_TOKEN", "--pass-env", "TZ", "--pass-env", "UNSET", env=callers
    )
    assert [seen.get(name) for name in (*callers, "UNSET")] == ["1", None, "Asia/Tokyo", None]


def test_clean_env_keeps_only_the_essentials_and_what_is_passed(project):
    seen = variables(project, "--clean-env", "--pass-env", "WANTED", env={"WANTED": "1", "APP_MODE": "x"})
    assert "APP_MODE" not in seen
    assert (seen["WANTED"], seen["HOME"]) == ("1", "/run/gate/home")


def test_the_env_table_has_the_last_word(project):
    project.write("gate.toml", '[env]\nTZ = "Europe/Oslo"\nAPP_MODE = "test"\nFAKE_TOKEN = "fake"\n')
    seen = variables(project, "--clean-env", env={"APP_MODE": "live"})
    assert (seen["TZ"], seen["APP_MODE"], seen["FAKE_TOKEN"]) == ("Europe/Oslo", "test", "fake")


def test_results_record_names_of_variables_but_no_value(project):
    run = project.pytest(
        "def test_it(): assert True",
        *("--pass-env", "PASSED_TOKEN"),
        env={"PASSED_TOKEN": "value-1", "DROPPED_TOKEN": "value-2", "PLAIN": "value-3"},
    )
    recorded = "".join(file.read_text() for file in run.folder.iterdir() if file.is_file())
    assert "PASSED_TOKEN" in recorded
    assert "value-" not in recorded + run.stderr


@pytest.mark.parametrize(
    "arguments", [["https://name:made-up@mock.test/"], ["--password=made-up"], ["--token", "made-up"]]
)
def test_credentials_in_the_command_are_masked_in_the_results(project, arguments):
    run = project.gate("run", "--", "true", *arguments)
    recorded = "".join(file.read_text() for file in run.folder.iterdir() if file.is_file())
    assert run.status == 0
    assert "made-up" not in recorded + run.stderr


def test_the_suites_warning_filter_does_not_reach_gate_itself(project):
    run = project.shell("echo $PYTHONWARNINGS; false", "--retries", "1", env={"PYTHONWARNINGS": "error"})
    assert (run.status, run.stdout, "Warning" in run.stderr) == (1, "error\nerror\n", False)


def test_a_replay_says_how_to_give_a_masked_credential_again(project):
    command = ["true", "--password", "hunter2-hunter2"]
    project.gate("run", "--", *command)
    refused = project.gate("replay", "latest")
    assert (refused.status, "It was stored as true --password '***'" in refused.stderr) == (2, True)
    assert project.gate("replay", "latest", "--", *command).status == 0
