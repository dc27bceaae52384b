"""A run in MLflow, written through a client of its own, so that the caller's MLflow state stays as it is."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import mlflow
from mlflow.entities import Metric, RunTag
from mlflow.exceptions import MlflowException

from governance.connection import first_use_lock, local_user, within_deadline, without_credentials
from governance.errors import Problem, TrackingError
from governance.tracking.record import DIGEST_TAG, VERDICT_TAG, Entry

_Result = TypeVar("_Result")


class StoreRecorder:
    """Joins the given run, or the caller's active one, or else makes its own.

    A run that already holds an assessment keeps it: the new one goes into a child run.
    """

    def __init__(self, run_id: str | None = None) -> None:
        active = mlflow.active_run()
        self._uri = mlflow.get_tracking_uri()
        self._joined = run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"))
        self._joined_tags: dict[str, str] = {}
        self._run_id: str | None = None

    def run_id(self) -> str:
        self._run_id = self._run_id or self._guarded(self._open)
        return self._run_id

    def finish(self, entry: Entry) -> None:
        run_id = self.run_id()
        own, now = run_id != self._joined, int(time.time() * 1000)
        with tempfile.TemporaryDirectory() as folder:
            for name, content in entry.artifacts.items():
                Path(folder, name).write_bytes(content)
            self._guarded(lambda: self._client.log_artifacts(run_id, folder))
        metrics = [Metric(key, value, now, 0) for key, value in entry.metrics.items()]
        # The verdict comes after its evidence, so a run that was cut short has none.
        tags = (
            entry.tags | {VERDICT_TAG: entry.verdict} | ({"mlflow.runName": entry.name[:250]} if own else {})
        )
        tags["governance.version.mlflow"] = mlflow.__version__
        self._guarded(
            lambda: self._client.log_batch(run_id, metrics, tags=[RunTag(*tag) for tag in tags.items()])
        )
        if own:
            self._guarded(lambda: self._end(run_id, entry.verdict))

    def _open(self) -> str:
        with first_use_lock(self._uri):
            self._client = mlflow.MlflowClient(self._uri)
            if not self._joined:
                return self._new_run(self._experiment(), {})
        run = self._client.get_run(self._joined)
        self._joined_tags = run.data.tags
        if any(tag.startswith(DIGEST_TAG) for tag in self._joined_tags):
            return self._new_run(run.info.experiment_id, {"mlflow.parentRunId": self._joined})
        return self._joined

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "governance"
        if found := self._client.get_experiment_by_name(name):
            return str(found.experiment_id)
        try:
            return self._client.create_experiment(name)
        except MlflowException:  # another process may have just made it
            if found := self._client.get_experiment_by_name(name):
                return str(found.experiment_id)
            raise

    def _new_run(self, experiment: str, tags: dict[str, str]) -> str:
        tags = tags | {"mlflow.user": local_user() or "unknown"}
        return str(self._client.create_run(experiment, tags=tags).info.run_id)

    def _end(self, run_id: str, verdict: str) -> None:
        self._client.set_terminated(run_id, "FAILED" if verdict == "error" else "FINISHED")
        # A run that holds several assessments is tagged 'pass' only while all of them pass.
        if self._joined and self._joined_tags.get(VERDICT_TAG) == "pass" and verdict != "compared":
            self._client.set_tag(self._joined, VERDICT_TAG, verdict)

    def _guarded(self, work: Callable[[], _Result]) -> _Result:
        try:
            # A local database may be slow to create, but it cannot fall silent.
            return work() if self._uri.startswith("sqlite") else within_deadline(work)
        except Exception as error:
            cause = f"MLflow at {self._uri} did not record the result: {str(error).strip()[:300]}"
            raise TrackingError(Problem("not-recorded", without_credentials(cause))) from None
