"""What passes between the reader's steps: a sheet of raw cells, and the running account."""

import collections
import dataclasses
import shlex
from typing import Any

import numpy as np
import pyarrow as pa

type Cells = pa.ChunkedArray
NOT_DATA = "not data (notes, units, totals)"
_SAMPLE_ROWS = 200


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
    doubt: str = ""  # is added to any error


@dataclasses.dataclass
class Account:
    """What was left out, and why."""

    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    bad_rows: int = 0
    first_bad: str = ""
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    notes: dict[str, None] = dataclasses.field(default_factory=dict)  # an ordered set

    def note(self, text: str) -> None:
        self.notes[text] = None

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


def distinct(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The distinct cells as text, in order of appearance, and each row's place among them."""
    encoded = cells.dictionary_encode().combine_chunks()
    texts = [text or "" for text in encoded.dictionary.cast(pa.string()).to_pylist()]
    if not (places := encoded.indices).null_count:
        return texts, places.to_numpy()
    return [*texts, ""], places.cast(pa.int32()).fill_null(len(texts)).to_numpy()


def is_text(cells: Cells | pa.Array) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def option(key: str, value: object) -> str:
    """The flag that sets a reading option, ready to paste into a shell."""
    return f"--set=data.{key}={shlex.quote(str(value))}"


def is_few(count: Any, total: int) -> bool:
    """Whether a message may offer to leave so many rows out."""
    return count <= max(0.01 * total, min(2, total / 4))
