"""What a test does to its own process or to gate's files does not bend the verdict."""

import json
import os
import textwrap
from xml.etree import ElementTree

import pytest
from harness import as_user

pytestmark = as_user

THEN_ONE_OF_EACH = """
        def test_passes(): assert True
        def test_fails(): assert False
"""


def assert_reports_agree(project, run):
    assert json.loads(project.gate("report", "--format", "json").stdout) == run.result
    cases = list(ElementTree.parse(run.folder / "junit.xml").iter("testcase"))
    assert len(cases) == len(run.outcomes)


@pytest.mark.parametrize(
    "deed",
    ["shutil.rmtree('.gate')", "os.closerange(3, 65536)", "os.dup2(0, 200)", "os.dup2(0, 201)"],
    ids=["deletes gate's folder", "closes descriptors", "takes one pipe's number", "takes the other's"],
)
def test_the_tests_after_it_are_still_judged(project, deed):
    suite = f"""
        import os, shutil
        def test_unruly():
            print("before the deed")
            {deed}
        {THEN_ONE_OF_EACH}"""
    # pytest's own capture and fault handler would not survive the loss of their descriptors.
    run = project.pytest(suite, env={"PYTEST_ADDOPTS": "-s -p no:faulthandler"})
    assert (run.status, list(run.outcomes.values())) == (1, ["passed", "passed", "failed"])
    assert "before the deed" in (run.folder / "output.log").read_text()
    assert_reports_agree(project, run)


_DIES_BETWEEN_TESTS = {
    "in a wrapper": """
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_protocol(item):
            yield
            if item.name == "test_first":
                os._exit(7)
    """,
    "in a loop of its own": """
        def pytest_runtestloop(session):
            for item, following in zip(session.items, [*session.items[1:], None]):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
                if item.name == "test_first":
                    os._exit(7)
            return True
    """,
    "after a stop": """
        def pytest_runtest_teardown(item):
            item.session.shouldstop = item.name == "test_first" and "enough"

        def pytest_keyboard_interrupt():
            os._exit(7)
    """,
}


@pytest.mark.parametrize("where", _DIES_BETWEEN_TESTS)
def test_a_pass_is_known_before_a_plugins_code_runs_between_tests(project, where):
    project.write("conftest.py", "import os, pytest\n" + textwrap.dedent(_DIES_BETWEEN_TESTS[where]))
    run = project.pytest("def test_first(): pass\ndef test_second(): pass\n")
    assert run.status != 0
    assert (run.test("test_first")["outcome"], "attempts" in run.test("test_first")) == ("passed", False)


def test_closing_every_descriptor_under_capture_fails_the_run_and_names_the_test(project):
    run = project.pytest(
        f"""
        import os
        def test_unruly(): os.closerange(0, 65536)
        {THEN_ONE_OF_EACH}"""
    )
    assert run.status == 1
    assert len(run.outcomes) == 3
    assert run.test("test_unruly")["outcome"] in ("failed", "error", "crashed")
    assert "test_it.py::test_unruly" in run.stderr


@pytest.mark.parametrize(("survivor", "status"), [("parent", 0), ("child", 1)])
def test_when_both_halves_of_a_fork_return_only_the_parent_counts(project, survivor, status):
    run = project.pytest(
        f"""
        import os
        PARENT = os.getpid()
        def test_forks():
            if child := os.fork():
                os.waitpid(child, 0)
        def test_after():
            assert ("parent" if os.getpid() == PARENT else "child") == {survivor!r}
        """
    )
    assert run.status == status
    assert list(run.outcomes.values()) == ["passed", "failed" if status else "passed"]
    assert not any("attempts" in test for test in run.result["tests"])
    (notice,) = run.result["notices"]
    assert notice.startswith("test_it.py::test_forks forked")
    assert notice in run.stderr


def test_output_and_paths_need_not_be_utf8(project):
    folder = os.fsdecode(b"caf\xe9")
    project.write(
        f"{folder}/test_it.py",
        r"""
        import os, subprocess, pytest
        def test_writes(capfdbinary):
            with capfdbinary.disabled():
                os.write(1, b"raw \xff\xfe\n")
            open(b"left-\xff", "w").close()
            subprocess.Popen([b"sl\xffeep", b"600"], executable="sleep")
        def test_skips(): pytest.skip(os.fsdecode(b"no \xff"))
        def test_fails(): raise OSError(os.fsdecode(b"bad \xff"))
        """,
    )
    project.write(f"{folder}/gate.toml", "command = 'pytest -p no:cacheprovider'")
    project.make_repository()
    run = project.gate("run", cwd=folder)
    assert (run.status, list(run.outcomes.values())) == (1, ["passed", "skipped", "failed"])
    assert os.fsencode(run.result["cwd"]).endswith(b"caf\xe9")
    assert {os.fsencode(finding["target"]) for finding in run.findings if finding["category"] == "fs"} == {
        b"caf\xe9/left-\xff"
    }
    assert [os.fsencode(f["process"]["argv"][0]) for f in run.findings if f["status"] == "violation"] == [
        b"sl\xffeep"
    ]
    assert b"raw \xff\xfe\n" in (run.folder / "output.log").read_bytes()
    assert len(list(ElementTree.parse(run.folder / "junit.xml").iter("testcase"))) == 3
    assert project.gate("register", "accept", "--all", "--note", "known", cwd=folder).status == 0


def test_a_test_file_whose_name_is_not_utf8_can_be_accepted(project):
    name = os.fsdecode(b"test_caf\xe9.py")
    project.write(name, "import pytest\npytest.skip('no kubectl', allow_module_level=True)")
    project.write("test_it.py", "def test_it(): assert True")
    run = project.gate("run", "--", "pytest")
    assert (run.status, run.outcomes[name]) == (3, "skipped")
    assert project.gate("register", "accept", "--all", "--note", "known").status == 0
    assert project.gate("run", "--", "pytest").status == 0


def test_an_id_of_a_megabyte_is_kept_whole_and_shown_short(project):
    run = project.pytest(
        """
        import socket, pytest
        long_id = pytest.mark.parametrize("text", [""], ids=["x" * 2**20])
        @long_id
        def test_fails(text): assert False
        @long_id
        def test_skips(text): pytest.skip("no kubectl")
        @long_id
        def test_dials(text): assert socket.socket().connect_ex(("203.0.113.99", 80))
        """,
        env={"PYTEST_ADDOPTS": "-q --tb=no -rN"},
    )
    names = [f"test_it.py::test_{name}[{'x' * 2**20}]" for name in ("fails", "skips", "dials")]
    assert run.status == 1
    assert [run.outcomes.get(name) for name in names] == ["failed", "skipped", "passed"]
    assert [finding["owner"] == names[2] for finding in run.findings] == [True]
    assert len(run.stderr) < 5000
    assert (project.root / "flake_register.yaml").stat().st_size < 5000
    assert_reports_agree(project, run)
