"""The tables of a verdict."""

import dataclasses
from collections.abc import Callable

import pandas as pd

from smartnoise_jax.report.judged import Judged
from smartnoise_jax.report.table import Table, score_format
from smartnoise_jax.tasks import metric_named

_FINDINGS = {"no detectable difference": "undecided"}


def ranking_table(judged: Judged, name: Callable[[str], str] = str) -> Table | None:
    """`name` gives the text of the column `arm`."""
    verdict, metric, reference = judged.verdict, judged.metric, judged.reference()
    if not verdict.differences:
        return None
    gaps, rows = {own.arm: own for own in judged.against_reference()}, []
    sign = metric.sign
    for arm in sorted(verdict.scores, key=lambda arm: sign * verdict.scores[arm][metric.name]):
        row: dict[str, object] = {"arm": name(arm)}
        row |= {metric_named(key).label: score for key, score in verdict.scores[arm].items()}
        own = gaps.get(arm)
        row["gap"] = own.percent / 100 if own and own.percent is not None else None
        row["finding"] = _FINDINGS.get(own.outcome, own.outcome) if own else None
        row["may be best"] = ("yes" if arm in verdict.best else "no") if verdict.best else None
        rows.append(row)
    frame = pd.DataFrame(rows)
    formats = {column: score_format(frame[column]) for column in frame.columns[1:-3]}
    caption = (
        f"Test scores as means over seeds; {'higher' if sign < 0 else 'lower'} {metric.label} is "
        f"better. The gap and the finding are against {judged.label(reference)}."
    )
    return Table("ranking", "Ranking", caption, frame, formats | {"gap": "+.1%"})


def differences_table(
    judged: Judged, file: str = "differences", name: Callable[[str], str] = str
) -> Table | None:
    if not judged.verdict.differences:
        return None
    frame = pd.DataFrame(map(dataclasses.asdict, judged.verdict.differences))
    frame = frame.rename(columns={"estimate": "difference"}).drop(
        columns=["percent_low", "percent_high"]
    )
    frame[["arm", "against"]] = frame[["arm", "against"]].map(name)
    frame["metric"] = [metric_named(metric).label for metric in frame["metric"]]
    for column in ("decides", "primary"):
        frame[column] = frame[column].map({True: "yes", False: ""})
    needs = {
        "seeds_needed": "seeds needed",
        "dates_needed": f"{judged.verdict.unit or 'date'}s needed",
    }
    formats = dict.fromkeys(("difference", "low", "high", "percent"), "+.3g")
    formats |= {"detectable": ".2g"} | dict.fromkeys(needs.values(), ",.0f")
    caption = (
        "The arm's test score less the other's, for a single seed's model and for the seed "
        "ensemble. A true difference of the detectable size is found four times in five."
    )
    return Table(file, "Every difference", caption, frame.rename(columns=needs), formats)
