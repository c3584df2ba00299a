"""Somewhere for numba to keep compiled code, without which `cache=True` raises on import."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_numba_cache() -> None:
    """If numba can write to none of the places that it tries, give it a private folder until this process ends."""
    if _writable(Path(__file__).with_name("__pycache__")):
        return

    from platformdirs import user_cache_dir

    places = (os.environ.get("NUMBA_CACHE_DIR"), user_cache_dir("numba", appauthor=False))
    if any(place and _writable(Path(place)) for place in places):
        return
    folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="answercast-numba-")  # workers inherit it
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if config := sys.modules.get("numba.core.config"):
        config.reload_config()


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
