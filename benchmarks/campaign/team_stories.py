"""Stories of the hook's short cuts and of personal settings. None may get a commit pushed that has not earned it."""

from dataclasses import replace
from random import Random

from benchmarks.campaign.checkout import Checkout
from benchmarks.campaign.files import register_of
from benchmarks.campaign.generate import excused_project, plain_project, with_flaw
from benchmarks.campaign.oracle import Fault, Mark, Rule, Scene
from benchmarks.campaign.project import Check, Does, Entry, Project, Wrapper

_BROKEN = Check("test_broken", Does.FAIL)
_NO_RETEST = 'no-retest = ["docs/**", "*.md"]\n'
_LOCAL = "gate.local.toml"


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
    if random.random() < 0.7:
        checkout.push()
    server.unlink()
    checkout.run(*random.choice(((), ("--commit", "HEAD~1"))), scene=Scene(is_deprived=True))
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


def _with_some_entries(random: Random, project: Project) -> Project:
    for check in project.checks:
        if random.random() < 0.35:
            project = project.with_check(replace(check, entry=None))
    return project
