"""The commands that assess: check, compare, lint and metrics."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO, get_args

import typer

from governance.api.outputs import DEFAULT_OUT, PAGE, default_folder
from governance.errors import Diagnostics, GovernanceError, TrackingError

if TYPE_CHECKING:
    from governance.api.check import Job
    from governance.api.publish import Destination

Format = Literal["text", "json", "markdown", "junit"]
FormatOption = Annotated[Format, typer.Option(help="What to print.")]
Data = Annotated[
    str | None, typer.Option(metavar="FILE", help="The data, as a path or URI, in place of data.path.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help=f"Where the result and report go. By default, {DEFAULT_OUT}/SPEC."),
]
Rows = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write each row's result here. It is never logged.")
]
Tracking = Annotated[bool, typer.Option(help="Log to MLflow.")]
Predict = Annotated[
    bool, typer.Option("--predict", help="Run the model, and each baseline that has a uri, for predictions.")
]
Model = Annotated[str | None, typer.Option(metavar="URI", help="The MLflow model, in place of model.uri.")]
EnvManager = Annotated[
    Literal["local", "uv", "virtualenv"],
    typer.Option(help="Where --predict runs: here, or in the environment that the model was logged with."),
]
Engine = Annotated[
    Literal["pandas", "spark"], typer.Option(help="With spark, the data is Parquet or a catalog table.")
]


def check(
    specs: Annotated[list[Path], typer.Argument(help="One YAML spec, or many.")],
    data: Data = None,
    format: FormatOption = "text",
    out: Out = None,
    rows: Rows = None,
    tracking: Tracking = True,
    predict: Predict = False,
    model: Model = None,
    env_manager: EnvManager = "local",
    engine: Engine = "pandas",
) -> None:
    """Assess each model against its spec."""
    intake = {"data": data, "engine": engine, "predict": predict, "env_manager": env_manager}
    options = {"rows": rows, "model": model}
    if len(specs) == 1:
        folder = out or default_folder(specs)
        assessment = _run(lambda job, to: job.check(specs[0], to), intake, options, folder, tracking, format)
        from governance.api.results import Result

        _show_result(assessment, format, f"Report: {folder / PAGE}")
        raise typer.Exit(Result(assessment).exit_code)
    root = out or DEFAULT_OUT
    suite = _run(lambda job, to: job.check_all(specs, to, root), intake, options, out, tracking, format)
    _show_result(suite.outcomes, format, f"Reports: under {root}")
    # The summary leaves out what MLflow said and, unless it is JSON, which rows are at fault.
    errors = [
        error
        for error in suite.errors.values()
        if isinstance(error, TrackingError)
        or (format == "text" and any(each.rows for each in error.problems))
    ]
    if errors:
        show(Diagnostics(tuple(problem for error in errors for problem in error.problems)), "text")
    raise typer.Exit(suite.exit_code)


def compare(
    specs: Annotated[list[Path], typer.Argument(help="Two or more specs, on the same rows.")],
    data: Data = None,
    format: FormatOption = "text",
    out: Out = None,
    rows: Rows = None,
    tracking: Tracking = True,
    predict: Predict = False,
    env_manager: EnvManager = "local",
    engine: Engine = "pandas",
) -> None:
    """Say which model is better supported for each use."""
    intake = {"data": data, "engine": engine, "predict": predict, "env_manager": env_manager}
    folder = out or default_folder(specs)
    comparison = _run(
        lambda job, to: job.compare(specs, to), intake, {"rows": rows}, folder, tracking, format
    )
    _show_result(comparison, format, f"Report: {folder / PAGE}")


def lint(
    files: Annotated[list[Path], typer.Argument(help="Specs, Markdown, text, notebooks or docx.")],
    format: FormatOption = "text",
) -> None:
    """Apply the evidence rule to specs and documents, with no data."""
    from governance.api.check import diagnose
    from governance.evidence import refusal

    found = diagnose(files)
    show(found, format)
    raise typer.Exit(refusal(found.errors).exit_code if found.errors else 0)


def metrics() -> None:
    """List the metrics, and the question that each one answers."""
    from governance.report.formats import metrics_table

    emit(metrics_table(), sys.stdout)


def show(subject: Any, format: str) -> None:
    """Errors in plain text go to standard error. Every other format is one document on standard output."""
    from governance.report.formats import render

    chosen: Any = format if format in get_args(Format) else "text"  # a table's format cannot hold an error
    failed = chosen == "text" and isinstance(subject, Diagnostics) and subject.errors
    emit(render(subject, chosen), sys.stderr if failed else sys.stdout)


def emit(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again at exit
        # A reader such as `head` may have had enough, and the exit code still stands.
        if stream is not sys.stderr and not isinstance(error, BrokenPipeError):
            with suppress(OSError):
                print(f"Cannot write to standard output: {error.strerror}.", file=sys.stderr, flush=True)
            raise typer.Exit(GovernanceError.exit_code) from None


def _show_result(subject: Any, format: Format, where: str) -> None:
    show(subject, format)
    if format == "text":
        emit(where, sys.stdout)


def _run[Answer](
    work: Callable[[Job, Destination], Answer],
    intake: dict[str, Any],
    options: dict[str, Any],
    out: Path | None,
    tracking: bool,
    format: Format,
) -> Answer:
    from governance.mlflow_io.tracking import WorkerRecorder

    # First, as it takes longest to start.
    with closing(WorkerRecorder()) if tracking else nullcontext() as recorder:
        _import_numpy_with_one_thread()
        from governance.api.assess import Intake
        from governance.api.check import Job
        from governance.api.publish import Destination, NotRecordedError

        try:
            with _progress() as progress, redirect_stdout(sys.stderr):  # a library may print
                return work(Job(Intake(**intake), **options, progress=progress), Destination(out, recorder))
        except NotRecordedError as error:
            show(error.subject, format)
            show(Diagnostics(error.problems), "text")
            raise typer.Exit(error.exit_code) from None


def _import_numpy_with_one_thread() -> None:
    """The engine has threads of its own, which BLAS's idle ones would spin against. A model keeps them."""
    name = "OPENBLAS_NUM_THREADS"
    if name not in os.environ:
        os.environ[name] = "1"
        import numpy  # noqa: F401

        del os.environ[name]


@contextmanager
def _progress() -> Iterator[Callable[[str], object]]:
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda stage: status.update(Text("".join(filter(str.isprintable, stage))))


COMMANDS = (check, compare, lint, metrics)
