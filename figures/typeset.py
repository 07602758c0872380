"""Formulas as pictures, so that a report needs no script, font or network to show them."""

import base64
from functools import cache

import ziamath
from markupsafe import Markup

_MAX_LENGTH = 2000


@cache
def typeset(latex: str) -> Markup:
    """An image of the formula, with its LaTeX as the text alternative."""
    as_text = Markup("<code>{}</code>").format(latex)
    if len(latex) > _MAX_LENGTH:
        return as_text
    try:
        svg = ziamath.Latex(latex, size=17).svg()
    except Exception:  # A user's symbol may be named R&D or %, and each fails in its own way.
        return as_text
    return Markup('<img class="math" alt="{}" src="{}">').format(
        latex, data_url("image/svg+xml", svg.encode())
    )


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
