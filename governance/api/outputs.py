"""The files of a run, kept so that no earlier or other run's can be taken for this one's.

The command uses this before it imports anything slow, so it imports nothing slow.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from governance.errors import Diagnostics, Problem, SpecError

RESULT, PAGE = "assessment.json", "report.html"
DEFAULT_OUT = Path("governance-out")
UNFINISHED = (Problem("unfinished", "A later run started here, and has not finished."),)
_ROWS_HEADER = re.compile(r"(model,)?(id|row),observed,predicted(,|$)")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write here: {error.strerror or error}. Choose another place."
        raise SpecError(Problem("unwritable", message, str(path))) from None


def folders_of(specs: Sequence[Path]) -> list[Path]:
    """A relative folder for each spec's files, named for its own folder too, as many are called spec.yaml."""
    here, found = Path.cwd(), list[Path]()
    for spec in specs:
        folder = Path(os.path.realpath(spec)).parent
        within = folder.relative_to(here) if folder.is_relative_to(here) else Path(folder.name)
        taken = within / spec.stem in found
        found.append(within / (f"{spec.stem}-{len(found) + 1}" if taken else spec.stem or "spec"))
    return found


def default_folder(specs: Sequence[Path]) -> Path:
    """Of one spec, or of a comparison."""
    return DEFAULT_OUT / folders_of(specs)[0].with_name(
        "-vs-".join(spec.stem for spec in specs)[:100] or "spec"
    )


def withdraw(folder: Path, problems: tuple[Problem, ...] = UNFINISHED) -> None:
    """Put an error in the place of the folder's result, if it has one."""
    if not os.path.isfile(folder / RESULT):  # noqa: PTH113  (Path raises on a folder that is closed to us)
        return
    for own in _parts_of_summary(folder):
        withdraw(own, problems)
    _remove(folder / RESULT)
    _remove(folder / PAGE)
    with suppress(OSError):  # on a full disk there is then no result at all
        (folder / RESULT).write_text(json.dumps(Diagnostics(problems).to_dict()))


def _parts_of_summary(folder: Path) -> list[Path]:
    """If the folder's result sums up many specs: the folders below it that hold one of its results."""

    def read(path: Path) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return None

    summary = read(folder / RESULT)
    if not isinstance(summary, dict) or "uses" in summary or not isinstance(summary.get("assessments"), dict):
        return []
    return [
        path.parent for path in folder.glob(f"*/**/{RESULT}") if read(path) in summary["assessments"].values()
    ]


def withdraw_rows(path: Path, inputs: Sequence[Path]) -> None:
    """Remove an earlier run's rows, known by their columns, unless they are or may be among the inputs."""
    try:
        if not (path.is_file() and _ROWS_HEADER.match(_header(path))):
            return
        for each in filter(Path.is_file, inputs):
            with each.open("rb") as file:
                named = rb"(?<![\w.-])" + re.escape(os.fsencode(path.name))
                if each.samefile(path) or re.search(named, file.read(100_000)):
                    return
    except OSError, ValueError:
        return
    _remove(path)


def _header(path: Path) -> str:
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        return ",".join(parquet.read_schema(path).names)
    with path.open(encoding="utf-8-sig") as file:
        return file.readline(100).rstrip().replace('"', "")


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        try:
            os.truncate(path, 0)  # the folder is read-only, and the file may not be
        except OSError as error:
            message = (
                f"This is an earlier run's, and cannot be removed: {error.strerror}. Choose another place."
            )
            raise SpecError(Problem("unwritable", message, str(path))) from None


@contextmanager
def turn_at(folder: Path | None, progress: Callable[[str], object]) -> Iterator[None]:
    """Runs of one user on one machine take turns at a folder, so that their files are never mixed."""
    if folder is None:
        yield
        return
    from filelock import FileLock, Timeout

    key = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')} {os.path.realpath(folder)}"))  # noqa: PTH111
    path = Path(tempfile.gettempdir(), f"governance-{key.hexdigest()[:24]}.lock")
    lock = FileLock(path, mode=0o666)
    with writing(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress(f"Waiting for another run that writes to {folder}")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
