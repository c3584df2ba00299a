"""What a command prints. Users' text is always shown as plain text."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

DIGITS = {"seconds": 1, "trials": 0, "failed": 0}


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


class Screen:
    def __init__(self, quiet: bool = False, stderr: bool = False) -> None:
        self.console = Console(quiet=quiet, stderr=stderr, markup=False, highlight=False, emoji=False)
        self.seconds: dict[str, float] = {}
        """The wall time of each stage so far."""

    def say(self, text: str) -> None:
        self.console.print(printable(text), soft_wrap=True)

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
        """Show a progress bar, and time the block. Yields a function that counts one step."""
        columns = (TextColumn("{task.description:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        began = time.perf_counter()
        with Progress(*columns, console=self.console, disable=self.console.quiet, refresh_per_second=2) as progress:
            task = progress.add_task(name, total=steps)
            yield lambda: progress.advance(task)
            progress.update(task, total=steps or 1, completed=steps or 1)
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - began

    def table(self, frame: "pd.DataFrame", title: str) -> None:
        table = Table(str(frame.index.name or ""), box=None, pad_edge=False)
        for name in frame.columns:
            table.add_column(
                name.replace("task1_", "").replace("task2_", "option\n").replace("_", " "), justify="right"
            )
        for label, row in frame.iterrows():
            cells = ("" if value != value else f"{value:.{DIGITS.get(name, 4)}f}" for name, value in row.items())
            table.add_row(Text(printable(str(label))), *cells)
        self.say(f"\n{title}")
        self.console.print(table)
