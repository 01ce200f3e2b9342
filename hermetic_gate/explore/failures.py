"""What failed in a run, in words that stay the same from one run to the next."""

from hermetic_gate.model.verdict import Result


def failures_of(result: Result) -> list[str]:
    """The most telling first."""
    injections = result.ledger.injections
    named = [
        *(f'the property "{each.message}"' for each in injections.refuted()),
        *(f"{test.id} ({test.outcome})" for test in result.failures),
        *(
            f"a {found.category} finding of {found.owner or 'an unknown owner'}"
            for found in result.violations
        ),
        *(problem for problem in result.problems if problem not in injections.problems()),
    ]
    return list(dict.fromkeys(named))
