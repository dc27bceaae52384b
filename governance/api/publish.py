"""Where a result or a refusal goes: the output folder and MLflow."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from governance.engine.assessment import Assessment, Comparison, Run
from governance.errors import Diagnostics, GovernanceError, Problem, SpecError, TrackingError, as_problems
from governance.files import write_text
from governance.report.formats import render
from governance.spec.model import Spec
from governance.tracking import entry
from governance.tracking.record import Entry, Recorder

Subject = TypeVar("Subject", Assessment, Comparison)
PAGE = "report.html"


class NotRecordedError(TrackingError, Generic[Subject]):
    """Carries what was assessed."""

    subject: Subject


def recorder_here(run_id: str | None = None) -> Recorder:
    from governance.tracking.store import StoreRecorder

    return StoreRecorder(run_id)


@dataclass(frozen=True)
class Destination:
    out: Path | None
    make_recorder: Callable[[], Recorder] | None
    json_name: str = "assessment.json"

    @cached_property
    def _recorder(self) -> Recorder | None:
        return self.make_recorder() if self.make_recorder else None

    @contextmanager
    def recording_refusals(self, spec_paths: Sequence[Path]) -> Iterator[None]:
        """An error is logged too, and replaces any earlier result in the folder, which could be a pass."""
        try:
            yield
        except TrackingError:
            raise
        except BaseException as error:
            problems = as_problems(error)
            with suppress(GovernanceError, OSError):
                if self.out and (self.out / self.json_name).exists():
                    (self.out / PAGE).unlink(missing_ok=True)
                    self._save(self.out, {self.json_name: json.dumps(Diagnostics(problems).to_dict())})
            with suppress(TrackingError):  # the first error matters more
                if not isinstance(error, KeyboardInterrupt) and self._recorder:
                    self._recorder.finish(entry.refusal_entry(problems, spec_paths))
            raise

    def publish(self, subject: Subject, specs: Sequence[Spec]) -> Subject:
        if not self.out and not self.make_recorder:
            return subject
        from governance.report.page import render_page

        files = {PAGE: render_page(subject), self.json_name: render(subject, "json")}
        if self.out:
            self._save(self.out, files)
        if not self._recorder:
            return subject
        try:
            logged = replace(subject, mlflow=Run(self._recorder.run_id()))
            with_run = {self.json_name: render(logged, "json")}
            self._recorder.finish(_entry(logged, specs, files | with_run))
        except TrackingError as error:
            folder = self.out or self._save(Path(tempfile.mkdtemp(prefix="governance-")), files)
            message = f"{error}\nThe result is saved in {folder}. Run again when MLflow is back."
            failure: NotRecordedError[Subject] = NotRecordedError(Problem("not-recorded", message))
            failure.subject = subject
            raise failure from None
        if self.out:
            self._save(self.out, with_run)
        return logged

    @staticmethod
    def _save(folder: Path, files: dict[str, str]) -> Path:
        with writing(folder):
            for name, text in files.items():
                write_text(folder / name, text)
        return folder


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write here: {error.strerror or error}. Choose another place."
        raise SpecError(Problem("unwritable", message, str(path))) from None


def _entry(subject: Assessment | Comparison, specs: Sequence[Spec], files: dict[str, str]) -> Entry:
    artifacts = {name: text.encode() for name, text in files.items()}
    if isinstance(subject, Assessment):
        return entry.assessment_entry(subject, specs[0].source, artifacts)
    return entry.comparison_entry(subject, [spec.source for spec in specs], artifacts)
