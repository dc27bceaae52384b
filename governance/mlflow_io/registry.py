"""The model registry as a client sees it, with every call bounded and every failure explained."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlparse

import mlflow
from mlflow.exceptions import MlflowException

from governance.approval import history
from governance.approval.gate import PRODUCTION, Gate, Place, now
from governance.approval.policy import CALLERS_POLICY, Policy, required
from governance.approval.records import (
    MONITORING,
    Archive,
    Dossier,
    MonitoringResult,
    Record,
    SigningKey,
    seal,
)
from governance.errors import DataError, GateError, Problem, SpecError, TrackingError
from governance.mlflow_io.connection import (
    check_stores,
    local_user,
    opening,
    within_deadline,
    without_credentials,
)
from governance.mlflow_io.private import registered, resolved

ANSWER_SECONDS = 12
TRANSFER_SECONDS = 600  # for files, and for a promotion: a governed registry reads the model's files first
SHORT_TAG = 5000  # characters, on MLflow 2.22
_REQUEST_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_REFUSALS = {
    "PERMISSION_DENIED": "registry-refused",
    "RESOURCE_DOES_NOT_EXIST": "not-registered",
    "INVALID_PARAMETER_VALUE": "registry-refused",  # also an alias that nothing holds
}


@contextmanager
def _one_long_request() -> Iterator[None]:
    """MLflow sends a request again after 120 seconds, and only the environment can change that."""
    if _REQUEST_TIMEOUT in os.environ:
        yield
        return
    os.environ[_REQUEST_TIMEOUT] = str(TRANSFER_SECONDS)
    try:
        yield
    finally:
        os.environ.pop(_REQUEST_TIMEOUT, None)


def require_shared_tracking() -> None:
    """Evidence on the reviewer's own disk is of no use to anyone else who reads the registry."""

    def is_local(uri: str) -> bool:
        scheme = urlparse(uri).scheme  # one letter is a Windows drive
        return scheme.endswith(("sqlite", "file")) or (len(scheme) < 2 and not uri.startswith("databricks"))

    if is_local(tracking := mlflow.get_tracking_uri()) and not is_local(mlflow.get_registry_uri()):
        message = (
            f"The evidence would stay on this machine, in {tracking}, although the registry is shared.\n"
            "Set MLFLOW_TRACKING_URI to your team's server."
        )
        raise SpecError(Problem("local-evidence", message))


class Registry:
    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self._uri = mlflow.get_registry_uri()
        self._client: Any = self._call(self._open)

    def _open(self) -> Any:
        check_stores()
        with opening(self._uri):
            return mlflow.MlflowClient()

    @property
    def address(self) -> str:
        return without_credentials(self._uri)

    @classmethod
    def for_records(cls, policy: Policy | None) -> Self:
        """Raises SpecError for a registry that cannot hold signed records."""
        if mlflow.get_registry_uri().partition(":")[0] in ("databricks-uc", "uc"):
            message = (
                "Sign-off does not work on Unity Catalog, whose tags are too short for a signed record and "
                "take no dots.\nFor approvals, set MLFLOW_REGISTRY_URI to another registry."
            )
            raise SpecError(Problem("unity-catalog", message))
        return cls(policy)

    def _call[Result](
        self, work: Callable[..., Result], *arguments: Any, seconds: float | None = None
    ) -> Result:
        token = CALLERS_POLICY.set(self._policy)
        try:
            if "sqlite:" in self._uri:  # it may be slow to create, but it cannot fall silent
                return work(*arguments)
            return within_deadline(lambda: work(*arguments), seconds or ANSWER_SECONDS)
        except Exception as error:
            if isinstance(error, MlflowException) and (code := _REFUSALS.get(error.error_code)):
                cause = error.message.removeprefix(f"{error.error_code}: ")
                where = f"\nThe registry is {self.address}." if code == "not-registered" else ""
                raise GateError(Problem(code, cause + where)) from None
            message = without_credentials(f"The registry at {self._uri} failed: {str(error).strip()}")
            raise DataError(Problem("registry-failed", message[:600])) from error
        finally:
            CALLERS_POLICY.reset(token)

    def version(self, uri: str) -> Any:
        """The version that the URI names at this moment."""
        if not registered(uri):
            message = (
                f"{without_credentials(uri)} is not a registered version, and only those carry approvals.\n"
                "Write models:/NAME/NUMBER or models:/NAME@ALIAS."
            )
            raise GateError(Problem("not-registered", message))
        return self._call(self._client.get_model_version, *self._call(resolved, self._client, uri))

    def model(self, name: str) -> Any:
        return self._call(self._client.get_registered_model, name)

    def contents(self, name: str | None = None) -> tuple[list[Any], list[Any]]:
        """The registered models and their versions: of one name, or all."""
        client = self._client
        models = [self.model(name)] if name else list(self._pages(client.search_registered_models, None))
        # MLflow's filters cannot quote every name.
        wanted = f"name = '{name}'" if name and not set(name) & set("'\"\\") else None
        found = {
            (each.name, int(each.version)): each for each in self._pages(client.search_model_versions, wanted)
        }
        # A search can miss a version that changes meanwhile, or that a prompt's tag hides.
        for model in models:
            for number in {int(each) for each in model.aliases.values()}:
                if (model.name, number) not in found:
                    found[model.name, number] = self._call(client.get_model_version, model.name, str(number))
        return models, list(found.values())

    def _pages(self, search: Callable[..., Any], wanted: str | None) -> Iterator[Any]:
        token = None
        while True:
            page = self._call(search, wanted, 500, None, token, seconds=5 * ANSWER_SECONDS)
            yield from page
            if not (token := page.token):
                return

    def store(self, record: Record, key: SigningKey) -> tuple[str, Any]:
        """Sign and write, in one request, so a record is there whole or not at all.

        Gives the record's tag, and the version as it then is.
        """
        tag, value = seal(record, key.private)
        where = (record.model.name, str(record.model.version))
        try:
            self._call(self._client.set_model_version_tag, *where, tag, value)
        except GateError as error:
            if len(value) <= SHORT_TAG or "length" not in str(error):
                raise
            if len(value := seal(record, key.private, packed=True)[1]) > SHORT_TAG:
                message = f"The record is too long for this registry: {error}\nShorten your notes."
                raise SpecError(Problem("too-large", message)) from None
            self._call(self._client.set_model_version_tag, *where, tag, value)
        version = self._call(self._client.get_model_version, *where)
        dossier = Dossier.of(version)
        if not dossier.records.get(tag):
            raise DataError(Problem("registry-failed", "The registry did not keep the record whole."))
        with suppress(GateError, DataError):  # the record stands, and nothing rests on this
            self._tidy(version, dossier, tag)
        return tag, version

    def _tidy(self, version: Any, dossier: Dossier, tag: str) -> None:
        """What a governed registry does itself, and lets no client do."""
        where = (version.name, str(version.version))
        record = dossier.records[tag]
        earlier = f"{MONITORING.prefix}{record.previous}" if isinstance(record, MonitoringResult) else None
        if earlier in dossier.records:
            self._call(self._client.delete_model_version_tag, *where, earlier)
        tags = history.readable_tags(Gate(required(self._policy), dossier))
        # A stored tag goes stale, and comes along with a copy of the version.
        stamp = f"[Of {dossier.model.uri} on {now():%Y-%m-%d}]"
        for name, text in tags.items():
            if version.tags.get(name) != text:
                self._call(self._client.set_model_version_tag, *where, name, f"{text} {stamp}")

    def archive(self, run_id: str) -> Archive:
        return Archive(
            experiment_id=self._call(self._client.get_run, run_id).info.experiment_id, run_id=run_id
        )

    def download(self, archive: Archive, artifact: str, folder: Path) -> Path:
        """A file or folder of the run. Evidence that cannot be had is none, so that is a GateError."""
        try:
            fetch = self._client.download_artifacts
            return Path(self._call(fetch, archive.run_id, artifact, str(folder), seconds=TRANSFER_SECONDS))
        except (GateError, DataError) as error:
            message = f"Cannot read {artifact}, which was kept in the run {archive.run_id}. {error}"
            raise GateError(Problem("evidence-lost", message)) from error

    def upload(self, archive: Archive, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            try:
                self._call(self._client.log_artifacts, archive.run_id, folder, seconds=TRANSFER_SECONDS)
            except (GateError, DataError) as error:
                message = f"Cannot add to the run {archive.run_id}, so the result is not recorded. {error}"
                raise TrackingError(Problem("not-recorded", message)) from error

    def promote(self, version: Any, alias: str) -> None:
        before = self.model(version.name)
        arguments = (version.name, alias, str(version.version))
        with _one_long_request():
            self._call(self._client.set_registered_model_alias, *arguments, seconds=TRANSFER_SECONDS)
        if str(before.aliases.get(alias)) != str(version.version):
            self._note("promoted", Place("alias", alias), version, before)

    def demote(self, version: Any, place: Place) -> None:
        before = self.model(version.name)
        if place == PRODUCTION:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # stages are deprecated
                self._call(
                    self._client.transition_model_version_stage, version.name, version.version, "Archived"
                )
        elif str(before.aliases.get(place.name)) == str(version.version):
            self._call(self._client.delete_registered_model_alias, version.name, place.name)
        else:  # it has moved on to another version
            return
        self._note("demoted", place, version, before)

    def _note(self, action: history.Action, place: Place, version: Any, before: Any) -> None:
        """A governed registry keeps the history itself. On any other, this client's word is all there is."""
        tags = self.model(version.name).tags
        added = history.events_in({key: tags[key] for key in tags.keys() - before.tags.keys()})
        if all(event.note == history.UNATTESTED for event in added):
            number, user = int(version.version), local_user()
            event = history.moved(action, place, number, user, now(), history.UNATTESTED)
            with suppress(GateError):  # governed after all, and another client made the same change first
                self._call(self._client.set_registered_model_tag, version.name, *event.as_tag())
