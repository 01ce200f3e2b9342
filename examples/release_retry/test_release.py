"""The controller against a fake GitHub that flaps, fails and lets another merge in first.

gate explore --seeds 200
git apply planted_bug.patch && gate explore --seeds 200
"""

import pytest
from antithesis.assertions import always, sometimes
from controller import release

from hermetic_gate.testing import Reply

MOST_CALLS = 120


class GitHub:
    """One pull request. Its build is really green when it has no defects, and a fix removes one."""

    def __init__(self, defects, faults):
        self.defects, self.fixes, self.state = defects, 0, "open"
        self._faults = faults
        self._has_rival = faults.choose("main", ["quiet", "competing merge"]) != "quiet"
        self._flaps = None  # not known until the build has run

    def checks(self, arguments, stdin):
        if self._flaps is None and not self.defects:
            self._flaps = self._faults.choose("checks", ["steady", "flap"], rate=0.3) == "flap"
        return Reply("fail", status=1) if self.defects or self._flaps else "pass"

    def rerun(self, arguments, stdin):
        self._flaps = False
        return ""

    def fix(self, arguments, stdin):
        self.fixes += 1
        always(self.fixes <= 2, "at most two fixes are tried")
        self.defects, self._flaps = max(self.defects - 1, 0), None
        return ""

    def merge(self, arguments, stdin):
        if self._has_rival:
            return Reply(status=1, stderr="Base branch was modified")
        always(not self.defects, "a red build is never merged", {"defects": self.defects})
        self.state = "merged"
        return ""

    def update_branch(self, arguments, stdin):
        """The rival's change and this one are each green alone, and red together."""
        self._has_rival, self._flaps = False, None
        self.defects += 1
        return ""

    def close(self, arguments, stdin):
        always(self.defects > 0, "a build that would have merged is never closed")
        self.state = "closed"
        return ""


@pytest.mark.parametrize("defects", [0, 2, 3])
def test_release(defects, gate_fake, gate_faults):
    github = GitHub(defects, gate_faults)
    rules = {
        "pr checks": github.checks,
        "pr merge": github.merge,
        "pr update-branch": github.update_branch,
        "pr close": github.close,
        "run rerun": github.rerun,
        "workflow run fix.yml": github.fix,
    }
    gh = gate_fake("gh", rules, faults={"5xx": Reply(status=1, stderr="HTTP 502: Bad Gateway")}, rate=0.15)

    ending = release("7")

    always(ending != "gave up" and len(gh.calls) <= MOST_CALLS, "the controller comes to an end")
    sometimes(ending == "merged", "a release is merged")
    assert ending == github.state
