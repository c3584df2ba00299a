"""The run folder: a manifest, and the stages that it names.

A stage is one zip of plain files, named after everything that it depends on. A finished stage is therefore never
changed, and an earlier run stays whole until the manifest is replaced at the end of the next one.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from filelock import FileLock, Timeout

from ...errors import InputError
from ...files import TEMPORARY_FILES, atomic_write, claim, write_text

FORMAT = 2
MANIFEST = "answercast.json"

STAGE_FILES = f"stages/*-{'[0-9a-f]' * 16}.zip"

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

    @property
    def read_only(self) -> bool:
        """The mode counts too, since root may write anywhere."""
        return not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & 0o222)

    @contextmanager
    def writing(self, wait: bool = False) -> Iterator[None]:
        """Make the folder a run if need be, open to its owner alone, and keep other writers out."""
        self.check_writable()
        if not (self.path / MANIFEST).exists():
            self.path.mkdir(parents=True, exist_ok=True)
            with suppress(PermissionError):  # somebody else's folder, such as a mounted volume
                self.path.chmod(0o700)
            self.write_manifest({})
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=wait)
        except Timeout:
            raise InputError(
                f"Another answercast is writing to {self.path}. Wait for it, or give --out another folder."
            ) from None
        with lock:
            for abandoned in list(self.path.rglob(TEMPORARY_FILES)):
                abandoned.unlink(missing_ok=True)
            yield

    def write_manifest(self, content: dict[str, Any]) -> None:
        write_text(self.path / MANIFEST, json.dumps({"format": FORMAT} | content, indent=1))

    def write(self, name: str, text: str) -> None:
        """An output, which replaces only an earlier one."""
        write_text(claim(self.path / name), text)

    def find_stage(self, stage: str) -> Files | None:
        """A stage's files, or None if it is missing or fails its checksums."""
        try:
            with ZipFile(pa.BufferReader(self._map(stage))) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except (OSError, BadZipFile, EOFError, ValueError, RuntimeError):
            return None

    def read_stage(self, stage: str) -> Files:
        if (files := self.find_stage(stage)) is None:
            raise InputError(f"{self._stage_path(stage)} is missing or damaged. Run the same `fit` again to repair it.")
        return files

    def write_stage(self, stage: str, files: Files) -> None:
        (path := self._stage_path(stage)).unlink(missing_ok=True)  # a damaged one, which may be a link to anywhere
        with atomic_write(path) as temporary, ZipFile(temporary, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    def remove_unused_stages(self) -> None:
        used = stage_names(self.manifest())
        for path in self.path.glob(STAGE_FILES):
            if path.stem not in used:
                with suppress(PermissionError):  # Windows, while a loaded run maps it. The next fit removes it
                    path.unlink()

    def snapshot(self) -> "Snapshot":
        """The finished run as it is now."""
        while True:
            manifest, mapped = self.manifest(), {}
            if "stages" not in manifest:
                raise InputError(
                    f"{self.path} holds a fit that has not finished. Run the same `fit` again to resume it."
                )
            for stage in stage_names(manifest):
                with suppress(OSError):  # it is reported when it is needed
                    mapped[stage] = self._map(stage)
            if manifest == self.manifest():
                return Snapshot(self.path.absolute(), manifest, mapped)

    def _map(self, stage: str) -> pa.Buffer:
        """The mapping holds no file descriptor, and outlives the file's removal."""
        with pa.memory_map(str(self._stage_path(stage))) as file:
            return file.read_buffer()

    def _stage_path(self, stage: str) -> Path:
        return self.path / "stages" / f"{Path(stage).name}.zip"


@dataclass(frozen=True)
class Snapshot(RunFolder):
    """A finished run that stays readable, whatever a later fit does to its folder."""

    saved_manifest: dict[str, Any] = field(repr=False)
    mapped: dict[str, pa.Buffer] = field(repr=False)

    def manifest(self) -> dict[str, Any]:
        return self.saved_manifest

    def stage(self, name: str) -> Files:
        """By its name in the manifest, such as "history"."""
        return self.read_stage(self.saved_manifest["stages"][name])

    def _map(self, stage: str) -> pa.Buffer:
        return self.mapped[stage] if stage in self.mapped else super()._map(stage)


def stage_names(manifest: dict[str, Any]) -> set[str]:
    stages = dict(manifest.get("stages", {}))
    folds = [stage for kind in ("models", "checked") for own in stages.pop(kind, {}).values() for stage in own]
    return {*folds, *stages.values()}
