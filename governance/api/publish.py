"""Where a result or a refusal goes: the output folder and MLflow."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from governance.api.outputs import PAGE, RESULT, turn_at, withdraw, writing
from governance.assessment import Assessment, Comparison, Measurement, Run
from governance.errors import (
    Diagnostics,
    GovernanceError,
    Problem,
    SpecError,
    TrackingError,
    as_problems,
    require_local,
)
from governance.files import write_text
from governance.mlflow_io.connection import without_credentials
from governance.mlflow_io.tracking import Dataset, Entry, Recorder
from governance.report.formats import render
from governance.spec.document import Document
from governance.spec.load import SPEC_SUFFIXES, GivenSpec, read_spec
from governance.spec.model import Spec

DIGEST_TAG = "governance.digest."
MAX_DESCRIPTION = 4_900  # characters; older stores keep 5,000 of a tag


class NotRecordedError[Subject: (Assessment, Comparison)](TrackingError):
    """Carries what was assessed."""

    subject: Subject


@dataclass(frozen=True)
class Destination:
    out: Path | None
    recorder: Recorder | None = None

    @contextmanager
    def running(
        self, specs: Sequence[GivenSpec], progress: Callable[[str], object] = lambda stage: None
    ) -> Iterator[None]:
        """An earlier result in the folder, which could be a pass, goes first. An error is logged too."""
        with turn_at(self.out, progress):
            try:
                if self.out:
                    require_local(self.out)
                    withdraw(self.out)
                yield
            except NotRecordedError:
                raise
            except BaseException as error:
                problems = as_problems(error)
                with suppress(GovernanceError):  # the first error matters more
                    if self.out:
                        withdraw(self.out, problems)
                with suppress(TrackingError):
                    if self.recorder and isinstance(error, KeyboardInterrupt):
                        self.recorder.interrupt()
                    elif self.recorder:
                        self.recorder.finish(_refusal_entry(problems, specs))
                raise

    def publish[Subject: (Assessment, Comparison)](
        self, subject: Subject, specs: Sequence[Spec], extra: Mapping[str, bytes] | None = None
    ) -> tuple[Subject, dict[str, bytes]]:
        """The subject with its run's id, and the run's artifacts by name: `extra` is logged with the rest."""
        if not self.out and not self.recorder:
            return subject, {}
        from governance.report.page import render_page

        files = {RESULT: render(subject, "json"), PAGE: render_page(subject)}
        if self.out:
            save(self.out, files)
        beside = _spec_files([spec.source for spec in specs]) | dict(extra or {})
        if not self.recorder:
            return subject, beside | _encoded(files)
        try:
            logged = replace(subject, mlflow=Run(self.recorder.run_id()))
            with_run = {RESULT: render(logged, "json")}
            artifacts = beside | _encoded(files | with_run)
            self.recorder.finish(replace(_entry(subject, specs), artifacts=artifacts))
        except TrackingError as error:
            folder = self.out or save(Path(tempfile.mkdtemp(prefix="governance-")), files)
            message = f"{error}\nThe result is saved in {folder}."
            failure: NotRecordedError[Subject] = NotRecordedError(Problem("not-recorded", message))
            failure.subject = subject
            raise failure from None
        if self.out:
            save(self.out, with_run)
        return logged, artifacts


def save(folder: Path, files: Mapping[str, str]) -> Path:
    with writing(folder):
        for name, text in files.items():
            write_text(folder / name, text)
    return folder


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode() for name, text in files.items()}


def _spec_files(specs: Sequence[Document]) -> dict[str, bytes]:
    """Specs from different folders may share a name."""
    return {
        (f"{at}-" if len(specs) > 1 else "") + name: content
        for at, spec in enumerate(specs, 1)
        for name, content in spec.files.items()
    }


def metric_values(assessment: Assessment) -> dict[str, float]:
    """USE/METRIC, with its bounds as .low and .high, and each use's counts. No value, no key."""
    values: dict[str, float | None] = {}
    for use, result in assessment.uses.items():
        for name, measured in (
            result.metrics | {"observed_load": result.observed_load or Measurement()}
        ).items():
            key = f"{use}/{name}"
            values |= {key: measured.value, f"{key}.low": measured.low, f"{key}.high": measured.high}
        values[f"{use}/passed"] = float(result.verdict == "pass")
        values[f"{use}/blocking_findings"] = sum(
            each.blocking and each.touches(use) for each in assessment.findings
        )
        for outcome in ("clear", "fail", "inconclusive") if result.screens else ():
            values[f"{use}/screens.{outcome}"] = sum(each.verdict == outcome for each in result.screens)
    return {key: float(value) for key, value in values.items() if value is not None}


def _entry(subject: Assessment | Comparison, specs: Sequence[Spec]) -> Entry:
    return (
        _assessment_entry(subject, specs[0])
        if isinstance(subject, Assessment)
        else _comparison_entry(subject)
    )


def _assessment_entry(assessment: Assessment, spec: Spec) -> Entry:
    model, findings = assessment.model, assessment.findings
    tags = {
        "governance.model": model.name,
        "governance.model.uri": without_credentials(model.uri or ""),
        "governance.predictions": model.predictions,
        "governance.rows": str(assessment.rows),
        "governance.confidence": "none"
        if assessment.ignores_chance
        else str(assessment.confidence or "mixed"),
        "governance.blocking": ", ".join(dict.fromkeys(each.code for each in findings if each.blocking)),
        "governance.acknowledged": ", ".join(
            dict.fromkeys(each.code for each in findings if each.acknowledged)
        ),
        **{DIGEST_TAG + name: getattr(assessment.digests, name) for name in ("spec", "data", "model")},
        **{f"governance.version.{name}": version for name, version in assessment.versions.items()},
    }
    verdicts: dict[str, str] = {use: result.verdict for use, result in assessment.uses.items()}
    deciding = ", ".join(use for use, verdict in verdicts.items() if verdict == assessment.verdict)
    path = without_credentials(spec.data.path).partition("?")[0] if spec.data.path else None
    return Entry(
        f"{model.name}: {assessment.verdict} ({deciding})",
        assessment.verdict,
        _description(assessment),
        {key: value for key, value in tags.items() if value},
        metric_values(assessment),
        verdicts=verdicts,
        dataset=Dataset(
            PurePosixPath(path or "").name or "table", assessment.digests.data, path, assessment.rows
        ),
        model_uri=model.uri,
    )


def _comparison_entry(comparison: Comparison) -> Entry:
    """A comparison is no verdict on any one model, so it logs no USE/METRIC and is never tagged 'pass'."""
    tags = {
        f"governance.better_supported.{use}": result.better_supported or "none"
        for use, result in comparison.uses.items()
    }
    for number, assessment in enumerate(comparison.assessments.values(), 1):
        tags[f"{DIGEST_TAG}spec.{number}"] = assessment.digests.spec
        tags[f"{DIGEST_TAG}data.{number}"] = assessment.digests.data
    return Entry(" vs ".join(comparison.assessments), "compared", _description(comparison), tags)


def _refusal_entry(problems: Sequence[Problem], given: Sequence[GivenSpec]) -> Entry:
    specs, names, safe = [], [], True
    for each in given:
        path = Path("spec.json") if isinstance(each, Mapping) else Path(each)
        names.append(path.stem)
        with suppress(SpecError):
            document = read_spec(each)
            if isinstance(document.tree, dict) and {"version", "intended_use"} & set(document.tree):
                specs.append(document)
                continue
        safe &= path.suffix.lower() in SPEC_SUFFIXES[:2]
    if not safe:  # it may be a data file given by mistake, and messages may quote it
        problems = [Problem("not-a-spec", "A file that was given as a spec is not one, or cannot be read.")]
    found = Diagnostics(tuple(problems))
    codes = ", ".join(dict.fromkeys(problem.code for problem in problems))
    artifacts = _spec_files(specs) | {"errors.json": json.dumps(found.to_dict(), indent=1).encode()}
    name = f"{' vs '.join(names)}: error ({codes})"
    return Entry(name, "error", _description(found), {"governance.errors": codes}, artifacts=artifacts)


def _description(subject: Assessment | Comparison | Diagnostics) -> str:
    text = render(subject, "markdown")
    if len(text) <= MAX_DESCRIPTION:
        return text
    return text[:MAX_DESCRIPTION].rpartition("\n")[0] + "\n\nThe rest is in this run's artifacts."
