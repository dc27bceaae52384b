"""The files of a model or a table, from wherever MLflow keeps them, and the digest of a model."""

import filecmp
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from governance.errors import DataError, GateError, Problem
from governance.mlflow_io import scoring
from governance.mlflow_io.connection import check_stores, in_background, require_registry, without_credentials
from governance.wording import Names

_ADDED_ON_DOWNLOAD = "registered_model_meta"  # by some MLflow clients, beside MLmodel

FIRST_BYTE_SECONDS = 25
STALL_SECONDS = 120  # a server may fetch a whole file from its own store before it sends any


def files_in(root: Path) -> dict[str, Path]:
    """By relative name. Raises OSError rather than leave out anything that a loader could read."""
    root = root.resolve(strict=True)
    found = {root.name: root} if root.is_file() else dict(_walk(root, root))
    if not found:
        raise OSError("it holds no files")
    return found


def _walk(folder: Path, root: Path) -> Iterator[tuple[str, Path]]:
    for path in folder.iterdir():
        name = path.relative_to(root).as_posix()
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path, root)
        elif not (path.is_file() and path.resolve().is_relative_to(root)):
            raise OSError(f"'{name}' is not a plain file inside the model. Put a copy in its place")
        elif name != _ADDED_ON_DOWNLOAD and not _is_import_cache(path):
            yield name, path


def _is_import_cache(path: Path) -> bool:
    """Bytecode that Python leaves behind on import, and uses only while its source's time stamp matches.

    Bytecode with any flag set may run whatever its source says, so it is part of the model.
    """
    if path.parent.name != "__pycache__" or path.suffix != ".pyc":
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == bytes(4)


def digest_of(root: Path) -> str:
    """The hash of what `sha256sum --zero` prints for the files, in the byte order of their names.

    It is a stored format: a change here, or in `files_in`, voids every approval.
    """
    files = files_in(root)
    names = sorted(files, key=os.fsencode)
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(_sha256, [files[name] for name in names])
        listing = "".join(f"{each}  {name}\0" for each, name in zip(hashes, names, strict=True))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    digest: str


def numbered(uri: str, place: tuple[str, int | None], *, baseline: bool) -> str:
    """An alias or a stage as the version that holds it now. `place` is where the spec gives the URI."""
    if not uri.startswith("models:/"):
        return uri
    from governance.mlflow_io.private import registered

    if not (parts := registered(uri)) or parts.version:
        return uri
    from governance.mlflow_io.registry import Registry

    try:
        return f"models:/{parts.name}/{Registry(None).version(uri).version}"
    except GateError as error:
        cause = error.problems[0]
        if cause.code != "not-registered" and "not found" not in cause.message:
            raise DataError(
                Problem("model-unreadable", f"Cannot look up {uri}: {cause.message}", *place)
            ) from None
    message = f"No version is at {uri}. " + (
        "On a first deployment there is no champion: make the baseline a column of what is used today, "
        "such as the current tariff or rule, or remove it with the requirements that name it."
        if baseline
        else "Give a version's number, in model.uri or with --model."
    )
    raise DataError(Problem("no-version", message, *place))


@contextmanager
def fetched_data(uri: str) -> Iterator[Path]:
    """A file or folder of data on this machine, for as long as the block lasts."""
    shown = without_credentials(uri).partition("?")[0]
    if uri.lower().startswith(("http:", "https:")):
        message = "A web address is not read. Download the file, or give a runs:/ or object store URI."
        raise DataError(Problem("unreadable", message, shown))
    with scratch() as folder:
        try:
            path = _obtain(uri, Path(), Path(folder), None)
        except Exception as error:
            message = without_credentials(f"Cannot download this: {str(error).strip()[:500]}")
            raise DataError(Problem("unreadable", message, shown)) from error
        yield path


@contextmanager
def fetched(uri: str, base: Path) -> Iterator[ModelFiles]:
    """A relative local path is relative to `base`."""
    with scratch() as folder:
        yield copy_model(uri, base, Path(folder))


def copy_model(uri: str, base: Path, folder: Path) -> ModelFiles:
    """The digest is the copy's, so what was hashed is what will be loaded."""
    copy = folder / "model"
    with reading(uri):
        found = _obtain(uri, base, folder, None)
        transfer: Callable[[Path, Path], object] = shutil.copyfile
        if found.is_relative_to(folder):
            transfer = Path.rename
        for name, path in files_in(found).items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            transfer(path, copy / name)
        return ModelFiles(copy, digest_of(copy))


def current_digest(uri: str, tracking_uri: str | None = None) -> str:
    """For when nothing will be loaded: files on this machine are hashed where they lie."""
    with scratch() as folder, reading(uri):
        return digest_of(_obtain(uri, Path(), Path(folder), tracking_uri))


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="governance-model-", ignore_cleanup_errors=True)


@contextmanager
def reading(uri: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = f"Cannot read the files of the model {uri}: {str(error).strip()[:500]}"
        if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
            message += (
                f"\nThe registry is {sys.modules['mlflow'].get_registry_uri()}. MLFLOW_TRACKING_URI sets it."
            )
        raise DataError(Problem("model-unreadable", without_credentials(message))) from error


def _obtain(uri: str, base: Path, folder: Path, tracking_uri: str | None) -> Path:
    if local := _local_path(uri):
        return base / local
    from mlflow.artifacts import download_artifacts

    from governance.mlflow_io.private import stored_location

    downloads = folder / "downloads"

    def download() -> Path:
        if uri.startswith(("models:", "runs:")) and not tracking_uri:  # a server's own store is open already
            if uri.startswith("models:"):
                require_registry()
            check_stores()
        if (location := stored_location(uri)) and (stored := _local_path(location)):
            return stored
        return Path(download_artifacts(uri, dst_path=str(downloads), tracking_uri=tracking_uri))

    return _while_growing(downloads, download)


def _local_path(uri: str) -> Path | None:
    parts = urlparse(uri)
    if parts.scheme == "file" and parts.netloc in ("", "localhost"):
        return Path(url2pathname(parts.path))
    return Path(uri).expanduser() if len(parts.scheme) < 2 else None  # one letter is a Windows drive


def _while_growing(folder: Path, download: Callable[[], Path]) -> Path:
    """A large model may take any time, as long as bytes keep arriving."""
    future, received, since = in_background(download), 0, time.monotonic()
    while not wait([future], timeout=1).done:
        with suppress(OSError):  # a part file was renamed
            if (size := sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())) != received:
                received, since = size, time.monotonic()
        patience = STALL_SECONDS if received else FIRST_BYTE_SECONDS
        if time.monotonic() - since > patience:
            raise TimeoutError(f"nothing arrived for {patience} seconds. Is the server up?")
    return future.result()


def load_pyfunc(folder: Path, *, as_assessed: bool) -> Any:
    """The folder must last as long as the model, which may read from it at any time.

    With `as_assessed`, an estimator is called as --predict called it.
    """
    import mlflow.pyfunc

    try:
        _refuse_shadowed_code(folder)
        if as_assessed and scoring.is_native(metadata := mlflow.models.Model.load(str(folder))):
            return mlflow.pyfunc.PyFuncModel(metadata, _AsAssessed(scoring.Model(str(folder), deployed=True)))
        return mlflow.pyfunc.load_model(str(folder))
    except DataError:
        raise
    except (Exception, SystemExit) as error:
        message = f"The model could not be loaded: {type(error).__name__}: {error}"
        raise DataError(Problem("model-unloadable", message[:600])) from error


@dataclass(frozen=True)
class _AsAssessed:
    """LightGBM goes by position, so columns in another order would be another model than the approved one."""

    model: scoring.Model

    def get_raw_model(self) -> Any:
        return self.model.estimator

    def predict(self, rows: Any) -> Any:
        import pandas as pd

        if not isinstance(rows, pd.DataFrame):
            return self.model.call(rows)
        if (inputs := self.model.inputs) and not pd.api.types.is_integer_dtype(rows.columns):
            given = Names(map(str, rows.columns))
            labels = {name: [name] if name in rows else rows.columns[given.find(name)] for name in inputs}
            rows = pd.DataFrame({name: rows[found[0]] for name, found in labels.items() if len(found) == 1})
        coded = list(rows.select_dtypes("category"))
        return self.model.call(self.model.as_trained(rows.copy(deep=False), coded))


def _file_of(module: object) -> str | None:
    """Through __dict__, since asking a lazy module for an attribute imports it."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


def _refuse_shadowed_code(folder: Path) -> None:
    """Python prefers a module that is already imported to the one that came with the model."""
    from mlflow.models import Model

    flavors = Model.load(str(folder)).flavors.values()
    for code in {folder / flavor["code"] for flavor in flavors if flavor.get("code")}:
        for source in code.rglob("*.py"):
            name = ".".join(source.relative_to(code).with_suffix("").parts).removesuffix(".__init__")
            imported = _file_of(sys.modules.get(name))
            if imported and name != "__main__" and not filecmp.cmp(imported, source, shallow=False):
                message = (
                    f"This process has already imported a different '{name}', from {imported}, "
                    "which would run in place of the model's own. Load the model in a new process."
                )
                raise DataError(Problem("model-shadowed", message))
