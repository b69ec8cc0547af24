"""The suite's scores as Markdown tables."""

import pandas as pd

from smartnoise_jax.studies.suite import DEFAULT_ARM, gains

_MARKS = {"better": " +", "worse": " -", "too little data": " ?"}


def suite_tables(scores: pd.DataFrame) -> str:
    """For one stage and group: arms by tasks, the augmentations, and the default's rivals."""

    def by_task(values: pd.Series) -> pd.DataFrame:
        table = scores.assign(values=values).pivot(index="arm", columns="task", values="values")
        return table[scores["task"].unique()]

    ranks = by_task(scores["loss"]).rank(na_option="bottom").mean(axis=1).sort_values()
    marks = scores["against_no_skill"].map(lambda outcome: _MARKS.get(outcome, ""))
    losses = by_task(scores["loss"].map("{:#.4g}".format) + marks).loc[ranks.index]
    losses.insert(0, "mean rank", ranks.map("{:.1f}".format))
    rivals = by_task(scores["default_against_it"].replace("no detectable difference", "undecided"))
    tables = {
        "Loss, lower is better. Against no_skill: + better, - worse, ? too little data.": losses,
        "Augmentations, over all tasks and models, against the same model without one:": (
            _augmentations(scores)
        ),
        "Mean loss over the horizons:": _by_file(scores[scores["group"] == "horizons"]),
        f"{DEFAULT_ARM} against each rival:": rivals[(rivals != "").any(axis=1)],
    }
    return "\n\n".join(f"{title}\n\n{_markdown(own)}" for title, own in tables.items() if len(own))


def _by_file(scores: pd.DataFrame) -> pd.DataFrame:
    files = scores["task"].map(lambda task: task.partition("_")[0])
    return scores.groupby(["arm", files], sort=False)["loss"].mean().unstack().map("{:.3f}".format)


def _augmentations(scores: pd.DataFrame) -> pd.DataFrame:
    ridge = scores["task"].map(scores[scores["arm"] == "ridge"].set_index("task")["loss"])
    saved, scores = gains(scores), scores.dropna(subset="plain_loss")
    ranks = scores.groupby(["task", "plain"])["loss"].rank(na_option="bottom")
    columns = {  # name: values, how they are joined, and the format
        "mean rank": (ranks, "mean", "{:.1f}"),
        "mean gain": (saved["always"], "mean", "{:+.1%}"),
        "mean gain if optional": (saved["optional"], "mean", "{:+.1%}"),
        **{name: (scores["against_plain"] == name, "sum", "{}") for name in ("better", "worse")},
    }
    table = pd.DataFrame(
        {
            name: values.groupby(scores["augmentation"]).agg(how).map(form.format)
            for name, (values, how, form) in columns.items()
        }
    ).reindex(ranks.groupby(scores["augmentation"]).mean().sort_values().index)
    if ridge.notna().any():
        over = (scores["loss"] / ridge).groupby(scores["augmentation"]).mean()
        table["mean loss over ridge's"] = over.map("{:.3f}".format)
    if (scores["group"] == "classes").all():  # a log loss near 0 makes any ratio vast
        table = table.drop(columns=["mean gain", "mean gain if optional"])
        table["mean accuracy"] = (
            scores.groupby("augmentation")["accuracy"].mean().map("{:.3f}".format)
        )
    return table


def _markdown(table: pd.DataFrame) -> str:
    rows = [[table.index.name, *table.columns], *table.reset_index().to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows)
