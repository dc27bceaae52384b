"""All that touches MLflow: tracking, the registry, the governed store, the evaluator and model files.

Every MLflow client loads this module for its entry point, so it imports nothing until that is called.
"""


def open_governed(store_uri: str, tracking_uri: str | None = None) -> object:
    """The entry point for governed+sqlite:// and governed+postgresql:// URIs."""
    import mlflow
    from mlflow import environment_variables
    from mlflow.exceptions import MlflowException

    from governance.mlflow_io.private import TESTED_MLFLOW

    # A later MLflow may write in a way that the gate does not cover.
    if ".".join(mlflow.__version__.split(".")[:2]) not in TESTED_MLFLOW:
        raise MlflowException(
            f"The governed registry is tested on MLflow {', '.join(TESTED_MLFLOW)} only, and this is "
            f"{mlflow.__version__}. Install 'mlflow~={TESTED_MLFLOW[-1]}.0' where it runs. "
            "Clients that reach it through a server may keep their own version."
        )
    from governance.mlflow_io.governed_store import GovernedStore, GovernedWorkspaceStore

    has_workspaces = environment_variables.MLFLOW_ENABLE_WORKSPACES.get()  # type: ignore[no-untyped-call]
    kind = GovernedWorkspaceStore if has_workspaces else GovernedStore
    return kind(store_uri.partition("+")[2], tracking_uri)
