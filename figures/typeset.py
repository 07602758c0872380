"""Formulas as pictures, so that a report needs no script, font or network to show them."""

import base64
from functools import cache

import ziamath
from markupsafe import Markup

_MAX_LENGTH = 2000


@cache
def typeset(latex: str) -> Markup:
    """An image of the formula, with its LaTeX as the text alternative."""
    if len(latex) > _MAX_LENGTH:
        return Markup("<code>{}</code>").format(latex)
    svg = ziamath.Latex(latex, size=17).svg()
    return Markup('<img class="math" alt="{}" src="{}">').format(
        latex, data_url("image/svg+xml", svg.encode())
    )


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
