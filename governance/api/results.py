"""What `check` and `compare` give back."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import TypeAdapter, ValidationError

from governance import evidence
from governance.assessment import Assessment, Comparison, Measurement, Verdict, worst
from governance.errors import (
    Diagnostics,
    EvidenceError,
    GateError,
    GovernanceError,
    InconclusiveError,
    Problem,
    SpecError,
    require_local,
)
from governance.metrics.registry import METRICS
from governance.report.formats import render
from governance.spec.validation import read_metric, read_question

if TYPE_CHECKING:
    import pandas as pd

EXIT_ORDER = (3, 2, 5, 1, 4, 0)  # of many specs, the first that any has
_COLUMNS = ("model", "use", "baseline", "segment", "group", "question", "metric")
_FIGURES = ("value", "se", "low", "high")


@dataclass(frozen=True, repr=False)
class Result:
    """One model's assessment. It is true only if every use passes."""

    assessment: Assessment

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why it did not pass, as 'USE: VERDICT. REASON'."""
        return tuple(
            f"{use}: {result.verdict}. {reason}"
            for use, result in self.assessment.uses.items()
            # A stored assessment may be older than `reasons`.
            for reason in result.reasons or [r.reason for r in result.requirements if r.verdict != "pass"]
            if result.verdict != "pass"
        )

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": GateError.exit_code}.get(self.verdict, InconclusiveError.exit_code)

    def to_dict(self) -> dict[str, Any]:
        """The content of assessment.json."""
        return self.assessment.to_dict()

    def to_frame(self) -> pd.DataFrame:
        """A row for each figure. `baseline`, `segment` and `group` are null for the model on all rows."""
        return _frame({self.assessment.model.name: self.assessment}.items())

    def raise_for_verdict(self) -> None:
        """Raise GateError, with the reasons, unless every use passes."""
        if self.verdict != "pass":
            kind = GateError if self.verdict == "fail" else InconclusiveError
            raise kind(*(Problem(self.verdict, reason) for reason in self.reasons))

    def cite(self, metric: str, question: str) -> Measurement:
        """The measurement of `metric`, if that is evidence on `question`. Otherwise EvidenceError."""
        try:
            cited, asked = read_metric(metric), read_question(question)
        except ValueError as error:
            raise SpecError(Problem("unknown-name", str(error))) from None
        uses = self.assessment.uses
        objection = (
            evidence.against_citation(cited, asked)
            or evidence.against_assertion(asked, uses)
            or evidence.against_output(cited, self.assessment.model.output, "the model")
        )
        if objection:
            raise EvidenceError(*evidence.problems([objection], None))
        admitting = [result for name, result in uses.items() if evidence.admits(name, cited)]
        for use in admitting:
            if cited.name in use.metrics:
                return use.metrics[cited.name]
        cause = (
            next((use.not_measured.get(cited.name) for use in admitting), None) or "no declared use has it"
        )
        raise SpecError(Problem("not-measured", f"{cited.name} was not measured: {cause}."))

    def __bool__(self) -> bool:
        """So that `if governance.check(...)` cannot wave a failed model through."""
        return self.verdict == "pass"

    def __repr__(self) -> str:
        """pytest shows this when `assert result` fails."""
        return f"<Result for {self.assessment.model.name}: {'; '.join(self.reasons) or self.verdict}>"

    def __str__(self) -> str:
        return render(self.assessment, "text")

    def _repr_html_(self) -> str:
        from governance.report.page import render_fragment

        return render_fragment(self.assessment)


@dataclass(frozen=True, repr=False)
class SuiteResult:
    """Many specs, each by its model's name or, if it could not be read, its file's. True only if all pass."""

    results: dict[str, Result]
    errors: dict[str, GovernanceError]  # one that MLflow did not record has a result too
    names: tuple[str, ...]  # in the order given

    @property
    def verdict(self) -> Verdict | Literal["error"]:
        refused = self.errors.keys() - self.results.keys()
        return "error" if refused else worst(each.verdict for each in self.results.values())

    @property
    def exit_code(self) -> int:
        codes = [each.exit_code for each in self.results.values()]
        return min(codes + [each.exit_code for each in self.errors.values()], key=EXIT_ORDER.index)

    @property
    def outcomes(self) -> dict[str, Assessment | Diagnostics]:
        return {
            name: self.results[name].assessment
            if name in self.results
            else Diagnostics(self.errors[name].problems)
            for name in self.names
        }

    def to_dict(self) -> dict[str, Any]:
        """`verdict`, and `assessments` by name. It names no row."""
        document: dict[str, Any] = json.loads(self.to_json())
        return document

    def to_json(self) -> str:
        shared = {
            name: Diagnostics(tuple(replace(each, rows="") for each in error.problems))
            for name, error in self.errors.items()
            if name not in self.results
        }
        return render(self.outcomes | shared, "json")

    def to_frame(self) -> pd.DataFrame:
        """As `Result.to_frame`, for every model that was assessed."""
        return _frame((name, each.assessment) for name, each in self.results.items())

    def raise_for_verdict(self) -> None:
        """Raise the error that decides the exit code, unless every model passes and was recorded."""
        for error in self.errors.values():
            if error.exit_code == self.exit_code:
                raise error
        if not self:
            kind = GateError if self.verdict == "fail" else InconclusiveError
            raise kind(
                *(
                    Problem(each.verdict, f"{name}, {why}")
                    for name, each in self.results.items()
                    for why in each.reasons
                )
            )

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __repr__(self) -> str:
        errors = [f"{name}: {error.problems[0].message}" for name, error in self.errors.items()]
        unmet = [repr(each) for each in self.results.values() if not each]
        return f"<SuiteResult of {len(self.names)} specs: {'; '.join([self.verdict, *errors, *unmet])}>"

    def __str__(self) -> str:
        return render(self.outcomes, "text")

    def _repr_html_(self) -> str:
        from html import escape

        errors = [
            f"<pre>{escape(f'{name}: error. {each.problems[0].message}')}</pre>"
            for name, each in self.errors.items()
        ]
        return "".join([*errors, *(each._repr_html_() for each in self.results.values())])


@dataclass(frozen=True, repr=False)
class ComparisonResult:
    comparison: Comparison

    @property
    def better_supported(self) -> dict[str, str | None]:
        """By use: the model's name, or None."""
        return {use: result.better_supported for use, result in self.comparison.uses.items()}

    def to_dict(self) -> dict[str, Any]:
        return self.comparison.to_dict()

    def to_frame(self) -> pd.DataFrame:
        """As `Result.to_frame`, for every model."""
        return _frame(self.comparison.assessments.items())

    def __repr__(self) -> str:
        return f"<ComparisonResult {self.better_supported}>"

    def __str__(self) -> str:
        return render(self.comparison, "text")

    def _repr_html_(self) -> str:
        from governance.report.page import render_fragment

        return render_fragment(self.comparison)


def _frame(assessments: Iterable[tuple[str, Assessment]]) -> pd.DataFrame:
    import pandas as pd

    rows = [
        (
            name,
            *place,
            METRICS[metric].question.name,
            metric,
            each.value,
            each.se,
            each.low,
            each.high,
            each.reason,
        )
        for name, assessment in assessments
        for place, metrics in _measured(assessment)
        for metric, each in metrics.items()
    ]
    return pd.DataFrame(rows, columns=[*_COLUMNS, *_FIGURES, "reason"]).astype(dict.fromkeys(_FIGURES, float))


def _measured(assessment: Assessment) -> Iterator[tuple[tuple[str | None, ...], dict[str, Measurement]]]:
    for use, result in assessment.uses.items():
        yield (use, None, None, None), result.metrics
        for name, baseline in result.baselines.items():
            yield (use, name, None, None), baseline.metrics
        for column, groups in result.segments.items():
            for label, group in groups.items():
                yield (use, None, column, label), group.metrics


def load_assessment(path: str | PathLike[str]) -> Result:
    """Open the assessment.json at `path`, which this release or an earlier one wrote."""
    require_local(path)
    try:
        return Result(read_assessment(Path(path).read_bytes(), str(path)))
    except OSError as error:
        raise SpecError(
            Problem("unreadable", f"Cannot read this file: {error.strerror}.", str(path))
        ) from None


def read_assessment(content: bytes, name: str) -> Assessment:
    try:
        return TypeAdapter(Assessment).validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"This is not an assessment in format 1. {'/'.join(map(str, first['loc']))}: {first['msg']}."
        raise SpecError(Problem("unreadable", cause, name)) from None
