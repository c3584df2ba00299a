"""A page that opens offline: sections of text, tables and charts. The template escapes all text."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from numbers import Real
from pathlib import Path
from typing import ClassVar, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from ...files import atomic_write

SHOWN = 12
"""Rows in a list of groups, features or questions."""


@dataclass(frozen=True)
class Cell:
    """A table cell that is more than its text. Any other value is shown plainly."""

    text: str
    value: float | None = None  # what it sorts by
    style: str = ""  # a class of page.css
    shade: float | None = None  # from 0 to 1
    note: str = ""  # in small print

    @classmethod
    def of(cls, value: object) -> "Cell":
        if isinstance(value, Cell):
            return value
        if isinstance(value, Real) and not pd.isna(value):
            return cls(_text(value), float(value))
        return cls(_text(value), style="text")

    @classmethod
    def share(cls, share: float, shaded: bool = False) -> "Cell":
        return cls("") if pd.isna(share) else cls(f"{share:.0%}", share, shade=share if shaded else None)


@dataclass(frozen=True)
class Table:
    """The index is the first column. With `heat`, cells are shares from 0 to 1, and are shaded."""

    KIND: ClassVar = "table"
    frame: pd.DataFrame
    heat: bool = False
    style: str = ""  # a class of page.css
    footer: pd.DataFrame | None = None  # rows that stay last when the table is sorted

    def headings(self) -> Iterator[tuple[object, bool]]:
        """Each one, and whether its column holds text."""
        yield self.frame.index.name or "", True
        for name, column in self.frame.items():
            yield name, any(cell.text and cell.style in ("text", "list") for cell in map(Cell.of, column))

    def rows(self, frame: pd.DataFrame) -> Iterator[tuple[object, list[Cell]]]:
        for name, *values in frame.itertuples(name=None):
            yield name, [Cell.share(value, shaded=True) if self.heat else Cell.of(value) for value in values]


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


class Part(NamedTuple):
    """Sections on one subject. In print, each part begins a page."""

    title: str
    lead: list[str]
    sections: list[Section]


def write_page(path: Path, title: str, lead: list[str], sections: list[Section]) -> None:
    write_parts(path, title, [Part("", lead, sections)])


def write_parts(path: Path, title: str, parts: list[Part]) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(_template().render(title=title, parts=parts), "utf-8")


@cache
def _template() -> jinja2.Template:
    page, style, script = (Path(__file__).with_suffix(kind).read_text("utf-8") for kind in (".html", ".css", ".js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["text"] = _text
    script_hash = b64encode(sha256(script.encode()).digest()).decode()  # the page lets no other script run
    return environment.from_string(page, {"style": style, "script": script, "script_hash": script_hash})


def _text(value: object, digits: int = 3) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return text if len(text) <= 80 else text[:79] + "…"
