"""What a comparison of arms found, in plain words."""

from collections.abc import Callable, Sequence

from smartnoise_jax.evaluation.verdict.findings import Difference
from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL, Pair, yardsticks
from smartnoise_jax.wording import counted, listing

Namer = Callable[[str], str]  # from an arm to what it is called

_MOST_NAMES = 4


def headline(
    differences: list[Difference], arms: list[str], best: list[str], name: Namer = str
) -> str:
    """One line: what beats each yardstick and who won a primary pair, or what the `best` beat."""

    def listed(names: Sequence[str]) -> str:
        return listing([name(arm) for arm in arms if arm in names], _MOST_NAMES)

    def beats(winners: Sequence[str], losers: Sequence[str]) -> str:
        return f"{listed(winners)} {'beats' if len(winners) == 1 else 'beat'} {listed(losers)}"

    judged = [d for d in differences if d.decides and d.outcome != "too little data"]
    if not judged:
        return "There is too little data for a verdict." if differences else "Nothing to compare."
    wins, clauses = [d.ranked for d in judged if d.is_called], []
    for yardstick in yardsticks(arms):
        rivals = [d for d in judged if d.against == yardstick]
        if winners := [d.arm for d in rivals if d.outcome == "better"]:
            clauses.append(beats(winners, [yardstick]))
        elif rivals and yardstick == NO_SKILL:
            clauses.append(f"Nothing beats {name(yardstick)}")
        elif rivals and all(d.outcome == "worse" for d in rivals):
            clauses.append(beats([yardstick], [d.arm for d in rivals]))
        elif rivals:
            verb = f"{'does' if len(rivals) == 1 else 'do'} not detectably beat"
            clauses.append(f"{listed([d.arm for d in rivals])} {verb} {name(yardstick)}")
    if clauses:
        asked = [d for d in judged if d.primary and d.against not in yardsticks(arms)]
        clauses += [beats(d.ranked[:1], d.ranked[1:]) for d in asked if d.is_called]
    else:
        by_losers: dict[tuple[str, ...], list[str]] = {}
        victors = dict(wins)
        for arm in [arm for arm in best if arm in victors] or victors:
            by_losers.setdefault(tuple(b for a, b in wins if a == arm), []).append(arm)
        clauses = [beats(winners, losers) for losers, winners in by_losers.items()][:2]
    return "; ".join(clauses) + "." if clauses else "No arm is detectably better than another."


def by_pair(differences: list[Difference]) -> dict[Pair, list[Difference]]:
    found: dict[Pair, list[Difference]] = {}
    for own in differences:
        found.setdefault((own.arm, own.against), []).append(own)
    return found


def pair_sentence(
    differences: Sequence[Difference], metric: str, unit: str, name: Namer = str
) -> str:
    """One sentence from a pair's differences, of which the first decides. `metric` is its label."""
    main = differences[0]
    arm, against = name(main.arm), name(main.against)
    if main.low is None or main.high is None:
        return (
            f"There is too little data to compare {arm} with {against} "
            f"({metric} {main.estimate:+.3g}, with no interval)."
        )
    if all(d.estimate == 0 for d in differences):
        return f"No detectable difference between {arm} and {against}: they score the same."
    margin = max(main.high - main.estimate, main.estimate - main.low)
    size = f"{metric} {main.estimate:+.3g} ± {margin:.2g}"
    if main.percent is not None:
        size += f" ({per_cent(main.percent)})"
    size += "".join(
        f"; the seed ensemble is {d.outcome}"
        for d in differences
        if d.model == "ensemble" and d.metric == main.metric
        if d.is_called and d.outcome != main.outcome
    )
    if main.is_called:
        return f"{arm} is {main.outcome} than {against}: {size}."
    plan = f" {remedy(main, unit)}" if unit else ""
    return f"No detectable difference between {arm} and {against}: {size}.{plan}"


def remedy(difference: Difference, unit: str) -> str:
    """What would settle an undecided difference."""
    needs = [
        counted(count, noun)
        for count, noun in ((difference.seeds_needed, "seed"), (difference.dates_needed, unit))
        if count
    ]
    if not needs:
        return f"Even 100 times the {unit}s would not settle it."
    return f"Settling a gap of this size would take about {listing(needs)}."


def promise(metric: str, is_gain: bool, primary_level: float, level: float, others: int) -> str:
    """Which difference decides, and how often luck alone makes a call."""
    parts = [f"{100 * primary_level:.3g}% for each primary pair"] if primary_level else []
    if others:
        noun = "other pair" if primary_level else "pair"
        pairs = f"{counted(others, noun)} together" if others > 1 else noun
        parts.append(f"{100 * level:.3g}% for the {pairs}")
    return (
        f"The {metric} of a single seed's model, averaged over seeds, decides; "
        f"{'higher' if is_gain else 'lower'} is better. Between equal arms, the chance of a false "
        f"call is about {', and '.join(parts)}."
    )


def per_cent(value: float, sign: str = "+") -> str:
    """Two figures, or all whole ones."""
    if value == 0 or abs(value) >= 10:
        return f"{value:{sign},.0f}%"
    return f"{value:{sign}.1f}%" if abs(value) >= 1 else f"{value:{sign}.2g}%"
