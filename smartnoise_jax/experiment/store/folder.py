"""Which folder a run gets, and how it starts and finishes there."""

import contextlib
import hashlib
import importlib.metadata
import platform
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
import tomli_w

from smartnoise_jax.data.atomic import draft_of, remove_drafts, replacing
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.experiment.store.checkpoint import CHECKPOINTS
from smartnoise_jax.experiment.store.files import (
    CURVES,
    EQUITY,
    MANIFEST,
    PATHS,
    RESULTS,
    TARGETS,
    Damaged,
    as_json,
    checksum,
    read_json,
    write_json,
)
from smartnoise_jax.experiment.store.migrations import FORMAT_VERSION
from smartnoise_jax.experiment.store.record import (
    PACKAGE,
    Record,
    differences,
    digest,
    read_record,
    resumed,
    shared_identity,
)
from smartnoise_jax.experiment.store.report_files import keep_report_files
from smartnoise_jax.experiment.store.schema import Hardware, Results

_LIBRARIES = (
    *(PACKAGE, "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy"),
    *("pandas", "scipy", "scikit-learn", "TA-Lib", "PyWavelets", "arch"),
)
_ADVICE = "give this run another folder."


def data_hash(table: Table) -> str:
    """The SHA-256 of the clean table, whatever form it was saved in."""
    frame, sha = table.frame, hashlib.sha256()
    sha.update(msgspec.json.encode([list(frame), list(frame["symbol"].cat.categories)]))
    for name, column in frame.items():
        values = column.cat.codes.astype(np.int32) if name == "symbol" else column
        sha.update(np.ascontiguousarray(values).view(np.uint8).data)
    if table.turnover is not None:
        sha.update(np.ascontiguousarray(table.turnover).data)
    return sha.hexdigest()


def library_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **versions}


def new_record(
    config: Config,
    table_hash: str,
    is_null: bool,
    own_arms: dict[str, str],
    hardware: list[Hardware],
) -> Record:
    record = Record(FORMAT_VERSION, table_hash, config, library_versions(), {}, is_null, own_arms)
    identity = digest([shared_identity(record), own_arms])
    return msgspec.structs.replace(record, identity=identity, hardware=hardware)


def default_folder(record: Record) -> Path:
    """Named by what identifies the run, so the same command resumes and another cannot clash."""
    name = shared_identity(record)[:10]
    return Path("runs", f"{name}-{digest(record.own_arms)[:10]}" if record.own_arms else name)


def relatives(default: Path) -> list[Path]:
    """The default folders of the runs that differ from this one only in their own arms."""
    return sorted(set(default.parent.glob(f"{default.name.partition('-')[0]}*")) - {default})


def claim(folder: Path, asked: Record, held: contextlib.ExitStack) -> None:
    """Locks a folder that is new or holds this same run, for as long as `held` is open."""
    _record_for(folder, asked)  # first, to leave no lock in a stranger's folder
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(lock(folder))
    except filelock.Timeout:
        raise InputError(f"another run is writing to {folder}; wait, or {_ADVICE}") from None
    record = _record_for(folder, asked)
    for own in (folder, folder / CHECKPOINTS):
        remove_drafts(own)
    write_json(folder / MANIFEST, record)
    if not (folder / RESULTS).exists():
        _write_config(folder, record.config)


def copy_arms(source: Path, folder: Path, arms: Iterable[str]) -> None:
    """Copies the work of the arms that `folder` has not begun, if the same code would redo it."""
    record = read_record(folder)
    # A source that is busy or unreadable only costs the training time.
    with contextlib.suppress(filelock.Timeout, InputError, PermissionError):
        theirs = read_record(source)
        is_alike = theirs.versions == record.versions and all(
            own in record.hardware for own in theirs.hardware
        )
        if differences(theirs, record) or not is_alike:
            return
        with lock(source):
            if read_record(source).later_versions:
                return
            for arm in arms:
                done, wanted = source / CHECKPOINTS / arm, folder / CHECKPOINTS / arm
                if any(done.glob("*/results.npz")) and not wanted.exists():
                    shutil.copytree(done, draft_of(wanted)).rename(wanted)


def finish(folder: Path, results: Results) -> None:
    """Writes results.json, which makes the run a finished one. Its tables are written by now."""
    record = read_record(folder)
    if not results["backtest"]:
        (folder / EQUITY).unlink(missing_ok=True)  # that of another seed count
    # These change with the seed count. A column of forecasts never does.
    tables = [name for name in (CURVES, EQUITY, PATHS, TARGETS) if (folder / name).exists()]
    earlier = _readable_results(folder)
    _write_config(folder, record.config)
    _write_results(
        folder,
        dict(results)
        | {
            "identity": record.identity,
            "versions": record.versions,
            "later_versions": record.later_versions,
            "hardware": record.hardware,
            "checksums": {name: checksum(folder / name) for name in tables},
            "variants": earlier["variants"] if earlier.get("seeds") == results["seeds"] else [],
        },
    )


def list_variants(folder: Path, summaries: list[dict[str, Any]]) -> None:
    _write_results(folder, read_json(folder / RESULTS) | {"variants": summaries})


def lock(folder: Path) -> filelock.BaseFileLock:
    # The file may be the user's: it is neither written nor removed.
    return filelock.FileLock(folder / ".lock", blocking=False, preserve_lock_file=True)


def _record_for(folder: Path, asked: Record) -> Record:
    """What run.json should say if `asked` goes on in the folder; an error if it must not."""
    try:
        stored = read_record(folder)
    except Damaged:
        return _record_without_manifest(folder, asked)
    changes = differences(stored, asked)
    # Own arms are trained afresh, so until the run has finished they are free to change.
    if (folder / RESULTS).exists():
        old, new = stored.own_arms, asked.own_arms
        changes += [f"the arm {arm} differs" for arm in old | new if old.get(arm) != new.get(arm)]
    if changes:
        raise InputError(f"{folder} holds a different run ({'; '.join(changes[:3])}); {_ADVICE}")
    if _readable_results(folder).get("seeds", 0) >= asked.config.seeds and not asked.own_arms:
        asked = msgspec.structs.replace(asked, hardware=[])  # nothing is left to train
    return resumed(stored, asked)


def _record_without_manifest(folder: Path, asked: Record) -> Record:
    results = _readable_results(folder)
    if results.get("identity") == asked.identity:
        history = {key: results[key] for key in ("versions", "later_versions", "hardware")}
        return resumed(msgspec.structs.replace(asked, **history), asked)
    if (folder / MANIFEST).exists():
        raise Damaged(f"{folder / MANIFEST} is damaged, so this may be another run; {_ADVICE}")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files and no {MANIFEST}; {_ADVICE}")
    return asked


def _readable_results(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / RESULTS)
    except Damaged:
        return {}


def _write_results(folder: Path, results: dict[str, Any]) -> None:
    if _readable_results(folder) != msgspec.json.decode(as_json(results)):
        keep_report_files(folder, [])  # the report shows the earlier results
        write_json(folder / RESULTS, results)


def _write_config(folder: Path, config: Config) -> None:
    """A copy for people, and for `--config`. Nothing reads it back."""
    with replacing(folder / "config.toml") as draft:
        draft.write_text(tomli_w.dumps(msgspec.to_builtins(config)), "utf-8")
