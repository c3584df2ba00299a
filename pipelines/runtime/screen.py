"""What a command shows besides its messages: progress bars and tables. Users' text is always plain text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from .messages import printable
from .stopwatch import Stopwatch

if TYPE_CHECKING:
    import pandas as pd

DIGITS = {"seconds": 1, "trials": 0, "failed": 0}


class Screen:
    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(quiet=quiet, markup=False, highlight=False, emoji=False)
        self.seconds = Stopwatch()

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
        """Show a progress bar, and time the block. Yields a function that counts one step."""
        columns = (TextColumn("{task.description:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        progress = Progress(*columns, console=self.console, disable=self.console.quiet, refresh_per_second=2)
        with self.seconds.timing(name), progress:
            task = progress.add_task(name, total=steps)
            yield lambda: progress.advance(task)
            progress.update(task, total=steps or 1, completed=steps or 1)

    def table(self, frame: "pd.DataFrame", title: str) -> None:
        table = Table(str(frame.index.name or ""), box=None, pad_edge=False)
        for name in frame.columns:
            table.add_column(
                name.replace("task1_", "").replace("task2_", "option\n").replace("_", " "), justify="right"
            )
        for label, row in frame.iterrows():
            cells = ("" if value != value else f"{value:.{DIGITS.get(name, 4)}f}" for name, value in row.items())
            table.add_row(Text(printable(str(label))), *cells)
        self.console.print(printable(f"\n{title}"), soft_wrap=True)
        self.console.print(table)
