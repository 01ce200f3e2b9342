"""A measured figure with its target, and the two ways to print it."""

import operator
from typing import Literal, NamedTuple

MARKDOWN_HEAD = "| Name | Work | Measured | Figure | Target | Met |\n|---|---|---|---|---|---|"

_HOLDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}

Target = tuple[Literal["at most", "under", "at least"], float]


class Figure(NamedTuple):
    work: str
    value: float | None  # None if something that it needs is not installed
    unit: str
    target: Target | None = None
    measured: str = ""

    @property
    def is_met(self) -> bool | None:
        if self.value is None or self.target is None:
            return None
        return bool(_HOLDS[self.target[0]](self.value, self.target[1]))


def ratio(work: str, seconds: float, baseline: float, target: Target | None = None) -> Figure:
    return Figure(work, seconds / baseline, "times", target, f"{spell(seconds)} / {spell(baseline)}")


def absent(work: str, needed: str) -> Figure:
    return Figure(work, None, "", measured=f"{needed} is not installed")


def spell(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def as_line(name: str, figure: Figure) -> str:
    work, measured, value, target, met = _cells(figure)
    return f"{name:9} {work.replace('`', ''):62} {value:>11}  {target:19} {met:4} {measured}".rstrip()


def as_markdown(name: str, figure: Figure) -> str:
    return f"| {' | '.join((f'`{name}`', *_cells(figure)))} |"


def _cells(figure: Figure) -> tuple[str, str, str, str, str]:
    value = "" if figure.value is None else f"{round(figure.value, 2):g} {figure.unit}".rstrip()
    target = f"{figure.target[0]} {figure.target[1]:g} {figure.unit}".rstrip() if figure.target else ""
    return figure.work, figure.measured, value, target, {True: "yes", False: "NO", None: ""}[figure.is_met]
