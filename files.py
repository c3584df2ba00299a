"""Writing a file so that it is either whole or absent, and replacing only files that we wrote.

Beside the files that users see lies a hidden folder with a record of each: which command wrote it, and its hash.
A file that has no record, or has changed since, is the user's.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from .errors import InputError

RECORDS = ".answercast-written"
TEMPORARY_FILES = f".*.{'[0-9a-f]' * 8}.tmp"
"""The pattern of what a killed `atomic_write` leaves behind."""


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds. Creates missing folders.

    A replaced file keeps its permissions, and a symlink is written through. Pass an output as `claim(path)`.
    """
    with _replacing(path.resolve()) as temporary:
        yield temporary
        if record := _read_record(path):  # both contents are ours, whichever a kill leaves
            _write_record(path, record["writer"], [_digest(own) for own in (path, temporary) if own.exists()])


def claim(path: Path, writer: str = "run") -> Path:
    """Refuse unless `writer` may replace `path`, and have `atomic_write` record what is written there."""
    check_replaceable([path], writer)
    adopt(path, writer)
    return path


def adopt(path: Path, writer: str = "run") -> None:
    """Record the file as ours, just as it is."""
    _write_record(path, writer, [_digest(path)] if path.exists() else [])


def is_ours(path: Path, writer: str = "run") -> bool:
    """Whether `writer` wrote the file, under this name or that of its link's target, and nobody changed it since."""
    records = [record for own in {path, path.resolve()} if (record := _read_record(own)) and record["writer"] == writer]
    return path.is_file() and any(_digest(path) in record["sha256"] for record in records)


def is_replaceable(path: Path, writer: str = "run") -> bool:
    """An empty file, such as `mktemp` makes, has nothing to lose."""
    return not path.exists() or (path.is_file() and not path.stat().st_size) or is_ours(path, writer)


def check_replaceable(paths: Iterable[Path], writer: str = "run") -> None:
    if kept := [str(path) for path in paths if not is_replaceable(path, writer)]:
        raise InputError(
            f"This would overwrite {', '.join(kept)}, which this command did not write, or which has changed since. "
            "Move or rename what you want to keep, or choose another --out."
        )


def remove_if_ours(path: Path) -> None:
    if is_ours(path):
        path.unlink()
        _record_path(path).unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, "utf-8")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        if existed := path.exists():
            temporary.touch(0o600)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if existed:
            _copy_permissions(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path) -> None:
    """As far as the file system has any."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(target, source.stat().st_uid if os.geteuid() == 0 else -1, source.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(source, target)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_path(path: Path) -> Path:
    """One record for each file, so that processes which write to the same folder need no lock."""
    return path.parent / RECORDS / f"{path.name}.json"


def _read_record(path: Path) -> dict | None:
    with suppress(OSError, ValueError):
        match json.loads(_record_path(path).read_bytes()):
            case {"writer": str(), "sha256": list()} as record:
                return record
    return None


def _write_record(path: Path, writer: str, digests: list[str]) -> None:
    with _replacing(_record_path(path)) as temporary:
        temporary.write_text(json.dumps({"writer": writer, "sha256": digests}), "utf-8")
