"""Which scripts of the user's count as a guard, and what is advised for the others."""

import subprocess
import textwrap
from pathlib import Path

import pytest

from hermetic_gate.push.hearing import call_for, sharing_lines
from hermetic_gate.push.own_hooks import flaw_of, names, remedy

SCRIPT = Path("pre-push")
GATE = 'gate hook pre-push "$@"'
CALL = f"{GATE} || exit"
LFS = 'git lfs pre-push "$@"'
SHARING = "\n".join(sharing_lines(CALL))


@pytest.mark.parametrize(
    "text",
    [
        GATE,
        f"{CALL}\ntrue",
        f"{CALL} 1  # the tests\ntrue",
        f'{GATE} || {{ echo "tests failed" >&2; exit 1; }}\ntrue',
        f"exec {GATE}\ntrue",
        f"set -eu\n{GATE}\ntrue",
        f"{GATE}\nstatus=$?\ntrue\nexit $status",
        f"{GATE}\nexit $?",
        f"if true; then\n{GATE}\nfi",
        f'export A="$(pwd)"\ntrue || exit 1\n{CALL}',
        f'refs=$(cat)\necho "$refs" | {CALL}\necho "$refs" | {LFS}',
        f"{SHARING}\n{LFS}",
    ],
)
def test_an_accepted_script_fails_with_gate(tmp_path, text):
    assert flaw_of(SCRIPT, text, ".") is None
    (tmp_path / "gate").write_text("#!/bin/sh\necho judged; exit 3")
    (tmp_path / "gate").chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    run = subprocess.run(["sh", "-c", text], cwd=tmp_path, env=env, input=b"ref\n", capture_output=True)
    assert (bool(run.returncode), run.stdout) == (True, b"judged\n")


@pytest.mark.parametrize("stops_at_failure", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        f"{GATE} 2>&1 | tail -20",
        f"{GATE} | tee log || exit",
        f"{GATE} && echo ok\nmake lint",
        f'{GATE} || echo "gate failed"',
        f"{GATE} || true\nmake lint",
        f"{GATE} || exit 0",
        f"{GATE} || {{ echo failed; exit; }}",
        f"{GATE} &",
        f"{GATE} </dev/null",
        f"! {GATE}",
        f"echo {CALL}",
        f'if [ "$branch" = main ]; then\n{CALL}\nfi',
        f'[ "$branch" = main ] && {CALL}',
        f'[ "$branch" = main ] &&\n{CALL}',
        f'[ "$branch" = main ] || exit 0\n{CALL}',
        f'[ -n "$CI" ] && exit\n{CALL}',
        f"check() {{\n{CALL}\n}}",
        f"(\n{CALL}\n) | tee log",
        f"cat <<END\n{CALL}\nEND",
        f"trap 'exit 0' EXIT\n{CALL}",
        f"set +e\n{GATE}\nmake lint",
        f"set +e\n{GATE}\nstatus=$?\nmake lint",
        f"set +e\n{GATE}\nstatus=$?\nstatus=0\nexit $status",
    ],
)
def test_any_other_form_is_in_doubt(text, stops_at_failure):
    flaw = flaw_of(SCRIPT, text, ".", stops_at_failure)
    assert "cannot tell" in flaw
    assert CALL in flaw.partition("\n")[2]


def test_a_bare_line_before_others_needs_a_shell_that_stops():
    assert flaw_of(SCRIPT, f"{GATE}\nmake lint", ".")
    assert flaw_of(SCRIPT, f"{GATE}\nmake lint\nset -e", ".")
    assert not flaw_of(SCRIPT, f"{GATE}\nmake lint", ".", stops_at_failure=True)


@pytest.mark.parametrize(
    "text", [f"{CALL}\n{LFS}", f"{LFS}\n{CALL}", f"{LFS}\n{SHARING}", f'a=$(cat)\necho "$a" | {CALL}\n{LFS}']
)
def test_a_line_that_competes_for_the_input_is_named(text):
    flaw = flaw_of(SCRIPT, text, ".")
    assert (f"`{LFS}`" in flaw, flaw.endswith(SHARING)) == (True, True)


def test_the_input_is_shared_wherever_there_is_another_command():
    assert remedy(SCRIPT, LFS, ".").endswith(SHARING)
    assert remedy(SCRIPT, f"#!/bin/sh\n{GATE} | tail", ".").endswith(f"\n  {CALL}")


@pytest.mark.parametrize("refs", ["", "a 1\nb 2\n"])
def test_the_sharing_lines_work_with_the_indent_that_doctor_gives_them(tmp_path, refs):
    script = f"gate() {{ cat >seen; }}\n{textwrap.indent(SHARING, ' ' * 8)}\ncat"
    env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    run = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=env, input=refs, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout, (tmp_path / "seen").read_text()) == (0, refs, refs or "\n")
    assert [file.name for file in tmp_path.iterdir()] == ["seen"]


def test_a_here_document_shares_the_input_only_if_it_ends():
    lines = [
        *sharing_lines(CALL)[:2],
        '[ -z "$gate_refs" ] || exec <<END_OF_REFS',
        "$gate_refs",
        "END_OF_REFS",
        LFS,
    ]
    assert not flaw_of(SCRIPT, "\n".join(lines), ".")
    assert flaw_of(SCRIPT, "\n  ".join(lines), ".")


def test_each_project_goes_by_its_own_line():
    places = (".", "a part")
    plain = "\n".join(map(call_for, places))
    shared = "\n".join(line for place in places for line in sharing_lines(call_for(place)))
    for place in places:
        assert (names(shared, place), flaw_of(SCRIPT, shared, place)) == (True, None)
        assert flaw_of(SCRIPT, plain, place)
    assert not names(shared, "other")
    entering = f"(cd 'a part' && {GATE}) || exit"
    assert (names(entering, "."), flaw_of(SCRIPT, entering, "a part")) == (False, None)
