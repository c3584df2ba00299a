"""Downloads the official Eedi archives, checks them and unpacks them into a DATA folder."""

import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

import pooch
from requests import RequestException
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TaskID, track

from ...errors import InputError
from ...files import atomic_write

EEDI_URL = "https://dqanonymousdata.blob.core.windows.net/neurips-public"
EEDI_SHA256 = "c7f01672360f1adeb3cf9507d72455d7be035bf897e4a167293e8938049800e1"
CHUNK = 1 << 18


class _UnavailableError(InputError):
    """No sound copy of an archive could be had."""


def download_eedi(out: Path, base_url: str = EEDI_URL, sha256: str = EEDI_SHA256) -> None:
    """Make `out` a DATA folder from `data.zip`, whose hash must be `sha256`, and if possible `starter_kit.zip`.

    The archives stay in `out`, and one that is already there is checked and used. No file is ever overwritten.
    """
    out, base_url, console = Path(out), base_url.rstrip("/"), Console(stderr=True, markup=False)
    try:
        _install(f"{base_url}/data.zip", out / "data.zip", sha256, console)
        try:
            _install(f"{base_url}/starter_kit.zip", out / "starter_kit.zip", None, console)
        except _UnavailableError as error:
            console.print(f"{error}\nGoing on without the starter kit: the test files' ids are the rows to predict.")
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error}. Free some space, or give --out another folder.") from error


def _install(url: str, archive: Path, sha256: str | None, console: Console) -> None:
    if archive.exists():
        if fault := _fault(archive, sha256):
            raise _UnavailableError(f"{archive} {fault}. Delete or move it, and run this again.")
    elif (folder := archive.with_suffix("")).exists():
        raise InputError(f"{folder} already exists, without {archive.name} beside it. Give --out another folder.")
    else:
        _fetch(url, archive, sha256, console)
    _unpack(archive, console)


def _fault(archive: Path, sha256: str | None) -> str | None:
    """What is wrong with an archive, judged by its hash or else by its own checksums."""
    if sha256:
        found = pooch.file_hash(str(archive))
        return None if found == sha256.lower() else f"has the sha256 {found} instead of {sha256}"
    try:
        with ZipFile(archive) as zipped:
            return None if zipped.testzip() is None else "is damaged"
    except (BadZipFile, EOFError, zlib.error):
        return "is damaged or is not a zip archive"


@dataclass
class _Bar:
    """A rich progress task with the interface that pooch expects."""

    progress: Progress
    task: TaskID
    total: int = 0

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.update(self.task, completed=0)

    def close(self) -> None:
        self.progress.stop_task(self.task)


def _fetch(url: str, archive: Path, sha256: str | None, console: Console) -> None:
    advice = f"run this again, or get the file another way and save it as {archive}"
    progress = Progress(*Progress.get_default_columns(), DownloadColumn(), console=console)
    bar = _Bar(progress, progress.add_task(f"Downloading {archive.name}", total=None))
    with atomic_write(archive) as partial, progress:
        try:
            pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK)(url, partial, None)
        except RequestException as error:
            raise _UnavailableError(f"Cannot download {url}: {error}. Check the connection and {advice}.") from error
        if fault := _fault(partial, sha256):
            raise _UnavailableError(f"The download from {url} {fault}, so it was discarded. Please {advice}.")


def _unpack(archive: Path, console: Console) -> None:
    """Write the files that are missing from the folder named after the archive, once all are known to be safe."""
    with ZipFile(archive) as zipped:
        members = [m for m in zipped.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        missing = []
        for member in members:
            target = _target(archive, member)
            if not target.exists():
                missing.append((member, target))
            elif not target.is_file() or _checksum(target) != member.CRC:
                raise InputError(f"{target} differs from the one in {archive.name}. Move it away, and run this again.")
        for member, target in track(missing, f"Unpacking {archive.name}", console=console, disable=not missing):
            with atomic_write(target) as partial, zipped.open(member) as source, partial.open("wb") as file:
                shutil.copyfileobj(source, file)


def _target(archive: Path, member: ZipInfo) -> Path:
    """Where a member belongs, whether or not the archive wraps its files in a folder of its own name."""
    folder = archive.with_suffix("").resolve()
    target = (folder / member.filename.removeprefix(f"{archive.stem}/")).resolve()
    if folder not in target.parents:
        raise InputError(f"{archive} would unpack {member.filename!r} outside {folder}. Get it from another source.")
    return target


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
