# What runs of gate have left unconfirmed. Commit this file; edit it by hand or with `gate register`.
version: 1
entries:
  - verification: a retry is needed
    cause: never-true
    reason: "this `sometimes` property was never true"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170101-1cdb", excerpt: "this `sometimes` property was never true"}
  - verification: example.test/it
    cause: cached
    reason: go test answered from its cache, so it did not run in this jail; pass -count=1
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170123-d462", excerpt: "go test answered from its cache, so it did not run in this jail; pass -count=1"}
  - verification: fault:unused:exit
    cause: never-fired
    reason: declared by test_faults.py::test_survives, and never fired there
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170101-1cdb", excerpt: "declared by test_faults.py::test_survives, and never fired there"}
  - verification: guarantee:files
    cause: guarantee-missing
    reason: the host's files and sockets were neither read-only nor hidden
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170115-3c8c", excerpt: the host's files and sockets were neither read-only nor hidden}
  - verification: guarantee:network
    cause: guarantee-missing
    reason: egress was not denied
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170115-3c8c", excerpt: egress was not denied}
  - verification: guarantee:processes
    cause: guarantee-missing
    reason: a process could outlive the run
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170115-3c8c", excerpt: a process could outlive the run}
  - verification: properties
    cause: no-catalog
    reason: "properties that were never hit cannot be listed without antithesis 0.4 or newer: AttributeError: module 'antithesis.catalog' has no attribute 'write'"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170118-fd1d", excerpt: "properties that were never hit cannot be listed without antithesis 0.4 or newer: AttributeError: module 'antithesis.catalog' has no attribute 'write'"}
  - verification: properties
    cause: overwritten
    reason: a process emptied the file that others had written to, so lines may be lost
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170118-fd1d", excerpt: "a process emptied the file that others had written to, so lines may be lost"}
  - verification: properties
    cause: unreadable
    reason: "1 of the property lines are torn or malformed; the first begins '{\"torn'"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170118-fd1d", excerpt: "1 of the property lines are torn or malformed; the first begins '{\"torn'"}
  - verification: run
    cause: missing-shard
    reason: shard 3/3 of laptop is missing
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170136-b0c4", excerpt: shard 3/3 of laptop is missing}
  - verification: run
    cause: no-results
    reason: the command wrote no file that matches absent.xml
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170122-8a6f", excerpt: the command wrote no file that matches absent.xml}
  - verification: run
    cause: no-tests
    reason: no test ran
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170120-73c1", excerpt: no test ran}
  - verification: run
    cause: not-run
    reason: the run was interrupted by SIGTERM
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: not-run, seconds: 1.779, run: "20261225-170130-749d", excerpt: "0 tests not run: the run was interrupted by SIGTERM"}
  - verification: run
    cause: plugin-not-loaded
    reason: pytest ran without gate's plugin, so nothing is known about its tests
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170116-87e6", excerpt: "pytest ran without gate's plugin, so nothing is known about its tests"}
  - verification: test_it.py::test_crashes
    cause: crashed
    reason: pytest exited with status 1 during this test
    disposition: fixed
    note: mended
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: crashed, seconds: 0.031, run: "20261225-170046-62f3", excerpt: pytest exited with status 1 during this test}
  - verification: test_it.py::test_fails
    cause: failed
    reason: assert 1 == 2
    disposition: quarantined
    note: being mended
    recheck: 2999-01-01
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: failed, seconds: 0.002, run: "20261225-170136-7dab", excerpt: assert 1 == 2}
  - verification: test_it.py::test_flakes
    cause: flaky
    reason: failed once, then passed
    disposition: open
    recheck: 2027-01-08
    measured: {machine: laptop, date: 2026-12-25, runs: 2, failures: 0, rate: 0.000, low: 0.000, high: 0.658}
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: flaky, seconds: 0.003, run: "20261225-170046-62f3", excerpt: assert False}
  - verification: test_it.py::test_hangs
    cause: timed-out
    reason: "timed out after 2s: the test is sleeping"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: timed-out, seconds: 4.258, run: "20261225-170046-62f3", excerpt: "timed out after 2s: the test is sleeping"}
  - verification: test_it.py::test_is_not_run
    cause: xfail-not-run
    reason: it would crash
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: xfailed, seconds: 0.005, run: "20261225-170046-62f3", excerpt: it would crash}
  - verification: test_it.py::test_needs_a_tool
    cause: missing-prerequisite
    reason: tool:absent was not found on PATH
    disposition: not-applicable
    note: never here
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: skipped, seconds: 0.000, run: "20261225-170046-62f3", excerpt: "tool:absent was not found on PATH"}
  - verification: test_it.py::test_needs_egress
    cause: egress-not-granted
    reason: "needs api.example.test:443; to run it: --allow-egress test_it.py::test_needs_egress=api.example.test:443"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: skipped, seconds: 0.000, run: "20261225-170046-62f3", excerpt: "needs api.example.test:443; to run it: --allow-egress test_it.py::test_needs_egress=api.example.test:443"}
  - verification: test_it.py::test_skips
    cause: skipped
    reason: no kubectl
    disposition: accepted
    note: covered elsewhere
    machines: [laptop]
    recheck: 2999-01-01
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: skipped, seconds: 0.001, run: "20261225-170046-62f3", excerpt: no kubectl}
  - verification: test_machine.py::test_it
    cause: machine-dependent
    reason: failed in 0.001 s on server, passed in 0.000 s on laptop, on the same tree
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: server, date: 2026-12-25, commit: dd58612ef6ba, outcome: failed, seconds: 0.001, run: "20261225-170043-9595", excerpt: "AssertionError: assert False + where False = <function exists at 0x7f025889f240>('tried') + where <function exists at 0x7f025889f240> = <module 'posixpath' (frozen)>.exists + where <module 'posixpath…"}
      - {machine: laptop, date: 2026-12-25, commit: dd58612ef6ba, outcome: passed, seconds: 0.000, run: "20261225-170044-4e82"}
  - verification: the rollback runs
    cause: never-hit
    reason: "this `reachable` property was never hit"
    disposition: open
    recheck: 2027-01-08
    evidence:
      - {machine: laptop, date: 2026-12-25, commit: "5f0d0d1da843", outcome: unconfirmed, seconds: 0.000, run: "20261225-170101-1cdb", excerpt: "this `reachable` property was never hit"}
