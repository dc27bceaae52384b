"""The commands for a registered model: sign-off, deployment, the report for the file, and monitoring."""

import getpass
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import governance
from governance.cli import assess
from governance.cli.assess import Engine, EnvManager, Predict, emit
from governance.errors import GateError

Format = Annotated[Literal["text", "json"], typer.Option(help="What to print.")]
Policy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The policy. [default: $GOVERNANCE_POLICY]")
]
Use = Annotated[
    str, typer.Option("--use", metavar="USE", help="One of the uses that `governance metrics` lists.")
]
Key = Annotated[Path, typer.Option(metavar="FILE", help="Your OpenSSH Ed25519 private key.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Your remarks, signed with the rest.")]
Model = Annotated[str, typer.Argument(help="models:/NAME/NUMBER or models:/NAME@ALIAS.")]


def approve(
    spec: Annotated[Path, typer.Argument(help="The YAML spec, whose model.uri is a registered version.")],
    use: Use,
    key: Key,
    note: Note = "",
    data: assess.Data = None,
    predict: assess.Predict = False,
    model: assess.Model = None,
    env_manager: assess.EnvManager = "local",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the assessment and report here.")
    ] = None,
    except_: Annotated[
        list[str] | None,
        typer.Option(
            "--except", metavar="METRIC", help="Sign although this metric did not pass. May repeat."
        ),
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the exception is made.")] = "",
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The approval's last day, as YEAR-MONTH-DAY.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A condition of the approval. May repeat.")
    ] = None,
    policy: Policy = None,
    format: Format = "text",
) -> None:
    """Assess a model again, keep the evidence and, if the use passes, sign it off."""
    _run(
        lambda: governance.approve(
            spec,
            use=use,
            key=key,
            note=note,
            data=data,
            predict=predict,
            model=model,
            env_manager=env_manager,
            out=out,
            except_=except_ or (),
            reason=reason,
            until=until,
            conditions=condition or (),
            policy=policy,
            passphrase=ask_passphrase,
        ),
        format,
    )


def revoke(
    model_uri: Model, use: Use, key: Key, note: Note = "", policy: Policy = None, format: Format = "text"
) -> None:
    """Withdraw the approvals of a use, and the aliases that rest on them."""
    _run(
        lambda: governance.revoke(
            model_uri, use=use, key=key, note=note, policy=policy, passphrase=ask_passphrase
        ),
        format,
    )


def promote(
    model_uri: Model,
    alias: Annotated[str, typer.Option("--alias", metavar="ALIAS", help="The alias to point at it.")],
    policy: Policy = None,
    format: Format = "text",
) -> None:
    """Give an alias to a version that has the approvals it needs."""
    _run(lambda: governance.promote(model_uri, alias=alias, policy=policy), format)


def verify(model_uri: Model, use: Use, policy: Policy = None, format: Format = "text") -> None:
    """Before deploying: check the approval, and hash the files again."""
    _run(lambda: governance.verify(model_uri, use=use, policy=policy), format)


def history(
    name: Annotated[
        str | None, typer.Argument(help="A registered model. Without one, list them all.")
    ] = None,
    policy: Policy = None,
    format: Format = "text",
) -> None:
    """Show who approved, revoked and promoted what, and when."""
    _run(lambda: governance.history(name, policy=policy), format, events=name is not None)


def inventory(
    due_within: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS", min=0, help="List only problems, and what expires or needs monitoring by then."
        ),
    ] = None,
    policy: Policy = None,
    format: Annotated[Literal["text", "json", "csv", "html"], typer.Option(help="What to print.")] = "text",
) -> None:
    """List what is live, on what evidence, and what is due. Exit 1 if a live version needs action."""
    from governance.api import signoff

    if not _run(lambda: signoff.inventory(due_within=due_within, policy=policy), format):
        raise typer.Exit(GateError.exit_code)


def ask_passphrase() -> str:
    return getpass.getpass("Passphrase of the key: ") if sys.stdin and sys.stdin.isatty() else ""


def _run(work: Callable[[], Any], format: str, *, events: bool = False) -> Any:
    with redirect_stdout(sys.stderr):  # a model or a library may print
        result = work()
    from governance.cli import signoff_text

    if format in ("csv", "html"):  # files, which are UTF-8 whatever the terminal takes
        sys.stdout.buffer.write(
            signoff_text.as_csv(result) if format == "csv" else signoff_text.as_page(result)
        )
        sys.stdout.buffer.flush()
    elif format == "json":
        assess.emit(json.dumps(result.to_dict(), indent=2), sys.stdout)
    else:
        assess.emit(signoff_text.render(result, events), sys.stdout)
    return result


def report(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MODEL_URI",
            help="models:/NAME/NUMBER or models:/NAME@ALIAS; or, for a draft, an assessment.json.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The report, ending in .html or .docx.")],
    use: Annotated[
        str | None, typer.Option("--use", metavar="USE", help="The use. A draft without one covers them all.")
    ] = None,
    narrative: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your own text, as Markdown, text or Word. It is linted."),
    ] = None,
    policy: Policy = None,
) -> None:
    """Write the validation report for the file, from the evidence that was signed."""
    from governance.api.report import write_report
    from governance.report import plain

    with redirect_stdout(sys.stderr):  # a library may print
        found = write_report(source, out=out, use=use, narrative=narrative, policy=policy)
    if found.warnings:
        emit(plain.render(found), sys.stderr)
    emit(f"Report: {out}", sys.stdout)


def monitor(
    model_uri: Model,
    use: Use,
    data: Annotated[str, typer.Option(metavar="FILE", help="The batch, with or without its outcomes.")],
    period: Annotated[str, typer.Option(metavar="LABEL", help="Its label. One sent before is replaced.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="A monitor's OpenSSH Ed25519 private key.")],
    predict: Predict = False,
    env_manager: EnvManager = "local",
    engine: Engine = "pandas",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the result and page here.")] = None,
    policy: Policy = None,
    format: Format = "text",
) -> None:
    """Hold a later batch to the approved spec. An alarm suspends the approval."""
    from governance.api.monitor import monitor as run
    from governance.monitoring.page import document
    from governance.report.formats import render

    with redirect_stdout(sys.stderr):  # a model or a library may print
        result = run(
            model_uri,
            use=use,
            data=data,
            period=period,
            key=key,
            predict=predict,
            engine=engine,
            env_manager=env_manager,
            out=out,
            policy=policy,
            passphrase=ask_passphrase,
        )
    as_json = format == "json"
    emit(
        json.dumps(result.to_dict(), indent=2) if as_json else render(document([result], brief=True), "text"),
        sys.stdout,
    )
    raise typer.Exit(result.exit_code)


COMMANDS = (approve, revoke, promote, verify, history, inventory, report, monitor)
