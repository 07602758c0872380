import os

import pytest

from labelnoise.storage.atomic import write_atomically
from labelnoise.storage.documents import Format


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "results.json"
    write_atomically(path, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*results\.json"):
        write_atomically(path, "new")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("results.json", "old")
    ]


def test_a_format_reads_earlier_versions_and_refuses_later_ones_and_other_kinds(tmp_path):
    path = tmp_path / "file.json"
    Format("kind", 2).write(path, {"value": 1})
    assert Format("kind", 3).read(path)["value"] == 1
    with pytest.raises(ValueError, match="Upgrade"):
        Format("kind", 1).read(path)
    with pytest.raises(ValueError, match="not a different file"):
        Format("different", 2).read(path)
