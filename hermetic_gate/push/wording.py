"""Why a run is no proof, in words, with the way to one."""

import shlex
from collections.abc import Sequence
from typing import assert_never

from hermetic_gate.model.masking import mask_arguments
from hermetic_gate.push import rules

_FROM_A_COPY = "`gate run --commit HEAD` tests a fresh copy"
_NARROWED = {
    "option": "{} left tests out because of an earlier run; take it out of the project's options, or clear its cache",
    "changes": "{} ran only the tests that recent changes bear on; take it out of the project's options",
    "cache": f"tests were left out, and the cache {{}} may be why; {_FROM_A_COPY}",
    "plugin": f"the plugin {{}} left tests out; {_FROM_A_COPY}",
    "stamp": f"make may have skipped tests, because an earlier run left {{}}; {_FROM_A_COPY}",
    "file": "{} can choose tests, and is not in the commit; commit the project's own pytest settings",
    "variable": "the caller's variable {} chose the tests; unset it, or set it in the `env` setting",
}
_NOT_FRESH = {
    "unwatched": "{} is outside a sparse checkout, or assumed unchanged",
    "mode": "{} has another mode than in the commit",
    "content": "a checkout writes other bytes to {}, such as other line endings",
    "empty-folder": "the empty folder {} is in no commit",
    "stale-bytecode": "Python would take {} for a source that has changed since",
    "ignored-locally": "{} is ignored only on this machine",
    "unlisted": "{} is ignored, and not listed in `ignored`",
}


def explain(reason: rules.NoProofReason) -> str:
    match reason:
        case rules.OtherCommand() | rules.AddedArguments():
            return "`command` is not as configured"
        case rules.InSubfolder():
            return "it ran in a subfolder"
        case rules.OtherSetting():
            return f"`{reason.name}` is not as configured"
        case rules.PersonalSetting():
            return (
                f"{reason.file} sets `{reason.name}`, which the hook ignores; `gate run --as-hook` does too"
            )
        case rules.ReadWorkTree():
            what = (
                f"{reason.path} differs from the commit, and a test or your editor read it during the run"
                if reason.path
                else "the work tree differs from the commit, and gate cannot see here whether the tests read it"
            )
            return f"{what}; without namespaces it cannot be hidden, so check the commit out, with no changes"
        case rules.Steered():
            return (
                f"{reason.variable} has `{spell_words(reason.words)}`, which can change what is tested; "
                "take it out, or set the variable in the `env` setting"
            )
        case rules.Narrowed():
            return _NARROWED.get(reason.kind, "pytest could not tell what chose its tests ({})").format(
                reason.name
            )
        case rules.ForeignImport():
            return (
                f"{reason.importer} leads to {reason.path}, in another work tree; "
                "give this work tree an environment of its own"
            )
        case rules.Dirty():
            what = "the register" if reason.is_only_the_register else "the work tree"
            return f"{what} has changes that are not committed"
        case rules.ChangedDuringRun():
            return "the work tree changed during the run"
        case rules.NotFresh(how="uncommitted"):
            return f"{reason.path} is not committed"
        case rules.NotFresh():
            return f"{_NOT_FRESH[reason.how].format(reason.path)}; {_FROM_A_COPY}"
        case rules.NotCompared():
            cause = f": {reason.error}" if reason.error else ""
            return f"the work tree was not compared with its commit{cause}"
        case rules.NotPassed():
            return f"the run is {reason.verdict}"
        case rules.NotStored():
            return f"it cannot be stored: {reason.error}"
        case _:
            assert_never(reason)


def spell_words(words: Sequence[str]) -> str:
    return shlex.join(mask_arguments(words))
