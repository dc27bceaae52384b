"""The command that drafts a spec."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from governance.assessment import Output
from governance.errors import GovernanceError, Problem, SpecError
from governance.uses import USES
from governance.wording import listed, suggestion

if TYPE_CHECKING:
    from governance.init import Answers, Profile


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def init(
    data: Annotated[Path, typer.Argument(help="A table, such as CSV, Parquet or a workbook.")],
    out: Annotated[Path, _option("FILE", "The spec to write. The contract goes beside it.")] = Path(
        "spec.yaml"
    ),
    target: Annotated[str | None, _option("COLUMN", "What really happened.")] = None,
    prediction: Annotated[str | None, _option("COLUMN", "The model's predictions.")] = None,
    output: Annotated[Output | None, typer.Option(help="What the predictions are.")] = None,
    unit: Annotated[str | None, _option("CURRENCY", "The currency of an amount target.")] = None,
    positive: Annotated[str | None, _option("VALUE", "The value that marks an event.")] = None,
    use: Annotated[list[str] | None, _option("USE", f"{listed(USES)}. Repeatable.", "--use")] = None,
    threshold: Annotated[
        str | None, _option("AMOUNT", "The amount from which a row is worth finding.")
    ] = None,
    capacity: Annotated[str | None, _option("SIZE", "The share (5%) or count (200) reviewed.")] = None,
    cap: Annotated[str | None, _option("AMOUNT", "Where capped metrics limit each loss.")] = None,
    load: Annotated[str | None, _option("SHARE", "What losses above the cap add (20%).")] = None,
    require: Annotated[list[str] | None, _option("TEST", "As in 'auc at_least 0.75'. Repeatable.")] = None,
    id: Annotated[str | None, _option("COLUMN", "Unique to each row.")] = None,
    cluster: Annotated[str | None, _option("COLUMN", "The person, if one has several rows.")] = None,
    exposure: Annotated[str | None, _option("COLUMN", "The time at risk in each row.")] = None,
    segment: Annotated[list[str] | None, _option("COLUMN", "Groups to measure apart. Repeatable.")] = None,
    name: Annotated[str | None, _option("TEXT", "The model's name.")] = None,
    definition: Annotated[str | None, _option("TEXT", "The outcome, in words.")] = None,
    population: Annotated[str | None, _option("TEXT", "Who the rows are.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
) -> None:
    """Draft a spec and a pandera contract from a table. On a terminal, it asks for what no flag gives."""
    from governance.init import Answers, contract_path, profile_table, refuse_existing, write_drafts
    from governance.spec.load import load_spec

    refuse_existing(out)
    answers = Answers(
        target=target,
        prediction=prediction,
        output=output,
        unit=unit,
        positive=positive,
        uses=_uses(use or ()),
        threshold=threshold,
        capacity=capacity,
        cap=cap,
        load=load,
        requirements=require or (),
        id=id,
        cluster=cluster,
        exposure=exposure,
        segments=segment or (),
        name=name,
        definition=definition,
        population=population,
        sheet=sheet,
    )
    profile = profile_table(data, [each for each in (target, prediction, id) if each], sheet)
    if sys.stdin.isatty() and sys.stdout.isatty():
        answers = _interview(profile, answers)
    write_drafts(data, profile, answers, out)
    print(f"Wrote {out} and {contract_path(out)}.")
    try:
        load_spec(out)
    except GovernanceError as error:
        print(f"Still to fill in:\n{error}")
    print(f"Next: governance check {out}")


def _uses(names: Sequence[str]) -> list[str]:
    names = [name.casefold().replace("-", "_") for name in names]
    for name in names:
        if name not in USES:
            raise SpecError(Problem("bad-value", f"'{name}' is not a use. {suggestion(name, USES)}"))
    return list(names)


def _ask(question: str, check: Callable[[str], object] = str) -> str | None:
    while answer := str(typer.prompt(question, default="", show_default=False)).strip():
        try:
            check(answer)
        except GovernanceError as error:
            print(error)
        else:
            return answer
    return None


def _interview(profile: Profile, given: Answers) -> Answers:
    from governance.init import read_requirement

    def output(answer: str) -> None:
        if answer not in (kinds := ("score", "probability", "amount")):
            raise SpecError(Problem("bad-value", suggestion(answer, kinds)))

    print(f"Columns: {', '.join(repr(each.name) for each in profile.columns[:50])}")
    print("Press Enter to leave an answer for later.")
    given = replace(
        given,
        target=given.target or _ask("Which column holds what really happened?", profile.column),
        prediction=given.prediction or _ask("Which column holds the predictions?", profile.column),
        output=given.output or _ask("Are they a score, a probability or an amount?", output),
    )
    if not given.unit and not given.positive:
        unit = _ask("In which currency is the outcome? (Enter if it is an event, such as a readmission)")
        given = replace(given, unit=unit, positive=None if unit else _ask("Which value marks an event?"))
    if not given.uses:
        chosen = _ask(
            f"What is the model for? Type {listed(USES)}, or several", lambda text: _uses(text.split())
        )
        given = replace(given, uses=_uses((chosen or "").split()))
    if given.has_queue:
        if not given.positive:
            given = replace(
                given, threshold=given.threshold or _ask("From what amount is a row worth finding?")
            )
        given = replace(given, capacity=given.capacity or _ask("How many rows can be reviewed (5% or 200)?"))
    if given.has_amounts:
        given = replace(
            given, cap=given.cap or _ask("At what amount are large losses capped? (Enter for no cap)")
        )
        if given.cap and not given.load:
            given = replace(given, load=_ask("What do losses above the cap add to capped ones (20%)?"))
    requirements = list(given.requirements)
    question = "A pass mark, as METRIC at_least, at_most or between, then the limit (Enter when done)"
    while (
        given.uses
        and not given.requirements
        and (text := _ask(question, lambda text: read_requirement(text, given.uses)))
    ):
        requirements.append(text)
    return replace(
        given,
        requirements=requirements,
        definition=given.definition or _ask("What is the outcome, in words?"),
        population=given.population or _ask("Who are the rows, and how were they kept out of training?"),
    )
