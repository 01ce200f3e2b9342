"""What gate tells GitHub Actions, and the example workflow."""

import subprocess

import pytest
import yaml
from harness import REPOSITORY, as_user
from jail.toolchains.workstation import real_tool

WORKFLOW = REPOSITORY / "examples/github-workflow.yml"
HOSTILE = "100%0A\r\n::set-output name=x::y\n##[error]z <img src=x> [a](b) \x1b[2J"


@as_user
def test_annotations_and_the_step_summary_escape_hostile_text(project):
    source = f"import pytest\ndef test_fails(): pytest.fail({HOSTILE!r})\ndef test_skips(): pytest.skip({'<img src=x> [a](b) ' + HOSTILE!r})"
    project.write("a,b/test_it.py", source)
    summary = project.write(project.outside / "summary.md", "earlier\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": summary, "GITHUB_WORKSPACE": project.root}
    run = project.gate("run", "--", "pytest", env=env)
    error, warning = (line for line in run.stderr.splitlines() if line.lstrip().startswith("::"))
    assert error.startswith(
        "::error file=a%2Cb/test_it.py,title=gate%3A failed::a,b/test_it.py::test_fails%0A"
    )
    assert warning.startswith("::warning file=a%2Cb/test_it.py,title=gate%3A skipped::")
    assert "100%250A" in error
    assert "\x1b" not in error + warning
    text = summary.read_text()
    assert text.startswith("earlier\n## gate: failed\n")
    assert r"&lt;img src=x&gt; \[a\](b)" in text
    assert not [line for line in text.splitlines() if "<img" in line and not line.startswith(" " * 6)]


@pytest.mark.lab
def test_the_example_workflow_passes_actionlint():
    done = subprocess.run([real_tool("bin/actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@as_user
@pytest.mark.parametrize("isolation", ["namespaces", "tracer"])
def test_a_test_reporter_may_append_to_the_step_summary(project, isolation):
    summary = project.write(project.outside / "summary.md")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": summary}
    project.shell('echo mine >>"$GITHUB_STEP_SUMMARY"', "--isolation", isolation, env=env)
    assert summary.read_text().startswith("mine\n## gate: ")


@as_user
def test_the_gate_steps_of_the_example_workflow_make_a_passed_run(clone, project):
    tests = "import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_each(n): assert n < 9"
    settings = 'command = ["pytest"]\nsetup = ["true"]'
    clone.commit({"gate.toml": settings, "test_it.py": tests, ".gitignore": "__pycache__"})
    jobs = yaml.safe_load(WORKFLOW.read_text())["jobs"]
    artifacts = {}

    def play(job, machine, shard=""):
        """Returns the last command's status. The artifact actions are stood in for, as their source has them."""
        temp = project.outside / machine
        for step in jobs[job]["steps"]:
            options = step.get("with", {})
            path = options.get("path", "").replace("${{ runner.temp }}", str(temp))
            path = path.replace("${{ matrix.shard }}", shard)
            if step.get("run", "").startswith("gate "):
                done = project.run("sh", "-c", step["run"], env={"RUNNER_TEMP": temp, "SHARD": shard})
            elif "upload-artifact" in step.get("uses", "") and shard:
                clone.sh(f"find {path} -name '.*' -delete")
                artifacts[f"shard-{shard}"] = path
            elif "download-artifact" in step.get("uses", ""):
                is_flat = options.get("merge-multiple") or len(artifacts) == 1
                for name, source in artifacts.items():
                    target = path if is_flat else f"{path}/{name}"
                    clone.sh(f"mkdir -p {target}; cp -R {source}/. {target}")
        return done.status

    first, *others = map(str, jobs["test"]["strategy"]["matrix"]["shard"])
    assert (play("test", first, first), play("merge", "early")) == (0, 3)
    assert [play("test", shard, shard) for shard in others] == [0, 0]
    assert play("merge", "last") == 0
    clone.sh(f"gate attest ci {project.outside}/last/merged")
    assert clone.stages()["ci"]["status"] == "passed"
