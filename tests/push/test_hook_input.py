"""Lines of the user's that take Git's input, or end the hook, before gate has its turn."""

import pytest
from harness import as_user
from harness.advice import paste
from push.clones import judged

from hermetic_gate.push.hearing import OwnHook

READS = 'while read -r ref rest; do echo "judged $ref"; done\n'
CALL = 'gate hook pre-push "$@" || exit\n'


def put_first(hook, lines):
    shebang, rest = hook.read_text().split("\n", 1)
    hook.write_text(f"{shebang}\n{lines}{rest}")


@pytest.fixture
def bad(clone):
    """With a broken commit on a branch that is not checked out."""
    clone.sh("git push -q origin main; git checkout -qb bad; echo bad >state; git commit -qam Bad")
    clone.sh("git checkout -q main")
    return clone


@as_user
def test_a_line_that_takes_the_input_blocks_until_install_has_shared_it(bad, project):
    bad.sh("gate hook install")
    put_first(bad.hook, READS)
    blocked = bad.push("bad")
    assert (blocked.status, READS.strip() in blocked.stderr) == (1, True)
    paste(project, blocked)
    run = bad.push("bad")
    assert (run.status, judged(run)) == (1, ["refs/heads/bad", "bad"])
    nothing = bad.push()
    assert (nothing.status, judged(nothing), nothing.stderr) == (0, [], "Everything up-to-date\n")


@as_user
def test_a_line_that_ends_the_hook_is_named(bad, project):
    bad.sh("gate hook install")
    put_first(bad.hook, "exit 0\n")
    refused = project.gate("hook", "install")
    assert (refused.status, "\n  exit 0\n" in refused.stderr) == (2, True)
    assert project.gate("adopt", "--yes").status == 3

    bad.hook.write_text(bad.hook.read_text().replace("exit 0\n", '[ -z "$SKIP" ] || exit 0\n'))
    bad.sh("gate hook install")
    assert bad.push("bad").status == 1
    skipped = bad.push("bad", env={"SKIP": "1"})
    assert (skipped.status, "nothing was judged" in skipped.stderr) == (0, True)


@as_user
def test_an_earlier_hook_may_read_exit_and_call_gate(bad, project):
    project.write(bad.hook, f"#!/bin/sh\n{READS}{CALL}exit 0\n", executable=True)
    assert bad.push("bad").status == 1
    bad.sh("gate hook install")
    run = bad.push("bad")
    assert (run.status, judged(run)) == (1, ["refs/heads/bad", "bad"])


@as_user
@pytest.mark.parametrize("line", [READS, "exit 0\n"], ids=["reads", "exits"])
def test_in_a_hooks_path_the_printed_lines_serve_both(bad, project, line):
    hook = project.write(project.outside / "hooks/pre-push", f"#!/bin/sh\n{line}{CALL}", executable=True)
    bad.sh(f"git config core.hooksPath {hook.parent}")
    install = project.gate("hook", "install")
    assert (install.status, line.strip() in install.stderr) == (2, True)
    hook.write_text(f"#!/bin/sh\n{install.stderr[install.stderr.index('gate_refs=') :]}{line}")
    assert judged(bad.push("bad")) == ["bad"]
    assert judged(bad.push("main:new")) == ["good", *(["refs/heads/main"] if line == READS else [])]
    assert (bad.push().stderr, project.gate("hook", "install").status) == ("Everything up-to-date\n", 0)


@as_user
def test_a_runner_of_hooks_that_keeps_the_input_does_not_pass_in_silence(bad, project):
    project.write(project.outside / "runner", f"#!/bin/sh\n{CALL}", executable=True)
    project.write(bad.hook, f"#!/bin/sh\n{project.outside}/runner </dev/null\n", executable=True)
    assert "nothing was judged" in bad.push().stderr
    bad.sh("git checkout -q bad")
    run = bad.push("bad")
    assert (run.status, judged(run)) == (1, ["bad"])


@pytest.mark.parametrize(
    ("lines", "reads", "ends"),
    [
        ("while IFS= read -r line\ndo\n  :\ndone", True, False),
        ("refs=$(cat)", True, False),
        ('git lfs pre-push "$@"', True, False),
        ("git diff | while read name; do :; done", False, False),
        ("while read name\ndo :\ndone <list", False, False),
        ("read answer </dev/tty\ncat notes\n# read this\necho read", False, False),
        ("if true; then :; fi\nexit", False, True),
        ("exec make lint", False, True),
        ('if [ -n "$CI" ]; then\nexit 0\nfi\nexec 2>log\nf() {\nexit 0\n}', False, False),
    ],
)
def test_which_lines_are_in_the_way(lines, reads, ends):
    hook = OwnHook(f"#!/bin/sh\n{lines}\n{CALL}")
    assert (bool(hook.reading), bool(hook.ending)) == (reads, ends)
