"""Which arm is judged against which, by their names. No other code reads a name's parts."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence

from smartnoise_jax.errors import InputError

Pair = tuple[str, str]  # an arm, and the one that it is judged against

NO_SKILL = "no_skill"
_FOR_ALL = (NO_SKILL, "ridge")


def default_pairs(arms: Sequence[str]) -> list[Pair]:
    """Each arm against no_skill and ridge, and each MODEL_* against MODEL and MODEL_white.

    If that sets no arm against all the others, it is all pairs.

    >>> default_pairs(["no_skill", "gru", "gru_paper"])
    [('gru', 'no_skill'), ('gru_paper', 'no_skill'), ('gru_paper', 'gru')]
    """
    pairs = [(arm, against) for arm, against, _ in _by_name(arms)]
    if yardsticks(arms):
        return pairs
    others = [(arm, against) for against, arm in itertools.combinations(arms, 2)]
    return pairs + _without(others, pairs)


def chosen_pairs(
    arms: Sequence[str],
    primary: Sequence[Pair] | None,
    pairs: Sequence[Pair] | None,
    leaky: Collection[str],
) -> tuple[list[Pair], list[Pair]]:
    """The primary pairs and the others, from what a caller asked for."""
    if unknown := [name for name in leaky if name not in arms]:
        raise InputError(f"leaky names {unknown[0]!r}, which is not an arm.")
    others = default_pairs(arms) if pairs is None else _checked(pairs, arms)
    if primary is None:
        primary = others if len(others) == 1 and set(others[0]).isdisjoint(leaky) else []
    first = _checked(primary, arms)
    if cheats := [name for pair in first for name in pair if name in leaky]:
        raise InputError(f"{cheats[0]} is leaky, so it cannot be in a primary pair.")
    return first, _without(others, first)


def yardsticks(arms: Sequence[str]) -> list[str]:
    """The arms that a headline speaks of: what all are judged against, and the plain models."""
    rivals = Counter(against for _, against, counts in _by_name(arms) if counts)
    return list(rivals) if len(arms) - 1 in rivals.values() else []


def _by_name(arms: Sequence[str]) -> list[tuple[str, str, bool]]:
    """Arm, against, and whether that is a yardstick."""
    rivals = [(name, "", True) for name in _FOR_ALL if name in arms]
    rivals += [(name, f"{name}_", True) for name in arms if name not in _FOR_ALL]
    rivals += [
        (name, name.removesuffix("white"), False) for name in arms if name.endswith("_white")
    ]
    found: dict[tuple[str, str], bool] = {}
    for against, prefix, counts in rivals:
        for arm in arms:
            if arm.startswith(prefix) and arm != against and (against, arm) not in found:
                found.setdefault((arm, against), counts)
    return [(*pair, counts) for pair, counts in found.items()]


def _checked(pairs: Sequence[Pair], arms: Sequence[str]) -> list[Pair]:
    for pair in pairs:
        is_pair = not isinstance(pair, str) and len(pair) == 2 and pair[0] != pair[1]
        if not (is_pair and all(name in arms for name in pair)):
            raise InputError(f"Give a list of pairs, each of two of {list(arms)}; not {pair!r}.")
    firsts = {frozenset(pair): (pair[0], pair[1]) for pair in reversed(pairs)}
    return list(dict.fromkeys(firsts[frozenset(pair)] for pair in pairs))


def _without(pairs: list[Pair], known: list[Pair]) -> list[Pair]:
    either_way = set(map(frozenset, known))
    return [pair for pair in pairs if frozenset(pair) not in either_way]
