"""The `governance` command."""

import gc
import os
import sys
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from governance.errors import GovernanceError
from governance.imports import hidden

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "GX_ANALYTICS_ENABLED": "false",
    # MLflow's own defaults wait four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ALLOW_FILE_STORE": "true",  # an older MLflow's default store, the folder mlruns
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_ASSESSING = ("check", "compare", "approve")
_OF_THE_REGISTRY = ("approve", "history", "inventory", "monitor", "promote", "report", "revoke", "verify")


def main() -> None:
    """These settings are the process's own, so only the command makes them, and never over the user's."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
    meant = get_close_matches("".join(sys.argv[1:2]), _ASSESSING, n=1, cutoff=0.75)
    if meant and not {"-h", "--help"} & set(sys.argv):
        with suppress(GovernanceError, OSError, ValueError):  # the command itself will say what is wrong
            _withdraw_earlier_results(*meant, *sys.argv[2:])
    if sys.argv[1:2] and sys.argv[1] in _OF_THE_REGISTRY:
        from governance.mlflow_io.private import start_lean

        start_lean()
    from governance.cli.app import run

    with hidden("hypothesis"):  # pandera imports it, to make up test data
        code = run(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(code)


def _withdraw_earlier_results(command: str, *arguments: str) -> None:
    """Before the call is parsed in earnest, so that neither a typo nor an early kill leaves an old pass."""
    from argparse import ArgumentParser

    from governance.api import outputs

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--out", "--rows", "--data"):
        parser.add_argument(option, nargs="?", type=Path)
    given, others = parser.parse_known_args(arguments)
    named = [Path(each) for each in others if not each.startswith("-")]
    specs = [path for path in named if path.suffix.lower() in (".yaml", ".yml", ".json")] or named[:1]
    folders = [given.out] if given.out else []
    if command == "check" and len(specs) > 1:
        folders += [(given.out or outputs.DEFAULT_OUT) / each for each in outputs.folders_of(specs)]
    elif command != "approve" and specs and not given.out:
        folders.append(outputs.default_folder(specs))
    for folder in folders:
        outputs.withdraw(folder)
    if given.rows:
        outputs.withdraw_rows(given.rows, [*specs, *filter(None, [given.data])])
