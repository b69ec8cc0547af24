"""`smartnoise audit`: checks a user's function for look-ahead."""

import operator
import runpy
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import printable
lazy from smartnoise_jax.data.read import read_table
lazy from smartnoise_jax.evaluation.audit import audit_lookahead
lazy from smartnoise_jax.experiment.config import load_config

_EXIT_LEAK = 1
_EXIT_NOT_DETERMINISTIC = 3


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("fn", "", "FILE.py:FUNCTION or MODULE:FUNCTION, from rows to rows", values)
    flags.DEFINE_string("data", "", "the file or folder to call it on", values)
    flags.DEFINE_string("column", "", "pass one symbol's column as a Series, not the table", values)
    flags.DEFINE_integer("start", 0, "first rows that the function may fit on", 0, None, values)
    define_set_flag(values, "data.date_order=dmy")


def main(values: flags.FlagValues) -> None:
    require(values, "fn", "data")
    table = read_table(values.data, load_config("demo", values.set).data)
    rows = _one_column(table.frame, values.column) if values.column else table.frame
    try:
        found = audit_lookahead(
            _load_function(values.fn), rows, prices=table.frame[table.target], start=values.start
        )
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        # Python's own status for a crash is 1, which would read as a leak, and sys.exit() as none.
        raise InputError(printable(f"{values.fn} failed with {error!r}.")) from error
    print(printable(found))
    if found.leaks:
        sys.exit(_EXIT_LEAK)
    if not found.deterministic:
        sys.exit(_EXIT_NOT_DETERMINISTIC)


def _one_column(frame: Any, column: str) -> Any:
    rows = frame.set_index("timestamp")
    if rows.pop("symbol").nunique() > 1:
        raise InputError("--column needs data of one symbol; a panel is passed as a table.")
    if column not in rows:
        raise InputError(f"the data has no column {column!r}; it has {list(rows)}.")
    return rows[column]


def _load_function(reference: str) -> Callable[[Any], Any]:
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise InputError(f"--fn={reference} must be FILE.py:FUNCTION or MODULE:FUNCTION.")
    # As with `python FILE.py` and `python -m MODULE`, the user's own imports must resolve.
    is_file = source.endswith(".py")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    if not is_file:
        return operator.attrgetter(name)(import_module(source))
    function = runpy.run_path(source).get(name)
    if not callable(function):
        raise InputError(f"{source} has no function {name!r}.")
    return function
