"""What a governed registry needs from the MLflow server that it may be running in."""

import sys
from pathlib import Path
from typing import Any

from governance.approval.digest import digest_of
from governance.approval.journal import local_user
from governance.approval.model_files import current_digest, reading, scratch


def _handlers() -> Any:
    """MLflow's request handlers, if this process is a server that has opened its registry."""
    handlers = sys.modules.get("mlflow.server.handlers")
    return handlers if getattr(handlers, "_model_registry_store", None) else None


def caller() -> str | None:
    if not _handlers():
        return local_user()
    import flask

    return flask.g.get("mlflow_authenticated_user") if flask.has_app_context() else None


def stored_digest(location: str, tracking_uri: str | None) -> str:
    """A server has no URL or password for itself, so it reads the files it serves from their store."""
    if not (handlers := _handlers()):
        return current_digest(location, tracking_uri)
    if not location.startswith("runs:") and not handlers._is_servable_proxied_run_artifact_root(location):
        return current_digest(location)
    with scratch() as folder, reading(location):
        for root, path in _sources(handlers._get_tracking_store(), location):
            _download(handlers, f"{root}/{path}".rstrip("/"), Path(folder))
        return digest_of(Path(folder))


def _sources(tracking: Any, location: str) -> list[tuple[str, str]]:
    """For runs:/ID/NAME, MLflow lays the run's logged model of that name over the run's own files."""
    if not location.startswith("runs:"):
        return [(location, "")]
    run_id, _, path = location.removeprefix("runs:").strip("/").partition("/")
    name, _, inside = path.partition("/")
    run = tracking.get_run(run_id).info
    logged = tracking.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'")
    newest = [(model.artifact_location, inside) for model in logged if model.name == name][:1]
    return [(run.artifact_uri, path), *newest]


def _download(handlers: Any, location: str, folder: Path) -> None:
    if handlers._is_servable_proxied_run_artifact_root(location):
        path = handlers._get_proxied_run_artifact_destination_path(location)
        path = handlers._get_workspace_scoped_repo_path_if_enabled(handlers.validate_path_is_safe(path))
        location = f"{handlers._get_artifact_repo_mlflow_artifacts().artifact_uri.rstrip('/')}/{path}"
    handlers.get_artifact_repository(location).download_artifacts("", str(folder))
