"""A proof is of this commit and of its whole suite, and any failure withdraws it."""

import signal

import pytest
from harness import PYTHON, as_user, need
from push.clones import Clone, judged

pytestmark = as_user

PYTEST = {"gate.toml": 'command = ["pytest"]\n', ".gitignore": "__pycache__\n"}
GOOD, BAD = "def test_it(): assert True\n", "def test_it(): assert 1 == 0\n"
TWO_FOLDERS = {"tests/unit/test_unit.py": GOOD, "tests/slow/test_slow.py": BAD}


@pytest.fixture
def clone(project):
    clone = Clone(project)
    clone.sh("gate hook install")
    return clone


def assert_passed_without_proof(run, because):
    assert (run.status, run.result["proof"]) == (0, False)
    assert because in run.stderr.partition("no proof for a push")[2]


def assert_blocked(clone, status=1, **options):
    push = clone.push(**options)
    assert f"with exit status {status}." in push.stderr
    assert clone.pushed() == []
    return push


@pytest.mark.parametrize(("option", "more"), [("--lf", ""), ("--sw", ""), ("--lf", "-n 2")])
def test_a_selection_from_pytests_cache_is_no_proof(clone, project, option, more):
    ini = {"pytest.ini": f"[pytest]\naddopts = {option} {more}\ncache_dir = kept/cache\n"}
    clone.commit(PYTEST | ini | {"test_a.py": GOOD, "test_b.py": BAD, ".gitignore": "__pycache__\nkept\n"})
    assert project.gate("run").status == 1
    clone.commit({"test_a.py": BAD, "test_b.py": GOOD})
    assert_passed_without_proof(project.gate("run"), option)
    assert assert_blocked(clone).outcomes["test_a.py::test_it"] == "failed"


def test_options_that_left_nothing_out_and_the_trees_own_selection_keep_the_proof(clone, project):
    ini = {"pytest.ini": "[pytest]\naddopts = --lf --ff -k 'not slow'\n"}
    conftest = (
        "def pytest_collection_modifyitems(items): items[:] = [i for i in items if i.name != 'test_no']"
    )
    clone.commit(PYTEST | ini | TWO_FOLDERS | {"conftest.py": conftest, "test_no.py": "def test_no(): 1 / 0"})
    assert [project.gate("run").result["proof"] for _ in range(2)] == [True, True]


def test_a_conftest_that_selects_from_the_cache_is_no_proof(clone, project):
    conftest = """
        def pytest_collection_modifyitems(config, items):
            if config.cache.get("mine/seen", False):
                del items[1:]
            config.cache.set("mine/seen", True)
    """
    clone.commit(PYTEST | {"conftest.py": conftest, "test_a.py": GOOD, "test_b.py": BAD})
    assert project.gate("run").status == 1
    assert_passed_without_proof(project.gate("run"), ".pytest_cache")
    assert_blocked(clone)


def test_the_hook_drops_the_words_that_select_and_keeps_the_harmless_ones(clone, project):
    warns = "import warnings\ndef test_it(): warnings.warn('old', DeprecationWarning)"
    clone.commit(PYTEST | TWO_FOLDERS | {"tests/test_warns.py": warns})
    assert_passed_without_proof(project.gate("run", env={"PYTEST_ADDOPTS": "tests/unit"}), "`tests/unit`")
    push = assert_blocked(clone, env={"PYTEST_ADDOPTS": "tests/unit -W error::DeprecationWarning"})
    assert "without `tests/unit` of PYTEST_ADDOPTS" in push.stderr
    assert sorted(push.outcomes.values()) == ["failed", "failed", "passed"]


def test_a_harmless_word_and_the_trees_own_variables_keep_the_proof(clone, project):
    settings = PYTEST["gate.toml"] + 'env = { GOFLAGS = "-tags=mine" }'
    clone.commit(PYTEST | {"gate.toml": settings, "test_it.py": GOOD})
    env = {"PYTEST_ADDOPTS": "-W error::DeprecationWarning", "GOFLAGS": "-run=Overridden"}
    assert project.gate("run", env=env).result["proof"]
    assert "already proved" in clone.push(env=env).stderr


def test_goflags_that_select_are_no_proof(clone, project):
    need("go")
    tests = (
        'package it\nimport "testing"\nfunc TestOk(t *testing.T) {}\nfunc TestBad(t *testing.T) { t.Fail() }'
    )
    settings = 'command = "go test -json -count=1 -vet=off ./..."\nwritable = ["../outside"]'
    clone.commit({"gate.toml": settings, "go.mod": "module it\n", "it_test.go": tests})
    env = {"GOFLAGS": "-run=TestOk", "GOCACHE": project.outside / "cache"}
    assert_passed_without_proof(project.gate("run", env=env), "GOFLAGS")
    assert_blocked(clone, env=env)


def test_a_callers_variable_that_the_makefile_hands_to_pytest_is_no_proof(clone, project):
    need("make")
    files = {"gate.toml": 'command = "make"', "Makefile": "TESTS ?= tests\nall:\n\tpytest $(TESTS)\n"}
    clone.commit(PYTEST | TWO_FOLDERS | files)
    assert_passed_without_proof(project.gate("run", env={"TESTS": "tests/unit"}), "variable TESTS")
    assert "TESTS chose the tests" in assert_blocked(clone, env={"TESTS": "tests/unit"}).stderr
    clone.commit({"tests/slow/test_slow.py": GOOD})
    assert project.gate("run", env={"BY_CHANCE": "tests"}).result["proof"]


def test_pytest_settings_that_are_not_in_the_commit_are_no_proof(clone, project):
    clone.commit(PYTEST | TWO_FOLDERS | {".gitignore": "__pycache__\nconftest.py\n"})
    conftest = project.write("tests/conftest.py", "collect_ignore = ['slow']")
    assert_passed_without_proof(project.gate("run"), "tests/conftest.py")
    assert_blocked(clone)

    conftest.unlink()
    above = project.write(project.root.parent / "pytest.ini", "[pytest]\naddopts = -k 'not slow'\n")
    project.write("test_more.py", GOOD)
    clone.commit({"gate.toml": f'command = "pytest"\nexpose = ["{above}"]'})
    assert_passed_without_proof(project.gate("run"), str(above))
    assert str(above) in assert_blocked(clone, status=3).stderr


@pytest.mark.parametrize(
    "script",
    [
        "FAIL='touch shot.png' gate run || git clean -fq",
        "FAIL='echo bad >state' gate run || git checkout -q state",
        "FAIL=: PYTEST_ADDOPTS='-k one' gate run",
        "FAIL=: PYTEST_ADDOPTS=-q GATE_MACHINE_CLASS=other gate run",
        "FAIL=: gate run --commit HEAD",
    ],
)
def test_any_failure_on_the_tree_withdraws_its_proof(clone, project, script):
    clone.commit({"check.sh": 'echo judged it; [ -z "$FAIL" ] || { eval "$FAIL"; exit 1; }'})
    assert project.gate("run").result["proof"]
    assert "gate: failed" in project.run("sh", "-c", script).stderr
    assert (judged(clone.push()), clone.pushed()) == (["it"], ["main"])


@pytest.mark.parametrize(
    ("fails", "number", "is_kept"),
    [("1", signal.SIGINT, False), ("1", signal.SIGKILL, False), ("", signal.SIGINT, True)],
)
def test_a_failure_withdraws_the_proof_however_the_run_ends(clone, project, fails, number, is_kept):
    tests = """
        import os, time
        def test_first(): assert not os.environ.get("FAILS")
        def test_second(capsys):
            with capsys.disabled(): print("waiting", flush=True)
            time.sleep(int(os.environ.get("WAITS", 0)))
    """
    clone.commit(PYTEST | {"test_it.py": tests})
    assert project.gate("run").result["proof"]
    process = project.start_gate("run", env={"FAILS": fails, "WAITS": 600})
    process.wait_for("waiting")
    process.send_signal(number)
    process.wait()
    assert ("already proved" in clone.push().stderr) == is_kept
    assert "already proved" in clone.push("main:again").stderr


def test_a_failure_of_other_files_or_settings_or_of_a_mutant_keeps_the_proof(clone, project):
    assert project.gate("run").result["proof"]
    patch = project.outside / "bad.patch"
    clone.sh(f"echo bad >state; git diff >{patch}; ! gate run; git checkout state; ! gate run -- false")
    assert judged(project.gate("mutate", patch)) == ["good", "bad"]
    assert "already proved" in clone.push().stderr


@pytest.mark.parametrize(
    ("script", "check", "because"),
    [
        ("mkdir -p data/empty", "ls data/empty", "empty folder data/empty"),
        ("mkdir empty", "rmdir empty", "empty folder empty"),
        ("git config core.fileMode false; chmod +x state", "[ -x state ]", "state has another mode"),
        (
            "git config core.autocrlf input; printf 'good\\r\\n' >state; git add state",
            "[ $(wc -c <state) = 6 ]",
            "other bytes to state",
        ),
        (
            "git config filter.low.clean 'tr A-Z a-z'; echo state filter=low >.git/info/attributes;"
            "echo GOOD >state; git add state",
            "grep GOOD state",
            "other bytes to state",
        ),
        (
            "git init -q ../outside/lib; git -C ../outside/lib commit -q --allow-empty -m Start;"
            "git -c protocol.file.allow=always submodule -q add $PWD/../outside/lib; git commit -qm Add;"
            "mkdir lib/empty",
            "ls lib/empty",
            "empty folder lib/empty",
        ),
    ],
    ids=["empty", "emptied", "mode", "line-endings", "filter", "submodule"],
)
def test_a_clean_tree_that_is_not_what_a_checkout_writes_is_no_proof(clone, project, script, check, because):
    clone.commit({"check.sh": check})
    assert clone.sh(f"{script}; git status --porcelain") == ""
    assert_passed_without_proof(project.gate("run"), because)
    assert_blocked(clone)


def test_caches_ignored_folders_and_faithful_conversions_do_not_cost_the_proof(clone, project):
    clone.commit(
        {".gitignore": "__pycache__\nbuild/\n", ".gitattributes": "*.bat eol=crlf\n", "a.bat": "a\n"}
    )
    clone.sh(
        """
        rm a.bat; git checkout a.bat; mkdir -p __pycache__ build/empty .benchmarks .idea env/include
        touch __pycache__/old.pyc .idea/workspace.xml env/pyvenv.cfg; printf '.idea\\nenv' >.git/info/exclude
        """
    )
    assert project.gate("run").result["proof"]


SOURCE = "STATE = '{}'"
IMPORTS = """
    import subprocess, sys
    def test_here():
        import product
        assert product.STATE == "good"
    def test_in_a_child():
        subprocess.run([sys.executable, "-c", "import product; assert product.STATE == 'good'"], check=True)
"""
FINDER = """
    import importlib.util, sys
    class Finder:
        def find_spec(name, *rest):
            if name == "product":
                return importlib.util.spec_from_file_location(name, '{}' + ".py")
    sys.meta_path.append(Finder)
"""


def install_editable(project, checkout, by_finder=False):
    """An environment in the checkout that has the suite's own pytest. Returns what activates it."""
    project.check(PYTHON, "-m", "venv", "--without-pip", checkout / ".venv")
    (site,) = checkout.glob(".venv/lib/*/site-packages")
    project.write(site / "tools.pth", pytest.__path__[0].removesuffix("/pytest"))
    if by_finder:
        project.write(site / "__editable___product_finder.py", FINDER.format(checkout / "src/product"))
    line = "import __editable___product_finder" if by_finder else f"{checkout}/src"
    project.write(site / "product.pth", f"{line}\n")
    return {"PATH": f"{checkout}/.venv/bin:{project.env['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": None}


def commit_product(clone, settings="", files=None):
    settings = 'command = "python -m pytest"\nenv = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1 }\n' + settings
    product = {"src/product.py": SOURCE.format("good"), "test_it.py": IMPORTS, "pytest.ini": ""}
    clone.commit(
        {"gate.toml": settings, ".gitignore": "__pycache__\n.venv\ntrees\n"} | product | (files or {})
    )


@pytest.mark.parametrize(("place", "by_finder"), [("../outside/linked", False), ("trees/nested", True)])
def test_a_push_from_a_linked_work_tree_imports_the_commits_code(clone, project, place, by_finder):
    commit_product(clone)
    there = {"cwd": place, "env": install_editable(project, project.root, by_finder)}
    clone.sh(f"git worktree add -qb broken {place}")
    clone.sh(f'echo "{SOURCE.format("broken")}" >src/product.py; git commit -qam Break', cwd=place)
    assert_passed_without_proof(project.gate("run", **there), f"{project.root}/src/product.py")
    push = clone.push("broken", **there)
    assert (list(push.outcomes.values()), clone.pushed()) == (["failed", "failed"], [])

    project.write("src/product.py", SOURCE.format("edited"))
    assert (clone.push("main", **there).status, clone.pushed()) == (0, ["main"])


def test_an_install_from_another_work_tree_costs_the_proof_of_any_runner(clone, project):
    commit_product(clone, files={"gate.toml": """command = ["python", "-c", "import product"]"""})
    env = install_editable(project, project.root)
    clone.sh("git worktree add -qb other ../outside/linked")
    assert_passed_without_proof(project.gate("run", cwd="../outside/linked", env=env), "product.pth")
    assert project.gate("run", env=env).result["proof"]


@pytest.mark.parametrize(("isolation", "by_finder"), [("none", True), ("tracer", False)])
def test_without_namespaces_the_commits_code_is_imported_too(clone, project, isolation, by_finder):
    settings = f'isolation = "{isolation}"\nunconfirmed = "warn"'
    commit_product(clone, settings, {"src/product.py": SOURCE.format("broken")})
    env = install_editable(project, project.root, by_finder)
    project.write("src/product.py", SOURCE.format("good"))
    assert list(assert_blocked(clone, env=env).outcomes.values()) == ["failed", "failed"]


def test_a_module_that_still_comes_from_another_work_tree_is_named_and_blocks(clone, project):
    test = f"import sys\nsys.path.append('{project.root}/src')\nimport product\n{GOOD}"
    settings = PYTEST["gate.toml"] + 'isolation = "none"\nunconfirmed = "warn"'
    clone.commit(PYTEST | {"gate.toml": settings, "test_it.py": test, "src/product.py": ""})
    assert f"product leads to {project.root}/src/product.py" in assert_blocked(clone, status=3).stderr


@pytest.mark.parametrize("folder", ["", "build/"])
def test_stamps_of_make_are_no_proof_and_the_hook_runs_the_tests(clone, project, folder):
    need("make")
    makefile = f"OUT = {folder}\nall: $(OUT)a.ok $(OUT)b.ok\n$(OUT)%.ok:\n\tpytest test_$*.py && touch $@\n"
    files = {
        "gate.toml": 'command = "make"',
        "Makefile": makefile,
        ".gitignore": "__pycache__\n*.ok\nbuild\n",
    }
    clone.commit(files | {"test_a.py": GOOD, "test_b.py": GOOD})
    for number in range(301):  # so it is an overlay
        project.write(f"build/{number}")
    assert project.gate("run").result["proof"]

    clone.commit({"test_a.py": BAD})
    (project.root / f"{folder}b.ok").unlink()
    assert_passed_without_proof(project.gate("run"), f"{folder}a.ok")
    idle = project.gate("run")
    assert (idle.status, [gap["cause"] for gap in idle.result["unconfirmed"]]) == (3, ["cached"])
    assert f"rm {folder}a.ok {folder}b.ok" in idle.stderr
    assert assert_blocked(clone).outcomes == {"test_a.py::test_it": "failed"}


def test_an_empty_revision_is_not_the_work_tree(clone, project):
    for flag in ("--commit", "--onto"):
        run = project.gate("run", flag, "")
        assert (run.status, judged(run)) == (2, [])


@pytest.mark.parametrize(
    ("change", "because"),
    [("git rm -q pkg/m.py", "pkg"), ("echo X=2 >pkg/m.py; touch -d @1700000000.5 pkg/m.py", "__pycache__")],
)
def test_bytecode_that_outlives_its_source_costs_the_proof(clone, project, change, because):
    clone.commit(PYTEST | {"pkg/m.py": "X=1\n", "test_it.py": "import pkg\n" + GOOD})
    clone.sh(
        "touch -d @1700000000.1 pkg/m.py; python -c 'import pkg.m'; touch -d @1700000000.2 pkg/__pycache__/*"
    )
    clone.sh(f"{change}; git commit -qam Change")
    assert_passed_without_proof(project.gate("run"), because)


def test_a_replaced_commit_is_tested_as_it_is_pushed(clone):
    clone.commit({"state": "bad\n"})
    clone.sh("git replace HEAD HEAD~")
    assert judged(assert_blocked(clone)) == ["bad"]


def test_a_program_on_path_from_another_work_tree_is_not_the_commits(project):
    clone = Clone(project, linked=True)
    clone.sh("gate hook install")
    project.write(clone.first / "bin/tool", "#!/bin/sh\n", executable=True)
    project.write("bin/tool", "#!/bin/sh\nexit 1\n", executable=True)
    clone.commit({"check.sh": "tool\n"})
    env = {"PATH": f"{clone.first}/bin:{project.env['PATH']}"}
    assert_passed_without_proof(project.gate("run", env=env), "PATH")
    assert_blocked(clone, env=env)


def test_an_ignored_tox_ini_and_a_callers_override_do_not_choose_the_tests(clone, project):
    clone.commit(
        TWO_FOLDERS | {"gate.toml": 'command = "pytest $ARGS"', ".gitignore": "__pycache__\ntox.ini\n"}
    )
    env = {"ARGS": "-o testpaths=tests/unit"}
    assert_passed_without_proof(project.gate("run", env=env), "ARGS")
    project.write("tox.ini", "[pytest]\ntestpaths = tests/unit\n")
    assert_blocked(clone, env=env)


def test_a_replay_that_fails_withdraws_the_proof(clone, project):
    clone.commit({"check.sh": 'echo judged; [ -z "$BAD" ]\n'})
    assert project.gate("run").result["proof"]
    assert project.gate("replay", "latest", env={"BAD": "1"}).status == 1
    assert "already proved" not in clone.push().stderr
