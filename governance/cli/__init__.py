"""The `governance` command."""

import gc
import os
import sys

from governance.imports import hidden

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "GX_ANALYTICS_ENABLED": "false",
    # MLflow's own defaults wait four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def main() -> None:
    """These settings are the process's own, so only the command makes them, and never over the user's."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
    from governance.cli.app import run

    with hidden("hypothesis"):  # pandera imports it, to make up test data
        code = run(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(code)
