"""A verdict made ready to show, whether it is a run's or that of a table of forecasts."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from smartnoise_jax.evaluation.verdict import Difference, Verdict, words
from smartnoise_jax.evaluation.verdict.findings import Outcome, best_sentence
from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL, Pair
from smartnoise_jax.report.looks import Look
from smartnoise_jax.tasks.metrics import Metric

_REPLIES = {
    "better": "Yes.",
    "worse": "No, it does worse.",
    "no detectable difference": "Too close to call.",
    "too little data": "Too little data to tell.",
}
_OPPOSITE: dict[Outcome, Outcome] = {"better": "worse", "worse": "better"}


class Answer(NamedTuple):
    question: str
    pair: Pair
    difference: Difference | None  # None if every seed of one side diverged

    @property
    def reply(self) -> str:
        return _REPLIES[self.difference.outcome] if self.difference else "Training diverged."


@dataclasses.dataclass(frozen=True)
class Judged:
    verdict: Verdict
    looks: Mapping[str, Look]
    metric: Metric  # the one that decides
    questions: Mapping[Pair, str] = dataclasses.field(default_factory=dict)  # where they have words

    def label(self, arm: str) -> str:
        return self.looks[arm].label

    def answers(self, in_labels: bool = True) -> list[Answer]:
        name = self.label if in_labels else str
        found = {(d.arm, d.against): d for d in self.verdict.differences if d.primary}
        asked = self.questions or {(a, b): f"Is {name(a)} better than {name(b)}?" for a, b in found}
        return [Answer(question, pair, found.get(pair)) for pair, question in asked.items()]

    def headline(self) -> str:
        verdict = self.verdict
        if not verdict.differences:
            return verdict.headline
        return words.headline(verdict.differences, list(self.looks), verdict.best, self.label)

    def best_sentence(self) -> str:
        return best_sentence(self.verdict, self.label)

    def pair_sentences(self) -> list[str]:
        pairs, label = words.by_pair(self.verdict.differences).values(), self.metric.label
        return [words.pair_sentence(own, label, self.verdict.unit, self.label) for own in pairs]

    def explanation(self, answer: Answer) -> str:
        """The answer's grounds, for a reader who knows no statistics."""
        own, (arm, against) = answer.difference, map(self.label, answer.pair)
        if own is None:
            return f"{arm} and {against} have no seed in common that held."
        if own.estimate == 0:
            return f"{arm} and {against} scored exactly the same."
        gap, low, high = (_gap(size, unit) for size, unit in sizes(own))
        what = self.metric.label
        if not (self.metric.higher_is_better or "error" in what):
            what = f"error ({what})"
        text = f"The {what} of {arm} was {gap} than that of {against}."
        if own.low is not None:
            text += f" Allowing for luck, the true gap is likely between {low} and {high}."
        if own.outcome == "no detectable difference":
            text += f" {words.remedy(own, self.verdict.unit)}"
        return text

    def reference(self) -> str:
        """The arm that all are shown against: no_skill, or else the best of the most compared."""
        named = [name for d in self.verdict.differences if d.decides for name in (d.arm, d.against)]
        if NO_SKILL in named:
            return NO_SKILL
        return max([*self.verdict.best, *self.looks], key=Counter(named).__getitem__)

    def against_reference(self) -> list[Difference]:
        """The deciding differences that it is part of, turned so that it is the one against."""
        reference = self.reference()
        own = [d for d in self.verdict.differences if d.decides and reference in (d.arm, d.against)]
        base = self.verdict.scores.get(reference, {}).get(self.metric.name, 0.0)
        base = 0.0 if self.metric.has_sign else base
        return [(d if d.against == reference else _turned(d)).in_per_cent_of(base) for d in own]


def sizes(own: Difference) -> Sequence[tuple[float, str]]:
    """The estimate and its interval's ends, each with its unit: per cent where that can be."""
    if own.percent is None:
        return [(size or 0.0, "") for size in (own.estimate, own.low, own.high)]
    return [(size or 0.0, "%") for size in (own.percent, own.percent_low, own.percent_high)]


def signed(size: float, unit: str) -> str:
    return words.per_cent(size) if unit else f"{size:+.3g}"


def _gap(size: float, unit: str) -> str:
    return f"{signed(size, unit).lstrip('+-')} {'lower' if size < 0 else 'higher'}"


def _turned(own: Difference) -> Difference:
    low, high = (None if end is None else -end for end in (own.high, own.low))
    outcome = _OPPOSITE.get(own.outcome, own.outcome)
    names = own.against, own.arm, own.model, own.metric
    return Difference(*names, -own.estimate, low, high, own.detectable, outcome, own.decides)
