"""Names as users write them: NAME:KEY=VALUE, and the refusal of a misspelt one."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


def refuse_unknown(
    names: Iterable[str], known: Collection[str], what: str, advice: str = ""
) -> None:
    """The error suggests the nearest of the `known` names, or else lists them all."""
    by_lower_case = {name.lower(): name for name in known}
    for name in names:
        if name not in known:
            close = get_close_matches(name.lower().strip(), by_lower_case, n=1)
            hint = (
                f"Did you mean {by_lower_case[close[0]]}?" if close else f"Use {', '.join(known)}."
            )
            raise ValueError(f"Unknown {what} {name!r:.40}. {hint} {advice}".rstrip())


def split_name(text: str) -> tuple[str, str]:
    """NAME:REST as its two parts, of which the second may be empty."""
    name, _, rest = text.partition(":")
    return name.strip(), rest.strip()


def parameters_of(name: str, written: str, only_key: str | None = None) -> dict[str, str]:
    """The KEY=VALUE,KEY=VALUE after a name's colon. With an `only_key`, a bare value is for it.

    >>> parameters_of("sce", "alpha=1, beta = 2")
    {'alpha': '1', 'beta': '2'}
    """
    values: dict[str, str] = {}
    for assignment in filter(str.strip, written.split(",")):
        key, equals, value = (part.strip() for part in assignment.rpartition("="))
        key = key if equals else only_key or ""
        if not key or key in values:
            raise ValueError(
                f"{name} cannot take {assignment.strip()!r:.40}. Write each parameter once, as in "
                f"{name}:KEY=VALUE,KEY=VALUE."
            )
        values[key] = value
    return values
