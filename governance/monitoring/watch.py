"""Holding one more batch to an approval, given the results before it."""

import base64
import hmac
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
from cryptography.fernet import Fernet, InvalidToken

from governance.assessment import (
    SHOWN_CONFIDENCE,
    Assessment,
    Criterion,
    Finding,
    Measurement,
    RequirementResult,
)
from governance.data import NEAR_TARGET, Sample
from governance.data.labels import as_labelled
from governance.engine.assess import assess_sample
from governance.errors import DataError, Problem
from governance.metrics.influence import SKETCH_SIZE
from governance.metrics.intervals import Sealed, Sketched
from governance.metrics.registry import METRICS
from governance.monitoring.result import Monitoring, Reading, Shift, Status, Watched, latest, with_outcomes
from governance.monitoring.sequential import WINDOWS, Point, trend
from governance.monitoring.shift import compared
from governance.spec.model import Spec
from governance.spec.requirement import Requirement, scale_of
from governance.table.blocks import Floats, Table

_NO_LIMITS = None, None
_Series = dict[tuple[int, str], list[Point]]  # by the test's place in the spec, and the group


@dataclass(frozen=True)
class Watch:
    """What stays the same from one batch to the next."""

    model: str
    use: str
    approved: Assessment
    shift_limit: float
    secret: bytes = field(repr=False)  # of the monitor
    suspended: bool = False

    @property
    def _cipher(self) -> Fernet:
        """Each entry of a sketch rests on a few members, so sketches are stored encrypted."""
        return Fernet(base64.urlsafe_b64encode(hmac.digest(self.secret, b"sketches", "sha256")))

    def judge(
        self,
        spec: Spec,
        sample: Sample,
        period: str,
        earlier: Sequence[Monitoring],
        *,
        predicted: bool = False,
    ) -> Monitoring:
        """`earlier` holds every result under this approval, oldest first."""
        _refuse_repeat(sample, period, earlier)
        spec = spec.only([self.use]).model_copy(update={"statements": ()})
        use, reference, limit = self.use, self.approved.reference, self.shift_limit

        def measure(table: Table) -> tuple[tuple[Shift, ...], list[RequirementResult | None], list[Finding]]:
            batch = replace(sample, table=table)
            moved, doubts = compared(spec, batch, reference, limit) if reference else ((), [])
            measured, findings = (
                _assess(spec, use, batch) if batch.has_outcomes else ([], list(batch.findings))
            )
            return moved, measured, findings + doubts

        moved, measured, findings = sample.table.compute(measure)
        others = [each for each in with_outcomes(earlier) if each.period.casefold() != period.casefold()]
        look = 1 + sum(each.outcomes for each in earlier)
        tests, points = self._tests(measured, sample.rows, self._series(others), look)
        required = len(self.approved.uses[use].requirements)
        raised = next((f"The alarm of {each.period}" for each in earlier if each.status == "alarm"), None)
        standing = raised or ("An earlier alarm" if self.suspended else None)
        status, reasons = _status(tests, moved, findings, standing, outcomes=sample.has_outcomes)
        reasons += tuple(each.reason for each in tests[:required] if each.is_outside and not each.is_near)
        if not sample.has_outcomes:
            lacking = f"This batch has no column '{spec.target.column}', so performance is unmeasured."
            reasons += (f"{lacking} Stability is no evidence of accuracy.",)
            reasons += tuple(each.message for each in findings if each.code == NEAR_TARGET)
        if sample.digest == self.approved.digests.data:
            reasons += ("These are the rows of the approval, so they show nothing new. Check the export.",)
        return Monitoring(
            format=1,
            model=self.model,
            use=use,
            period=period,
            status=status,
            reasons=reasons,
            rows=sample.rows,
            outcomes=sample.has_outcomes,
            predictions="reproduced" if predicted else "supplied",
            unit=self.approved.target.unit,
            digest=sample.digest,
            requirements=tuple(tests[:required]),
            screens=tuple(tests[required:]),
            shifts=moved,
            shift_limit=limit,
            findings=tuple(findings),
            sketches=self._sealed([each.sketch if each else None for each in points]),
            withheld=self._sealed_figures(points),
        )

    def _tests(
        self, measured: Sequence[RequirementResult | None], rows: int, series: _Series, look: int
    ) -> tuple[list[Watched], list[Point | None]]:
        """Each test has an equal share of the look, and its groups an equal share of that."""
        use = self.approved.uses[self.use]
        tests = []
        points: list[Point | None] = []
        for at, found in enumerate(measured):
            test, figures, readings = (*use.requirements, *use.screens)[at], self._figures(found), []
            own = {group: _point(figure, test, rows) for group, figure in figures.items()}
            share, unshown = 1 / len(measured) / max(sum(map(bool, own.values())), 1), set()
            for group, point in own.items():
                approved, low, high = _at_approval(test, group)
                run = (
                    [*series.get((at, _key(group)), []), point] if point and (low, high) != _NO_LIMITS else []
                )
                course = trend(run, low, high, look, share) if run else None
                if course and any(each.withheld for each in run[-course.batches :]):
                    unshown.add(group)
                plain = Measurement(**_fields(figures[group], Measurement))
                readings.append(Reading(group, plain, approved, low, high, course))
            is_screen = at >= len(use.requirements)
            status, reason = _reason(test, readings, unshown, self.approved.target.unit, is_screen)
            if status == "clear" and found and (label := _failed_unwatched(found, readings)):
                status = "incomplete"
                reason = f"{_subject(test)} fails in this batch for {label}, which has no figure to follow."
            shown = tuple(
                replace(each, trend=None, withheld_trend=each.closeness) if each.group in unshown else each
                for each in readings
            )
            result: dict[str, Any] = {
                "test": test.test,
                "status": status,
                "reason": reason,
                "readings": shown,
            }
            tests.append(Watched(**_fields(test, Criterion) | result))
            points += own.values()
        return tests, points

    def _figures(self, found: RequirementResult | None) -> dict[str | None, Measurement]:
        """By group. A batch that is one period carries on the series of the periods before it."""
        if not (found and found.per):
            return {None: found.measured} if found else {}
        is_one_period = found.per == self.approved.data.period and len(found.groups) == 1
        return {None if is_one_period else label: each.measured for label, each in found.groups.items()}

    def _series(self, results: Sequence[Monitoring]) -> _Series:
        series: _Series = {}
        for result in results[-WINDOWS[-1] :]:
            readings = [(at, test, each) for at, test in enumerate(result.tests) for each in test.readings]
            sketches = self._opened(result.sketches) or [None] * len(readings)
            withheld = json.loads(self._decrypted(result.withheld) or "{}")
            for place, ((at, test, reading), sketch) in enumerate(zip(readings, sketches, strict=True)):
                point = Point.of(reading.measured, test.confidence or SHOWN_CONFIDENCE, result.rows, sketch)
                if figures := withheld.get(str(place)):
                    point = Point(figures[0], figures[1], figures[2], result.rows, sketch, withheld=True)
                if point:
                    series.setdefault((at, reading.key), []).append(point)
        return series

    def _sealed_figures(self, points: Sequence[Point | None]) -> str:
        figures = {at: (it.value, it.down, it.up) for at, it in enumerate(points) if it and it.withheld}
        return self._cipher.encrypt(json.dumps(figures).encode()).decode() if figures else ""

    def _sealed(self, sketches: Sequence[Floats | None]) -> str:
        """Only a sketch's direction matters, so a byte holds each entry. Zeros stand for none."""
        rows = np.zeros((len(sketches), SKETCH_SIZE), np.int8)
        for row, sketch in zip(rows, sketches, strict=True):
            if sketch is not None and sketch.any():
                row[:] = np.rint(sketch * (127 / np.abs(sketch).max()))
        return self._cipher.encrypt(rows.tobytes()).decode() if sketches else ""

    def _opened(self, token: str) -> list[Any]:
        return list(np.frombuffer(self._decrypted(token), np.int8).reshape(-1, SKETCH_SIZE))

    def _decrypted(self, token: str) -> bytes:
        try:
            return self._cipher.decrypt(token)
        except InvalidToken:  # there is none, or another monitor's key sealed it
            return b""


def _point(figure: Measurement, test: RequirementResult, rows: int) -> Point | None:
    own = figure.own if isinstance(figure, Sealed) and figure.own else figure
    sketch = own.sketch if isinstance(own, Sketched) else None
    point = Point.of(own, test.confidence or SHOWN_CONFIDENCE, rows, sketch)
    return point and replace(point, withheld=own is not figure)


def _refuse_repeat(sample: Sample, period: str, earlier: Sequence[Monitoring]) -> None:
    for each in (*latest(earlier), *with_outcomes(earlier)):
        if each.digest == sample.digest and each.period.casefold() != period.casefold():
            message = (
                f"These rows were already sent as the period '{each.period}', and would count twice.\n"
                f"Check that the export was refreshed. To replace that period, give --period '{each.period}'."
            )
            raise DataError(Problem("same-rows", message))


def _assess(spec: Spec, use: str, batch: Sample) -> tuple[list[RequirementResult | None], list[Finding]]:
    """By test; None for one that compares with a group which this batch lacks."""
    section = spec.uses[use]

    def has_its_group(test: Requirement) -> bool:
        labels = batch.groups.get(str(test.per))
        return not test.relative_to or labels is None or as_labelled(test.relative_to, labels) in labels

    possible = {name: tuple(filter(has_its_group, getattr(section, name))) for name in ("require", "screen")}
    found = assess_sample(spec.with_uses({use: section.model_copy(update=possible)}), batch)
    results = iter((*found.uses[use].requirements, *found.uses[use].screens))
    return [next(results) if has_its_group(test) else None for test in section.tests], list(found.findings)


def _key(group: str | None) -> str:
    return (group or "").casefold()


def _fields(instance: object, kind: Any) -> dict[str, Any]:
    return {each.name: getattr(instance, each.name) for each in fields(kind)}


def _at_approval(
    test: RequirementResult, group: str | None
) -> tuple[Measurement | None, float | None, float | None]:
    """The approved figure, and its limits. An exception accepted a miss as far as its interval reached."""
    low, high = test.at_least, test.at_most
    groups = {_key(label): each for label, each in test.groups.items()}
    judged = test if group is None else groups.get(_key(group))
    if judged and judged.verdict == "fail":
        if (value := judged.measured.value) is None:  # nobody can tell what was accepted
            return judged.measured, *_NO_LIMITS
        ends = [end for end in (value, judged.measured.low, judged.measured.high) if end is not None]
        low = min(ends) if low is not None and value < low else low
        high = max(ends) if high is not None and value > high else high
    return judged.measured if judged else None, low, high


def _failed_unwatched(found: RequirementResult, readings: Sequence[Reading]) -> str | None:
    """A group with too few claims for an interval may fail on its counts, and is in no series."""
    unwatched = (each.group for each in readings if each.group and not each.trend)
    return next((label for label in unwatched if found.groups[label].verdict == "fail"), None)


def _subject(test: RequirementResult) -> str:
    return f"{METRICS[test.metric].title} {test.test}"


def _reason(
    test: RequirementResult,
    readings: Sequence[Reading],
    unshown: Collection[str | None],
    unit: str | None,
    is_screen: bool,
) -> tuple[Literal["alarm", "incomplete", "clear"], str]:
    subject = _subject(test)
    trends = [(each.trend, each) for each in readings if each.trend]
    lacking = [each for each in readings if not each.trend]
    if trends:
        worst, reading = max(trends, key=lambda pair: pair[0].z - pair[0].threshold)
        span = f"over the last {worst.batches} batches" if worst.batches > 1 else "in this batch"
        where = f" for {reading.group}" if reading.group else ""
        found = f"{span} it is {scale_of(test, unit).write(worst.value)}{where}"
        if worst.z > 0:
            found += f", {worst.z:.1f} standard errors beyond the limit; an alarm takes {worst.threshold:.1f}"
        if reading.group in unshown:
            found = f"{span} the figure{where} is {'beyond the limit' if worst.z > 0 else 'the worst'}"
            found += ", and is withheld"
        if worst.alarm:
            return "alarm", f"{subject} is missed: {found}."
        if is_screen or not lacking:  # a screen asks nothing of groups that are too small to tell
            return "clear", f"{subject} is not shown to be missed: {found}."
    if not lacking:
        return "incomplete", f"{subject} could not be measured: this batch lacks the groups that it compares."
    first = lacking[0]
    where = f" in {len(lacking):,} of {len(readings):,} groups, such as {first.group}" if first.group else ""
    why = first.measured.reason or "the miss that an exception accepted has no published figure"
    return "incomplete", f"{subject} could not be measured{where}: {why}."


def _status(
    tests: Sequence[Watched],
    moved: Sequence[Shift],
    findings: Sequence[Finding],
    earlier_alarm: str | None,
    *,
    outcomes: bool,
) -> tuple[Status, tuple[str, ...]]:
    def causes() -> Iterator[tuple[Status, str]]:
        yield from (("alarm", each.reason) for each in tests if each.status == "alarm")
        if earlier_alarm:
            yield "alarm", f"{earlier_alarm} stands until the model is approved again."
        yield from (("shifted", each.reason) for each in moved if each.shifted)
        yield from (("incomplete", each.reason) for each in tests if each.status == "incomplete")
        yield from (("incomplete", each.message) for each in findings if each.blocking)
        if not moved:
            yield "incomplete", "The approval rests on too few people to compare a population with."

    nothing = "No requirement or screen is shown to be missed, and no shift" if outcomes else "No shift"
    found = list(causes()) or [
        ("clear", f"{nothing} is found. That proves nothing, and extends no approval.")
    ]
    return found[0][0], (*(reason for _, reason in found), *(each.reason for each in tests if each.is_near))
