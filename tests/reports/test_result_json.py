"""The layout of result.json."""

import json

from harness.ledgers import a_round, judged, ledger_of, pytest_session

from hermetic_gate.reports.result_json import render


def test_each_test_has_a_line_of_its_own_whatever_its_words():
    boundary = '}, {"id": '
    first = {f"a[{boundary}]": "passed", "b[, {": f"failed: {boundary}", "c": "passed"}
    ledger = ledger_of(*a_round(1, *pytest_session(1, first), *pytest_session(2, {"c": "failed: , {"})))
    text = render(judged(ledger))
    lines = text.partition('"tests": [\n')[2].splitlines()[:-2]
    rows = [json.loads(line.removesuffix(",")) for line in lines]
    assert rows == json.loads(text)["tests"]
    assert [row["id"] for row in rows] == list(first)
    assert (rows[1]["message"], len(rows[2]["attempts"])) == (boundary, 2)
