"""From a file to a Spec, or to every problem in it."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from governance.errors import GovernanceError, Problem
from governance.evidence import refusal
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
        raise refusal(problems)
    return spec


def load_specs(paths: Iterable[Path]) -> list[Spec]:
    """Every spec, or every problem in any of them."""
    specs, problems = [], list[Problem]()
    for path in paths:
        try:
            specs.append(load_spec(path))
        except GovernanceError as error:
            problems += error.problems
    if problems:
        raise refusal(problems)
    return specs
