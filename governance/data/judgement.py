"""From a table's tally to its problems, or to the record of the checks that it passed."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from governance.assessment import DataCheck, Finding
from governance.data import MAX_GROUPS, Sample, schema
from governance.data.batch import Tally, most_spellings
from governance.data.digest import combined
from governance.data.faults import Fault, Origin, rows_phrase, totals_row
from governance.data.labels import MAX_QUEUES, Groups, class_of, group, is_numeral, queues
from governance.data.numbers import Cause
from governance.data.plan import Plan, Role
from governance.errors import DataError, Problem
from governance.spec.model import Spec
from governance.table.blocks import NEED, OUTCOME, QUEUE, WEIGHT, Table
from governance.wording import exact

_MISSING = "missing-value", "is missing in {rows}.\nNo row is dropped or filled: complete the export."
_ROW_PROBLEMS = {
    schema.PRESENT: _MISSING,
    Cause.MISSING.name: _MISSING,
    Cause.NOT_A_NUMBER.name: (
        "not-a-number",
        "is not a finite number in {rows}.\n"
        "A dash, an error cell or a word may mean zero or unknown: put the number in its place.",
    ),
    Cause.DOUBT.name: (
        "ambiguous-number",
        "is ambiguous in {rows}: the mark in 1,234 or 1.234 could set off decimals or thousands.\n"
        'Give the decimal mark in the spec, as data.decimal: "." or ",".',
    ),
    Cause.OTHER_MARK.name: (
        "mixed-decimal-marks",
        "has another decimal mark in {rows} than in the rest, or than data.decimal gives. Use one mark.",
    ),
    Cause.OTHER_UNIT.name: (
        "mixed-units",
        "has a currency or percent sign in {rows} that does not go with the other values or target.unit.\n"
        "Mixed currencies cannot be added up: convert them to one.",
    ),
    schema.SHORT: ("too-large", f"is over the limit of {schema.SHORT.removeprefix('at most ')} in {{rows}}."),
    schema.SHARE: (
        "not-a-probability",
        "is declared a probability, and is not between 0 and 1 in {rows}.\n"
        "Divide percentages by 100, or declare it as a score or an amount.",
    ),
    schema.NOT_NEGATIVE: (
        "bad-weight",
        "is negative in {rows}. A weight says how many cases a row stands for.",
    ),
    schema.POSITIVE: (
        "bad-exposure",
        "is not above 0 in {rows}. A row with no exposure has no rate: leave it out of the export.",
    ),
}
Check = tuple[str, Role | None, Problem | None]  # a rule on the whole table, its column, and how it is broken


def repeated_ids(name: str, fault: Fault, origin: Origin) -> Problem:
    message = (
        f"'{name}' must be unique, and repeats an earlier id in {rows_phrase(fault.count)}.\n"
        "Remove the duplicates or, if rows may share it, make it data.cluster."
    )
    return origin.problem("duplicate-id", message, fault)


@dataclass(frozen=True)
class Judgement:
    spec: Spec
    plan: Plan
    tally: Tally
    origin: Callable[[int], Origin]  # of the column at a position

    @cached_property
    def groups(self) -> dict[str, Groups]:
        """By coded column. Raises for one with too many."""
        groups, problems = {}, []
        for key in self.plan.coded:
            counts = self.tally.labels.get(key, Counter())
            if len(counts) <= most_spellings(key):
                groups[key] = queues(counts) if key == QUEUE else group(counts)
            role = self.plan.role(key)
            if role and (key not in groups or len(groups[key].labels) > MAX_GROUPS):
                message = (
                    f"'{role.name}' has over {MAX_GROUPS:,} groups, which is the limit. Put it in bands."
                )
                problems.append(Problem("too-many-groups", message, self.origin(role.at).file))
            elif key not in groups:
                message = f"capacity_per makes over {MAX_QUEUES:,} queues, which is the limit."
                problems.append(Problem("too-many-groups", message, self.origin(0).file))
        if problems:
            raise DataError(*self._row_problems(), *problems)
        return groups

    def checks(self, repeats: Fault) -> list[DataCheck]:
        """Raises unless every check passed."""
        made = list(self._table_checks(repeats))
        if problems := [*self._row_problems(), *(problem for *_, problem in made if problem)]:
            raise DataError(*dict.fromkeys(problems))
        checks = [
            DataCheck("spec", rule, role.name if role else None, "pass", None) for rule, role, _ in made
        ]
        for role in self.plan.roles:
            checks += [DataCheck("spec", rule, role.name, "pass", 0) for rule in schema.ROW_RULES[role.kind]]
        return list(dict.fromkeys(checks))

    def sample(
        self,
        table: Table,
        buckets: Mapping[int, bytes],
        checks: Sequence[DataCheck],
        contract_digests: dict[str, str],
        ids: pa.Array | None = None,
    ) -> Sample:
        labels = {key: found.labels for key, found in self.groups.items()}
        return Sample(
            table=table,
            rows=self.tally.rows,
            digest=combined(self.tally.rows, list(self.plan.digested), labels, buckets),
            groups={role.name: self.groups[role.key].shown for role in self.plan.of_kind("group")},
            checks=tuple(checks),
            findings=(*self._findings(), *_warnings(checks)),
            contract_digests=contract_digests,
            ids=ids,
            has_outcomes=self.plan.has_outcomes,
        )

    def _findings(self) -> Iterator[Finding]:
        for role in self.plan.of_kind("group"):
            if merged := self.groups[role.key].merged:
                message = (
                    f"Labels of '{role.name}' that differ only in case, spacing or the way a number or date "
                    f"is written were taken as one. This touched {merged:,} of its groups."
                )
                yield Finding("labels-merged", message)

    def _row_problems(self) -> Iterator[Problem]:
        for role in self.plan.roles:
            for rule, (code, words) in _ROW_PROBLEMS.items():
                if fault := self.tally.faults.get((role.key, rule)):
                    message = f"'{role.name}' {words.format(rows=rows_phrase(fault.count))}"
                    yield self.origin(role.at).problem(code, message, fault)

    def _table_checks(self, repeats: Fault) -> Iterator[Check]:
        plan, tally, file = self.plan, self.tally, self.origin(0).file
        empty = Problem("no-rows", "The table has no rows. Check the export.", file)
        yield "at least one row", None, None if tally.rows else empty
        for role in plan.of_kind("id"):
            yield "unique", role, repeated_ids(role.name, repeats, self.origin(role.at)) if repeats else None
        strays = {role: self._strays(role) for role in plan.of_kind("event")}
        yield from (("at most two labels", role, problem) for role, problem in strays.items())
        if (target := plan.role(OUTCOME)) and target.kind == "amount":
            total = tally.largest.total
            yield "no totals row", target, totals_row(self.origin(target.at), total) if total else None
        if not tally.rows or tally.faults or any(strays.values()):
            return  # the other counts would mean nothing
        if weight := plan.role(WEIGHT):
            message = f"'{weight.name}' is 0 in every row, so no rows count."
            yield (
                "some weight above 0",
                weight,
                None if tally.counted else Problem("bad-weight", message, file),
            )
        for role in plan.of_kind("probability"):
            yield "not class labels", role, None if tally.fractions[role.key] else self._class_labels(role)
        if tally.counted and not plan.monitored:
            if target and self.spec.queue:
                mixed = 0 < tally.events[OUTCOME] < tally.counted
                need = "A review queue is judged on rows with the event and rows without it."
                yield "two classes", target, None if mixed else self._one_class(target, need)
            if in_need := plan.role(NEED):
                none = self._one_class(in_need, "Check data.need.positive against the column.")
                yield "some row in need", in_need, None if tally.events[NEED] else none

    def _strays(self, role: Role) -> Problem | None:
        """For the rows of an event column that are in neither class."""
        classes, positive = self.tally.classes.get(role.key, {}), class_of(role.positive, role.positive)
        ranked = sorted(
            classes, key=lambda name: (name != positive, name not in ("0", "1"), -classes[name].count, name)
        )
        # Beside a number, a word is some program's mark for an unknown outcome.
        known = (
            1
            if positive in classes and is_numeral(role.positive) and not all(map(is_numeral, ranked[:2]))
            else 2
        )
        if not (strays := sum((classes[name] for name in ranked[known:]), Fault())):
            return None
        message = (
            f"'{role.name}' has a third or unknown value in {rows_phrase(strays.count)}.\n"
            f"No value is rounded or guessed: give each row '{role.positive}' or one other value of its kind."
        )
        return self.origin(role.at).problem("not-two-classes", message, strays)

    def _class_labels(self, role: Role) -> Problem:
        message = (
            f"'{role.name}' is declared a probability, and holds only 0 and 1: those are class labels.\n"
            "Give the probability of the event, as predict_proba does. A yes-or-no rule has output: score."
        )
        return Problem("class-labels", message, self.origin(role.at).file)

    def _one_class(self, role: Role, advice: str) -> Problem:
        which, target = "Every" if self.tally.events[role.key] else "No", self.spec.target
        if role.kind == "event":
            key = "target.positive" if role.key == OUTCOME else "data.need.positive"
            message = f"{which} row has '{role.name}' equal to {key}, '{role.positive}'.\n{advice}"
        else:
            message = (
                f"{which} row has '{role.name}' at or above the high_cost_threshold of "
                f"{exact(self.plan.threshold or 0)} {target.unit}.\n"
                f"{advice}\nThe unit may be wrong: is the column in cents or thousands?"
            )
        examples = sum(self.tally.classes.get(role.key, {}).values(), Fault()).examples
        return self.origin(role.at).problem("one-class", message, Fault(len(examples), examples))


def _warnings(checks: Sequence[DataCheck]) -> Iterator[Finding]:
    for check in checks:
        if check.outcome == "warning":
            subject = f"'{check.column}'" if check.column else "The table"
            rows = f" in {rows_phrase(check.failed_rows)}" if check.failed_rows else ""
            yield Finding("contract-warning", f"{subject} fails {check.check}{rows} ({check.source}).")
