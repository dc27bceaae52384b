"""`check`, `compare` and `lint`: the functions, and the work that they share with the commands."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from governance.api.assess import (
    Assessed,
    Engine,
    EnvManager,
    Intake,
    Progress,
    assess,
    compare_each,
    distinct,
    silent,
)
from governance.api.outputs import PAGE, RESULT, folders_of, withdraw, withdraw_rows, writing
from governance.api.publish import Destination, NotRecordedError, save
from governance.api.results import ComparisonResult, Result, SuiteResult
from governance.assessment import Assessment, Comparison
from governance.errors import (
    Diagnostics,
    GovernanceError,
    Problem,
    SpecError,
    as_problems,
    is_uri,
    require_local,
)
from governance.evidence import refusal
from governance.mlflow_io.tracking import StoreRecorder
from governance.prose.review import review_file, review_spec
from governance.spec.load import SPEC_SUFFIXES, GivenSpec, extending, load_spec, load_specs, without_bases
from governance.spec.model import Spec
from governance.spec.rules import easy_marks

if TYPE_CHECKING:
    import pyarrow as pa

Pathish = str | PathLike[str]


@overload
def check(spec: GivenSpec, **options: Any) -> Result: ...
@overload
def check(spec: GivenSpec | Sequence[GivenSpec], *more: GivenSpec, **options: Any) -> SuiteResult: ...
def check(  # type: ignore[misc]
    spec: GivenSpec | Sequence[GivenSpec],
    *more: GivenSpec,
    data: Any = None,
    tracking: bool = True,
    out: Pathish | None = None,
    rows: Pathish | None = None,
    engine: Engine = "pandas",
    predict: bool = False,
    model: Pathish | None = None,
    env_manager: EnvManager = "local",
) -> Result | SuiteResult:
    """Assess a model against its spec. A fail is returned, not raised: see `Result.raise_for_verdict`.

    Args:
        spec: A path, or a mapping with the same keys. With a list or several, each is assessed even if
            another is refused, and a `SuiteResult` holds them all.
        data: A path, a URI, or a pandas, polars, Arrow or Spark table, in place of the spec's `data.path`.
        tracking: Whether to log the result to MLflow.
        out: A folder for assessment.json and report.html.
        rows: A file for each row's result. It is never logged.
        engine: With "spark", the data is Parquet or a catalog table.
        predict: Whether to run the model, and each baseline that has a `uri`, for their predictions.
        model: An MLflow model's URI, in place of the spec's `model.uri`.
        env_manager: Where `predict` runs: in this environment, or in the model's own.
    """
    job = Job(
        Intake(data, engine, bool(predict), env_manager), _path(rows), None if model is None else str(model)
    )
    with _destination(out, tracking) as destination:
        if more or not _is_one(spec):
            return job.check_all(_flattened([spec, *more]), destination, destination.out)
        return Result(job.check(_flattened([spec])[0], destination))


def compare(
    *specs: GivenSpec | Sequence[GivenSpec],
    data: Any = None,
    tracking: bool = True,
    out: Pathish | None = None,
    rows: Pathish | None = None,
    engine: Engine = "pandas",
    predict: bool = False,
    env_manager: EnvManager = "local",
) -> ComparisonResult:
    """Say which of two or more models is better supported for each use. The options are those of `check`."""
    job = Job(Intake(data, engine, bool(predict), env_manager), _path(rows))
    with _destination(out, tracking) as destination:
        return ComparisonResult(job.compare(_flattened(specs), destination))


def lint(*paths: GivenSpec) -> Diagnostics:
    """Apply the evidence rule to specs and documents, with no data.

    Raises EvidenceError or SpecError with every problem in them, or else returns the warnings.
    """
    found = diagnose(_flattened(paths))
    if found.errors:
        raise refusal(found.errors)
    return found


def _is_one(given: object) -> bool:
    return isinstance(given, str | PathLike | Mapping)


def _flattened(given: Sequence[Any]) -> list[GivenSpec]:
    if any(hasattr(each, "columns") for each in given):
        raise SpecError(Problem("bad-call", "A table was given as a spec. Pass it as data=."))
    return [spec for each in given for spec in ([each] if _is_one(each) else each)]


def _path(given: Pathish | None) -> Path | None:
    return None if given is None else Path(given)


def _file_of(given: GivenSpec) -> Path:
    return Path("spec.json") if isinstance(given, Mapping) else Path(given)


@contextmanager
def _destination(out: Pathish | None, tracking: bool) -> Iterator[Destination]:
    with closing(StoreRecorder()) if tracking else nullcontext() as recorder:
        yield Destination(_path(out), recorder)


@dataclass(frozen=True)
class Job:
    """The options that the functions and the commands share."""

    intake: Intake
    rows: Path | None = None
    model: str | None = None
    progress: Progress = silent

    def check(self, given: GivenSpec, destination: Destination) -> Assessment:
        with destination.running([given], self.progress), self._fresh_rows([given], [destination.out]):
            intake = replace(self.intake, keeps_ids=bool(self.rows))
            assessed = assess(self._spared([load_spec(given, self.model)])[0], intake, self.progress)
            if self.rows:
                _write_rows(assessed.rows(), self.rows)
            self.progress("Writing the result")
            return destination.publish(assessed.assessment, [assessed.spec])[0]

    def check_all(self, given: Sequence[GivenSpec], summary: Destination, root: Path | None) -> SuiteResult:
        """Each spec has a run of its own and a folder under `root`. The summary goes to `summary.out`."""
        given = without_bases(given)
        paths = list(map(_file_of, given))
        folders = [root and root / folder for folder in folders_of(paths)]
        with summary.running(given, self.progress), self._fresh_rows(given, [summary.out, *folders]):
            if not given:
                raise SpecError(Problem("bad-call", "check needs at least one spec."))
            for folder in filter(None, folders):
                with suppress(SpecError):  # its own turn will say so
                    withdraw(folder)
            for each in given if self.rows else ():
                self._spare_inputs_of(each)
            found = [
                self._one_of_many(each, replace(summary, out=folder))
                for each, folder in zip(given, folders, strict=True)
            ]
            outcomes = dict(zip(distinct([each.name for each in found], paths), found, strict=True))
            result = SuiteResult(
                {name: Result(each.assessment) for name, each in outcomes.items() if each.assessment},
                {name: each.error for name, each in outcomes.items() if each.error},
                tuple(outcomes),
            )
            if self.rows and (
                tables := {name: it.rows for name, it in outcomes.items() if it.rows is not None}
            ):
                _write_rows(_stacked(tables), self.rows)
            if summary.out:
                save(summary.out, {RESULT: result.to_json()})
            return result

    def _one_of_many(self, given: GivenSpec, destination: Destination) -> _Checked:
        found = _Checked(_file_of(given).name)
        try:
            with destination.running([given], self.progress):
                spec = load_spec(given, self.model)
                found.name = spec.model.name
                assessed = assess(spec, replace(self.intake, keeps_ids=bool(self.rows)), self.progress)
                found.rows = _detached(assessed) if self.rows else None
                found.assessment = destination.publish(assessed.assessment, [assessed.spec])[0]
        except NotRecordedError as error:
            found.assessment, found.error = error.subject, error
        except Exception as error:
            # Without its traceback, which would keep the rows in memory.
            kind = type(error) if isinstance(error, GovernanceError) else GovernanceError
            found.rows, found.error = None, kind(*as_problems(error))
        return found

    def compare(self, given: Sequence[GivenSpec], destination: Destination) -> Comparison:
        with destination.running(given, self.progress), self._fresh_rows(given, [destination.out]):
            comparison, assessed = compare_each(self._spared(load_specs(given)), self.intake, self.progress)
            if self.rows:
                tables = (each.rows() for each in assessed)
                _write_rows(_stacked(dict(zip(comparison.assessments, tables, strict=True))), self.rows)
            self.progress("Writing the result")
            return destination.publish(comparison, [each.spec for each in assessed])[0]

    @contextmanager
    def _fresh_rows(self, given: Sequence[GivenSpec], folders: Sequence[Path | None]) -> Iterator[None]:
        """A rows file is this run's whole result, or it is absent."""
        if not self.rows:
            yield
            return
        require_local(self.rows)
        if not self.rows.name:
            raise SpecError(Problem("bad-call", "--rows needs the name of a file."))
        taken = [folder / name for folder in folders if folder for name in ("", RESULT, PAGE)]
        if str(self.rows.resolve()).casefold() in {str(path.resolve()).casefold() for path in taken}:
            message = "The result would overwrite the rows. Choose another name."
            raise SpecError(Problem("bad-call", message, str(self.rows)))
        # Whether the rows file is an input must be told even if a spec cannot be loaded.
        files = [*map(_file_of, given), *self._data_file()]
        mentioned = any(self.rows.name in str(each) for each in given if isinstance(each, Mapping))
        remove = partial(withdraw_rows, self.rows, [self.rows] if mentioned else files)
        remove()
        try:
            yield
        except BaseException as error:
            if not isinstance(error, NotRecordedError):
                with suppress(SpecError):
                    remove()
            raise

    def _data_file(self) -> list[Path]:
        data = self.intake.data
        return [Path(data).expanduser()] if isinstance(data, str | PathLike) and not is_uri(str(data)) else []

    def _spare_inputs_of(self, given: GivenSpec) -> None:
        try:
            spec = load_spec(given, self.model)
        except GovernanceError:  # its own turn will say why
            return
        self._spared([spec])

    def _spared(self, specs: list[Spec]) -> list[Spec]:
        """The same specs, unless the rows would overwrite one of their inputs."""
        sources = [each.path for spec in specs for each in (spec.source, *spec.source.bases)]
        inputs = [*sources, *(path for spec in specs for path in spec.files), *self._data_file()]
        if self.rows and any(self.rows.resolve().is_relative_to(path.resolve()) for path in inputs):
            message = "The rows would overwrite an input, or land in a folder of data. Choose another name."
            raise SpecError(Problem("bad-call", message, str(self.rows)))
        return specs


@dataclass
class _Checked:
    name: str
    assessment: Assessment | None = None
    error: GovernanceError | None = None
    rows: Iterator[pa.Table] | None = None


def _detached(assessed: Assessed) -> Iterator[pa.Table]:
    """A sample in memory is larger than its rows' results, so those are kept in its place."""
    return assessed.rows() if assessed.sample.ids is None else iter(list(assessed.rows()))


def _stacked(tables: dict[str, Iterator[pa.Table]]) -> Iterator[pa.Table]:
    from governance.engine.rows import stacked

    return stacked(tables)


def _write_rows(tables: Iterator[pa.Table], path: Path) -> None:
    from governance.engine.rows import write_rows

    with writing(path):
        write_rows(tables, path)


def diagnose(given: Sequence[GivenSpec]) -> Diagnostics:
    """A file of shared keys is no spec by itself, so the specs beside it that extend it are linted."""
    if not given:
        return Diagnostics((Problem("bad-call", "lint needs at least one file."),))
    specs = without_bases([each for each in given if _is_spec(each)])
    documents = [each for each in given if not _is_spec(each)]
    found = [
        _diagnosed(each) for each in [*(s for spec in specs for s in extending(spec) or [spec]), *documents]
    ]
    # A document may be named twice: by itself, and by its spec.
    kinds = zip(*((each.errors, each.warnings, each.quotations) for each in found), strict=True)
    return Diagnostics(
        *(tuple(dict.fromkeys(problem for each in kind for problem in each)) for kind in kinds)
    )


def _is_spec(given: GivenSpec) -> bool:
    return _file_of(given).suffix.lower() in SPEC_SUFFIXES


def _diagnosed(given: GivenSpec) -> Diagnostics:
    marks: Sequence[Problem] = ()
    try:
        if _is_spec(given):
            spec = load_spec(given)
            review, marks = review_spec(spec), easy_marks(spec)
        else:
            require_local(_file_of(given))
            review = review_file(_file_of(given))
    except GovernanceError as error:
        return Diagnostics(error.problems)
    return Diagnostics(review.errors, (*marks, *review.warnings), review.quotations)
