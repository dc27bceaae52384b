"""The commands, and the one place where an error becomes output and an exit code."""

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

import governance
from governance.cli import assess, init, signoff
from governance.errors import Diagnostics, GovernanceError, Problem, as_problems

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 pass, 1 fail or refused, 2 could not assess, 3 wrong evidence, 4 inconclusive, "
    "5 not recorded in MLflow.",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"governance {governance.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decide whether a model is fit for the use it is meant for."""


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            command(**options)
        except typer.Exit, typer.Abort, typer.BadParameter:
            raise
        except KeyboardInterrupt as error:
            assess.show(Diagnostics(as_problems(error)), options.get("format", "text"))
            raise typer.Exit(130) from None
        except (Exception, SystemExit) as error:  # a model that calls sys.exit(0) must not pass
            if os.environ.get("GOVERNANCE_DEBUG"):
                traceback.print_exc()
            assess.show(Diagnostics(as_problems(error)), options.get("format", "text"))
            raise typer.Exit(error.exit_code if isinstance(error, GovernanceError) else 2) from None

    return guarded


for _command in (*assess.COMMANDS, init.init, *signoff.COMMANDS):
    app.command()(_guarded(_command))


def run(arguments: list[str]) -> int:
    sys.stdout, sys.stderr = (each or Path(os.devnull).open("w") for each in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if not arguments:  # some releases of Click would exit 0
        with redirect_stdout(sys.stderr):
            app(["--help"], prog_name="governance", standalone_mode=False)
        return 2
    try:
        return app(arguments, prog_name="governance", standalone_mode=False) or 0
    except typer.Abort:
        return 2
    except typer.TyperException as error:
        message = f"{error.format_message()}\nSee 'governance COMMAND --help'."
        wants_json = "--format=json" in arguments or ("--format", "json") in pairwise(arguments)
        with suppress(typer.Exit):
            assess.show(Diagnostics((Problem("bad-call", message),)), "json" if wants_json else "text")
        return 2
