"""Talking to a store that may be slow, silent or not yet created."""

import contextvars
import getpass
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from governance.errors import DataError, Problem
from governance.mlflow_io.private import would_migrate

_SERVED = ("postgresql", "mysql", "mssql")


def in_background[Result](work: Callable[[], Result]) -> Future[Result]:
    """Run `work` in a thread that, unlike an executor's, cannot keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def within_deadline[Result](work: Callable[[], Result], seconds: float = 10) -> Result:
    """MLflow retries a dead server for minutes, and only process-wide settings shorten that."""
    future = in_background(work)
    try:
        return future.result(seconds)
    except TimeoutError:
        if future.done():
            raise
        raise TimeoutError(f"no answer within {seconds:g} seconds") from None


@contextmanager
def opening(uri: str) -> Iterator[None]:
    """Around a client's first call. It raises rather than let MLflow upgrade another release's database.

    Processes that create one SQLite store at the same time break its schema, so they take turns.
    """
    database = uri.removeprefix("governed+")
    with ExitStack() as stack:
        if (path := _sqlite_file(database)) and (os.access(path.parent, os.W_OK) or not path.exists()):
            from filelock import FileLock

            stack.enter_context(FileLock(f"{path}.lock", timeout=120))
        if (path.exists() if path else database.startswith(_SERVED)) and would_migrate(database):
            from mlflow import __version__

            message = (
                f"Another release of MLflow made this store. Opening it with MLflow {__version__} would lock "
                "that release out.\nSet MLFLOW_TRACKING_URI to a server of that release, as started by: "
                f"mlflow server --backend-store-uri {database}\n"
                f"If nobody uses that release, back the store up and run: mlflow db upgrade {database}"
            )
            raise DataError(Problem("other-mlflow", without_credentials(message)))
        yield


def _sqlite_file(uri: str) -> Path | None:
    scheme, _, location = uri.partition(":///")
    is_file = "sqlite" in scheme and location not in ("", ":memory:")
    return Path(unquote(location.partition("?")[0])) if is_file else None


def check_stores() -> None:
    """For a call that may open both the tracking store and the registry."""
    import mlflow

    for uri in dict.fromkeys((mlflow.get_tracking_uri(), mlflow.get_registry_uri())):
        with opening(uri):
            pass


def require_registry() -> None:
    """For a look-up, which must not leave a new, empty store behind."""
    import mlflow

    if (path := _sqlite_file(mlflow.get_registry_uri())) and not path.exists():
        raise LookupError(
            f"there is no registry at {path}. Set MLFLOW_TRACKING_URI to the one that holds it."
        )


def without_credentials(text: str) -> str:
    """A secret may be a URI's user or password, a value in its query, or a header that an error quotes."""
    text = re.sub(r"//(?:[^/\s]*|[^/\s:]*:(?!\d*/)\S*)@", "//", text)
    return re.sub(r"""(['"](?:Bearer|Basic) |[?&][\w.-]+=)[^&\s'"]+""", r"\1***", text)


def local_user() -> str | None:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return None
