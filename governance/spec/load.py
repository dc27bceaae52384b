"""From a file to a Spec, or to every problem in it."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NoReturn

from governance import evidence
from governance.errors import EvidenceError, Problem, SpecError
from governance.spec.document import read_document
from governance.spec.model import Spec
from governance.spec.rules import rules
from governance.spec.sections import validate


def load_spec(path: str | PathLike[str]) -> Spec:
    """Opens no data. Raises EvidenceError if any problem is one of evidence, or else SpecError."""
    document = read_document(Path(path))
    spec, problems = validate(Spec, document)
    spec._source = document
    unreadable = (AttributeError,) if problems else ()
    for rule in rules(spec):
        with suppress(*unreadable):
            problems.extend(rule())
    if problems:
        refuse(problems)
    return spec


def refuse(problems: list[Problem]) -> NoReturn:
    """Wrong evidence decides the kind of error, so that no other slip can hide it."""
    kind = EvidenceError if any(problem.code == evidence.CODE for problem in problems) else SpecError
    raise kind(*sorted(dict.fromkeys(problems), key=lambda problem: (problem.file or "", problem.line or 0)))
