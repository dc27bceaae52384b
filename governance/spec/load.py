"""From a file or a mapping, and the files that it extends, to a Spec or to every problem in it."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from governance.errors import GovernanceError, Problem, SpecError, is_uri
from governance.evidence import refusal
from governance.spec.document import Document, from_mapping, parse_document, read_document
from governance.spec.model import Spec
from governance.spec.rules import rules
from governance.spec.validation import validate

GivenSpec = str | os.PathLike[str] | Mapping[str, Any]
SPEC_SUFFIXES = (".yaml", ".yml", ".json")
_LOCAL_KEYS = re.compile(r"extends|(data/contracts|documents)/\d+")
_PATH_KEYS = re.compile(r"data/path|(data/join|data/contracts|documents)/\d+|(model|baselines/.+)/uri")


def load_spec(given: GivenSpec, model: str | None = None) -> Spec:
    """Opens no data. Raises EvidenceError if any problem is one of evidence, or else SpecError.

    `model` takes the place of model.uri, and leaves the digest as it is.
    """
    return _validated(read_spec(given), model)


def load_specs(given: Iterable[GivenSpec]) -> list[Spec]:
    """Every spec, or every problem in any of them."""
    specs, problems = [], list[Problem]()
    for each in given:
        try:
            specs.append(load_spec(each))
        except GovernanceError as error:
            problems += error.problems
    if problems:
        raise refusal(problems)
    return specs


def restore_spec(files: Mapping[str, bytes], folder: Path, model: str | None = None) -> Spec:
    """The spec whose `source.files` were kept, as if it lay in `folder`. Other names are passed over.

    Its own file is the first name outside `extends/`.
    """
    own = next(name for name in files if not name.startswith("extends/"))
    bases = {int(name.split("/")[1]): files[name] for name in files if name.startswith("extends/")}
    contents = (bases[number] for number in sorted(bases))

    def read(path: Path) -> Document:
        if (content := next(contents, None)) is None:
            raise SpecError(Problem("unreadable", "This file was not kept with the spec.", str(path)))
        return parse_document(path, content)

    return _validated(_extended(parse_document(folder / own, files[own]), read), model)


def read_spec(given: GivenSpec) -> Document:
    """With what it extends merged in, and not yet validated."""
    document = from_mapping(given) if isinstance(given, Mapping) else read_document(Path(given))
    return _extended(document, read_document)


def without_bases(given: Iterable[GivenSpec]) -> list[GivenSpec]:
    """Each file once, less those that name no model and that another extends: a glob takes those in too."""
    distinct = {
        at if isinstance(each, Mapping) else os.path.realpath(each): each for at, each in enumerate(given)
    }
    bases = {path for each in distinct.values() for path in _shared_files(each)}
    return [each for key, each in distinct.items() if key not in bases]


def extending(given: GivenSpec) -> list[GivenSpec]:
    """The specs that extend this file of shared keys, of those in its folder and the folders just below."""
    with suppress(SpecError):
        if not isinstance(given, Mapping) and ("model", "name") not in read_spec(given).lines:
            near = sorted(
                path for pattern in ("*.y*ml", "*/*.y*ml") for path in Path(given).parent.glob(pattern)
            )
            return without_bases(path for path in near if os.path.realpath(given) in _shared_files(path))
    return []


def _shared_files(given: GivenSpec) -> list[str]:
    try:
        bases = read_spec(given).bases
    except SpecError:  # loading it will say why
        return []
    return [os.path.realpath(base.path) for base in bases if ("model", "name") not in base.lines]


def _extended(document: Document, read: Callable[[Path], Document], seen: tuple[str, ...] = ()) -> Document:
    for location, text in document.scalars():
        if is_uri(text) and _LOCAL_KEYS.fullmatch("/".join(map(str, location))):
            message = "This must be a local file. Only data and models may be URIs."
            raise SpecError(document.problem("not-local", message, *location))
    if not (isinstance(document.tree, dict) and "extends" in document.tree):
        return document
    own = dict(document.tree)
    if not (isinstance(name := own.pop("extends"), str) and name):
        raise SpecError(document.problem("bad-value", "extends: expected the name of one file.", "extends"))
    path = document.path.parent / Path(name).expanduser()
    seen = (*seen, os.path.realpath(document.path)) if document.on_disk else seen
    if os.path.realpath(path) in seen:
        message = f"extends makes a loop: {name} would extend itself."
        raise SpecError(document.problem("extends", message, "extends"))
    try:
        base = read(path)
    except SpecError as error:
        message = f"extends names {name}, which cannot be read."
        raise SpecError(document.problem("extends", message, "extends"), *error.problems) from None
    if not isinstance(base.tree, dict):
        message = f"extends names {name}, which holds no keys of a spec."
        raise SpecError(document.problem("extends", message, "extends"))
    base = _extended(base, read, seen)
    return replace(document, tree=own).extending(_rebased(base, Path(name).parent))


def _rebased(base: Document, folder: Path) -> Document:
    """A path is relative to the file that gives it. `folder` leads from the extending file to the base."""
    tree = deepcopy(base.tree)
    for (*around, key), text in base.scalars():
        if _PATH_KEYS.fullmatch("/".join(map(str, (*around, key)))) and not is_uri(text) and text[0] != "~":
            part = tree
            for step in around:
                part = part[step]
            part[key] = (folder / text).as_posix()
    return replace(base, tree=tree)


def _validated(document: Document, model: str | None) -> Spec:
    spec, problems = validate(Spec, replace(document, tree=_with_model(document.tree, model)))
    spec._source = document
    unreadable = (AttributeError,) if problems else ()
    for rule in rules(spec):
        with suppress(*unreadable):
            problems.extend(rule())
    if problems:
        raise refusal(problems)
    return spec


def _with_model(tree: Any, uri: str | None) -> Any:
    """A local path is relative to the working directory, as it was typed there."""
    if uri is None or not (isinstance(tree, dict) and isinstance(tree.get("model"), dict)):
        return tree
    uri = uri if is_uri(uri) or not uri else str(Path(uri).expanduser().absolute())
    return tree | {"model": tree["model"] | {"uri": uri}}
