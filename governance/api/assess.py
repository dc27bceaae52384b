"""From a spec to an Assessment, and from several to a Comparison, with nothing written or logged."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from governance.assessment import Assessment, Comparison, ModelRecord, Remark
from governance.errors import GovernanceError, Problem, SpecError, as_problems, is_uri
from governance.evidence import refusal
from governance.mlflow_io.connection import without_credentials
from governance.prose.review import review_spec
from governance.spec.document import Location
from governance.spec.model import Spec
from governance.wording import listed

if TYPE_CHECKING:
    import pyarrow as pa

    from governance.data import Sample

Engine = Literal["pandas", "spark"]
EnvManager = Literal["local", "uv", "virtualenv"]
Progress = Callable[[str], object]


def silent(stage: str) -> None:
    """The progress report that shows nothing."""


@dataclass(frozen=True)
class Intake:
    """Where the rows and the predictions come from."""

    data: Any = None  # a path, URI or table, in place of data.path
    engine: Engine = "pandas"
    # True runs the model and each baseline that has a uri. A function stands in for the model alone.
    predict: Callable[[Any], Any] | bool = False
    env_manager: EnvManager = "local"
    keeps_ids: bool = True  # only --rows and compare need them, and they can outweigh all the numbers


@dataclass(frozen=True)
class Prepared:
    """Predictors go by their number in the spec, in which 0 is the model."""

    spec: Spec  # with each alias resolved to its number, and data.path as the call gave it
    sample: Sample
    digests: dict[int, str]
    predicted: tuple[int, ...]
    warnings: tuple[Problem, ...]


@dataclass(frozen=True)
class Assessed:
    spec: Spec
    sample: Sample
    assessment: Assessment

    def rows(self) -> Iterator[pa.Table]:
        from governance.engine.rows import row_tables

        return row_tables(self.spec, self.sample)


def assess(spec: Spec, intake: Intake, progress: Progress = silent) -> Assessed:
    """The spec's documents are held to the evidence rule before any data or model is opened."""
    review = review_spec(spec)
    if review.errors:
        raise refusal(review.errors)
    progress(f"Reading and checking the data for {spec.model.name}")
    with prepared(spec, intake) as ready:
        from governance.engine.assess import assess_sample

        progress(f"Measuring {ready.sample.rows:,} rows")
        found = assess_sample(ready.spec, ready.sample)
    numbers = {name: spec.predictor_number(name) for name in spec.baselines}

    def marked(record: ModelRecord, number: int) -> ModelRecord:
        if record.uri and record.uri.startswith("http"):  # it may be signed
            record = replace(record, uri=without_credentials(record.uri))
        return replace(record, predictions="reproduced" if number in ready.predicted else "supplied")

    assessment = replace(
        found,
        model=marked(found.model, 0),
        baselines={name: marked(record, numbers[name]) for name, record in found.baselines.items()},
        digests=replace(
            found.digests,
            model=ready.digests.get(0),
            baselines={name: ready.digests[at] for name, at in numbers.items() if at in ready.digests},
            documents=review.digests,
        ),
        warnings=remarks([*ready.warnings, *review.warnings, *review.misquoted(found)]),
        quotations=remarks(review.quotations),
    )
    return Assessed(ready.spec, ready.sample, assessment)


@contextmanager
def prepared(spec: Spec, intake: Intake, *, monitored: bool = False) -> Iterator[Prepared]:
    """Fetch the models and the data, predict, and check the rows. Fetched data lasts as long as the block.

    A `monitored` batch may lack its outcomes, and its models are fetched only to predict.
    """
    running = _to_run(spec, intake)
    with ExitStack() as stack:
        try:
            with ExitStack() as models:
                spec, digests, scorers = _models(spec, intake, running, models, hashing=not monitored)
                local, data, uris = _local_data(spec, intake, stack)
                from governance.data.load import load_sample
                from governance.data.sources.columnar import release_memory

                with _naming(uris):
                    sample = load_sample(
                        local,
                        data,
                        engine=intake.engine,
                        predict=scorers or None,
                        monitored=monitored,
                        keeps_ids=intake.keeps_ids,
                    )
                release_memory()
            warnings = tuple(
                spec.source.problem("predict", note, *_place(spec, number))
                for number, scorer in scorers.items()
                for note in scorer.notes
            )
            if intake.data is not None:
                path = os.fspath(intake.data) if isinstance(intake.data, str | os.PathLike) else None
                spec = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
            yield Prepared(spec, sample, digests, tuple(scorers), warnings)
        except SystemExit as error:  # a model or a library that exits with 0 would end a pipeline as a pass
            raise GovernanceError(*as_problems(error)) from error


def _place(spec: Spec, number: int) -> Location:
    return ("baselines", list(spec.baselines)[number - 1]) if number else ("model",)


def _to_run(spec: Spec, intake: Intake) -> list[int]:
    """The predictors whose predictions are made here. No model's code is run unless the call asks."""
    if intake.env_manager not in get_args(EnvManager):
        message = f"The environment manager is {listed(get_args(EnvManager))}, not '{intake.env_manager}'."
        raise SpecError(Problem("bad-call", message))
    if intake.env_manager != "local" and not intake.predict:
        raise SpecError(Problem("bad-call", "--env-manager says where --predict runs. Add --predict."))
    running = [
        number
        for number, each in enumerate(spec.predictors)
        if intake.predict and (each.uri or (number == 0 and callable(intake.predict)))
    ]
    if intake.predict and not running:
        message = "--predict needs model.uri or --model: the MLflow model to take the predictions from."
        raise SpecError(spec.source.problem("missing-key", message, "model"))
    for number, each in enumerate(spec.predictors):
        place = _place(spec, number)
        if number not in running and each.column == each.uri:
            message = (
                f"{'.'.join(map(str, place))} has a uri and no column. "
                "Add --predict to run that model, or name the column that holds its predictions."
            )
            raise SpecError(spec.source.problem("predict", message, *place))
        if number not in running and each.per_exposure:
            message = (
                "per_exposure multiplies what --predict gives, and a column is taken as it stands. "
                "Add --predict, or remove the key and give a column of amounts."
            )
            raise SpecError(spec.source.problem("predict", message, *place, "per_exposure"))
    return running


def _models(
    spec: Spec, intake: Intake, running: list[int], stack: ExitStack, *, hashing: bool
) -> tuple[Spec, dict[int, str], dict[int, Any]]:
    """The spec with numbered versions, the digests of the models' files, and what predicts for each."""
    predictors, digests, scorers = list(spec.predictors), dict[int, str](), dict[int, Any]()
    if callable(intake.predict):
        from governance.data.predicting import FunctionScorer

        scorers[0] = FunctionScorer(intake.predict)
    wanted = {at: each.uri for at, each in enumerate(predictors) if each.uri and (hashing or at in running)}
    if not wanted:
        return spec, digests, scorers
    from governance.mlflow_io.model_files import fetched, numbered
    from governance.mlflow_io.model_process import ModelProcess

    # The processes start first, as they take longest.
    processes = {
        at: stack.enter_context(ModelProcess(intake.env_manager)) for at in running if at not in scorers
    }
    for at, uri in wanted.items():
        uri = numbered(uri, spec.source.place(*_place(spec, at), "uri"), baseline=at > 0)
        files = stack.enter_context(fetched(uri, spec.source.path.parent))
        predictors[at], digests[at] = predictors[at].model_copy(update={"uri": uri}), files.digest
        if at in processes:
            processes[at].load(files.folder)
    update = {"model": predictors[0], "baselines": dict(zip(spec.baselines, predictors[1:], strict=True))}
    return spec.model_copy(update=update), digests, scorers | processes


def _local_data(spec: Spec, intake: Intake, stack: ExitStack) -> tuple[Spec, Any, dict[str, str]]:
    """The spec and the data with each URI downloaded, and the URI of each local copy."""
    uris: dict[str, str] = {}

    def local(name: Any) -> Any:
        if not (isinstance(name, str) and is_uri(name)):
            return name
        if intake.engine == "spark" and not name.startswith(("runs:", "file:")):
            return name  # Spark reads it where it lies
        from governance.mlflow_io.model_files import fetched_data

        path = str(stack.enter_context(fetched_data(name)))
        uris[path] = name
        return path

    path = local(spec.data.path) if intake.data is None else spec.data.path
    data = spec.data.model_copy(update={"path": path, "join": tuple(map(local, spec.data.join))})
    return spec.model_copy(update={"data": data}), local(intake.data), uris


@contextmanager
def _naming(uris: dict[str, str]) -> Iterator[None]:
    """An error names the URI that the user gave, and not its temporary copy."""
    try:
        yield
    except GovernanceError as error:
        if not any(each.file in uris for each in error.problems):
            raise
        problems = [
            replace(each, file=without_credentials(uris[each.file])) if each.file in uris else each
            for each in error.problems
        ]
        raise type(error)(*problems) from None


def remarks(problems: Sequence[Problem]) -> tuple[Remark, ...]:
    return tuple(Remark(each.code, each.message, each.file, each.line) for each in problems)


def compare_each(
    specs: Sequence[Spec], intake: Intake, progress: Progress
) -> tuple[Comparison, list[Assessed]]:
    from governance.engine.compare import Entrant, compare_entrants, objections

    if len(specs) < 2:
        raise SpecError(Problem("bad-call", "compare needs at least two specs."))
    if problems := [*objections(specs), *(problem for spec in specs for problem in review_spec(spec).errors)]:
        raise refusal(problems)
    assessed = [assess(spec, intake, progress) for spec in specs]
    progress("Comparing")
    names = distinct([spec.model.name for spec in specs], [spec.source.path for spec in specs])
    entrants = [
        Entrant(name, each.spec, each.assessment, each.sample)
        for name, each in zip(names, assessed, strict=True)
    ]
    return compare_entrants(entrants), assessed


def distinct(names: list[str], paths: Sequence[Path]) -> list[str]:
    """Models that share a name are told apart by their files or, failing that, by number."""
    for suffixes in ([path.name for path in paths], range(1, len(paths) + 1)):
        names = [
            f"{name} ({suffix})" if names.count(name) > 1 else name
            for name, suffix in zip(names, suffixes, strict=True)
        ]
    return names if len(set(names)) == len(names) else [f"{name} ({at})" for at, name in enumerate(names, 1)]
