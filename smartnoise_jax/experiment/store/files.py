"""Reading the run folder's files, any of which may be damaged, and writing them whole."""

import contextlib
import errno
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.store.migrations import FORMAT_VERSION, upgraded

MANIFEST, RESULTS = "run.json", "results.json"
CURVES, EQUITY, NOISE_SAMPLE = "curves.parquet", "equity.parquet", "noise_sample.npz"
PATHS, TARGETS = "paths.parquet", "targets.parquet"
_OF_THE_MACHINE = (errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ESTALE)


class Damaged(InputError):
    """A file of a run folder cannot be read."""


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports a failure to read `path` in one line."""
    try:
        yield
    except InputError, PermissionError, MemoryError:  # these say nothing against the file
        raise
    except Exception as error:  # Arrow, NumPy and orbax have many, down to a bare Exception
        if isinstance(error, OSError) and error.errno in _OF_THE_MACHINE:
            raise
        state = "damaged" if path.exists() else "missing"
        raise Damaged(f"{path} is {state}; repeat the run to rebuild it.") from error


def read_json(path: Path) -> dict[str, Any]:
    """One of the folder's JSON files, if this release knows its format."""
    with reading(path):
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if content["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{path} has format version {content['format_version']}, and this release reads "
                f"up to version {FORMAT_VERSION}; upgrade smartnoise_jax."
            )
        return upgraded(content)


def as_json(content: Any) -> bytes:
    return msgspec.json.encode(content, enc_hook=lambda array: array.tolist())


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_bytes(as_json(content))


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as draft:
        frame.to_parquet(draft, index=False)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
