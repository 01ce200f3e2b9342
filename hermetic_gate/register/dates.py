"""Dates as people type them."""

import contextlib
import datetime
import functools
import re

_YEAR_FIRST = re.compile(r"(\d{4})[-/. ](\d{1,2})[-/. ](\d{1,2})|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4})")
_TIME = re.compile(r"[T ]\d{1,2}:\d\d.*", re.IGNORECASE)
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")


@functools.lru_cache(maxsize=1024)
def read_date(text: str) -> datetime.date:
    """Raises ValueError."""
    day = _TIME.sub("", text.strip())
    readings = set()
    if match := _YEAR_FIRST.fullmatch(day):
        readings.add(tuple(int(part) for part in match.groups() if part))
    elif match := _YEAR_LAST.fullmatch(day):
        first, second, year = map(int, match.groups())
        readings |= {(year, first, second), (year, second, first)}
    dates = set()
    for reading in readings:
        with contextlib.suppress(ValueError):
            dates.add(datetime.date(*reading))
    for form in () if readings else _WITH_MONTH_NAME:
        with contextlib.suppress(ValueError):
            dates.add(datetime.datetime.strptime(" ".join(re.split(r"[-,. ]+", day)), form).date())
    if len(dates) > 1:
        raise ValueError(f"the date {text!r} is ambiguous; write {' or '.join(map(str, sorted(dates)))}")
    if not dates:
        raise ValueError(f"{text!r} is not a date such as 2027-01-08")
    return dates.pop()


def read_deadline(text: str, today: datetime.date) -> datetime.date:
    """A date, or a span from today such as 30d or 6w. Raises ValueError."""
    if span := re.fullmatch(r"(\d{1,4}) ?([dw])", text.strip().lower()):
        return today + datetime.timedelta(days=int(span[1]) * (7 if span[2] == "w" else 1))
    return read_date(text)
