"""A model in a child process, so that its crash is an error of ours and its modules stay its own."""

import os
import platform
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from governance.errors import DataError, Problem
from governance.mlflow_io import scoring

_OWN_ENVIRONMENT = "Add --env-manager uv to run it in the environment that it was logged with."


class ModelProcess:
    """A `data.predicting.Scorer` that predicts once. It starts at once, and is told of its model later."""

    def __init__(self, env_manager: str) -> None:
        self._manager = env_manager
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.notes: Sequence[str] = ()
        self.knows_types = False
        # The child must find what this process would. uv may be installed beside Python, and not be on PATH.
        self._start(
            sys.executable,
            PYTHONPATH=os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            PATH=os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._stop()
        self._log.close()

    def load(self, folder: Path) -> None:
        """The folder must last as long as the process."""
        self._folder = folder
        self._send({"folder": str(folder), "manager": self._manager})
        if self._manager != "local":
            python = self._answer("model-environment", f"{self._manager} could not build its environment")
            self._stop()
            self._start(python[0]["python"], PYTHONPATH="")
            self._send({"folder": str(folder), "manager": "local"})

    def inputs(self) -> Sequence[Any]:
        loaded = self._answer("model-unloadable", "The model could not be loaded")[0]
        self.knows_types = loaded["typed"]
        return list(loaded["inputs"])

    def predict(self, frame: Any, coded: Sequence[str], *, amounts: bool) -> Any:
        import pyarrow as pa

        for name in frame.columns[frame.dtypes == "object"]:
            try:
                pa.array(frame[name], from_pandas=True)
            except pa.ArrowException:  # Arrow has one type for a column, so mixed cells go as text
                frame[name] = frame[name].astype(str).where(frame[name].notna())
        self._send({"coded": list(coded), "amounts": amounts}, pa.Table.from_pandas(frame))
        message, answer = self._answer("predict", "The model could not predict")
        self.notes = message["notes"]
        return answer

    def _start(self, python: str, **settings: str) -> None:
        self._process: Any = subprocess.Popen(
            [python, scoring.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("GOVERNANCE_DEBUG") else self._log,
            env=os.environ | settings | {"PYTHONSAFEPATH": "", "MLFLOW_DISABLE_TELEMETRY": "true"},
        )

    def _stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _send(self, message: dict[str, Any], table: Any = None) -> None:
        with suppress(OSError):  # the answer will say why it has gone
            scoring.send(self._process.stdin, message, table)

    def _answer(self, code: str, failure: str) -> tuple[dict[str, Any], Any]:
        try:
            message, table = scoring.receive(self._process.stdout)
        except ValueError, OSError:
            status = self._process.wait()
            how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended with exit code {status}"
            problem = Problem(
                code, f"{failure}: its process {how}.{self._advice(False)}", rows=self._printed()
            )
            raise DataError(problem) from None
        if "error" not in message:
            return message, table
        kind, cause = message["kind"], message["error"].strip()
        if kind is None:
            raise DataError(Problem(code, f"{failure}. {cause}"))
        if code == "predict":
            from governance.data.predicting import failed

            problem = failed(kind, cause)
            raise DataError(replace(problem, message=problem.message + self._advice(False)))
        advice = self._advice(kind in ("ModuleNotFoundError", "ImportError", "AttributeError"))
        printed = self._printed() if code == "model-environment" else ""
        raise DataError(Problem(code, f"{failure}: {kind}: {cause[:500]}{advice}", rows=printed))

    def _printed(self) -> str:
        """The end of what the process wrote, which may quote a row."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 1000))
        return self._log.read().decode(errors="replace").strip()

    def _advice(self, lacks_library: bool) -> str:
        if self._manager != "local":
            return ""
        import yaml

        with suppress(OSError, LookupError, TypeError, yaml.YAMLError):
            flavors = yaml.safe_load((self._folder / "MLmodel").read_bytes())["flavors"]
            saved, own = str(flavors["python_function"]["python_version"]), platform.python_version()
            if saved.split(".")[:2] != own.split(".")[:2]:
                return f"\nIt was saved with Python {saved}, and this is {own}. {_OWN_ENVIRONMENT}"
        return f"\n{_OWN_ENVIRONMENT}" if lacks_library else ""
