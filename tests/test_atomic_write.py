import pytest

from answercast.files import atomic_write


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "new folder" / "file.txt"

    def write(text, encoding):
        with atomic_write(path) as temporary:
            temporary.write_text(text, encoding)

    write("old", "ascii")
    with pytest.raises(UnicodeError):
        write("néw", "ascii")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
