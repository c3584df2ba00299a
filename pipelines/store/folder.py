"""The run folder: a manifest, and the stages that it names.

A stage is one zip of plain files, named after everything that it depends on. A finished stage is therefore never
changed, and an earlier run stays whole until the manifest is replaced at the end of the next one.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock, Timeout

from ...errors import InputError
from ...files import atomic_write

FORMAT = 1
MANIFEST = "answercast.json"

Files = dict[str, bytes]


def fingerprint(*parts: Any) -> str:
    """A short hash of bytes and of JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def manifest(self) -> dict[str, Any]:
        """`format`, and once a fit has finished its `stages`, `settings` and `metrics`."""
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            version = int(manifest["format"])
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{self.path} is not a run folder. Make one with `answercast fit DATA --out RUN`."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path / MANIFEST} is damaged. Restore it from a copy, or fit into a new folder."
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this answercast reads up to {FORMAT}. Upgrade answercast."
            )
        return manifest

    def check_writable(self) -> None:
        """Refuse a path that holds anything but a run."""
        if (self.path / MANIFEST).exists():
            self.manifest()
        elif self.path.exists() and (
            self.path.is_file() or any(not p.name.startswith(f".{MANIFEST}") for p in self.path.iterdir())
        ):
            raise InputError(
                f"{self.path} exists and is not a run folder, so it is left alone. Give --out a new folder."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder a run if need be, and keep other writers out."""
        self.check_writable()
        if not (self.path / MANIFEST).exists():
            self.write_manifest({})
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another answercast is writing to {self.path}. Wait for it, or give --out another folder."
            ) from None
        with lock:
            for abandoned in (*self.path.glob(".*.tmp"), *self.path.glob("stages/.*.tmp")):
                abandoned.unlink()
            yield

    def write_manifest(self, content: dict[str, Any]) -> None:
        self.write(MANIFEST, json.dumps({"format": FORMAT} | content, indent=1))

    def write(self, name: str, text: str) -> None:
        with atomic_write(self.path / name) as temporary:
            temporary.write_text(text, "utf-8")

    def find_stage(self, stage: str) -> Files | None:
        """A stage's files, or None if it is missing or fails its checksums."""
        try:
            with ZipFile(self._stage_path(stage)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except (OSError, BadZipFile, EOFError, ValueError, RuntimeError):
            return None

    def read_stage(self, stage: str) -> Files:
        if (files := self.find_stage(stage)) is None:
            raise InputError(f"{self._stage_path(stage)} is missing or damaged. Run the same `fit` again to repair it.")
        return files

    def write_stage(self, stage: str, files: Files) -> None:
        with atomic_write(self._stage_path(stage)) as temporary, ZipFile(temporary, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    def keep_only(self, stages: set[str]) -> None:
        for path in self.path.glob("stages/*.zip"):
            if path.stem not in stages:
                path.unlink()

    def _stage_path(self, stage: str) -> Path:
        return self.path / "stages" / f"{Path(stage).name}.zip"
