"""What the terminal and the page say in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from smartnoise_jax.evaluation.findings import Difference, counted, listing, pair_sentence
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.untrained import untrained_sentences
from smartnoise_jax.report.labels import arm_label, metric_label, setting_label
from smartnoise_jax.report.versions import changed_versions

_FEW_SENTENCES = 6
_MOST_NAMES = 25
_MOST_NOTES = 5
_AUDITED = {
    "none": "Features",
    "causal": "Causal wavelet",
    "leaky": "Leaky wavelet",
    "columns": "Columns",
}


def headline(run: Run) -> str:
    verdict = run.results["verdict"]
    return verdict["headline"] if verdict else "There is one arm, so nothing to compare."


def brief_verdict(verdict: Mapping[str, Any] | None) -> list[str]:
    """A sentence a pair. Of many pairs, those with the same rival and outcome share one."""
    if not verdict or len(verdict["sentences"]) <= _FEW_SENTENCES:
        return verdict["sentences"] if verdict else []
    pairs = defaultdict(list)
    for found in verdict["differences"]:
        pairs[found["arm"], found["against"]].append(Difference(**found))
    calls = sum(own[0].outcome in ("better", "worse") for own in pairs.values())
    groups, merged = defaultdict(list), set()
    for own in pairs.values():
        outcomes = {d.outcome for d in own if d.metric == own[0].metric}
        if calls > _FEW_SENTENCES or not outcomes & {"better", "worse"}:
            groups[own[0].against, own[0].outcome].append(own[0])
            merged.add(pair_sentence(own, metric_label(own[0].metric)))
    kept = [sentence for sentence in verdict["sentences"] if sentence not in merged]
    return kept + [_group_sentence(group) for group in groups.values()]


def cautions(run: Run) -> list[str]:
    """What a reader must know before believing any score."""
    arms, found = run.results["arms"], []
    if run.results["data"]["is_null"]:
        found.append("This is a null run: its data is a surrogate with no predictable direction.")
    if leaky := [name for name, arm in arms.items() if arm["leaky"]]:
        found.append(
            f"Leaky on purpose: {listing(leaky)}. A leaky arm sees the future, so nobody could "
            "have had its scores or returns."
        )
    found += untrained_sentences(arms)
    for name, arm in arms.items():
        if lost := [_member(run, arm, place) for place in arm["diverged"]]:
            found.append(f"{arm_label(run, name)} diverged, and its means omit {_briefly(lost)}.")
    return found + changed_versions(run)


def coverage(run: Run) -> list[str]:
    """What was left out, capped or sampled."""
    data = run.results["data"]
    found = data["notes"][:_MOST_NOTES]
    if more := len(data["notes"][_MOST_NOTES:]):
        found.append(f"results.json has {more:,} more notes on the data.")
    for noun, left_out in (("Rows", data["rows_left_out"]), ("Windows", data["windows_left_out"])):
        if counts := [f"{why} ({n:,})" for why, n in left_out.items() if n]:
            found.append(f"{noun} left out: {'; '.join(counts)}.")
    train = data["windows"]["train"]
    if train["used"] < train["available"]:
        found.append(
            f"Training is capped at {train['used']:,} of {train['available']:,} windows "
            "(train.max_windows)."
        )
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
    """The verdict's notes, less those that stand among the cautions."""
    shown, verdict = cautions(run), run.results["verdict"]
    return " ".join(note for note in (verdict["notes"] if verdict else ()) if note not in shown)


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


def outline(run: Run) -> str:
    """The run in one line."""
    data, label = run.results["data"], run.config.label
    first, last = (time.partition("T")[0] for time in data["span"])
    targets = data["targets"]
    what = f"{label.kind} of {targets[0] if len(targets) == 1 else counted(len(targets), 'column')}"
    what = label.kind if run.task.rebuilds else f"{what}, {counted(label.horizon, 'step')} ahead"
    used = [f"{own['device']} in {own['precision']}" for own in run.results.get("hardware", [])]
    first = f"steps {first}" if data["counts_steps"] else first
    sizes = [counted(run.results["seeds"], "seed"), counted(len(data["folds"]), "fold")]
    return (
        f"On {data['source']}: {counted(len(data['symbols']), 'symbol')}, {first} to {last}. "
        f"Label: {what}. {', '.join(sizes)}, "
        f"{counted(data['windows']['test']['scored'], 'test window')}."
        + (f" Trained on: {listing(used)}." if used else "")
    )


def facts(run: Run) -> dict[str, str]:
    """The data's summary, and what it takes to repeat the run."""
    data = run.results["data"]
    return {
        "Source": data["source"],
        "Rows": f"{data['rows']:,}",
        "Symbols": _briefly(data["symbols"]),
        "Columns": _briefly(data["columns"]),
        "Target": _briefly(data["targets"]),
        "Features": _briefly(data["features"]),
        "SHA-256": data["hash"],
        "Versions": ", ".join(map(" ".join, run.results["versions"].items())),
    }


def _briefly(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} more"]
    return listing(list(names)) if names else "none"


def _group_sentence(group: list[Difference]) -> str:
    first, arms = group[0], listing([d.arm for d in group])
    loss = metric_label(first.metric)
    if first.outcome == "too little data":
        return f"There is too little data to compare {first.against} with {arms}."
    if first.outcome in ("better", "worse"):
        sizes = [f"{d.arm} ({d.estimate:+.3g})" for d in group]
        return f"{first.outcome.capitalize()} than {first.against} in {loss}: {listing(sizes)}."
    limits = sorted(d.detectable or 0 for d in group)
    reach = " to ".join(dict.fromkeys(f"{size:.2g}" for size in (limits[0], limits[-1])))
    return (
        f"No detectable difference from {first.against}: {arms}, where this run could detect "
        f"{reach} in {loss}."
    )


def _member(run: Run, arm: Mapping[str, Any], place: Mapping[str, int]) -> str:
    where = [f"fold {place['fold']}"] if len(run.results["data"]["folds"]) > 1 else []
    if len(arm["settings"]) > 1:
        where.append(setting_label(arm["settings"][place["setting"]]))
    return f"seed {place['seed']}" + (f" ({', '.join(where)})" if where else "")
