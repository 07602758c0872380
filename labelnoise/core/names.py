"""Refusing a misspelt name in a file or an option."""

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
