# What runs of gate have left unconfirmed. Commit this file; edit it by hand or with `gate register`.
version: 1
entries:
  - verification: test_a.py::test_flaky
    cause: flaky
    reason: failed once, then passed
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: b633e44ac0f4, outcome: flaky, seconds: 0.001, run: "20261225-074450-15a2", excerpt: "Failed: too early"}
  - verification: test_a.py::test_hangs
    cause: timed-out
    reason: "timed out after 0.5s: the test is sleeping"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: b633e44ac0f4, outcome: timed-out, seconds: 1.137, run: "20261225-074450-15a2", excerpt: "timed out after 0.5s: the test is sleeping"}
  - verification: test_a.py::test_skips
    cause: skipped
    reason: no hg
    disposition: not-applicable
    note: covered in CI
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: b633e44ac0f4, outcome: skipped, seconds: 0.000, run: "20261225-074450-15a2", excerpt: no hg}
