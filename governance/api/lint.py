"""The evidence rule on specs and documents, with no data."""

from os import PathLike
from pathlib import Path

from governance.errors import Diagnostics, GovernanceError, Problem
from governance.evidence import refusal


def lint(*paths: str | PathLike[str]) -> Diagnostics:
    """Raise EvidenceError or SpecError with every problem in the files, or else return the warnings."""
    found = diagnose([Path(path) for path in paths])
    if found.errors:
        raise refusal(found.errors)
    return found


def diagnose(paths: list[Path]) -> Diagnostics:
    if not paths:
        return Diagnostics((Problem("bad-call", "lint needs at least one file."),))
    found = [_diagnose_file(path) for path in paths]
    # A document may be named twice: by itself, and by its spec.
    kinds = zip(*((each.errors, each.warnings, each.quotations) for each in found), strict=True)
    return Diagnostics(
        *(tuple(dict.fromkeys(problem for each in kind for problem in each)) for kind in kinds)
    )


def _diagnose_file(path: Path) -> Diagnostics:
    from governance.prose.review import review_file, review_spec

    try:
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            from governance.spec.load import load_spec

            review = review_spec(load_spec(path))
        else:
            review = review_file(path)
    except GovernanceError as error:
        return Diagnostics(error.problems)
    return Diagnostics(review.errors, review.warnings, review.quotations)
