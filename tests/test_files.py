import pytest

from inkveil.files import write_whole


def test_a_file_is_replaced_with_its_mode(tmp_path):
    path = tmp_path / "key"
    write_whole(path, b"old", 0o644)
    write_whole(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_no_copy_behind(tmp_path):
    path = tmp_path / "key"
    path.mkdir()
    with pytest.raises(IsADirectoryError):
        write_whole(path, b"secret")
    assert list(tmp_path.iterdir()) == [path]
