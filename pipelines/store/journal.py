"""The files that `tune` keeps in a run folder."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ...files import atomic_write, remove_if_ours

if TYPE_CHECKING:
    from optuna.storages.journal import JournalStorage

JOURNAL, BEST, HISTORY = "tuning.journal", "best.toml", "tuning.json"


def open_journal(folder: Path) -> "JournalStorage":
    """The caller holds the folder's lock, so a lock or a torn line in the journal was left by a kill."""
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

    path = folder / JOURNAL
    (folder / f"{JOURNAL}.lock").unlink(missing_ok=True)
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    if (whole := list(filter(_is_whole, lines))) != lines:
        with atomic_write(path) as temporary:
            temporary.write_bytes(b"".join(whole))
    # Optuna's default lock is a symlink, which ordinary Windows users cannot make.
    return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))


def remove_tuning(folder: Path) -> None:
    (folder / JOURNAL).unlink(missing_ok=True)
    for name in (BEST, HISTORY):
        remove_if_ours(folder / name)


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return line.endswith(b"\n")
