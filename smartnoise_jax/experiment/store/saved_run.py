"""A finished run, read from its folder."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Config, nearest
from smartnoise_jax.experiment.grid import variants_of
from smartnoise_jax.experiment.periods import SPLITS, TEST_TIES
from smartnoise_jax.experiment.scores import chosen_forecasts
from smartnoise_jax.experiment.store import predictions
from smartnoise_jax.experiment.store.files import MANIFEST, RESULTS, checksum, read_json, reading
from smartnoise_jax.experiment.store.record import Record, read_record
from smartnoise_jax.experiment.store.schema import ArmEntry, Results
from smartnoise_jax.tasks import Task, task_named


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """A finished run, as `run` and `load_run` give it.

    Its tables stay in the folder until they are asked for. docs/reference/run-folder.md describes
    them.

    Attributes:
        folder: Where the run's files are.
        config: The settings that it ran with.
        results: The content of results.json: scores, the verdict and an account of the data.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> settings = {"arms": ["no_skill", "majority"]}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
    >>> run.config.arms, run.results["loss"]
    (('no_skill', 'majority'), 'log_loss')
    """

    folder: Path
    config: Config
    results: Results

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def task(self) -> Task:
        """The entry of `TASKS` that the run's `label.kind` names.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        >>> run.task is sn.TASKS["trend"], run.task.deciding.name
        (True, 'log_loss')
        """
        return task_named(self.config.label.kind, "the run's label.kind")

    def windows(self, split: str = "test") -> pd.DataFrame:
        """Reads what each scored window of a split is.

        Args:
            split: "train", "validation" or "test"; or "test_tie" for the test period's ties and
                missing labels, which are in no score.

        Returns:
            A DataFrame with one row a window: the `timestamp` of its last row, its `symbol`,
            `fold`, `target` and so on.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        ...     train, test = run.windows("train"), run.windows("test")
        >>> train["label_timestamp"].max() < test["timestamp"].min()
        True
        """
        with self.file(predictions.FILE) as path:
            names = pq.read_schema(path).names
        return self._read([name for name in names if "/" not in name], split).to_pandas()

    def forecasts(
        self, arm: str, split: str = "test", weights: str = "stopped", setting: int | None = None
    ) -> NDArray:
        """Reads an arm's forecasts, in the order of `windows`.

        Args:
            arm: The name of one of the run's arms.
            split: As for `windows`.
            weights: A network's "stopped" (early-stopped) or "last" weights. Baselines ignore it.
            setting: A place in the arm's `settings`; by default the one that each fold chose.

        Returns:
            `[seed, window]`, or `[seed, window, class]` for classes. A baseline has one seed. Two
            tasks give each window's scores instead: "forecast" as `[seed, window, metric]`, and
            "reconstruction" as `[seed, window]`.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        ...     run.forecasts("no_skill").shape == (1, len(run.windows()))
        True
        """
        entry = self.arm(arm)
        seeds = range(self.results["seeds"] if entry["is_network"] else 1)
        weights = weights if entry["is_network"] else "stopped"
        fold = self._read(["fold"], split)["fold"].to_numpy()
        settings = (
            np.array(entry["chosen"])[fold] if setting is None else np.full_like(fold, setting)
        )
        by_setting = {}
        for own in np.unique(settings):
            names = [predictions.column_name(arm, own, weights, seed) for seed in seeds]
            columns = self._read(names, split)
            by_setting[own] = np.array([predictions.column_values(column) for column in columns])
        return chosen_forecasts(by_setting, settings)

    def arm(self, name: str) -> ArmEntry:
        """Looks up one arm's scores and settings.

        Args:
            name: The arm's name. For an unknown one, the `InputError` suggests the nearest.

        Returns:
            `results["arms"][name]`. Its "train", "validation" and "test" hold each metric's mean
            over seeds.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        >>> sorted(run.arm("no_skill")["test"])
        ['accuracy', 'log_loss']
        """
        arms = self.results["arms"]
        if name not in arms:
            raise InputError(
                f"the run has no arm {name!r}; did you mean {nearest(name, list(arms))!r}?"
            )
        return arms[name]

    def check_folder(self) -> None:
        """Refuses to go on if the folder has been given to another run since this was loaded.

        `windows`, `forecasts` and `file` call it themselves.

        Raises:
            InputError: The folder no longer holds this run.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        ...     run.check_folder() is None
        True
        """
        if not _belong_together(read_record(self.folder), self.results):
            raise InputError(f"{self.folder} now holds another run; load it again.")

    @contextlib.contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """Gives the path of one of this run's files, to be read inside a `with` block.

        Args:
            name: The file's name in the folder. If the results hold its checksum, that is checked.

        Yields:
            The path. A failure to read it inside the block becomes an `InputError` that names it.

        >>> import tempfile
        >>> import smartnoise_jax as sn
        >>> from smartnoise_jax.data.synthetic import random_walk
        >>> settings = {"arms": ["no_skill", "majority"]}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
        ...     with run.file("predictions.parquet") as path:
        ...         "no_skill/0/stopped/0" in pd.read_parquet(path)
        True
        """
        self.check_folder()
        path, expected = self.folder / name, self.results.get("checksums", {}).get(name)
        with reading(path):
            if expected and checksum(path) != expected:
                raise InputError(
                    f"{path} is damaged, or is of another seed count; repeat the run to rebuild it."
                )
            yield path

    def _read(self, columns: Sequence[str], split: str) -> pa.Table:
        if split not in (splits := (*SPLITS, TEST_TIES)):
            raise InputError(f"unknown split {split!r}; the splits are {', '.join(splits)}.")
        with self.file(predictions.FILE) as path:
            if missing := set(columns) - set(pq.read_schema(path).names):
                raise InputError(
                    f"{path} has no column {min(missing)}: there is no such setting or weights, "
                    "or the run has been repeated with fewer seeds."
                )
            return pq.read_table(
                path,
                columns=columns,
                filters=[("split", "==", split)],
                page_checksum_verification=True,
            )


def load_run(folder: str | Path) -> Run:
    """Opens a finished run. It trains nothing, and needs no data.

    Args:
        folder: A folder that `run` or `smartnoise run` wrote.

    Returns:
        A `Run`.

    Raises:
        InputError: The folder holds no finished run, or its record or results are damaged.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> settings = {"arms": ["no_skill", "majority"]}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
    ...     sn.load_run(out).results == run.results
    True
    """
    folder = Path(folder)
    if not (folder / RESULTS).is_file():
        raise InputError(f"{folder} holds no finished run: it has no {RESULTS}.")
    results, record = cast(Results, read_json(folder / RESULTS)), read_record(folder)
    with reading(folder / RESULTS):
        if not _belong_together(record, results):
            raise InputError(f"{folder / RESULTS} and the {MANIFEST} beside it are of two runs.")
        seeds = results["seeds"]
    config = variants_of(record.config)[0][1]
    return Run(folder, msgspec.structs.replace(config, seeds=seeds), results)


def _belong_together(record: Record, results: Results) -> bool:
    described = results.get("identity", ""), results["data"]["hash"]
    return described == (record.identity, record.data_hash)
