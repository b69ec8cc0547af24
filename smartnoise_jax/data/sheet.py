"""What passes between the reader's steps: a sheet of raw cells, and the running account."""

import collections
import dataclasses
import shlex
from typing import Any

import pyarrow as pa

from smartnoise_jax.data.export import printable
from smartnoise_jax.errors import InputError

type Cells = pa.ChunkedArray
NOT_DATA = "not data (notes, units, totals)"
_SAMPLE_ROWS = 200


class NoTableError(InputError):
    """A file or sheet holds no rows of data. Beside others that do, it is skipped."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a sheet's rows are, as the user's editor numbers them."""

    label: str
    unit: str = "row"
    first: int = 1
    skipped: tuple[int, ...] = ()  # ascending numbers of the lines that gave no row

    def locate(self, row: int) -> str:
        number = self.first + row
        for line in self.skipped:
            number += line <= number
        return f"{self.unit} {number} of {self.label}"


@dataclasses.dataclass
class Sheet:
    """One rectangle of cells, still as the source spells them."""

    origin: Origin
    symbol: str  # for rows that name none
    names: list[str]  # empty if there is no header
    columns: list[Cells]
    separator: str = ""


@dataclasses.dataclass
class Account:
    """What was left out, and why."""

    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    bad_rows: int = 0
    first_bad: str = ""
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)

    def note(self, text: str) -> None:
        """Says it once, however many files give the cause."""
        if text not in self.notes:
            self.notes.append(text)

    def drop(self, reason: str, count: Any) -> None:
        """Counts harmless rows."""
        if count:
            self.left_out[reason] += int(count)

    def reject(self, reason: str, count: Any, example: str) -> None:
        """Counts bad rows, of which only a small share is tolerated."""
        self.drop(reason, count)
        self.bad_rows += int(count)
        self.first_bad = self.first_bad or example


def sample(cells: Cells) -> pa.Array:
    """The filled cells among the first and last rows."""
    if len(cells) > 2 * _SAMPLE_ROWS:
        cells = pa.chunked_array(cells[:_SAMPLE_ROWS].chunks + cells[-_SAMPLE_ROWS:].chunks)
    return cells.combine_chunks().drop_null()


def is_text(cells: Cells | pa.Array) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def option(key: str, value: object) -> str:
    """The flag that sets a reading option, ready to paste into a shell."""
    return f"--set=data.{key}={shlex.quote(str(value))}"


def quoted(text: object, limit: int = 60) -> str:
    """The user's text, short and safe to show in a message."""
    shown = printable(text)
    return f"'{shown[:limit]}...'" if len(shown) > limit else f"'{shown}'"


def listed(names: list[str], limit: int = 25) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(printable(name)[:60] for name in names[:limit]) + more
