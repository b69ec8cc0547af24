"""One job's saved work: its networks (orbax) or baseline, their transforms and forecasts."""

import itertools
import logging
import re
import shutil
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from numpy.typing import NDArray
lazy import orbax.checkpoint as ocp
lazy import tensorstore

from smartnoise_jax.data.atomic import draft_of, remove_drafts
from smartnoise_jax.experiment.store.files import Damaged, reading, write_arrays
from smartnoise_jax.training.trainer import State

Arrays = dict[str, NDArray]

CHECKPOINTS = "checkpoints"
_BYTES_BESIDE_AN_ARRAY = 32_000
_SAVE = re.compile(r"state-(0|[1-9][0-9]*)")


class Checkpoint:
    """Members are saved unpadded, as host arrays, so any number of devices can resume them."""

    def __init__(self, run_folder: Path, arm: str, job: int) -> None:
        self.folder = (run_folder / CHECKPOINTS / arm / str(job)).resolve()
        self._results, self._models = self.folder / "results.npz", self.folder / "models.npz"
        self._is_afresh = False
        self._unwritten: Arrays = {}

    def clear(self) -> None:
        """Starts the job afresh. A finished run's files stay until the new ones are complete."""
        self._is_afresh = True

    def save(self, state: State, folds: list[Any]) -> None:
        arrays = named(state, "state")
        by_fold = [named(fold, "fold") for fold in folds]
        arrays |= {name: np.stack([fold[name] for fold in by_fold]) for name in by_fold[0]}
        if self._is_afresh:  # such a job is never resumed
            self._unwritten = arrays
        else:
            self._write(arrays)

    def load(self) -> Arrays | None:
        saves = self._saves()
        if self._is_afresh or not saves:
            return None
        with reading(saves[-1][1]):
            _read_through(saves[-1][1])
            return _checkpointer().restore(saves[-1][1])

    def save_models(self, folds: list[Any]) -> None:
        """A baseline's. Each fold's arrays have shapes of their own."""
        arrays = {k: a for fold, own in enumerate(folds) for k, a in named(own, str(fold)).items()}
        write_arrays(self._models, arrays)

    def models(self, fold: int) -> Arrays:
        prefix = f"{fold}."
        with reading(self._models), self._models.open("rb") as file, np.load(file) as arrays:
            return {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}

    def save_results(self, results: Arrays) -> None:
        if self._unwritten:
            self._write(self._unwritten)
        write_arrays(self._results, results)
        self._is_afresh, self._unwritten = False, {}

    def results(self) -> Arrays:
        """Arrays by name, each with a leading axis of seeds; none if no seed has finished."""
        if self._is_afresh or not self._results.exists():
            return {}
        with reading(self._results), self._results.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)

    def repair(self, has_weights: bool) -> None:
        """Sets aside what is damaged, so that the run redoes it, and removes what a kill left."""
        remove_drafts(self.folder)
        try:
            self.load()
        except Damaged:
            _set_aside(self._saves()[-1][1])
            return self.repair(has_weights)
        for _, path in self._saves()[:-1]:
            shutil.rmtree(path)
        if not (self._saves() if has_weights else self._has_models()):
            self._results.unlink(missing_ok=True)  # or the job would not be done again
        try:
            self.results()
        except Damaged:
            _set_aside(self._results)

    def _has_models(self) -> bool:
        try:
            with reading(self._models), zipfile.ZipFile(self._models) as archive:
                return archive.testzip() is None
        except Damaged:
            return False

    def _write(self, arrays: Arrays) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        old = self._saves()
        target = self.folder / f"state-{old[-1][0] + 1 if old else 0}"
        draft = draft_of(target)
        remove_drafts(self.folder)
        # Orbax meets a full disk with hundreds of tracebacks from its threads, so look first.
        needed = sum(array.nbytes + _BYTES_BESIDE_AN_ARRAY for array in arrays.values())
        if shutil.disk_usage(self.folder).free < needed:
            raise OSError(
                f"no space for a checkpoint of {needed / 1e6:,.1f} MB in {self.folder}. "
                "What was saved is kept: free some space, and run the same command again."
            )
        try:
            _checkpointer().save(draft / "state", arrays)
        except ValueError as error:  # how orbax's storage layer reports a full quota
            raise OSError(f"could not save {target}: {str(error).partition(' [')[0]}") from error
        (draft / "state").rename(target)
        for path in [draft, *(path for _, path in old)]:
            shutil.rmtree(path)

    def _saves(self) -> list[tuple[int, Path]]:
        """Oldest first. A name such as "state-0 copy" is the user's."""
        named = [(_SAVE.fullmatch(path.name), path) for path in self.folder.glob("state-*")]
        return sorted((int(match[1]), path) for match, path in named if match)


def restore(arrays: Arrays, prefix: str, like: Any) -> Any:
    """What was saved under `prefix`, in the structure of `like`."""
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[n] for n in _names(like, prefix)])


def _read_through(save: Path) -> None:
    """Fails at a short or lost file, which orbax meets with a traceback for every array."""
    for path in save.rglob("*"):
        if path.is_file():
            path.open("rb").close()  # tensorstore would report a lack of access as damage
    spec = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{save}/"}}
    store = tensorstore.KvStore.open(spec).result()
    keys = store.list().result()
    if not keys or not all(store.read(key).result().value for key in keys):  # lost: empty
        raise FileNotFoundError(save)


def _set_aside(damaged: Path) -> None:
    """It is kept, in case it is sound and only this machine cannot read it."""
    names = (damaged.with_name(f"{damaged.name}.damaged-{n}") for n in itertools.count())
    damaged.rename(next(name for name in names if not name.exists()))
    logging.getLogger("smartnoise_jax").warning("%s is damaged, and is being rebuilt.", damaged)


def _checkpointer() -> ocp.Checkpointer:
    # Only the primary host touches the folder, so orbax must not wait for the others.
    own = jax.process_index()  # 0, except in a TPU pod
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _names(tree: Any, prefix: str) -> list[str]:
    paths = [path for path, _ in jax.tree.leaves_with_path(tree)]
    return [f"{prefix}.{jax.tree_util.keystr(path, simple=True, separator='.')}" for path in paths]


def named(tree: Any, prefix: str) -> Arrays:
    return dict(zip(_names(tree, prefix), map(np.asarray, jax.tree.leaves(tree)), strict=True))


def below(arrays: Arrays, prefix: str) -> dict[str, Any]:
    start = f"{prefix}."
    own = {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
    return unflatten_dict(own, sep=".")
