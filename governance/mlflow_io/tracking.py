"""Runs in MLflow, written from this process or from a second one. Importing this does not import MLflow."""

import gc
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Protocol

from governance.errors import Problem, TrackingError
from governance.imports import hidden
from governance.mlflow_io.connection import local_user, opening, within_deadline, without_credentials
from governance.mlflow_io.private import start_lean

VERDICT_TAG = "governance.verdict"
ANSWER_SECONDS = 10
SLOWEST_BYTES_PER_SECOND = 5_000  # what an upload is given time for, once the server has answered

_GOODBYE = "goodbye"
_CLAIM = "governance.result"
_DESCRIPTION, _DESCRIBED = "mlflow.note.content", "governance.described"
_HARMLESS = ("pass", "compared")
# MLflow imports these if it can, which doubles its start-up. Its own stores log without them.
_OPTIONAL = ("numpy", "pandas", "polars", "pyarrow", "pyspark", "pygments")
_BUILT_IN = ("sqlite", "http")


@dataclass(frozen=True)
class Dataset:
    name: str
    digest: str
    uri: str | None  # None for a table in memory
    rows: int


@dataclass(frozen=True)
class Entry:
    """What one run holds."""

    name: str
    verdict: str
    description: str = ""  # Markdown
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)  # by use
    dataset: Dataset | None = None
    model_uri: str | None = None


_INTERRUPTED = Entry("interrupted", "error", "The check was stopped before it had a result.")


class Recorder(Protocol):
    """Writes runs, one after another. Its first two methods raise TrackingError."""

    def run_id(self) -> str:
        """The run that the next entry goes into."""

    def finish(self, entry: Entry) -> None: ...

    def close(self) -> None:
        """A run that was opened and not finished ends as killed."""

    def interrupt(self) -> None:
        """As `close`, and a joined run loses its pass, since some check in it has no result."""


class StoreRecorder:
    """Has a client of its own, so that the caller's MLflow state stays as it is.

    It joins the given run or, with `join`, the caller's active one; or else it makes its own.
    A run takes one result. Later ones go into child runs, and can only lower the parent's verdict.
    """

    def __init__(self, run_id: str | None = None, *, join: bool = True) -> None:
        self._joined, self._joins = run_id, join
        self._run_id: str | None = None
        self._silent: TrackingError | None = None

    def run_id(self) -> str:
        if not self._run_id:
            self._locate()
            self._run_id = self._guarded(self._open)
        return self._run_id

    def finish(self, entry: Entry) -> None:
        run_id = self.run_id()
        try:
            size = sum(map(len, entry.artifacts.values()))
            self._guarded(lambda: self._upload(run_id, entry.artifacts), size)
            # The verdict comes after its evidence, so a run that was cut short has none.
            self._guarded(lambda: self._conclude(run_id, entry), 200 * len(entry.metrics))
        except TrackingError:
            self._abandon(entry.verdicts)
            raise
        self._run_id = None

    def close(self) -> None:
        self._abandon(())

    def interrupt(self) -> None:
        self._locate()
        with suppress(TrackingError):
            if self._joined:
                self.run_id()
        self.close()
        self._joined, self._joins = None, False  # once is enough

    def _locate(self) -> None:
        import mlflow

        self._uri = mlflow.get_tracking_uri()
        if self._joins and not self._joined:
            active = mlflow.active_run()
            self._joined = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")

    def _abandon(self, uses: Collection[str]) -> None:
        """`uses` may have been logged as passed already."""
        run_id, self._run_id = self._run_id, None
        if run_id:
            stopped = {f"{use}/passed": 0.0 for use in uses}
            entry = replace(_INTERRUPTED, verdicts=dict.fromkeys(uses, "error"), metrics=stopped)
            with suppress(TrackingError):
                self._guarded(lambda: self._conclude(run_id, entry))

    @contextmanager
    def _lowering_on_failure(self) -> Iterator[None]:
        """A result that cannot be written may be a fail, so the joined run may not keep its pass."""
        try:
            yield
        except Exception:
            with suppress(Exception):
                if self._joined:
                    self._lower({VERDICT_TAG: "error"}, _INTERRUPTED.description, from_child=True)
            raise

    def _open(self) -> str:
        from mlflow import MlflowClient, MlflowException

        with opening(self._uri):
            self._client: Any = MlflowClient(self._uri)
            if not self._joined:
                return self._new_run(self._experiment(), {})
        experiment = self._client.get_run(self._joined).info.experiment_id
        try:
            # A param cannot change, so of two checks that race for the run only one sets it.
            self._client.log_param(self._joined, _CLAIM, uuid.uuid4().hex, synchronous=True)
        except MlflowException:
            with self._lowering_on_failure():
                return self._new_run(experiment, {"mlflow.parentRunId": self._joined})
        return self._joined

    def _experiment(self) -> str:
        from mlflow import MlflowException

        if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):  # mlflow.set_experiment sets it too
            return chosen
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "governance"
        if found := self._client.get_experiment_by_name(name):
            if found.lifecycle_stage == "deleted":
                raise LookupError(
                    f"the experiment '{name}' is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME."
                )
            return str(found.experiment_id)
        try:
            return str(self._client.create_experiment(name))
        except MlflowException:  # another process may have just made it
            if found := self._client.get_experiment_by_name(name):
                return str(found.experiment_id)
            raise

    def _new_run(self, experiment: str, tags: dict[str, str]) -> str:
        tags = tags | {"mlflow.user": local_user() or "unknown"}
        return str(self._client.create_run(experiment, tags=tags).info.run_id)

    def _upload(self, run_id: str, artifacts: dict[str, bytes]) -> None:
        taken = {each.path for each in self._client.list_artifacts(run_id)} if run_id == self._joined else ()
        with tempfile.TemporaryDirectory() as folder:
            for name, content in artifacts.items():
                path = Path(folder, "governance" if name.partition("/")[0] in taken else "", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self._client.log_artifacts(run_id, folder)

    def _conclude(self, run_id: str, entry: Entry) -> None:
        from mlflow import __version__
        from mlflow.entities import RunTag

        own = run_id != self._joined
        verdicts = {f"{VERDICT_TAG}.{use}": verdict for use, verdict in entry.verdicts.items()}
        verdicts[VERDICT_TAG] = entry.verdict
        tags = entry.tags | {"governance.version.mlflow": __version__}
        if own:
            tags |= verdicts | {"mlflow.runName": entry.name[-250:], _DESCRIPTION: entry.description}
        interrupted = entry.name == _INTERRUPTED.name and entry.verdict == "error"
        with self._lowering_on_failure():
            metrics = _metrics(entry.metrics, 2 * interrupted, **self._link(run_id, entry))
            self._client.log_batch(
                run_id, metrics, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True
            )
            if own:  # MLflow shows a green tick beside every finished run
                status = "FINISHED" if entry.verdict in _HARMLESS else "FAILED"
                self._client.set_terminated(run_id, "KILLED" if interrupted else status)
        if self._joined:
            self._lower(verdicts, entry.description, from_child=own)

    def _link(self, run_id: str, entry: Entry) -> dict[str, str]:
        """Make the data and the logged model inputs of the run, and say how a metric names them."""
        from mlflow import entities

        if not (data := entry.dataset):
            return {}
        name, digest = data.name[:200], data.digest[:32]
        kind, source = ("local", json.dumps({"uri": data.uri})) if data.uri else ("code", '{"tags": {}}')
        profile = json.dumps({"num_rows": data.rows})
        dataset = entities.Dataset(name, digest, kind, source, profile=profile)
        inputs = [entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", "eval")])]
        if not (model_id := self._logged_model(entry.model_uri)):
            self._client.log_inputs(run_id, inputs)
            return {}
        self._client.log_inputs(run_id, inputs, [entities.LoggedModelInput(model_id)])
        return {"model_id": model_id, "dataset_name": name, "dataset_digest": digest}

    def _logged_model(self, uri: str | None) -> str | None:
        """A server of MLflow 2 has no logged models, and a version need not come from one in this store."""
        from mlflow import MlflowException

        if uri and uri.startswith("models:/"):
            with suppress(MlflowException):
                name, _, number = uri.removeprefix("models:/").partition("/")
                if number:
                    version = self._client.get_model_version(name, number)
                    name = version.model_id or version.source.removeprefix("models:/")
                if name.startswith("m-"):
                    return str(self._client.get_logged_model(name).model_id)
        return None

    def _lower(self, verdicts: dict[str, str], description: str, *, from_child: bool) -> None:
        """The joined run shows its worst result, and is described by it unless its owner has described it."""
        standing = dict(self._client.get_run(self._joined).data.tags)
        ours = _DESCRIPTION not in standing or standing.get(_DESCRIBED) == _checksum(standing[_DESCRIPTION])
        changes = {}
        for key, verdict in verdicts.items():
            lowers = verdict not in _HARMLESS and standing.get(key, "pass") in _HARMLESS
            if lowers or not (from_child or key in standing):
                changes[key] = verdict
        if ours and VERDICT_TAG in changes:
            changes |= {_DESCRIPTION: description, _DESCRIBED: _checksum(description)}
        for key, value in changes.items():
            self._client.set_tag(self._joined, key, value, synchronous=True)
        standing |= changes
        # The highest step is a metric's value, whatever is logged later: MLflow's evaluator logs at step 0.
        stopped = {
            f"{use}/passed": 0.0
            for key in standing | verdicts
            if (use := key.removeprefix(f"{VERDICT_TAG}.")) != key
            and (standing.get(key, "pass") != "pass" or standing.get(VERDICT_TAG) == "error")
        }
        if stopped and from_child:
            self._client.log_batch(self._joined, _metrics(stopped, 2), synchronous=True)

    def hold(self, keys: set[str]) -> None:
        """Keep those of the joined run's metrics at their values, though others be logged at step 0."""
        standing = self._client.get_run(self._joined).data.metrics
        held = _metrics({key: standing[key] for key in keys & standing.keys()}, 1)
        self._guarded(lambda: self._client.log_batch(self._joined, held, synchronous=True))

    def _guarded[Result](self, work: Callable[[], Result], size: int = 0) -> Result:
        if self._silent:  # each of many specs would wait again
            raise self._silent
        try:
            if self._uri.startswith("sqlite"):  # it may be slow to create, but it cannot fall silent
                return work()
            return within_deadline(work, ANSWER_SECONDS + size // SLOWEST_BYTES_PER_SECOND)
        except Exception as error:
            cause = f"MLflow at {self._uri} did not record the result: {str(error).strip()[:400]}"
            failure = TrackingError(Problem("not-recorded", without_credentials(cause)))
            self._silent = failure if isinstance(error, TimeoutError) or not self._run_id else None
            raise failure from None


def _checksum(text: str) -> str:
    return str(zlib.crc32(text.encode()))


def _metrics(values: dict[str, float], step: int, **links: Any) -> list[Any]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    return [Metric(key, value, now, step, **links) for key, value in values.items()]


class WorkerRecorder:
    """The command's recorder: a second process, in which MLflow starts up while the data is assessed."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # it outlives Ctrl-C, to end its run
        )

    def run_id(self) -> str:
        return str(self._ask("run_id"))

    def finish(self, entry: Entry) -> None:
        self._ask("finish", entry)

    def close(self) -> None:
        with suppress(OSError, ValueError):
            _send(_GOODBYE, self._process.stdin)
        self.interrupt()

    def interrupt(self) -> None:
        """The worker takes a pipe that closes with no goodbye for this, so a kill counts too."""
        with suppress(OSError), self._process:  # waits for the worker to end its run
            self._process.stdin.close()

    def _ask(self, method: str, *arguments: object) -> object:
        try:
            _send((method, arguments), self._process.stdin)
            answer = pickle.load(self._process.stdout)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            answer = TrackingError(Problem("not-recorded", "The process that writes to MLflow ended early."))
        if isinstance(answer, TrackingError):
            raise answer
        return answer


def _send(message: object, pipe: IO[Any]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """The worker: answers calls on a StoreRecorder until the command closes the pipe, or dies."""
    gc.disable()  # half of MLflow's start-up is collection and teardown
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MLflow prints links
    recorder = StoreRecorder()
    try:
        with suppress(Exception):  # the first call will meet it again, and report it
            start_lean()
            built_in = os.environ.get("MLFLOW_TRACKING_URI", "sqlite").startswith(_BUILT_IN)
            with hidden(*_OPTIONAL if built_in else ()):
                recorder.run_id()
        while (call := pickle.load(sys.stdin.buffer)) != _GOODBYE:
            method, arguments = call
            try:
                answer = getattr(recorder, method)(*arguments)
            except TrackingError as error:
                answer = error
            except Exception as error:
                answer = TrackingError(Problem("not-recorded", f"MLflow could not start: {error}"))
            _send(answer, answers)
        recorder.close()
    except BaseException:
        recorder.interrupt()
    finally:
        os._exit(0)
