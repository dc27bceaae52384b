"""Predictions made on the spot, which take the place of a predictor's column."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from governance.data.gathering import Gathered
from governance.data.plan import Plan
from governance.data.sources.columnar import from_pandas
from governance.errors import DataError, GovernanceError, Problem
from governance.spec.model import Predictor, Spec
from governance.table import blocks
from governance.wording import Names, fold, listed, loose

# MLflow quotes the table before the cause. These causes name a column and its types, and no value.
_QUOTED_TABLE = re.compile(r"Failed to enforce schema of data .* Error: ", re.S)
_NO_ROW = re.compile(
    r"Incompatible input types for column .*? convert \S+ to \S+\.|Failed to convert column .*? to [\w.]+"
)
_TRUTH = {"true": "1", "yes": "1", "1.0": "1", "false": "0", "no": "0", "0.0": "0"}


class Scorer(Protocol):
    notes: Sequence[str]  # what a reader should know of the predictions
    knows_types: bool  # once it has given its inputs: whether it can put right a type that was guessed

    def inputs(self) -> Sequence[Any]:
        """The model's own names for its columns, in its order. Empty if it does not say."""

    def predict(self, frame: pd.DataFrame, coded: Sequence[str], *, amounts: bool) -> Any:
        """`coded` are the columns that the caller gave as categories, and `amounts` what the spec expects."""


@dataclass
class FunctionScorer:
    """The caller's own function, in the caller's process."""

    function: Callable[[pd.DataFrame], Any]
    notes: Sequence[str] = ()
    knows_types: bool = False

    def inputs(self) -> Sequence[Any]:
        return ()

    def predict(self, frame: pd.DataFrame, coded: Sequence[str], *, amounts: bool) -> Any:
        try:
            return self.function(frame)
        except GovernanceError:
            raise
        except Exception as error:
            raise DataError(failed(type(error).__name__, str(error))) from error


def failed(kind: str, cause: str) -> Problem:
    """The model's own words may quote a row, so they are for the terminal alone."""
    cause = _QUOTED_TABLE.sub("", cause)
    known = _NO_ROW.match(cause)
    message = f"The model could not predict: it raised {kind}.{f' {known[0]}' if known else ''}"
    return Problem("predict", message, rows="" if known and known[0] == cause else cause[:1000])


def with_predictions(
    gathered: Gathered, plan: Plan, scorers: Mapping[int, Scorer], given: object
) -> Gathered:
    """`scorers` go by predictor number. No model sees the target, or predictions that are made here."""
    spec, raw = gathered.catalog.spec, gathered.raw
    places = {role.key: role.at for role in plan.roles}
    made = {number: places[blocks.prediction_column(number)] for number in scorers}
    withheld = {places.get(blocks.OUTCOME), *made.values()}
    columns = {}
    for number, scorer in scorers.items():
        predictor = spec.predictors[number]
        try:
            values = (
                _predictions(gathered, predictor, scorer, withheld, given)
                if len(raw)
                else pd.Series([], dtype=float)
            )
        except DataError as error:
            place = ("baselines", list(spec.baselines)[number - 1]) if number else ("model",)
            file, line = spec.source.place(*place)
            problems = (each if each.file else replace(each, file=file, line=line) for each in error.problems)
            raise DataError(*problems) from error.__cause__
        if predictor.per_exposure:
            values = pd.to_numeric(values, errors="coerce").astype(float) * raw.numbers(
                places[blocks.EXPOSURE]
            )
        columns[made[number]] = from_pandas(values, numbers=True)
    return replace(gathered, raw=raw.adding(columns, {}))


def _predictions(
    gathered: Gathered, predictor: Predictor, scorer: Scorer, withheld: set[int | None], given: object
) -> pd.Series[Any]:
    declared = scorer.inputs()
    wanted, lacking = _inputs(gathered, predictor, declared, withheld, given)
    own = given if isinstance(given, pd.DataFrame) else pd.DataFrame(index=range(len(gathered.raw)))
    # The caller's own dtypes and index stay as they are.
    frame = pd.DataFrame(
        {
            name: own.iloc[:, at].array if at < len(own.columns) else _as_pandas(gathered.raw.inferred(at))
            for name, at in wanted.items()
        },
        index=own.index,
    )
    coded = [name for name, at in wanted.items() if at < len(own.columns) and frame[name].dtype == "category"]
    for name in predictor.categorical:
        if not (found := Names(map(str, frame)).find(name)):
            raise DataError(Problem("predict", f"'{name}' is under categorical, and is not a model input."))
        frame[frame.columns[found[0]]] = frame.iloc[:, found[0]].astype("category")
    guessed = [name for name, at in wanted.items() if at in gathered.raw.untyped]
    try:
        answer = scorer.predict(frame, coded, amounts=predictor.output == "amount")
    except DataError as error:
        if lacking:
            message = f"The model takes {_few(lacking)}, which it was not given. "
            message += "Add that to the table, unless it is the target, which no model may see."
            raise DataError(Problem("predict", message), *error.problems) from error.__cause__
        first, *rest = error.problems
        hints = _hints(frame, guessed, names_inputs=bool(declared or predictor.features))
        first = replace(first, message="\n".join([first.message, *hints]))
        raise DataError(first, *rest) from error.__cause__
    if not scorer.knows_types and (codes := [name for name in guessed if frame[name].dtype.kind == "i"]):
        note = (
            f"Neither the file nor the model says the type of {_few(codes)}, which it got as numbers. If it "
            "takes codes as text, these are not its predictions: give Parquet, or log it with a signature."
        )
        scorer.notes = [*scorer.notes, note]
    return _chosen(_in_order(answer, frame.index), predictor, gathered.catalog.spec)


def _few(names: Sequence[Any]) -> str:
    return listed(map(repr, names[:10]), "and")


def _hints(frame: pd.DataFrame, guessed: Sequence[Any], *, names_inputs: bool) -> Iterator[str]:
    """What may have kept a model from predicting."""
    if not names_inputs:
        yield "The model names no inputs, so it got all but the target. List its own under 'features'."
    if texts := list(frame.select_dtypes(["object", "str"])):
        hint = f"It got {_few(texts)} as text. List any that were categories in training under 'categorical'."
        yield f"{hint} If any are dates, give Parquet, which keeps them." if {*texts} & {*guessed} else hint


def _as_pandas(column: pa.Array) -> Any:
    values = column.to_pandas(date_as_object=False)
    return (values.where(values.notna(), np.nan) if values.dtype == object else values).array


def _inputs(
    gathered: Gathered,
    predictor: Predictor,
    declared: Sequence[Any],
    withheld: set[int | None],
    given: object,
) -> tuple[dict[Any, int], list[Any]]:
    """The position of each column by the name that the model gets it under, and the inputs left out.

    Those are the model's to miss: a pipeline lists the columns that it drops, and a signature optional ones.
    """
    catalog = gathered.catalog
    if predictor.features:
        same = sorted(map(loose, predictor.features)) == sorted(loose(str(name)) for name in declared)
        names = declared if same else predictor.features
        found = {name: catalog.locate(str(name), "features") for name in names}
        catalog.refuse_problems()
    elif declared:
        found = {
            name: catalog.locate(str(name), "the model") for name in declared if catalog.names.find(str(name))
        }
        catalog.refuse_problems()
    else:
        labels = list(given.columns) if isinstance(given, pd.DataFrame) else None
        found = {
            labels[at] if labels and at < len(labels) else name: at
            for at, name in enumerate(catalog.names.all)
            if name and (labels is None or at < len(labels) or catalog.source_of(at))
        }
    wanted = {name: at for name, at in found.items() if at is not None and at not in withheld}
    return wanted, [name for name in declared if name not in wanted]


def _in_order(answer: Any, asked: pd.Index[Any]) -> pd.DataFrame:
    try:
        table = pd.DataFrame(answer)
    except ValueError:
        table = pd.DataFrame()
    if len(table) != len(asked):
        message = (
            f"The model must give a prediction for each of {len(asked):,} rows, and gave {len(table):,}."
        )
        raise DataError(Problem("predict", message))
    fresh = table.index.equals(pd.RangeIndex(len(table)))  # 0, 1, 2... says nothing of which row is which
    if not fresh and table.index.is_unique and asked.isin(table.index).all():
        table = table.reindex(asked)
    return table.reset_index(drop=True)


def _chosen(table: pd.DataFrame, predictor: Predictor, spec: Spec) -> pd.Series[Any]:
    """The column that the spec names, or the only one, or of two class probabilities the event's."""
    names = [str(name) for name in table.columns]
    if predictor.output_column:
        found = Names(names).find(predictor.output_column)
    elif len(names) == 1:
        found = [0]
    else:
        found = _event_column(table, spec.target.positive) if predictor.output != "amount" else []
    if len(found) != 1:
        message = (
            f"The model gives the columns {listed((repr(name[:40]) for name in names[:10]), 'and')}. "
            "Name the one to assess as output_column."
        )
        raise DataError(Problem("predict", message))
    return table.iloc[:, found[0]]


def _event_column(table: pd.DataFrame, positive: str | None) -> list[int]:
    numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    if len(table.columns) != 2 or not numeric or not np.allclose(table.sum(axis="columns"), 1, atol=1e-4):
        return []
    classes = [_class(str(name)) for name in table.columns]
    if positive is not None and _class(positive) in classes:
        return [at for at, name in enumerate(classes) if name == _class(positive)]
    # As in 0 and 1, or proba_0 and proba_1: the model was trained on whether the event happened.
    ends = [_class(re.split(r"[_ ]|(?<=\D)(?=\d$)", name)[-1]) for name in classes]
    return [ends.index("1")] if sorted(ends) == ["0", "1"] else []


def _class(label: str) -> str:
    return _TRUTH.get(fold(label), fold(label))
