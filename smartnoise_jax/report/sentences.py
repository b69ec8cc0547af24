"""What the terminal and the page say in words."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from smartnoise_jax.evaluation.book import RANKED
from smartnoise_jax.evaluation.verdict import Verdict
from smartnoise_jax.experiment.description import training_cap
from smartnoise_jax.experiment.periods import day_of
from smartnoise_jax.experiment.questions import MODEL, NOISE
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import VerdictKey
from smartnoise_jax.experiment.trading import Repriced
from smartnoise_jax.experiment.untrained import untrained_sentences
from smartnoise_jax.report.judged import Judged
from smartnoise_jax.report.labels import looks_of, setting_label
from smartnoise_jax.tasks import metric_named
from smartnoise_jax.wording import counted, listing

_QUESTIONS = {
    MODEL: "Does the best network beat the best simple method?",
    NOISE: "Does training with noise help?",
}
_ALONE = Verdict("There is one arm, so nothing to compare.", [], [], [], {}, 0.05, 0)
_MOST_NAMES = 25
_MOST_NOTES = 5
_AUDITED = {
    "none": "Features",
    "causal": "Causal wavelet",
    "leaky": "Leaky wavelet",
    "columns": "Columns",
}


def judged_run(run: Run, key: VerdictKey = "verdict") -> Judged:
    stored, loss = run.results[key], run.results["loss"]
    verdict = msgspec.convert(stored, Verdict) if stored else _ALONE
    if not verdict.count:  # format 1 kept the scores with the arms only, and made no plans
        scores = {name: arm["test"] for name, arm in run.results["arms"].items()}
        scores = {name: own for name, own in scores.items() if own[loss] is not None}
        verdict = dataclasses.replace(verdict, scores=scores, unit="")
    asked = run.results["questions"] if key == "verdict" else {}
    questions = {(arm, against): _QUESTIONS[kind] for kind, (arm, against) in asked.items()}
    return Judged(verdict, looks_of(run), metric_named(loss), questions)


def cautions(run: Run, label: Callable[[str], str] = str) -> list[str]:
    """What a reader must know before believing any score. `label` names an arm."""
    arms, found = {label(name): arm for name, arm in run.results["arms"].items()}, []
    if run.results["data"]["is_null"]:
        found.append("This is a null run: its data is a surrogate with no predictable direction.")
    if leaky := [name for name, arm in arms.items() if arm["leaky"]]:
        found.append(
            f"Leaky on purpose: {listing(leaky)}. A leaky arm sees the future, so nobody could "
            "have had its scores or returns."
        )
    terms, symbols = run.config.backtest, len(run.results["data"]["symbols"])
    needed = max(terms.top * (2 if terms.rule == "market_neutral" else 1), 2)
    if run.results["backtest"] and terms.rule in RANKED and symbols < needed:
        found.append(f"The backtest's book needs {needed:,} symbols, and the data has {symbols:,}.")
    if isinstance(run, Repriced):
        found.append(
            "The backtest is repriced. Terms picked after seeing the test period flatter it."
        )
    found += untrained_sentences(arms)
    for name, arm in arms.items():
        if lost := [_member(run, arm, place) for place in arm["diverged"]]:
            found.append(f"{name} diverged, and its means omit {listing(lost, _MOST_NAMES)}.")
    return found + _changed_versions(run)


def coverage(run: Run) -> list[str]:
    """What was left out, capped or sampled."""
    data = run.results["data"]
    found = data["notes"][:_MOST_NOTES]
    if more := len(data["notes"][_MOST_NOTES:]):
        found.append(f"results.json has {more:,} more notes on the data.")
    for noun, left_out in (("Rows", data["rows_left_out"]), ("Windows", data["windows_left_out"])):
        if counts := [f"{why} ({n:,})" for why, n in left_out.items() if n]:
            found.append(f"{noun} left out: {'; '.join(counts)}.")
    found += training_cap(data)
    if sampled := [
        f"{own['scored']:,} of {own['used']:,} {split} windows"
        for split, own in data["windows"].items()
        if own["sampled"]
    ]:
        most = run.config.evaluate.max_symbols
        among = f" of {most:,} symbols" if 0 < most < len(data["symbols"]) else ""
        found.append(
            f"Scoring is capped at {listing(sampled)}: whole dates{among} were sampled, the same "
            "for all arms."
        )
    return found


def fill_rule(run: Run) -> str:
    """When the backtest's orders are filled."""
    if run.config.backtest.fill == "close":
        return "at the very close that gave the signal, which nobody can do"
    if "open" not in run.results["data"]["columns"]:
        return "at the next close, as the data has no opens"
    if run.config.backtest.futures:
        return "at the next open, or a future's next close"
    return "at the next open"


def method_notes(run: Run) -> str:
    """How the questions were chosen, and the verdict's notes that stand nowhere else."""
    shown, verdict = cautions(run), run.results["verdict"]
    notes = [note for note in (verdict["notes"] if verdict else ()) if note not in shown]
    if run.results["questions"]:
        notes.insert(0, "The questions, or primary pairs, were chosen on validation data alone.")
    return " ".join(notes)


def missing_backtest(run: Run) -> list[str]:
    is_sampled = run.results["data"]["windows"]["test"]["sampled"]
    if is_sampled and not run.results["backtest"] and "next_return" in run.windows():
        return ["No backtest, as test dates were sampled; evaluate.max_windows=0 gives one."]
    return []


def audits(run: Run) -> list[str]:
    found = {"columns": "Not covered: the columns of the data themselves."} | run.results["audit"]
    return [f"{what}: {found[kind]}" for kind, what in _AUDITED.items() if kind in found]


def variants(run: Run) -> list[str]:
    """Which setting this run is, and the verdict of each run in its subfolders."""
    own = run.results["setting"]
    found = [f"This run has {setting_label(own)}."] if own else []
    for variant in run.results["variants"]:
        what = (
            "The null run, on a surrogate with no predictable direction"
            if variant["is_null"]
            else f"With {setting_label(variant['setting'])}"
        )
        found.append(f"{what} ({variant['folder']}/): {variant['headline'] or 'one arm.'}")
    return found


def subject(run: Run) -> str:
    """What was forecast."""
    targets, ahead = run.results["data"]["targets"], counted(run.config.label.horizon, "step")
    what = targets[0] if len(targets) == 1 else counted(len(targets), "column")
    return run.task.subject.format(target=what, ahead=ahead, name=run.config.label.kind)


def outline(run: Run) -> str:
    """The run in one line."""
    data = run.results["data"]
    first, last = map(day_of, data["span"])
    used = [f"{own['device']} in {own['precision']}" for own in run.results.get("hardware", [])]
    first = f"steps {first}" if data["counts_steps"] else first
    sizes = [counted(run.results["seeds"], "seed"), counted(len(data["folds"]), "fold")]
    return (
        f"On {data['source']}: {counted(len(data['symbols']), 'symbol')}, {first} to {last}. "
        f"{', '.join(sizes)}, "
        f"{counted(data['windows']['test']['scored'], 'test window')}."
        + (f" Trained on: {listing(used)}." if used else "")
    )


def facts(run: Run) -> dict[str, str]:
    """The data's summary, and what it takes to repeat the run."""
    data = run.results["data"]
    return {
        "Source": data["source"],
        "Rows": f"{data['rows']:,}",
        "Symbols": listing(data["symbols"], _MOST_NAMES),
        "Columns": listing(data["columns"], _MOST_NAMES),
        "Target": listing(data["targets"], _MOST_NAMES),
        "Features": listing(data["features"], _MOST_NAMES),
        "SHA-256": data["hash"],
        "Versions": ", ".join(map(" ".join, run.results["versions"].items())),
    }


def _member(run: Run, arm: Mapping[str, Any], place: Mapping[str, int]) -> str:
    where = [f"fold {place['fold']}"] if len(run.results["data"]["folds"]) > 1 else []
    if len(arm["settings"]) > 1:
        where.append(setting_label(arm["settings"][place["setting"]]))
    return f"seed {place['seed']}" + (f" ({', '.join(where)})" if where else "")


def _changed_versions(run: Run) -> list[str]:
    """What to say of a run that was resumed under other libraries."""
    first = run.results["versions"]
    changes = [
        f"{name} {' then '.join([first[name], *later])}"
        for name, later in run.results.get("later_versions", {}).items()
    ]
    if not changes:
        return []
    return [
        f"This run was resumed under other library versions ({'; '.join(changes)}), so its work "
        "may come from either. To have one set, run it in a new folder."
    ]
