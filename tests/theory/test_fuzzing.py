"""Whatever a user types as a formula, or saves as a world, gives a result or a ValueError."""

import json
from contextlib import suppress

import torch
from hypothesis import example, given
from hypothesis import strategies as st

from labelnoise import load_world, make_loss, predict
from labelnoise.strategies import worlds
from labelnoise.theory.losses.formulas import parse_formula

NUMBERS = ["0", "1", "2", "0.5", ".25", "1e-3", "1e9"]
FUNCTIONS = ["log", "ln", "sqrt", "abs", "exp", "tanh", "sigmoid", "softplus"]
DEBRIS = [
    *"pmKae+-*/^(),._ ²٣−\n\0#:'[\\",
    "**",
    "sum(",
    "max",
    "1e99",
    "9^9^9",
    "lambda",
    "(" * 25,
]


def compounds(parts):
    return st.one_of(
        st.builds("({}) {} ({})".format, parts, st.sampled_from("+-*/"), parts),
        st.builds("({})^{}".format, parts, st.sampled_from(["2", "-1", "0.5", "p"])),
        st.builds("{}({})".format, st.sampled_from([*FUNCTIONS, "-"]), parts),
        st.builds("{}({}, {})".format, st.sampled_from(["max", "min"]), parts, parts),
    )


TERMS = st.recursive(st.sampled_from(["p", "log_p", "m", "K", *NUMBERS]), compounds, max_leaves=5)
FORMULAS = st.builds(str.format, st.sampled_from(["{} * p", "sum({}) - log_p", "m + {}"]), TERMS)


@st.composite
def damaged(draw, texts, pieces):
    text = draw(texts)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start] + draw(st.sampled_from(pieces)) + text[start + draw(st.integers(0, 2)) :]
        )
    return text


def test_most_drawn_formulas_are_valid():
    parsed = []

    @given(FORMULAS)
    def draw(text):
        parsed.append(None)
        with suppress(ValueError):
            parsed[-1] = parse_formula(text)

    draw()
    assert sum(map(bool, parsed)) > 0.8 * len(parsed)


@given(FORMULAS | damaged(FORMULAS, DEBRIS) | st.text(max_size=20))
@example("max(1e29^K, p)")
def test_any_text_is_a_loss_or_is_refused(text):
    logits = torch.tensor([[0.0, 1.0], [3.0, -40.0]], requires_grad=True)
    with suppress(ValueError):
        parse_formula(text)
        losses = make_loss(text, reduction="none")(logits, torch.tensor([0, 1]))
        assert losses.shape == (2,)
        assert losses.is_floating_point()


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    0.5,
    1e308,
    10**400,
    "",
    "1/0",
    "1e99",
    "٣",
    "nan",
    "\ud800",
    {},
]
ENTRIES = st.recursive(
    st.sampled_from(ODD_VALUES) | st.floats(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)
DOCUMENTS = st.booleans().flatmap(lambda exact: worlds(exact=exact)).map(lambda w: w.to_dict())
KEYS = ["weights", "eta", "T", "hypotheses", "prior", "classes", "format", "format_version", ""]


@st.composite
def edited_documents(draw):
    holder = document = draw(DOCUMENTS)
    place = draw(st.sampled_from(KEYS))
    inner = document.get(place)
    while isinstance(inner, list) and draw(st.booleans()):
        holder, place = inner, draw(st.integers(0, len(inner) - 1))
        inner = holder[place]
    holder[place] = draw(ENTRIES)
    return document


WORLD_FILES = st.one_of(
    (edited_documents() | ENTRIES).map(json.dumps).map(str.encode),
    damaged(DOCUMENTS.map(json.dumps), [*'[]{},:"-e/0\0 ', "NaN", "9" * 5000]).map(str.encode),
    st.binary(max_size=20),
)


@given(content=WORLD_FILES)
@example(content=rb'{"weights": ["\u0663/\u0660"], "eta": [[1, 0]], "T": [[1, 0], [0, 1]]}')
@example(content=b'{"weights": [1e308, 1e308], "eta": [[1, 0]], "T": [[1, 0], [0, 1]]}')
def test_any_file_is_a_world_or_is_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed-world.json"
    path.write_bytes(content)
    try:
        world = load_world(path)
    except ValueError as error:
        message = str(error)
    else:
        assert 0 <= predict(world).overfitted.nc.accuracy <= 1 + 1e-9
        return
    assert str(path) in message
