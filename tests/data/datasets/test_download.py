import errno
import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import pytest

from answercast.data.datasets.download import download_eedi
from answercast.errors import InputError

TRAIN = "data/train_data/train_task_1_2.csv"
TEMPLATE = "starter_kit/submission_templates/submission_task_1_2.csv"


def zipped(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        body = self.server.archives.get(self.path[1:])
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:10] if self.server.hangs_up else body)

    def log_message(self, *_):
        pass


class Mirror(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.archives = {"data.zip": zipped({TRAIN: "answers"}), "starter_kit.zip": zipped({TEMPLATE: "rows"})}
        self.requested = []
        self.hangs_up = False

    def download(self, out, sha256=None):
        sha256 = sha256 or hashlib.sha256(self.archives["data.zip"]).hexdigest()
        download_eedi(out, f"http://127.0.0.1:{self.server_port}", sha256)


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_both_archives_are_unpacked_with_progress(mirror, tmp_path, capsys):
    mirror.download(tmp_path)
    assert files_in(tmp_path) == {"data.zip", "starter_kit.zip", TRAIN, TEMPLATE}
    assert (tmp_path / TRAIN).read_text() == "answers"
    assert "Downloading data.zip" in capsys.readouterr().err


def test_an_archive_without_its_top_folder_lands_in_the_same_place(mirror, tmp_path):
    mirror.archives["data.zip"] = zipped({TRAIN.removeprefix("data/"): "answers", "__MACOSX/._data": ""})
    mirror.download(tmp_path)
    assert files_in(tmp_path) == {"data.zip", "starter_kit.zip", TRAIN, TEMPLATE}


def test_a_rerun_restores_missing_files_without_downloading(mirror, tmp_path):
    mirror.download(tmp_path)
    (tmp_path / TRAIN).unlink()
    mirror.download(tmp_path)
    assert (tmp_path / TRAIN).read_text() == "answers"
    assert mirror.requested == ["/data.zip", "/starter_kit.zip"]


@pytest.mark.parametrize("kit", [None, b"<html>", zipped({TEMPLATE: "rows"}).replace(b"rows", b"cows")])
def test_a_missing_or_damaged_starter_kit_is_only_reported(mirror, tmp_path, capsys, kit):
    mirror.archives["starter_kit.zip"] = kit
    mirror.download(tmp_path)
    assert files_in(tmp_path) == {"data.zip", TRAIN}
    assert "Going on without the starter kit" in capsys.readouterr().err


def test_a_wrong_hash_leaves_nothing(mirror, tmp_path):
    with pytest.raises(InputError, match=r"sha256 .* instead of 0{64}"):
        mirror.download(tmp_path, sha256="0" * 64)
    assert not files_in(tmp_path)


def test_a_broken_connection_leaves_nothing(mirror, tmp_path):
    mirror.hangs_up = True
    with pytest.raises(InputError, match=r"Cannot download .*data\.zip.*Check the connection"):
        mirror.download(tmp_path)
    assert not files_in(tmp_path)


def test_a_full_disk_is_named_and_a_rerun_finishes(mirror, tmp_path, monkeypatch):
    def fill_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", fill_disk)
        with pytest.raises(InputError, match=r"No space left.*Free some space"):
            mirror.download(tmp_path)
    assert files_in(tmp_path) == {"data.zip"}
    mirror.download(tmp_path)
    assert (tmp_path / TRAIN).read_text() == "answers"


@pytest.mark.parametrize("name", ["../../escaped.txt", "data/../../escaped.txt", "{tmp_path}/escaped.txt"])
def test_an_archive_cannot_unpack_outside_its_folder(mirror, tmp_path, name):
    mirror.archives["data.zip"] = zipped({TRAIN: "answers", name.format(tmp_path=tmp_path): "out"})
    with pytest.raises(InputError, match="outside"):
        mirror.download(tmp_path / "eedi")
    assert files_in(tmp_path) == {"eedi/data.zip"}


@pytest.mark.parametrize("downloaded_before", [False, True])
@pytest.mark.parametrize("name", ["data.zip", TRAIN])
def test_the_users_files_are_never_overwritten(mirror, tmp_path, name, downloaded_before):
    if downloaded_before:
        mirror.download(tmp_path)
    mine = tmp_path / name
    mine.parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("my work")
    with pytest.raises(InputError):
        mirror.download(tmp_path)
    assert mine.read_text() == "my work"
