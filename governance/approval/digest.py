"""Which files make up a model, and their one SHA-256."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_ADDED_ON_DOWNLOAD = "registered_model_meta"  # by some MLflow clients, beside MLmodel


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
    """The hash of what `sha256sum --zero` prints for the files, in the byte order of their names."""
    files = files_in(root)
    names = sorted(files, key=os.fsencode)
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(_sha256, [files[name] for name in names])
        listing = "".join(f"{each}  {name}\0" for each, name in zip(hashes, names, strict=True))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
