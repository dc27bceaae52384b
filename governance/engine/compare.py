"""Which model is better supported for each use. No model is ever called better overall.

The models must have been put to one test: one target, one threshold, one queue and the same rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from governance import evidence
from governance.assessment import (
    SHOWN_CONFIDENCE,
    Assessment,
    Comparison,
    Contender,
    Criterion,
    Judgement,
    Measurement,
    UseComparison,
    UseResult,
)
from governance.data import Sample
from governance.data.faults import Fault, Rows, added
from governance.engine.measuring import survey
from governance.engine.verdicts import Test
from governance.errors import DataError, Problem
from governance.metrics.estimation import Figure
from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS
from governance.spec.document import Location
from governance.spec.model import Spec
from governance.table.blocks import (
    CLUSTER,
    EXPOSURE,
    ID,
    NEED,
    OUTCOME,
    QUEUE,
    WEIGHT,
    Table,
    prediction_column,
)
from governance.table.memory import Columns, MemoryTable
from governance.uses import USES
from governance.wording import exact, listed

_CODE = "not-comparable"
_Unlike = dict[
    tuple[int, str], Fault
]  # by entrant and column: the rows that differ from an earlier entrant's


@dataclass(frozen=True)
class Entrant:
    name: str
    spec: Spec
    assessment: Assessment
    sample: Sample


def objections(specs: Sequence[Spec]) -> Iterator[Problem]:
    """Why these specs cannot be compared, as far as can be told without data."""
    for spec in specs:
        found = [
            evidence.against_output(_deciding_metric(specs, use), spec.model.output, f"'{spec.model.name}'")
            for use in spec.uses
        ]
        yield from evidence.problems(found, *spec.source.place("model", "output"))
    for one, other in combinations(specs, 2):
        first, second = _terms(one, specs), _terms(other, specs)
        for place, value in first.items():
            if place in second and _shown(value).casefold() != _shown(second[place]).casefold():
                yield _differs(one, other, ".".join(map(str, place)), (value, second[place]), place)


def compare_entrants(entrants: Sequence[Entrant]) -> Comparison:
    """Raises unless they have the same rows and queues. Their specs must have drawn no `objections`."""
    table = _side_by_side(entrants)
    if problems := list(_queue_differences(entrants)):
        raise evidence.refusal(problems)
    uses = table.compute(
        lambda table: {
            use: _compare_use(use, entrants, table)
            for use in USES
            if any(use in each.spec.uses for each in entrants)
        }
    )
    return Comparison(
        format=1,
        rows=entrants[0].assessment.rows,
        uses=uses,
        conclusions=tuple(_conclusions(entrants, uses)),
        assessments={each.name: each.assessment for each in entrants},
    )


def _deciding_metric(specs: Sequence[Spec], use: str) -> Metric:
    """That of the first requirement. One between groups says nothing of which way is better overall."""
    required = [each for spec in specs if use in spec.uses for each in spec.uses[use].require]
    return next((each for each in required if not each.relative_to), required[0]).metric


def _terms(spec: Spec, specs: Sequence[Spec]) -> dict[Location, Any]:
    """The keys of a spec that bear on the comparison."""
    target, data = spec.target, spec.data
    terms: dict[Location, Any] = {
        ("target", key): getattr(target, key) for key in ("column", "unit", "positive")
    }
    terms |= {("data", key): getattr(data, key) and "a column" for key in ("weight", "exposure", "cluster")}
    if target.high_cost_threshold is not None:
        terms["target", "high_cost_threshold"] = target.high_cost_threshold
    for use, section in spec.uses.items():
        metric = _deciding_metric(specs, use)
        # One queue's capacity is compared as the size that it comes to.
        keys: list[str] = [
            key for key in (*metric.settings, *metric.needs) if key != "capacity" and hasattr(section, key)
        ]
        if USES[use].has_queue and spec.queue:
            keys += ["capacity_per", "capacity"] if spec.queue.capacity_per else ["capacity_per"]
        terms |= {("intended_use", use, key): getattr(section, key) for key in keys}
        if "need" in metric.needs:
            terms["data", "need"] = data.need and "a column"
    return terms


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        value = ", ".join(value) or None
    return "absent" if value is None else exact(value) if isinstance(value, float) else str(value)


def _differs(one: Spec, other: Spec, what: str, values: tuple[object, object], place: Location) -> Problem:
    message = (
        f"These models cannot be compared: {what} is {_shown(values[1])} here, "
        f"and {_shown(values[0])} in {one.source.path.name}. Make them the same."
    )
    return other.source.problem(_CODE, message, *place)


def _queue_differences(entrants: Sequence[Entrant]) -> Iterator[Problem]:
    """By the sizes that capacities and cutoffs come to on these rows."""
    sizes = [
        (each.spec, use, float(result.queue.size))
        for each in entrants
        for use, result in each.assessment.uses.items()
        if result.queue
    ]
    for spec, use, size in sizes[1:]:
        first, _, wanted = sizes[0]
        if not np.isclose(size, wanted, rtol=1e-9):
            place = "intended_use", use, "capacity"
            yield _differs(first, spec, "the queue size (capacity)", (wanted, size), place)


def _model_column(entrant: int) -> str:
    return f"model_{entrant}"


def _side_by_side(entrants: Sequence[Entrant]) -> Table:
    """The rows that all share, with each entrant's predictions. They are matched on id where there is one."""
    specs, tables = [each.spec for each in entrants], [each.sample.table for each in entrants]

    def refusal(at: int, difference: str, rows: str = "") -> DataError:
        message = (
            f"These models cannot be compared: the rows differ from those of {specs[0].source.path.name}. "
        )
        return DataError(Problem(_CODE, message + difference, *specs[at].source.place("data"), rows))

    for at, table in enumerate(tables):
        if len(table) != len(tables[0]):
            raise refusal(at, f"There are {len(table):,} rows here, and {len(tables[0]):,} there.")
    shared = [OUTCOME, WEIGHT, EXPOSURE, CLUSTER, QUEUE]
    shared += [NEED] * any(("data", "need") in _terms(spec, specs) for spec in specs)
    table, unlike = (_in_memory if isinstance(tables[0], MemoryTable) else _on_spark)(entrants, shared)
    if not unlike:
        return table
    at, column = min(unlike, key=lambda key: (key[0], [ID, *shared].index(key[1])))
    fault = unlike[at, column]
    if column == ID:
        examples = ", ".join(repr(example.id) for example in fault.examples)
        raise refusal(at, f"{fault.count:,} of its ids are missing here.", f"The first: {examples}.")
    named = specs[0].data.id and specs[at].data.id
    advice = "" if named else " Give both specs a data.id, if the rows are only in another order."
    raise refusal(at, f"The {column} is not the same in {fault.count:,} of them.{advice}")


def _in_memory(entrants: Sequence[Entrant], shared: Sequence[str]) -> tuple[Table, _Unlike]:
    sides = [each.sample.table.columns for each in entrants if isinstance(each.sample.table, MemoryTable)]
    ids = [each.sample.ids if each.spec.data.id else None for each in entrants]
    columns, unlike = _matched(sides, ids, shared, renamed_clusters=True)
    return MemoryTable(columns), unlike


def _on_spark(entrants: Sequence[Entrant], shared: Sequence[str]) -> tuple[Table, _Unlike]:
    from governance.table.spark import SparkTable, changed, with_ids

    def matched(sides: list[Columns]) -> tuple[Columns, _Unlike]:
        ids = [pa.array(side.get(ID, []), pa.large_string()) for side in sides]
        return _matched(sides, ids, shared, renamed_clusters=False)

    def table_of(number: int, found: tuple[Columns, _Unlike]) -> MemoryTable:
        if found[1]:  # they matched when they were first read
            raise changed()
        return MemoryTable(found[0], origin=(number,))

    first, *others = tables = [with_ids(each.sample.table, "compare") for each in entrants]
    parts = first.beside(others, matched)
    names = {name for name in shared for table in tables if name in table.names}
    names |= set(map(_model_column, range(len(tables))))
    table = SparkTable(parts.numbered(table_of), len(first), frozenset(names))
    return table, parts.map(lambda found: found[1]).reduce(added) or {}


def _matched(
    sides: Sequence[Columns], ids: Sequence[pa.Array | None], shared: Sequence[str], *, renamed_clusters: bool
) -> tuple[Columns, _Unlike]:
    """In the first side's order. With `renamed_clusters`, it is enough that the same rows go together."""
    columns: dict[str, NDArray[Any]] = {}
    unlike: _Unlike = {}
    for at, side in enumerate(sides):
        order: slice | NDArray[np.int64] = slice(None)
        if at and ids[0] is not None and ids[at] is not None:
            places = pc.index_in(ids[0], ids[at])
            if places.null_count:
                unlike[at, ID] = Rows(ids[0], numbered=False).fault(np.asarray(pc.is_null(places)))
                continue
            order = np.asarray(places.cast(pa.int64()))
        for name in [prediction_column(0), *shared]:
            if name in side:
                kept = _model_column(at) if name == prediction_column(0) else name
                theirs = side[name][order]
                ours = columns.setdefault(kept, theirs)
                if name == CLUSTER and renamed_clusters and at:
                    ours, theirs = _first_rows(ours), _first_rows(theirs)
                if count := np.count_nonzero(ours != theirs):
                    unlike[at, name] = Fault(int(count))
    return columns, unlike


def _first_rows(clusters: NDArray[np.int64]) -> NDArray[np.intp]:
    """Names each row's cluster by its first row."""
    _, first, inverse = np.unique(clusters, return_index=True, return_inverse=True)
    return first[inverse]


@np.errstate(all="ignore")
def _compare_use(use: str, entrants: Sequence[Entrant], table: Table) -> UseComparison:
    declaring = [at for at, each in enumerate(entrants) if use in each.spec.uses]
    rivals, numbers = [entrants[at] for at in declaring], range(len(declaring))
    metric = _deciding_metric([each.spec for each in rivals], use)
    # Where specs differ, the strictest confidence decides.
    confidence = max((each.spec.confidence for each in rivals if each.spec.confidence), default=None)
    # The others are measured as the first one's baselines.
    baselines = {each.name: each.spec.model for each in rivals[1:]}
    spec = rivals[0].spec.only([use]).model_copy(update={"baselines": baselines})
    sources = {prediction_column(number): _model_column(at) for number, at in enumerate(declaring)}
    table = table.extend(list(sources), lambda block: {name: block[own] for name, own in sources.items()})
    found = survey(spec, table, len(rivals)).estimate(
        dict.fromkeys(numbers, (metric,)), list(permutations(numbers, 2))
    )

    def lead(at: int, other: int) -> Judgement:
        beats = Criterion(
            metric=metric.name,
            at_least=0,
            at_most=None,
            baseline=rivals[other].name,
            per=None,
            confidence=confidence,
            strict=True,
        )
        return Test(beats, spec.target.unit).judge(found.lead(metric, at, other), abs(own[at].value or 0))

    own = [found.figures[Figure(metric.name, at)].at(confidence or SHOWN_CONFIDENCE) for at in numbers]
    leads = [{rivals[other].name: lead(at, other) for other in numbers if other != at} for at in numbers]
    models = {
        each.name: Contender(
            each.assessment.uses[use].verdict,
            own[at],
            {name: one.measured for name, one in leads[at].items()},
        )
        for at, each in enumerate(rivals)
    }
    return UseComparison(metric.name, confidence, *_choice(metric, confidence, models, leads), models)


def _choice(
    metric: Metric, confidence: float | None, models: dict[str, Contender], leads: list[dict[str, Judgement]]
) -> tuple[str | None, str]:
    """The model to name, if any, and why."""
    for name, model in models.items():
        if model.measured.value is None:
            return None, f"{metric.title} has no value for {name}: {model.measured.reason}."
    for (name, model), own_leads in zip(models.items(), leads, strict=True):
        if any(lead.verdict == "fail" for lead in own_leads.values()):
            continue
        standing = f"{name} is ahead on {metric.title}" if own_leads else f"Only {name} declares this use"
        if model.verdict != "pass":
            outcome = "fails" if model.verdict == "fail" else "is inconclusive on"
            return None, f"{standing}, but it {outcome} its own requirements."
        if doubts := [lead.reason for lead in own_leads.values() if lead.verdict != "pass"]:
            return None, f"{standing}, but its lead is not shown. {doubts[0]}"
        if own_leads:
            standing += " on this sample alone" if confidence is None else " by more than chance"
        return name, f"{standing}, and it passes its own requirements."
    return None, f"No model is ahead of all the others on {metric.title}."


def _behind(entrants: Sequence[Entrant], use: str, found: UseComparison) -> Iterator[str]:
    """A model can match the total and miss every claim, so one requirement is not the last word."""
    results = {each.name: each.assessment.uses[use] for each in entrants if use in each.spec.uses}
    if not (own := results.pop(found.better_supported or "", None)):
        return
    required = dict.fromkeys(
        test.metric for each in (own, *results.values()) for test in each.requirements if not test.relative_to
    )
    for metric in (METRICS[name] for name in required if name != found.metric):

        def loss(result: UseResult, metric: Metric = metric) -> float:
            value = result.metrics.get(metric.name, Measurement()).value
            if value is None or result.settings != own.settings:
                return math.nan
            return {"higher": -value, "lower": value, "closer": abs(value - metric.ideal)}[metric.better]

        if ahead := [name for name, each in results.items() if loss(each) < loss(own)]:
            behind = f"{found.better_supported} is behind {listed(ahead, 'and')}"
            yield f"On {metric.title}, which is required too, {behind} in this sample."


def _conclusions(entrants: Sequence[Entrant], uses: dict[str, UseComparison]) -> Iterator[str]:
    for use, found in uses.items():
        sentence = f"For {USES[use].purpose}, {found.better_supported or 'no model'} is better supported."
        passing = [name for name, model in found.models.items() if model.verdict == "pass"]
        alone = len(passing) == 1 and not found.better_supported
        yield f"{sentence} {found.reason}" + (
            f" Only {passing[0]} passes its own requirements." if alone else ""
        )
        yield from _behind(entrants, use, found)
    for use, found in uses.items():
        verdicts = {name: model.verdict for name, model in found.models.items()}
        if failed := [name for name, verdict in verdicts.items() if verdict == "fail"]:
            verb = "fails its" if len(failed) == 1 else "fail their"
            yield f"For {USES[use].purpose}, {listed(failed, 'and')} {verb} own requirements."
        unproven = [
            f"{each.name} ({verdicts.get(each.name, 'use not declared')})"
            for each in entrants
            if verdicts.get(each.name) not in ("pass", "fail")
        ]
        if unproven:
            yield f"Fitness for {USES[use].purpose} is unproven for {listed(unproven, 'and')}."
    others = [use.purpose for name, use in USES.items() if name not in uses]
    untested = f" No model declares {listed(others, 'or')}: fitness for that is unproven." if others else ""
    yield f"Evidence for one use says nothing of another.{untested}"
