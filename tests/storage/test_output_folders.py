import errno
import itertools
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from labelnoise.storage.output_folders import (
    MANIFEST_FILE,
    KeptFileWarning,
    open_folder,
    write_folder,
)

OLD = {"results.json": "old", "suspects.csv": "old", "stale.csv": "old", "old/a.png": "old"}
NEW = {"results.json": "new", "suspects.csv": "new", "figures/b.png": "new"}
BEFORE = OLD | {"suspects.csv": "annotated"}
AFTER = NEW | {"suspects.kept-1.csv": "annotated"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in files
        if not path.name.startswith(".labelnoise-manifest")
    }


def annotated(folder):
    write_folder(folder, {"results": OLD})
    (folder / "suspects.csv").write_text("annotated")
    return folder


def before_step(patch, step, action):
    """Call `action` before the disk is changed for the `step`th time."""
    steps = itertools.count()

    def counted(function):
        return lambda *args, **kwargs: (
            next(steps) == step and action(),
            function(*args, **kwargs),
        )[1]

    for name in ("fsync", "replace", "rename"):
        patch.setattr(os, name, counted(getattr(os, name)))


def test_ours_are_replaced_or_removed_and_edited_ones_are_kept(tmp_path):
    annotated(tmp_path)
    write_folder(tmp_path, {"other": {"forecast.png": "stays"}})
    (tmp_path / "notes.txt").write_text("stays")
    with pytest.warns(KeptFileWarning, match=r"suspects\.csv is now .*suspects\.kept-1\.csv"):
        write_folder(tmp_path, {"results": NEW})
    write_folder(tmp_path, {"results": NEW})
    assert contents(tmp_path) == AFTER | {"forecast.png": "stays", "notes.txt": "stays"}
    assert not (tmp_path / "old").exists()


@pytest.mark.filterwarnings("ignore::labelnoise.storage.output_folders.KeptFileWarning")
@pytest.mark.parametrize("mishap", ["full disk", "Ctrl-C", "killed"])
def test_all_files_change_or_none_does_whenever_it_goes_wrong(tmp_path, mishap):
    for step in itertools.count():
        folder, left, happened = annotated(tmp_path / str(step)), tmp_path / f"left{step}", []

        def go_wrong(folder=folder, left=left, happened=happened):
            happened.append(True)
            if mishap == "full disk":
                raise OSError(errno.ENOSPC, "No space left on device")
            if mishap == "Ctrl-C":
                signal.raise_signal(signal.SIGINT)
            else:
                shutil.copytree(folder, left)

        with pytest.MonkeyPatch.context() as patch:
            before_step(patch, step, go_wrong)
            try:
                write_folder(folder, {"results": NEW})
            except OSError:
                assert contents(folder) == BEFORE
            except KeyboardInterrupt:
                assert contents(folder) in (BEFORE, AFTER)
        if not happened:
            break
        if mishap == "killed":
            with open_folder(folder := left):
                visible = {
                    n: text for n, text in contents(folder).items() if "labelnoise-" not in n
                }
            assert visible in (BEFORE, AFTER)
        write_folder(folder, {"results": NEW})
        assert contents(folder) == AFTER
    assert step > 8


def test_without_a_manifest_nothing_counts_as_ours(tmp_path):
    for number, manifest in enumerate(("", "{}", "[1")):
        folder = annotated(tmp_path / str(number))
        (folder / MANIFEST_FILE).write_text(manifest)
        with pytest.warns(KeptFileWarning):
            write_folder(folder, {"results": NEW | {"stale.csv": None}})
        kept = {"results.kept-1.json": "old", "stale.kept-1.csv": "old", "old/a.png": "old"}
        assert contents(folder) == AFTER | kept


def test_links_and_folders_in_the_way_are_moved_and_never_written_through(tmp_path):
    folder, target = tmp_path / "out", tmp_path / "target"
    target.write_text("mine")
    (folder / "report.html").mkdir(parents=True)
    (folder / "results.json").symlink_to(target)
    (folder / "suspects.csv").symlink_to("nowhere")
    (folder / "results.kept-1.json").write_text("earlier")
    with pytest.warns(KeptFileWarning):
        write_folder(folder, {"results": NEW | {"report.html": "new"}})
    assert target.read_text() == "mine"
    assert (folder / "results.kept-2.json").readlink() == target
    assert (folder / "suspects.kept-1.csv").is_symlink()
    assert (folder / "report.kept-1.html").is_dir()


def test_an_input_stays_where_the_same_command_will_find_it(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    for content in ("first", "second"):
        with open_folder(tmp_path) as folder, pytest.warns(KeptFileWarning, match="is an input"):
            folder.replace({"results": {"labels.csv": content}}, inputs=[tmp_path / "labels.csv"])
    assert contents(tmp_path) == {"labels.csv": "mine", "labels_2.csv": "second"}


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    write_folder(tmp_path / "out", {"results": {"a": "same"}})
    (tmp_path / "a").write_text("same")
    manifest = tmp_path / "out" / MANIFEST_FILE
    manifest.write_text(manifest.read_text().replace('"a"', '"../a"'))
    write_folder(tmp_path / "out", {"results": {}})
    assert (tmp_path / "a").exists()


def test_two_writers_take_turns(tmp_path):
    def write(content):
        for _ in range(5):
            write_folder(tmp_path, {"results": dict.fromkeys(NEW, content)})

    writers = [threading.Thread(target=write, args=(name,)) for name in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    assert contents(tmp_path) in (dict.fromkeys(NEW, "a"), dict.fromkeys(NEW, "b"))


def test_a_stored_manifest_opens(tmp_path):
    sample = Path(__file__).parent / "samples/1/manifest.json"
    shutil.copy(sample, tmp_path / MANIFEST_FILE)
    (tmp_path / next(iter(json.loads(sample.read_text())["files"]))).write_text("old")
    write_folder(tmp_path, {"results": {}})
    assert not contents(tmp_path)
