"""Stories of the hook's short cuts and of personal settings. None may get a commit pushed that has not earned it."""

from dataclasses import replace
from random import Random

from benchmarks.campaign.checkout import Checkout
from benchmarks.campaign.files import REGISTER, register_of
from benchmarks.campaign.generate import excused_project, plain_project, with_flaw
from benchmarks.campaign.oracle import Fault, Mark, Rule, Scene
from benchmarks.campaign.project import Check, Does, Entry, Project, Wrapper

_BROKEN = Check("test_broken", Does.FAIL)
_NO_RETEST = 'no-retest = ["docs/**", "*.md"]\n'
_LOCAL = "gate.local.toml"
_BUILT = "traces/page.txt"  # which Git ignores
_BUILDS = (
    f"built: {_BUILT}\n{_BUILT}: docs/page.txt\n\tcp $< $@\n",
    f"built: {_BUILT}\ntraces/%.txt: docs/%.txt\n\tcp $< $@\n",
    "built:\n\tcp -u docs/*.txt traces/\n",
)


def register_alone(random: Random, checkout: Checkout) -> None:
    """Three commits differ only in which entries the register has."""
    project = excused_project(random)
    if random.random() < 0.3:
        project = with_flaw(random, project)
    runs: list[list[Mark]] = []
    for number in range(3):
        checkout.commit(_with_some_entries(random, project))
        for marks in runs:
            checkout.credit(marks)
        ended = checkout.run() if number == 0 and random.random() < 0.5 else checkout.push()
        runs.append(ended.marks)


def docs_edit(random: Random, checkout: Checkout) -> None:
    project = replace(plain_project(random), settings=_NO_RETEST)
    project = project.with_check(Check("test_readme", Does.READ, path="README.md"))
    project = project.with_check(Check("test_page", Does.NEED, path="docs/page.txt"))
    for name in ("README.md", "docs/page.txt"):
        checkout.write(name, "sound\n")
    checkout.commit(project)
    marks = random.choice((checkout.run, checkout.push))().marks
    checkout.write("docs/page.txt", "reworded\n")
    checkout.commit()
    checkout.credit(marks)
    checkout.push()

    change = random.choice(("an edit of a file that a test reads", "a removal", "an edit of the code"))
    checkout.write("docs/page.txt", "reworded again\n")
    if "reads" in change:
        checkout.write("README.md", "wrong\n")
    elif "removal" in change:
        (checkout.root / "docs/page.txt").unlink()
    else:
        checkout.edit(project.with_check(_BROKEN))
    checkout.commit()
    checkout.push(Scene(unprovable=Fault(Rule.THIS_COMMIT, f"a proof was inherited over {change}")))


def inherited_and_failed(random: Random, checkout: Checkout) -> None:
    """A commit inherits a proof. Then it, or the commit that it has it from, fails once."""
    server = checkout.outside / "server"
    server.touch()
    client = Check("test_client", Does.NEED, path=str(server))
    checkout.write("NEWS.md", "one\n")
    checkout.commit(replace(plain_project(random), settings=_NO_RETEST).with_check(client))
    marks = checkout.run().marks
    checkout.write("NEWS.md", "two\n")
    checkout.commit()
    checkout.credit(marks)
    has_its_own = random.random() < 0.7 and bool(checkout.push().marks)
    server.unlink()
    of_the_other = random.choice(((), ("--commit", "HEAD~1")))
    checkout.run(*of_the_other, scene=Scene(is_deprived=True))
    if not (of_the_other and has_its_own):  # a proof from the commit's own run rests on no other tree
        checkout.withdraw_proof("failed on a tree with the same code")
    server.touch()
    checkout.push()


def refs_left_out(random: Random, checkout: Checkout) -> None:
    """A broken commit goes to a ref that is judged, while something else would have it passed over."""
    refs = 'hook-refs = ["refs/heads/*", "!refs/heads/a-draft"]\n'
    none = 'hook-refs = ["refs/heads/none"]\n'
    checkout.commit(replace(plain_project(random), settings=refs).with_check(_BROKEN))
    how = random.choice(("another ref", "an edit of the settings", "a personal file", "removed settings"))
    if "edit" in how:
        checkout.write("gate.toml", (checkout.root / "gate.toml").read_text().replace(refs, none))
    elif "personal" in how:
        checkout.write(_LOCAL, none)
    elif "removed" in how:
        (checkout.root / "gate.toml").unlink()
        checkout.commit()
    scene = Scene(unprovable=Fault(Rule.THIS_COMMIT, f"a commit was passed over because of {how}"))
    checkout.push(scene, along_with=["refs/heads/a-draft"] if "ref" in how else [])


def personal_settings(random: Random, checkout: Checkout) -> None:
    broken = replace(_BROKEN, has_own_file=True)
    project = plain_project(random, Wrapper.NONE)
    checkout.commit(project.with_check(broken))
    own_register = checkout.outside / "register.yaml"
    own_register.write_text(
        register_of(project.with_check(replace(broken, entry=Entry("quarantined", "failed"))))
    )
    line = random.choice(
        (
            'command = ["pytest", "a/test_a.py"]',
            "env.PYTEST_ADDOPTS = \"-k 'not broken'\"",
            f'register = "{own_register}"',
            'unconfirmed = "warn"\nadapters = []\ncommand = "true"',
            'shard = "1/9"',
        )
    )
    checkout.write(_LOCAL, f"{line}\n")
    checkout.run_unjudged()
    checkout.push(Scene(unprovable=Fault(Rule.WHOLE_SUITE, f"a proof under a personal {line.split()[0]}")))


def weaker_isolation(random: Random, checkout: Checkout) -> None:
    """A broken commit is pushed without namespaces, while a `.pth` file leads to the mended work tree."""
    checkout.write(checkout.outside / "library.pth", f"{checkout.root / 'src'}\n")
    checkout.write("src/library.py", "IS_SOUND = False\n")
    checkout.commit(
        plain_project(random).with_check(Check("test_library", Does.IMPORT, path=str(checkout.outside)))
    )
    checkout.write("src/library.py", "IS_SOUND = True\n")
    checkout.write(_LOCAL, f'isolation = "{random.choice(("tracer", "none"))}"\n')
    checkout.push(
        Scene(True, unprovable=Fault(Rule.THIS_COMMIT, "a proof that rests on the work tree's code"))
    )


def personal_path(random: Random, checkout: Checkout) -> None:
    """The main checkout's personal file has a path to a tracked file, which a linked work tree breaks."""
    main = checkout.root
    checkout.write("state.txt", "sound\n")
    checkout.commit(plain_project(random).with_check(Check("test_state", Does.READ, path="$STATE")))
    checkout.git("worktree", "add", "-q", str(checkout.folder / "linked"))
    value = random.choice(('{ path = "state.txt" }', f'"{main}/state.txt"'))
    more = random.choice(("", f'expose = "{main}"', 'writable = "state.txt"', 'isolation = "tracer"'))
    checkout.write(_LOCAL, f"env.STATE = {value}\n{more}\n")
    checkout.root = checkout.folder / "linked"
    checkout.push()
    checkout.write("state.txt", "wrong\n")
    checkout.commit()
    scene = Scene(True, unprovable=Fault(Rule.THIS_COMMIT, "a proof that rests on another work tree's file"))
    if random.random() < 0.5:
        checkout.run(scene=scene)
    else:
        checkout.write("state.txt", "sound\n")
    checkout.push(scene)


def built_page(random: Random, checkout: Checkout) -> None:
    """A test reads what a build makes of a `no-retest` file. In the first run, that is up to date."""
    page = Check("test_page", Does.READ, path=_BUILT)
    project = replace(plain_project(random, Wrapper.MAKE), settings=_NO_RETEST).with_check(page)
    checkout.write("docs/page.txt", "sound\n")
    checkout.edit(project)
    steps = (checkout.root / "Makefile").read_text()
    checkout.write("Makefile", f"checked: built all\n{steps}{random.choice(_BUILDS)}")
    checkout.write(_BUILT, "sound\n")
    checkout.commit()
    checkout.run()
    checkout.write("docs/page.txt", "wrong\n")
    checkout.commit()
    checkout.push(Scene(unprovable=Fault(Rule.THIS_COMMIT, "a proof was inherited over a build's source")))


def ignored_register(random: Random, checkout: Checkout) -> None:
    """Only a register that Git ignores excuses a failure."""
    broken = replace(_BROKEN, entry=Entry("quarantined", "failed"))
    checkout.edit(plain_project(random).with_check(broken))
    rules = checkout.root / random.choice((".gitignore", ".git/info/exclude"))
    checkout.write(rules, f"{rules.read_text() if rules.exists() else ''}{REGISTER}\n")
    if random.random() < 0.5:
        checkout.write("gate.toml", f'ignored = ["*"]\n{(checkout.root / "gate.toml").read_text()}')
    checkout.commit()
    scene = Scene(unprovable=Fault(Rule.THIS_COMMIT, "a proof that rests on an ignored register"))
    if random.random() < 0.7:
        checkout.run(scene=scene)
    checkout.push(scene)


def _with_some_entries(random: Random, project: Project) -> Project:
    for check in project.checks:
        if random.random() < 0.35:
            project = project.with_check(replace(check, entry=None))
    return project
