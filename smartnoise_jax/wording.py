"""Counts, lists and the user's own text in sentences."""

import re
from collections.abc import Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def quoted(text: object, limit: int = 60) -> str:
    """The user's text, short and safe to show in a message."""
    shown = printable(text)
    return f"'{shown[:limit]}...'" if len(shown) > limit else f"'{shown}'"


def listed(names: Sequence[str], limit: int = 25) -> str:
    """The user's names between commas, short and safe to show in a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(printable(name)[:60] for name in names[:limit]) + more


def listing(names: Sequence[str], most: int = 0) -> str:
    """'a', 'a and b', 'a, b and c'; and of more than `most`, 'a, b and 7 more'."""
    if 0 < most < len(names):
        shown = max(most - 1, 1)
        names = [*names[:shown], f"{len(names) - shown:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    """'1 date', '2 dates'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
