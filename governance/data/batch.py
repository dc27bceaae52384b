"""A batch of rows: raw columns in, typed columns and a tally out. In memory the whole table is one batch."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from governance.data import schema
from governance.data.digest import ID
from governance.data.faults import EXAMPLES, Example, Fault, Largest, Mask, Rows, added
from governance.data.labels import MAX_QUEUES, MAX_SPELLINGS, Groups, Spellings, class_of, is_blank
from governance.data.numbers import Cause, Raw, Style, retyped
from governance.data.plan import NUMBER_KINDS, Plan, Role
from governance.data.text import NO_NAME, TEXT, as_text, buffers, is_number, lengths
from governance.table.blocks import OUTCOME, QUEUE, WEIGHT, prediction_column
from governance.table.memory import each
from governance.wording import exact

_LONGEST = 2**15 - 1


@dataclass(frozen=True)
class Tally:
    """What is known of a table once its rows are checked. The tallies of separate batches add up."""

    rows: int = 0
    counted: int = 0  # with a weight above 0
    events: dict[str, int] = field(default_factory=dict)  # among those counted, of the outcome and of need
    fractions: dict[str, int] = field(default_factory=dict)  # by probability: values other than 0 and 1
    faults: dict[tuple[str, str], Fault] = field(default_factory=dict)  # by role and rule
    labels: dict[str, Counter[str]] = field(default_factory=dict)  # by group column, and of the queues
    classes: dict[str, dict[str, Fault]] = field(default_factory=dict)  # by event column
    largest: Largest = field(default_factory=Largest)

    def __add__(self, other: Tally) -> Tally:
        # Past the limit the table is refused anyway, and the tally must stay small.
        def with_room(own: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
            return {key: each for key, each in more.items() if len(own.get(key, ())) <= most_spellings(key)}

        classes = with_room(self.classes, other.classes)
        return Tally(
            self.rows + other.rows,
            self.counted + other.counted,
            added(self.events, other.events),
            added(self.fractions, other.fractions),
            added(self.faults, other.faults),
            added(self.labels, with_room(self.labels, other.labels)),
            self.classes | {key: added(self.classes.get(key, {}), each) for key, each in classes.items()},
            self.largest + other.largest,
        )


def most_spellings(key: str) -> int:
    return MAX_QUEUES if key.startswith(QUEUE) else MAX_SPELLINGS


class Batch:
    def __init__(self, plan: Plan, raw: Raw, *, numbered: bool) -> None:
        self.plan, self.raw = plan, raw
        converted = each(self._convert, plan.roles, len(raw))
        self.values: dict[str, Any] = {
            role.key: found for role, found in zip(plan.roles, converted, strict=True)
        }
        self.spellings = {key: found for key, found in self.values.items() if isinstance(found, Spellings)}
        for role in plan.of_kind("event"):
            positive = class_of(role.positive, role.positive)
            self.values[role.key] = self.spellings[role.key].each(
                [np.nan if name is None else name == positive for name in self._class_names(role)], float
            )
        if parts := [self.spellings[role.key] for role in plan.of_kind("queue")]:
            self.spellings[QUEUE] = Spellings.combined(parts)
        self.rows = Rows(self.values.get(ID), numbered)

    def tally(self) -> Tally:
        plan, values = self.plan, self.values
        faults: dict[tuple[str, str], Fault] = {}
        for role in plan.roles:
            if schema.ROW_RULES[role.kind]:
                for rule, failed in schema.broken_rows(role.kind, self._checked(role)).items():
                    faults |= self._faults(role, rule, failed)
        counted = values[WEIGHT] > 0 if WEIGHT in values else np.ones(len(self.raw), bool)
        events = {role.key: values[role.key] == 1 for role in plan.of_kind("event")}
        if plan.threshold is not None and plan.has_outcomes:
            events[OUTCOME] = values[OUTCOME] >= plan.threshold
        return Tally(
            rows=len(self.raw),
            counted=int(np.count_nonzero(counted)),
            events={key: int(np.count_nonzero(rows & counted)) for key, rows in events.items()},
            fractions={
                role.key: int(np.count_nonzero((values[role.key] != 0) & (values[role.key] != 1)))
                for role in plan.of_kind("probability")
            },
            faults=faults,
            labels={key: self.spellings[key].counts() for key in plan.coded},
            classes={role.key: self._classes(role) for role in plan.of_kind("event")},
            largest=Largest.of(values.get(OUTCOME, ()), values[prediction_column(0)], self.rows),
        )

    def columns(self, groups: Mapping[str, Groups]) -> dict[str, pa.Array]:
        """What the digest covers. A label that `groups` lacks has the code -1."""
        columns = {}
        for key, kind in self.plan.digested.items():
            found = self.values.get(key)
            if key in groups:
                codes = [groups[key].codes.get(text, -1) for text in self.spellings[key].texts]
                found = self.spellings[key].each(codes, kind.to_pandas_dtype())
            columns[key] = found if isinstance(found, pa.Array) else pa.array(found)
        return columns

    def _convert(self, role: Role) -> Any:
        if role.kind in NUMBER_KINDS:
            flags = self.raw.numerals(role.at).flags() if role.kind in ("score", "probability") else None
            return self.raw.numbers(role.at) if flags is None else flags
        if role.kind in ("event", "group", "queue"):
            return Spellings.of(self.raw.columns[role.at], most_spellings(role.key))
        text = as_text(self.raw.natural(role.at) if role.kind == "extra" else self.raw.columns[role.at])
        if role.kind == "cluster" and ord(".") in buffers(text)[1]:  # member 12 is member 12.0
            return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")
        return text

    def _checked(self, role: Role) -> NDArray[Any]:
        """What the schema sees of a column: its numbers, or the size of its text."""
        found = self.values[role.key]
        if role.kind == "event":
            return np.asarray(np.isfinite(found), np.int8)
        if isinstance(found, Spellings):
            sizes = [0 if is_blank(text) else min(len(text.encode()), _LONGEST) for text in found.texts]
            by_row = found.each(sizes, np.int16)
            if role.kind == "queue" and "NA" in found.texts:
                by_row[self._gaps(role, as_text(self.raw.columns[role.at]))] = 0
            return by_row
        if role.kind == "cluster":  # or everyone with no member number would be one person
            nameless = np.asarray(pc.is_in(found, pa.array(NO_NAME, TEXT))) | self._gaps(role, found)
            return np.where(nameless, 0, lengths(found))
        return lengths(found) if isinstance(found, pa.Array) else found

    def _gaps(self, role: Role, cells: pa.Array) -> Mask:
        """NA is R's gap, and no name, among numbers or where it alone is not quoted."""
        if role.at not in self.raw.untyped or not (marked := np.asarray(pc.equal(cells, "NA"))).any():
            return np.zeros(len(cells), bool)
        if role.at in self.raw.quoted:
            return np.asarray(marked & ~self.raw.quoted[role.at])
        return np.asarray(marked & is_number(retyped(cells, Style(), keep_codes=False).type))

    def _faults(self, role: Role, rule: str, failed: Mask) -> dict[tuple[str, str], Fault]:
        cells = self.raw.columns[role.at]

        def written(row: int) -> str | None:
            return as_text(cells[row : row + 1])[0].as_py() or None

        if rule == schema.FINITE:
            causes = self.raw.numerals(role.at).causes(self.raw.style(role.at))
            found = {cause.name: self.rows.fault(failed & (causes == cause), written) for cause in Cause}
        else:
            numbers = self.values[role.key]
            shown = (lambda row: exact(numbers[row])) if role.kind in NUMBER_KINDS else written
            found = {rule: self.rows.fault(failed, shown)}
        return {(role.key, name): fault for name, fault in found.items() if fault}

    def _class_names(self, role: Role) -> list[str | None]:
        return [class_of(text, role.positive) for text in self.spellings[role.key].texts]

    def _classes(self, role: Role) -> dict[str, Fault]:
        """The rows of each class of an event column, with an example of the first few."""
        spellings = self.spellings[role.key]
        classes: dict[str, Fault] = {}
        for at, (text, count) in enumerate(spellings.counts().items()):
            if name := class_of(text, role.positive):
                examples: tuple[Example, ...] = ()
                if at < 2 * EXAMPLES:
                    row = int(np.argmax(spellings.codes == spellings.texts.index(text)))
                    examples = (self.rows.example(row, text),)
                classes[name] = classes.get(name, Fault()) + Fault(count, examples)
        return classes
