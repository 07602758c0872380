import os
import subprocess
import sys
import threading

import pytest

from labelnoise.core.fingerprints import fingerprint, path_fingerprint
from labelnoise.core.user_modules import load_object

SOURCE = """
import functools, dataclasses, numpy, torch, own_helpers
SCALE = 1.0
TABLE = {"weights": torch.tensor([1.0, 2.0]), "names": {"a", "b"}, "array": numpy.arange(3)}
def helper(x, power=2):
    return x ** power
@dataclasses.dataclass
class Options:
    rate: float = 0.5
    @property
    def doubled(self):
        return self.rate * 2.0
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.activation = torch.nn.LeakyReLU(0.01)
    @staticmethod
    def shift(x):
        return x + 3
    @torch.no_grad()
    def forward(self, x):
        return self.shift(x) - 4
@functools.cache
def cached():
    return 5
def closed(offset):
    def loss(x):
        inner = lambda: helper(x) * SCALE * TABLE["weights"]
        return inner() + offset + NET(x) + cached() + Options().doubled + own_helpers.size()
    return loss
NET = Net()
loss = functools.partial(closed(6), x=7)
"""
HELPERS = "SIZE = 8\ndef size():\n    return SIZE\n"


@pytest.fixture
def fingerprint_of(tmp_path):
    def of(old="", new=""):
        sys.modules.pop("own_helpers", None)
        for name, text in (("mine.py", SOURCE), ("own_helpers.py", HELPERS)):
            (tmp_path / name).write_text(text.replace(old, new) if old else text)
        return fingerprint(load_object(f"{tmp_path}/mine.py:loss"))

    return of


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 1.0", "SCALE = 1.5"),
        ("[1.0, 2.0]", "[1.0, 2.5]"),
        ('"b"}', '"c"}'),
        ("arange(3)", "arange(4)"),
        ("power=2", "power=3"),
        ("x ** power", "x * power"),
        ("float = 0.5", "float = 0.6"),
        ("rate * 2.0", "rate * 2.5"),
        ("(0.01)", "(0.02)"),
        ("LeakyReLU", "ELU"),
        ("x + 3", "x + 30"),
        ("- 4", "- 40"),
        ("return 5", "return 50"),
        ("closed(6)", "closed(60)"),
        ("x=7", "x=70"),
        ("SIZE = 8", "SIZE = 80"),
    ],
)
def test_any_change_that_the_code_can_reach_changes_its_fingerprint(fingerprint_of, old, new):
    assert fingerprint_of(old, new) != fingerprint_of() == fingerprint_of()


def test_comments_and_another_process_change_nothing(fingerprint_of, tmp_path):
    here = fingerprint_of("SCALE = 1.0", "# A remark.\ndoubled = 1\nSCALE = 1.0")
    assert here == fingerprint_of()
    code = (
        "from labelnoise.core import fingerprints, user_modules\n"
        f"print(fingerprints.fingerprint(user_modules.load_object('{tmp_path}/mine.py:loss')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == here


def test_what_cannot_be_looked_into_is_never_taken_as_unchanged():
    lock = threading.Lock()
    assert fingerprint(lambda: lock) != fingerprint(lambda: lock)


def test_a_folder_is_known_by_its_bytes_even_if_sizes_and_dates_stay(tmp_path):
    image = tmp_path / "cat.bmp"
    image.write_bytes(b"ab")
    before, status = path_fingerprint(tmp_path), image.stat()
    (tmp_path / ".hidden").touch()
    assert path_fingerprint(tmp_path) == before
    image.unlink()
    image.write_bytes(b"ba")
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path_fingerprint(tmp_path) != before
