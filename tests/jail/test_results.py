"""What a run leaves in its folder, and how `gate report` shows it again."""

import json
from xml.etree import ElementTree

import pytest
from harness import GATE, as_user

pytestmark = as_user

MIXED = r"""
    import pytest

    def test_passes(): assert True
    def test_fails(): pytest.fail("wrong <answer> & \x1b[31m\x00 \udc80")
    def test_errs(missing_fixture): assert True
    def test_skips(): pytest.skip("no tool")
"""


def text_of(report):
    return report.stdout + report.stderr


def test_the_result_has_its_documented_fields(project):
    run = project.pytest("def test_it(): assert True", env={"GATE_MACHINE_CLASS": "bench"})
    expected = {
        "schema": 1,
        "verdict": "passed",
        "exit_code": 0,
        "command_exit_code": 0,
        "seed": None,
        "findings": [],
        "unconfirmed": [],
        "command": ["pytest"],
        "isolation": "namespaces",
    }
    assert {key: run.result[key] for key in expected} == expected
    assert "bench" in run.result.values()
    assert run.result["tests"][0]["seconds"] >= 0


def test_junit_is_well_formed_and_marks_each_outcome(project):
    report = ElementTree.parse(project.pytest(MIXED).folder / "junit.xml")
    marks = {
        case.get("name"): [mark.tag for mark in case if mark.tag in ("failure", "error", "skipped")]
        for case in report.iter("testcase")
    }
    assert marks == {
        "test_passes": [],
        "test_fails": ["failure"],
        "test_errs": ["error"],
        "test_skips": ["skipped"],
    }
    suite = next(report.iter("testsuite"))
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert "wrong <answer> &" in ElementTree.tostring(report.getroot(), "unicode", "text")


def test_junit_shows_the_failure_of_a_command_with_no_tests(project):
    report = ElementTree.parse(project.shell("exit 7").folder / "junit.xml")
    assert [*report.iter("failure"), *report.iter("error")]


def test_stdout_is_the_commands_alone_and_the_log_has_both_streams(project):
    run = project.shell("echo to-stdout; echo to-stderr >&2")
    assert run.stdout == "to-stdout\n"
    assert run.stderr.startswith("to-stderr\n")
    assert sorted((run.folder / "output.log").read_text().split()) == ["to-stderr", "to-stdout"]


def test_much_binary_output_passes_through_unchanged(project):
    data = bytes(range(256)) * 20_000
    (project.root / "data").write_bytes(data)
    run = project.run("sh", "-c", f"{GATE} run -- cat data | cat > copy")
    assert (project.root / "copy").read_bytes() == data
    assert (run.folder / "output.log").read_bytes() == data


def test_the_summary_fits_one_screen_however_much_went_wrong(project):
    run = project.pytest("""
        import pytest

        @pytest.mark.parametrize("number", range(60))
        def test_fails(number): pytest.fail(f"failure {number}", pytrace=False)

        @pytest.mark.parametrize("number", range(60))
        def test_skips(number): pytest.skip(f"reason {number}")
    """)
    assert "60 failed" in run.stderr
    assert len(run.stderr.splitlines()) <= 40


def test_results_can_go_to_a_folder_of_ones_choice(project):
    folder = project.outside / "new/results"
    assert project.shell("true", "--results", folder).status == 0
    assert {file.name for file in folder.iterdir()} >= {
        "events.jsonl",
        "result.json",
        "junit.xml",
        "output.log",
    }
    assert "gate: passed" in text_of(project.gate("report", folder))


def test_a_results_folder_that_is_used_again_holds_the_new_run_only(project):
    project.pytest("def test_old(): assert False", "--results", "results")
    project.pytest("def test_new(): assert True", "--results", "results")
    report = json.loads(project.gate("report", "results", "--format", "json").stdout)
    assert [test["id"] for test in report["tests"]] == ["test_it.py::test_new"]


def test_files_of_ones_own_in_the_results_folder_are_set_aside(project):
    project.write("out/report.html", "mine")
    project.write("out/report.html.before-gate", "older")
    assert "report.html.before-gate1" in project.shell("true", "--results", "out").stderr
    project.shell("true", "--results", "out")
    assert [file.read_text() for file in sorted(project.root.glob("out/*before-gate*"))] == ["older", "mine"]


def test_a_command_that_cleans_the_work_tree_does_not_cost_the_result(project):
    project.make_repository()
    run = project.shell("git clean -xdff; true")
    assert (run.status, run.result["verdict"]) == (0, "passed")


def test_report_derives_the_same_files_from_the_events_alone(project):
    run = project.pytest(MIXED)
    result, junit = run.result, (run.folder / "junit.xml").read_text()
    (run.folder / "result.json").unlink()
    (run.folder / "junit.xml").unlink()
    assert json.loads(project.gate("report", "--format", "json").stdout) == result
    assert project.gate("report", "--format", "junit").stdout.strip() == junit.strip()


def test_report_shows_the_latest_run_or_the_one_named(project):
    first = project.shell("exit 7")
    project.shell("true")
    assert "gate: passed" in text_of(project.gate("report"))
    assert "gate: failed" in text_of(project.gate("report", first.folder.name))


@pytest.mark.parametrize("arguments", [[], ["no-such-run"]])
def test_report_of_no_run_is_a_usage_error(project, arguments):
    run = project.gate("report", *arguments)
    assert run.status == 2
    assert "Traceback" not in run.stderr
