"""MLflow's SQL registry with the gate in front. It adds no table, so it opens any MLflow database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlflow.entities.model_registry import RegisteredModelTag
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import PERMISSION_DENIED

from governance.approval import history
from governance.approval.gate import CLOCK_SLACK, PRODUCTION, Gate, Place, day, now, places_of
from governance.approval.history import Event
from governance.approval.policy import CALLERS_POLICY, VARIABLE, Policy, find_policy
from governance.approval.records import PREFIX, Dossier, MonitoringResult, Record, Revocation, kind_of, unseal
from governance.errors import DataError, GovernanceError
from governance.mlflow_io import private
from governance.mlflow_io.connection import local_user
from governance.mlflow_io.model_files import current_digest, digest_of, reading, scratch
from governance.mlflow_io.private import PROMPT_TAG
from governance.wording import listed

_SESSION: ContextVar[Any] = ContextVar("session", default=None)
_SqlStore, _WorkspaceStore = private.sql_stores()
_RULE = "\n\n---\n\n"
_HEADING = "##### Approval, from the signed records\n\n"
_SUMMARY = re.compile(rf"{_HEADING.strip()}.*?\n---(\s+|\Z)", re.DOTALL)
_DIALOG = (
    "MLflow's alias dialog sends each change on its own, so an alias that you removed in the same save is "
    "gone all the same. Check the model's aliases."
)


def _denied(message: str) -> MlflowException:
    """Any other code would be a 500, which clients retry."""
    return MlflowException(message, PERMISSION_DENIED)


@contextmanager
def _denying(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except GovernanceError as error:
        raise _denied(f"{prefix}{error}") from None


def _policy() -> Policy:
    """Read each time, so that a change needs no restart."""
    with _denying("The registry cannot use its policy, so it refuses: "):
        policy = find_policy() or CALLERS_POLICY.get()
    if policy is None:
        raise _denied(f"The registry has no policy, so it refuses. Set {VARIABLE} where it runs.")
    return policy


def _caller() -> str | None:
    return private.signed_in_user() if private.in_server() else local_user()


def _is_reserved(key: str) -> bool:
    """A model marked as a prompt would be hidden from the reviewer who wants to revoke it."""
    return key.strip().casefold().startswith(PREFIX) or key == PROMPT_TAG


def _keep(key: str) -> None:
    if _is_reserved(key):
        raise _denied(
            f"The tag '{key}' cannot be changed: the registry reserves it. "
            "To withdraw an approval, use governance revoke."
        )


def _foreign(tags: Any) -> list[Any]:
    """Records and history that come with a copy are about the original."""
    return [tag for tag in tags or () if tag.key == PROMPT_TAG or not _is_reserved(tag.key)]


def stored_digest(location: str, tracking_uri: str | None) -> str:
    """The digest of what a client gets when it downloads a version that is stored at this location."""
    if not private.needs_assembling(location):
        return current_digest(location, tracking_uri)
    with scratch() as folder, reading(location):
        private.assemble(location, tracking_uri, Path(folder))
        return digest_of(Path(folder))


class GovernedStore(_SqlStore):  # type: ignore[misc, valid-type]
    def __init__(self, db_uri: str, tracking_uri: str | None) -> None:
        super().__init__(db_uri)  # with no read replica, which could miss a revocation
        self._tracking_uri = tracking_uri
        self._new_session: Any = self.ManagedSessionMaker  # type: ignore[has-type]
        self.ManagedSessionMaker = self._session

    @contextmanager
    def _session(self, read_only: bool = True) -> Iterator[Any]:
        """Inside `_changing`, MLflow's methods join its transaction in place of opening their own."""
        if (session := _SESSION.get()) is None:
            with self._new_session(read_only=read_only) as session:
                yield session
        else:
            yield session
            session.flush()
            session.expire_all()

    @contextmanager
    def _changing(self, name: str) -> Iterator[None]:
        """Check, change and history as one transaction, holding the model's row against other writers."""
        with self._new_session(read_only=False) as session:
            private.lock_model(self, session, name)
            token = _SESSION.set(session)
            try:
                yield
            finally:
                _SESSION.reset(token)

    @contextmanager
    def _journalled(self, name: str, note: str = "") -> Iterator[None]:
        """Writes down every place that is gained or lost inside the block, whatever moved it."""
        before = self._held(name)
        yield
        after, time = self._held(name), now()
        for place, version in sorted(before - after):
            self._write(name, history.moved("demoted", place, version, _caller(), time, note))
        for place, version in sorted(after - before):
            self._write(name, history.moved("promoted", place, version, _caller(), time, note))

    def _write(self, name: str, event: Event) -> None:
        super().set_registered_model_tag(name, RegisteredModelTag(*event.as_tag()))  # type: ignore[no-untyped-call]

    def _held(self, name: str) -> set[tuple[Place, int]]:
        with self._session() as session:
            aliases, tags = private.model_row(self, session, name)
            staged = private.versions_in_stage(self, session, name, PRODUCTION.name)
        held = {(Place("alias", alias), version) for alias, version in aliases.items()}
        return set() if PROMPT_TAG in tags else held | {(PRODUCTION, version) for version in staged}

    def _is_prompt(self, name: str) -> bool:
        with self._session() as session:
            return PROMPT_TAG in private.model_row(self, session, name)[1]

    def _stored(self, name: str, version: str) -> Any:
        return super().get_model_version(name, version)

    def _gate(self, policy: Policy, name: str, version: str) -> Gate:
        return Gate(policy, Dossier.of(self._stored(name, version)))

    # Promotion

    @contextmanager
    def _promoting(self, name: str, version: str, place: Place) -> Iterator[None]:
        """The files may be large, so they are read before the lock, and the records again under it."""
        policy, files, note = _policy(), None, ""
        location = self.get_model_version_download_uri(name, version)
        with _denying():
            grants = self._gate(policy, name, version).require_place(place)
        try:
            files = stored_digest(location, self._tracking_uri) if grants else None
        except DataError as error:
            if policy.unreadable_files == "refuse":
                raise _denied(
                    f"The registry cannot check that these are the approved files. {error}\n"
                    "Give it read access to them, or set 'unreadable_files: allow' in the policy."
                ) from None
            note = "The registry could not read the files, so it did not check them."
        with self._changing(name), _denying(), self._journalled(name, note):
            if self.get_model_version_download_uri(name, version) != location:
                raise _denied("The version was replaced while its files were being checked.")
            replace(self._gate(policy, name, version), files=files).require_place(place)
            yield

    def set_registered_model_alias(self, name: str, alias: str, version: str) -> None:
        if private.holds_text(self._stored(name, version).source) and self._is_prompt(name):
            super().set_registered_model_alias(name, alias, version)  # there is no model to load
            return
        try:
            with self._promoting(name, version, Place("alias", alias)):
                super().set_registered_model_alias(name, alias, version)
        except MlflowException as error:
            if error.error_code == "PERMISSION_DENIED" and private.asked_by_ui():
                raise _denied(f"{error.message}\n{_DIALOG}") from None
            raise

    def transition_model_version_stage(
        self, name: str, version: str, stage: str, archive_existing_versions: bool
    ) -> Any:
        arguments = (name, version, stage, archive_existing_versions)
        if stage.lower() == PRODUCTION.name.lower():
            with self._promoting(name, version, PRODUCTION):
                return super().transition_model_version_stage(*arguments)
        with self._changing(name), self._journalled(name):
            return super().transition_model_version_stage(*arguments)

    def delete_registered_model_alias(self, name: str, alias: str) -> None:
        with self._changing(name), self._journalled(name):
            super().delete_registered_model_alias(name, alias)

    # Records and reserved tags

    def set_model_version_tag(self, name: str, version: str, tag: Any) -> None:
        if not kind_of(tag.key):
            if not (tag.key == PROMPT_TAG and self._is_prompt(name)):
                _keep(tag.key)
            super().set_model_version_tag(name, version, tag)
            return
        with self._changing(name):
            stored = self._stored(name, version)
            if stored.tags.get(tag.key) == tag.value:  # a client that retries
                return
            if self._is_prompt(name):
                raise _denied("A prompt takes no records: MLflow leaves prompts out of every list of models.")
            before = Gate(_policy(), Dossier.of(stored))
            record = _admitted(before, tag)
            super().set_model_version_tag(name, version, tag)
            for earlier in before.dossier.results(record.use) if isinstance(record, MonitoringResult) else ():
                super().delete_model_version_tag(name, version, earlier)
            after, lost = self._gate(before.policy, name, version), []
            if isinstance(record, Revocation):
                lost = after.lost(places_of(stored.aliases, stored.current_stage), record.use)
                self._vacate(name, version, lost, f"{record.use} was revoked.")
        self._announce_removed(name, [place.name for place in lost if place != PRODUCTION])
        if record.kind.stops:  # MLflow's own event for the record holds only base64
            said = {"key": PREFIX + record.use, "value": after.standing(record.use).sentence}
            private.send_webhook(
                self, "model_version_tag.set", name=name, version=str(stored.version), **said
            )

    def _vacate(self, name: str, version: str, places: list[Place], note: str) -> None:
        with self._journalled(name, note):
            for place in places:
                if place == PRODUCTION:
                    super().transition_model_version_stage(name, version, "Archived", False)
                else:
                    super().delete_registered_model_alias(name, place.name)

    def _announce_removed(self, name: str, aliases: list[str]) -> None:
        """Once the change is committed. MLflow announces only the removals that a client asks for by name."""
        for alias in aliases:
            private.send_webhook(self, "model_version_alias.deleted", name=name, alias=alias)

    def delete_model_version_tag(self, name: str, version: str, key: str) -> None:
        _keep(key)
        super().delete_model_version_tag(name, version, key)

    def set_registered_model_tag(self, name: str, tag: Any) -> None:
        if not (tag.key == PROMPT_TAG and self._is_prompt(name)):
            _keep(tag.key)
        super().set_registered_model_tag(name, tag)

    def delete_registered_model_tag(self, name: str, key: str) -> None:
        _keep(key)
        super().delete_registered_model_tag(name, key)

    # A model's life

    def create_registered_model(self, name: str, tags: Any = None, *more: Any, **named: Any) -> Any:
        return super().create_registered_model(name, _foreign(tags), *more, **named)

    def create_model_version(
        self, name: str, source: str, run_id: str | None = None, tags: Any = None, *more: Any, **named: Any
    ) -> Any:
        if any(tag.key == PROMPT_TAG for tag in tags or ()) and not self._is_prompt(name):
            raise _denied(f"'{name}' is a model. One version marked as a prompt would hide all its versions.")
        return super().create_model_version(name, source, run_id, _foreign(tags), *more, **named)

    def update_model_version(self, name: str, version: str, description: str | None = None) -> Any:
        """The UI sends back the summary that it was shown, which is no part of the description."""
        updated = super().update_model_version(name, version, description and _SUMMARY.sub("", description))
        return _presented([updated])[0]

    def delete_model_version(self, name: str, version: str) -> None:
        """MLflow hides a deleted version's tags, so its records go into the model's history first."""
        with self._changing(name), self._journalled(name):
            stored = self._stored(name, version)
            super().delete_model_version(name, version)
            if self._is_prompt(name):
                return
            number = int(stored.version)
            for record in filter(None, Dossier.of(stored).records.values()):
                event = history.signed(record, number)
                self._write(name, event.model_copy(update={"fault": "the version was deleted"}))
            self._write(name, Event(time=now(), action="deleted", version=number, by=_caller()))
        self._announce_removed(name, stored.aliases)

    def delete_registered_model(self, name: str) -> None:
        with self._changing(name):
            self._require_retired(name, "deleted")
            aliases = [place.name for place, _ in self._held(name) if place != PRODUCTION]
            super().delete_registered_model(name)
        self._announce_removed(name, aliases)

    def rename_registered_model(self, name: str, new_name: str) -> Any:
        """Aliases follow a rename, which would put a model behind a name that nobody approved it for."""
        with self._changing(name):
            if held := sorted({place for place, _ in self._held(name) if not place.is_open(_policy())}):
                places = listed(map(str, held), "and")
                raise _denied(
                    f"'{name}' cannot be renamed while it holds {places}: approvals name the model."
                )
            self._require_retired(name, "renamed")
            renamed = super().rename_registered_model(name, new_name)
            note = f"From '{name}'. Approvals of that name do not count."
            self._write(new_name, Event(time=now(), action="renamed", by=_caller(), note=note))
            return renamed

    def _require_retired(self, name: str, change: str) -> None:
        """Either change frees the name for a model with a clean record."""
        with self._session() as session:
            has_records = any(map(kind_of, private.version_tag_keys(self, session, name)))
        if has_records and name not in _policy().retired:
            raise _denied(
                f"'{name}' cannot be {change}: it has signed records, which would no longer be found. "
                "List it under 'retired' in the policy first."
            )

    # What people see. It is worked out on each read, so it follows the clock and the policy.

    def get_model_version(self, name: str, version: str) -> Any:
        return _presented([self._stored(name, version)], for_any_client=True)[0]

    def search_model_versions(self, *arguments: Any, **named: Any) -> Any:
        return _presented(super().search_model_versions(*arguments, **named))

    def get_registered_model(self, name: str) -> Any:
        return _tidied([super().get_registered_model(name)])[0]

    def search_registered_models(self, *arguments: Any, **named: Any) -> Any:
        return _tidied(super().search_registered_models(*arguments, **named))


class GovernedWorkspaceStore(GovernedStore, _WorkspaceStore):  # type: ignore[misc, valid-type]
    """For a server with --enable-workspaces."""


def _admitted(gate: Gate, tag: Any) -> Record:
    if (record := unseal(tag.key, tag.value)) is None:
        raise _denied(f"The tag '{tag.key}' takes only the signed record that it is named after.")
    fault = gate.against_origin(record)
    if gate.dossier.records.get(tag.key):
        fault = "it is already stored"
    if (
        not fault
        and isinstance(record, MonitoringResult)
        and record.previous != gate.dossier.head(record.use)
    ):
        fault = "it does not follow the latest monitoring result. Run the batch again"
    # A wrong clock must never hold up a revocation or an alarm.
    if not fault and not record.kind.stops and abs(record.signed_at - gate.moment) > CLOCK_SLACK:
        fault = f"it is dated {day(record.signed_at)}, and the registry's clock says {day(gate.moment)}"
    if fault:
        raise _denied(f"The registry does not take this record: {fault}.")
    return record


def _own_tags(entity: Any) -> dict[str, str]:
    return {key: value for key, value in entity.tags.items() if not _is_reserved(key)}


def _presented(versions: Any, *, for_any_client: bool = False) -> Any:
    """With readable tags. The UI gets these in place of the records, and a summary that links the report."""
    in_ui = private.asked_by_ui()
    shown = [each for each in versions if PROMPT_TAG not in each.tags] if in_ui or for_any_client else []
    if not (in_ui or any(kind_of(key) for each in shown for key in each.tags)):
        return versions
    try:
        policy = _policy()
    except MlflowException:
        policy = None
    for version in shown:
        summary = "Nothing counts as approved: the registry cannot use its policy."
        tags = {f"{PREFIX}status": summary}
        if policy:
            gate = Gate(policy, Dossier.of(version))
            tags, summary = history.readable_tags(gate), history.readable_summary(gate) if in_ui else ""
        records = {} if in_ui else {key: value for key, value in version.tags.items() if kind_of(key)}
        private.show_tags(version, _own_tags(version) | tags | records)
        if in_ui:
            version.description = f"{_HEADING}{summary}{_RULE}{version.description or ''}"
    return versions


def _tidied(models: Any) -> Any:
    """In the UI, a model's history would bury its own tags, so only the last event is shown."""
    if private.asked_by_ui():
        for model in models:
            last = max(history.events_in(model.tags), key=lambda event: event.time, default=None)
            private.show_tags(
                model, _own_tags(model) | ({f"{PREFIX}last_event": last.sentence} if last else {})
            )
        _presented([version for model in models for version in model.latest_versions or ()])
    return models
