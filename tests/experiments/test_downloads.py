import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from labelnoise.datasets import downloads
from labelnoise.datasets.folders import DataFolders, MissingDataError

CONTENT = bytes(range(256)) * 1000


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    return DataFolders(tmp_path / "data", download=True)


def test_a_broken_connection_is_tried_again_and_progress_is_shown(site, folders, capsys):
    site.drops = downloads.RETRIES
    assert folders.fetch(site.publish("set.gz", CONTENT)).read_bytes() == CONTENT
    shown = capsys.readouterr()
    assert ("set.gz: 100%" in shown.err, shown.out) == (True, "")


def test_a_download_that_keeps_failing_leaves_nothing_and_says_what_to_do(site, folders):
    remote, site.drops = site.publish("set.gz", CONTENT), downloads.RETRIES + 1
    for failing in (remote, replace(remote, url=f"{remote.url}.absent")):
        with pytest.raises(MissingDataError, match=r"download failed.*put it at"):
            folders.fetch(failing)
    with pytest.raises(ValueError, match="MD5"):
        folders.fetch(replace(remote, md5="0" * 32))
    assert all(path.suffix == ".lock" for path in folders.data_dir.iterdir())


def test_two_workers_share_one_download(site, folders, monkeypatch):
    remote = site.publish("set.gz", CONTENT)
    site.open.clear()  # The site answers only once the second worker says that it is waiting.
    monkeypatch.setattr(warnings, "warn", lambda *_, **__: site.open.set())
    with ThreadPoolExecutor(2) as workers:
        paths = list(workers.map(folders.fetch, [remote] * 2))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert site.requests == 1
