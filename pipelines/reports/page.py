"""A page that opens offline: sections of text, tables and charts. The template escapes all text."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from ...files import atomic_write


@dataclass(frozen=True)
class Table:
    """The index is the first column. With `heat`, cells are shares from 0 to 1, and are shaded."""

    KIND: ClassVar = "table"
    frame: pd.DataFrame
    heat: bool = False


@dataclass(frozen=True)
class Bars:
    """A bar for each value or, with `low` and `high`, a point on its interval."""

    KIND: ClassVar = "bars"
    values: pd.Series
    digits: int
    low: pd.Series | None = None
    high: pd.Series | None = None

    def place(self, value: float) -> float:
        """From 0 to 100, along the track."""
        left, right = (
            (0, self.values.max()) if self.low is None or self.high is None else (self.low.min(), self.high.max())
        )
        return round(100 * (value - left) / (right - left or 1), 1)


class Axis(NamedTuple):
    label: str
    ticks: np.ndarray  # the first and the last are its ends

    @classmethod
    def over(cls, label: str, values: np.ndarray) -> "Axis":
        low, high = np.nanmin(values), np.nanmax(values)
        rough = (high - low or 1) / 5
        step = next(size for size in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if size >= rough)
        first = np.floor(low / step)
        return cls(label, (np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step).round(9))

    def place(self, value: float) -> float:
        """From 0 to 1, along the axis."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Lines:
    """A line for each series, whose index runs along the bottom."""

    KIND: ClassVar = "lines"

    def __init__(self, series: dict[str, pd.Series], across: str, up: str) -> None:
        self.series = {name: line.dropna() for name, line in series.items() if line.notna().any()}
        points = pd.concat(self.series.values())
        self.across, self.up = Axis.over(across, points.index.to_numpy(float)), Axis.over(up, points.to_numpy(float))


class Section(NamedTuple):
    title: str
    blocks: list[str | Table | Bars | Lines]
    wide: bool = False


def write_page(path: Path, title: str, lead: list[str], sections: list[Section]) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(_template().render(title=title, lead=lead, sections=sections), "utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = _cell
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))


def _cell(value: object, digits: int = 3) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return text if len(text) <= 80 else text[:79] + "…"
