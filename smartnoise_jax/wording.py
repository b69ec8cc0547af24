"""Counts and lists in sentences."""

from collections.abc import Sequence


def listing(names: Sequence[str], most: int = 0) -> str:
    """'a', 'a and b', 'a, b and c'; and of more than `most`, 'a, b and 7 more'."""
    if 0 < most < len(names):
        shown = max(most - 1, 1)
        names = [*names[:shown], f"{len(names) - shown:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    """'1 date', '2 dates'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
