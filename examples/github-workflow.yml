# Copy this to .github/workflows/gate.yml. It runs the `setup` and `command` settings of the project.
# gate is in no package index: set the repository variable GATE_SOURCE to where pip finds your copy,
# such as ./tools/gate, or git+https://HOST/PATH@COMMIT.
name: gate

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  GATE_SOURCE: ${{ vars.GATE_SOURCE }}

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Allow user namespaces, which Ubuntu 24.04 restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: python -m pip install "${GATE_SOURCE:?set this repository variable}"
      - run: gate setup
      - run: gate run --shard "$SHARD/3" --results "$RUNNER_TEMP/shards/shard-$SHARD"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shards

  # Make this job the required check: a shard that never reported leaves it unconfirmed.
  merge:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install "${GATE_SOURCE:?set this repository variable}"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true # each holds its own folder, so one artifact unpacks as several do
          path: ${{ runner.temp }}/shards
      - run: gate merge "$RUNNER_TEMP"/shards/shard-* --results "$RUNNER_TEMP/merged"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate-results
          path: ${{ runner.temp }}/merged
