# What runs of gate have left unconfirmed. Commit this file; edit it by hand or with `gate register`.
version: 1
entries:
  - verification: tests/
    cause: skipped
    reason: a tool is not installed, or the tests do not run as root
    disposition: not-applicable
    note: .ci/run installs every tool and runs as root, and there a skip is a failure
