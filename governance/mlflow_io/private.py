"""All that this package takes from outside MLflow's documented API: check this file on a new MLflow.

Imports are made on use, since the command loads this module before it knows that it needs MLflow.
"""

import sys
from pathlib import Path
from typing import Any

from governance.imports import defer

TESTED_MLFLOW = ("3.19",)  # the minor releases that the governed store and `start_lean` are tested on
PROMPT_TAG = "mlflow.prompt.is_prompt"
# In this order. MLflow's stores need one small module of each, and their __init__.py import FastAPI and more.
_UNUSED_PACKAGES = ("gateway", "genai", "genai.judges", "genai.scorers")


def start_lean() -> None:
    """Spares MLflow a quarter of its start-up. Only for a process of the command's own, before any import."""
    from importlib import metadata

    own = metadata.distribution("mlflow-skinny")  # which every install of MLflow has
    if "mlflow" in sys.modules or own.version.rpartition(".")[0] not in TESTED_MLFLOW:
        return
    for name in _UNUSED_PACKAGES:
        defer(f"mlflow.{name}", Path(str(own.locate_file("mlflow")), *name.split(".")))
    # MLflow would read every installed package's entry points nine times.
    vars(metadata)["entry_points"] = metadata.entry_points().select


def registered(uri: str) -> Any:
    """The parts of models:/NAME/N, models:/NAME@ALIAS or models:/NAME/STAGE; None for anything else."""
    from mlflow.exceptions import MlflowException
    from mlflow.store.artifact.utils.models import _parse_model_uri

    try:
        parts = _parse_model_uri(uri)
    except MlflowException, ValueError:
        return None
    return parts if parts.name and not uri.startswith("models://") else None


def resolved(client: Any, uri: str) -> tuple[str, str]:
    """The name and number that a registered URI stands for at this moment."""
    from mlflow.store.artifact.utils import models

    name, number = _untyped(models).get_model_name_and_version(client, uri)
    return name, str(number)


def stored_location(uri: str) -> str | None:
    """Where the files of a models: URI lie; None for any other URI."""
    from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository

    repository = _untyped(ModelsArtifactRepository)
    return repository.get_underlying_uri(uri) if repository.is_models_uri(uri) else None


def would_migrate(uri: str) -> bool:
    """Whether opening this SQL store would upgrade it in place, as MLflow does to one that lacks a table."""
    import sqlalchemy
    from mlflow.store.db import base_sql_model, utils  # utils imports the models, which fill Base

    engine, schema = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool), _untyped(utils)
    tables = set(sqlalchemy.inspect(engine).get_table_names())
    known = _untyped(base_sql_model).Base.metadata.tables
    if not {"alembic_version", "experiments"} <= tables or tables.issuperset(known):
        return False
    with engine.connect() as connection:  # one whose creation was cut short has no experiment
        used = connection.execute(sqlalchemy.text("select count(*) from experiments")).scalar()
    return bool(used and schema._get_schema_version(engine) != schema._get_latest_schema_revision())


def _untyped(name: object) -> Any:
    return name


# The SQL registry


def sql_stores() -> tuple[Any, Any]:
    """MLflow's store class, and its class for a server with workspaces."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
    from mlflow.store.model_registry.sqlalchemy_workspace_store import WorkspaceAwareSqlAlchemyStore

    return SqlAlchemyStore, WorkspaceAwareSqlAlchemyStore


def lock_model(store: Any, session: Any, name: str) -> None:
    """Hold the model's row against other writers. SQLite has no SELECT FOR UPDATE, so this writes to it."""
    from mlflow.store.model_registry.dbmodels.models import SqlRegisteredModel

    row = store._get_query(session, SqlRegisteredModel).filter_by(name=name)
    row.update({"last_updated_time": SqlRegisteredModel.last_updated_time})


def model_row(store: Any, session: Any, name: str) -> tuple[dict[str, int], dict[str, str]]:
    """The model's aliases and tags, without the cost of loading its versions."""
    row = store._get_registered_model(session, name)
    aliases = {each.alias: each.version for each in row.registered_model_aliases}
    return aliases, {each.key: each.value for each in row.registered_model_tags}


def versions_in_stage(store: Any, session: Any, name: str, stage: str) -> list[int]:
    from mlflow.store.model_registry.dbmodels.models import SqlModelVersion

    rows = store._get_query(session, SqlModelVersion).filter_by(name=name, current_stage=stage)
    return [row.version for row in rows]


def version_tag_keys(store: Any, session: Any, name: str) -> list[str]:
    """Of all the model's versions, the deleted ones too."""
    from mlflow.store.model_registry.dbmodels.models import SqlModelVersionTag

    rows = store._get_query(session, SqlModelVersionTag).filter_by(name=name)
    return [key for (key,) in rows.with_entities(SqlModelVersionTag.key)]


def holds_text(source: str) -> bool:
    """Whether a version's source is the stand-in that a prompt has."""
    from mlflow.prompt.constants import _PROMPT_SOURCE_PLACEHOLDERS

    return source in _PROMPT_SOURCE_PLACEHOLDERS


def show_tags(entity: Any, tags: dict[str, str]) -> None:
    """Change what a model or version that has been read will show. Its `tags` may be a copy."""
    entity._tags = {key: value for key, value in entity._tags.items() if key == PROMPT_TAG} | tags


def send_webhook(store: Any, event: str, **payload: str) -> None:
    """As in `model_version_alias.deleted`. MLflow sends it from a thread, and logs a failure."""
    from mlflow.entities.webhook import WebhookEvent
    from mlflow.webhooks.delivery import deliver_webhook

    deliver_webhook(event=WebhookEvent.from_str(_untyped(event)), payload=_untyped(payload), store=store)


# The server that a governed store may be running in


def _handlers() -> Any:
    """MLflow's request handlers, if this process is a server that has opened its registry."""
    handlers = sys.modules.get("mlflow.server.handlers")
    return handlers if getattr(handlers, "_model_registry_store", None) else None


def in_server() -> bool:
    return _handlers() is not None


def signed_in_user() -> str | None:
    import flask

    return flask.g.get("mlflow_authenticated_user") if flask.has_app_context() else None


def asked_by_ui() -> bool:
    """MLflow's UI has routes of its own. Any client may call them, so this only ever changes wording."""
    if not in_server():
        return False
    import flask

    return flask.has_request_context() and "/ajax-api/" in flask.request.path


def needs_assembling(location: str) -> bool:
    """Whether a store cannot download from this location as a client would."""
    return location.startswith("runs:") or _is_served(location)


def assemble(location: str, tracking_uri: str | None, folder: Path) -> None:
    """Put into `folder` what a client gets when it downloads a version that is stored at this location."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    for inside, source in _sources(location, tracking_uri).items():
        (folder / inside).mkdir(parents=True, exist_ok=True)
        repository = _untyped(get_artifact_repository(_direct(source), tracking_uri=tracking_uri))
        repository.download_artifacts("", str(folder / inside))


def _sources(location: str, tracking_uri: str | None) -> dict[str, str]:
    """By folder. To runs:/ID/NAME, MLflow adds the run's logged model of that name, in a folder NAME."""
    from mlflow import MlflowClient
    from mlflow.utils.uri import validate_path_is_safe

    if not location.startswith("runs:"):
        return {"": location}
    tracking = handlers._get_tracking_store() if (handlers := _handlers()) else MlflowClient(tracking_uri)
    run_id, _, path = validate_path_is_safe(location.removeprefix("runs:").strip("/")).partition("/")
    name, _, inside = path.partition("/")
    run = tracking.get_run(run_id).info
    sources, token = {"": f"{run.artifact_uri}/{path}"}, None
    while True:
        page = tracking.search_logged_models(
            [run.experiment_id], f"source_run_id = '{run.run_id}'", page_token=token
        )
        if model := next((each for each in page if each.name == name), None):
            sources[path] = f"{model.artifact_location}/{inside}"
        if model or not (token := page.token):
            return {folder: source.rstrip("/") for folder, source in sources.items()}


def _is_served(location: str) -> bool:
    return bool((handlers := _handlers()) and handlers._is_servable_proxied_run_artifact_root(location))


def _direct(location: str) -> str:
    """A server has no URL or password for itself, so it reads the files that it serves from their store."""
    from mlflow.utils.uri import validate_path_is_safe

    if not _is_served(location):
        return location
    handlers = _handlers()
    path = validate_path_is_safe(handlers._get_proxied_run_artifact_destination_path(location))
    root = handlers._get_artifact_repo_mlflow_artifacts().artifact_uri.rstrip("/")
    return f"{root}/{handlers._get_workspace_scoped_repo_path_if_enabled(path)}"
