"""gate runs inside gate, so a suite that tests with namespaces can itself be gated."""

from harness import GATE


def test_a_jail_can_be_built_three_deep(project):
    project.write("test_it.py", "def test_it(): assert True")
    project.make_repository()
    run = project.gate("run", "--", GATE, "run", "--", GATE, "run", "--", "pytest")
    assert run.status == 0
    assert "1 passed" in run.stdout


def test_an_inner_jail_has_a_home_and_tmp_of_its_own(project):
    run = project.shell("""
        touch ~/outer /tmp/outer
        gate run -- sh -c 'touch ~/inner /tmp/inner; ls ~/outer /tmp/outer; id -u'
        ls ~/inner /tmp/inner ~/outer
    """)
    assert run.stdout.split() == [str(project.account.uid), "/run/gate/home/outer"]


def test_a_test_that_runs_gate_keeps_the_two_results_apart(project):
    run = project.pytest("""
        import json, subprocess

        def test_outer(tmp_path):
            (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
            assert subprocess.run(["gate", "run", "--", "pytest"], cwd=tmp_path).returncode == 1
            (test,) = json.loads((tmp_path / ".gate/latest/result.json").read_text())["tests"]
            assert (test["id"], test["outcome"]) == ("test_inner.py::test_inner", "failed")
    """)
    assert (run.status, run.outcomes) == (0, {"test_it.py::test_outer": "passed"})


def test_doctor_is_content_inside_a_jail(project):
    assert project.gate("run", "--", GATE, "doctor").status == 0
