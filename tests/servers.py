"""Real MLflow and PostgreSQL servers on loopback, for as long as a test needs them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.support import need


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mlflow_server(folder, *extra_arguments, env=None, name="server", python=sys.executable):
    """Yield the URL of a server with `mlflow.db` and its artifacts in `folder`. Later arguments win."""
    folder, port = Path(folder).resolve(), free_port()
    folder.mkdir(parents=True, exist_ok=True)
    command = [python, "-m", "mlflow", name, "--host", "127.0.0.1", "--port", port]
    command += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    command += ["--artifacts-destination", folder / "artifacts", *extra_arguments]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_", "GOVERN"))}
    settings = {
        "PATH": str(folder),  # the server contacts Docker if it finds the program
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=inherited | settings | (env or {}),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        give_up = time.monotonic() + 180
        while not _healthy(port):
            if server.poll() is not None or time.monotonic() > give_up:
                pytest.fail(f"The MLflow server did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _healthy(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="session")
def postgresql():
    """The URI of an empty database in a cluster of our own."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = Path(need(shutil.which("initdb") or (installed and installed[-1]), "PostgreSQL")).resolve()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [initdb.with_name(program), "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=mlflow", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        run("pg_ctl", "start", "--wait", "--log=log", "--options", options)
        try:
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
