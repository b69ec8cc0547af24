"""What a run checks for look-ahead before it trains: its own features, and the data's columns."""

import dataclasses

import pandas as pd

from smartnoise_jax.data.reading.columns import same_name
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.audit import audit_lookahead
from smartnoise_jax.evaluation.audit.columns import screen_columns
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.features import View, build_features, symbol_slices
from smartnoise_jax.wording import listed, quoted

_AUDITED_ROWS = 400


def audit_features(table: Table, view: View) -> str:
    """Audits the features on the start of two symbols, and stops on a leak not declared."""
    longest = sorted(symbol_slices(table.frame), key=lambda rows: rows.start - rows.stop)[:2]
    sample = pd.concat(table.frame[rows][:_AUDITED_ROWS] for rows in longest).sort_index()

    def features(frame: pd.DataFrame) -> pd.DataFrame:
        names, values = build_features(dataclasses.replace(table, frame=frame), view)
        return pd.DataFrame(values, frame.index, names)

    found = audit_lookahead(features, sample.reset_index(drop=True))
    if found.leaks and view.denoising != "leaky":
        raise InputError(f"the features see the future, so nothing was trained. {found}")
    where = "two symbols" if len(longest) > 1 else "one symbol"
    return f"{found} The code that makes them ran on the first {_AUDITED_ROWS} rows of {where}."


def audit_columns(dataset: Dataset, window: int, known_ahead: tuple[str, ...]) -> str:
    """Stops on a column that holds the target's future, unless that is known in advance."""
    table = dataset.table
    names = [name for name in table.frame.columns[2:] if name != table.target]
    allowed = set(map(same_name, known_ahead))
    if unknown := [name for name in known_ahead if same_name(name) not in map(same_name, names)]:
        raise InputError(
            f"features.known_ahead has {quoted(unknown[0])}, which is not among the features "
            f"({listed(names) or 'none'})."
        )
    columns = {n: table.frame[n].to_numpy() for n in names if same_name(n) not in allowed}
    found = screen_columns(columns, dataset.walk, dataset.target, window)
    if found.leaked:
        (name, follows), *others = found.leaked.items()
        also = f"; so do {listed([other for other, _ in others])}" if others else ""
        raise InputError(
            f"the column {quoted(name)} holds the future: it follows the {follows} of "
            f"{quoted(table.target)}{also}. Nothing was trained. Remove or lag it; or, if it "
            "really is known in advance, list it in features.known_ahead."
        )
    said = []
    if found.rows:
        said.append(
            f"On {found.rows:,} rows, none of {len(columns):,} closely follows the next "
            f"{found.steps} rows of {quoted(table.target)}."
        )
    if known_ahead:
        said.append(f"Taken on trust as known in advance: {listed(list(known_ahead))}.")
    not_covered = (
        "Not covered: a column that holds a little of the future, or holds it only for some "
        "symbols or dates; figures that were revised later; and the choice of symbols, such as "
        "survivors only."
    )
    return " ".join([*said, not_covered])
