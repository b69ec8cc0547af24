"""Which files the report wrote, so that they can go out of date without taking the user's along."""

from collections.abc import Sequence
from pathlib import Path

from smartnoise_jax.data.atomic import remove_drafts, replacing

REPORT, FIGURES, TABLES = "report.html", "figures", "tables"
_LIST = ".smartnoise-report"


def keep_report_files(folder: Path, paths: Sequence[Path]) -> None:
    """Notes that the report is `paths` from now on, and removes an earlier report's other files."""
    listing = folder / _LIST
    earlier = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
    names = [path.relative_to(folder).as_posix() for path in paths]
    for part in (FIGURES, TABLES):
        remove_drafts(folder / part)
    # Only where a report writes: the folder may have come from someone else.
    for pattern in ("*.html", f"{FIGURES}/*", f"{TABLES}/*"):
        for path in folder.glob(pattern):
            name = path.relative_to(folder).as_posix()
            if name in earlier and name not in names:
                path.unlink()
    if names != earlier:
        with replacing(listing) as draft:
            draft.write_text("\n".join(names), "utf-8")
