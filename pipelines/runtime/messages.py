"""Messages go to the logger "answercast", whose own handler prints them, and the frame that every command runs in."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from .signals import exit_on_sigterm

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_quiet = ContextVar("quiet", default=False)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


class Printer(logging.Handler):
    """Looks its stream up each time, since progress bars and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not _quiet.get():
            stream = sys.stderr if record.levelno >= logging.WARNING else sys.stdout
            print(printable(self.format(record)), file=stream, flush=True)


logger = logging.getLogger("answercast")
logger.addHandler(Printer())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False  # or a program that configures logging would show each message twice


@contextmanager
def quietly(quiet: bool) -> Iterator[None]:
    """If `quiet`, print no message in the block. Other handlers still get them."""
    token = _quiet.set(quiet or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)


def command(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a call of the API obey its `quiet` keyword, and clean up after SIGTERM."""

    @wraps(function)
    def framed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with quietly(bool(keywords.get("quiet"))), exit_on_sigterm():
            return function(*arguments, **keywords)

    return framed
