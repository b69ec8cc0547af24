"""run.json: what makes a run this run and no other."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec

from smartnoise_jax.experiment.config import Config, flatten
from smartnoise_jax.experiment.store.files import MANIFEST, read_json, reading
from smartnoise_jax.experiment.store.schema import Hardware

PACKAGE = "smartnoise_jax"


class Record(msgspec.Struct, frozen=True):
    format_version: int
    data_hash: str
    config: Config
    versions: dict[str, str]  # at the run's start
    later_versions: dict[str, list[str]] = {}  # the others, under which it was resumed
    is_null: bool = False
    own_arms: dict[str, str] = {}  # each one's digest
    identity: str = ""  # results.json repeats it. Format 1 has none
    hardware: list[Hardware] = []  # all that its networks have been trained on


def read_record(folder: Path) -> Record:
    with reading(folder / MANIFEST):
        return msgspec.convert(read_json(folder / MANIFEST), Record)


def shared_identity(record: Record) -> str:
    """The same for runs that differ only in their seed counts and their own arms."""
    return digest([_release(record), _keys(record.config), record.data_hash, record.is_null])


def differences(stored: Record, asked: Record) -> list[str]:
    """Why no work of `stored` can serve `asked`; nothing if it can."""
    if _release(stored) != _release(asked):
        return [f"it is the work of {_release(stored)}, and this is {_release(asked)}"]
    old, new = _keys(stored.config), _keys(asked.config)
    found = [f"{key} was {old.get(key)}" for key in old | new if old.get(key) != new.get(key)]
    if (stored.data_hash, stored.is_null) != (asked.data_hash, asked.is_null):
        found.append("the data differs")
    return found


def resumed(stored: Record, asked: Record) -> Record:
    """`asked`, with every version and device that has had a hand in the stored work."""
    later = dict(stored.later_versions)
    for name, version in asked.versions.items():
        if version not in (stored.versions.get(name), *later.get(name, ())):
            later[name] = [*later.get(name, ()), version]
    hardware = stored.hardware + [own for own in asked.hardware if own not in stored.hardware]
    return msgspec.structs.replace(
        asked, versions=stored.versions, later_versions=later, hardware=hardware
    )


def digest(content: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def _release(record: Record) -> str:
    return f"{PACKAGE} {record.versions.get(PACKAGE)} (format {record.format_version})"


def _keys(config: Config) -> dict[str, Any]:
    keys = dict(flatten(msgspec.json.decode(msgspec.json.encode(config))))
    del keys["seeds"]
    return keys
