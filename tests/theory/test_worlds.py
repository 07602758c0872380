from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from labelnoise import World
from labelnoise.strategies import worlds
from labelnoise.theory.probability import as_numbers
from labelnoise.theory.transition import is_singular

GOOD = {"weights": [1], "eta": [[0.75, 0.25]], "T": [[0.9, 0.1], [0.3, 0.7]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T": [[0.9, 0.3], [0.1, 0.7]]}, r"T\[0\] sums to 1.2.*transpose"),
        ({"T": [[0.9, 0.1], [0.3, 0.6]]}, r"T\[1\] sums to 0.9,"),
        ({"T": [[[0.9, 0.3], [0.1, 0.7]]]}, r"T\[0\]\[0\].*transpose"),
        ({"T": [[1.1, -0.1], [0.3, 0.7]]}, r"T\[0\]\[1\] is -0.1"),
        ({"T": [[0.9, 0.1], [1]]}, r"T\[1\] has 1 entries, but T\[0\] has 2"),
        ({"T": np.eye(3)}, "Make T 2 x 2"),
        ({"T": [[1]], "eta": [[1]]}, "needs 2 to 1000"),
        ({"eta": [[float("nan"), 1]]}, r"eta\[0\]\[0\] is NaN"),
        ({"eta": [[float("inf"), 1]]}, r"eta\[0\]\[0\] is inf"),
        ({"eta": [[None, 1]]}, r"eta\[0\]\[0\] is missing"),
        ({"eta": [[True, False]]}, r"eta\[0\]\[0\] is True"),
        ({"eta": [["1/0", 1]]}, "must be a number"),
        ({"eta": [["0,75", "0,25"]]}, "Write it as 0.25"),
        ({"eta": [["1e999999999", 0]]}, "must be a number"),
        ({"eta": [0.75, 0.25]}, r"write \[\[...\]\]"),
        ({"weights": [0.5, 0.5]}, "eta has 1 rows"),
        ({"weights": []}, "list of probabilities"),
        ({"prior": [1]}, "go together"),
        ({"prior": [0.5, 0.5], "hypotheses": [[[1, 0]]]}, "Make it 1 x 2 x 2"),
        ({"classes": ["only"]}, "list of 2 names"),
    ],
)
def test_a_bad_world_names_the_entry_and_the_fix(change, message):
    with pytest.raises(ValueError, match=message):
        World(**GOOD | change)


def test_rounded_rows_are_rescaled_with_a_note():
    world = World([1], [[0.333, 0.333, 0.333]], np.eye(3))
    assert world.eta.sum() == pytest.approx(1, abs=1e-15)
    assert "eta missed a sum of 1" in world.notes[0]
    with pytest.raises(ValueError, match=r"sums to 0\.998"):
        World([1], [[0.333, 0.333, 0.332]], np.eye(3))


def test_one_float_makes_the_whole_world_floats():
    assert World([1], [["3/4", " 1 / 4 "]], [[1, 0], ["0.5", "1/2"]]).eta[0, 1] == Fraction(1, 4)
    assert World([1.0], [["3/4", "1/4"]], [[1, 0], [0, 1]]).eta.dtype == float


def test_a_world_does_not_share_or_freeze_the_callers_arrays():
    T = np.eye(2)
    world = World([1], [[1, 0]], T)
    T[0] = 0.5
    assert world.T[0, 0, 0] == 1


def test_singularity_is_exact_for_fractions():
    barely = [
        [Fraction(1, 2), Fraction(1, 2)],
        [Fraction(1, 2) + Fraction(1, 10**20), Fraction(1, 2) - Fraction(1, 10**20)],
    ]
    assert not is_singular(as_numbers(barely, "T"))
    assert is_singular(np.array(barely, dtype=float))


@given(worlds())
def test_a_world_survives_being_written_out(world):
    assert World(**world.to_dict()).to_dict() == world.to_dict()


def test_a_world_past_the_limit_is_refused_before_its_numbers_are_read():
    with pytest.raises(ValueError, match="21 x 1000, but M x K x K may be 20,000,000"):
        World("unread", [["unread"] * 1000] * 21, "unread")


def test_a_large_world_of_fractions_becomes_floats_and_says_so():
    world = World([1], [["1/450"] * 450], np.eye(450, dtype=int))
    assert (world.exact, world.eta.dtype, len(world.notes)) == (False, float, 1)
