"""Which column of which source plays each role in the spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from governance.data.digest import ID, row_keys
from governance.data.labels import Groups
from governance.data.numbers import Conventions
from governance.data.sources.source import Header
from governance.data.text import TEXT
from governance.errors import DataError, Problem
from governance.spec.model import Spec
from governance.table import blocks
from governance.wording import Names, listed, loose, nearest, suggestion

Kind = Literal[
    "amount",
    "probability",
    "score",
    "weight",
    "exposure",
    "event",
    "id",
    "cluster",
    "group",
    "queue",
    "extra",
]
NUMBER_KINDS = ("amount", "probability", "score", "weight", "exposure")


@dataclass(frozen=True)
class Role:
    key: str  # its column in `table.blocks`, or in the digest
    name: str  # as the spec or a contract gives it
    kind: Kind
    named_by: str = ""
    positive: str = ""  # of an event
    at: int = -1  # its position in the Catalog


def roles_of(spec: Spec, *, outcomes: bool = True) -> list[Role]:
    """Without `outcomes`, those that a batch needs to be judged for shift alone."""
    data, target = spec.data, spec.target
    roles = [Role(blocks.prediction_column(0), spec.model.column, spec.model.output, "model.column")]
    if outcomes:
        kind: Kind = "amount" if target.is_amount else "event"
        roles.insert(0, Role(blocks.OUTCOME, target.column, kind, "target.column", target.positive or ""))
        for at, (name, baseline) in enumerate(spec.baselines.items(), 1):
            roles.append(
                Role(blocks.prediction_column(at), baseline.column, baseline.output, f"baselines.{name}")
            )
        if data.need:
            roles.append(Role(blocks.NEED, data.need.column, "event", "data.need", data.need.positive))
    optional: list[tuple[str, Kind]] = [
        (blocks.WEIGHT, "weight"),
        (blocks.EXPOSURE, "exposure"),
        (blocks.CLUSTER, "cluster"),
        (ID, "id"),
    ]
    roles += [
        Role(key, name, kind, f"data.{kind}") for key, kind in optional if (name := getattr(data, kind))
    ]
    for at, name in enumerate(data.groupings):
        place = "data.segments" if name in data.segments else "data.period"
        roles.append(Role(blocks.group_column(at), name, "group", place))
    for at, name in enumerate(spec.queue.capacity_per if spec.queue else ()):
        roles.append(Role(f"{blocks.QUEUE}_{at}", name, "queue", "capacity_per"))
    return roles


class Catalog:
    """The columns of the main table and the joined ones, numbered in one sequence."""

    def __init__(
        self, spec: Spec, headers: Sequence[Header], *, predicted: Sequence[int] = (), monitored: bool = False
    ) -> None:
        self.spec, self.headers, self.monitored = spec, headers, monitored
        self.problems: list[Problem] = []
        self.ids = [self._id(header) for header in headers] if len(headers) > 1 else []
        self.places = [  # the source of each column, and its position there
            (source, position)
            for source, header in enumerate(headers)
            for position in range(len(header.names))
            if source == 0 or position != self.ids[source]
        ]
        names = [headers[source].names[position] for source, position in self.places]
        for number in predicted:  # fresh predictions take the place of any in the file, and have no source
            stale = Names(names).find(column := spec.predictors[number].column)
            names = [*("" if at in stale else name for at, name in enumerate(names)), column]
        self.names = Names(names)
        self.has_outcomes = not monitored or bool(self.names.find(spec.target.column))

    def source_of(self, at: int) -> int | None:
        return self.places[at][0] if at < len(self.places) else None

    def conventions(self, source: int | None) -> Conventions:
        commas = source is not None and self.headers[source].comma_separated
        return Conventions(self.spec.data.decimal, source == 0, commas, self.spec.target.unit)

    def locate(self, name: str, named_by: str) -> int | None:
        """A name that means no column, or several, adds a problem."""
        found, main = self.names.find(name), self.headers[0]
        if not found:
            self.problems += self._headless() or [self._missing(name, named_by, main, self.names)]
        elif len(found) > 1:
            headers = [self.headers[source] for source in sorted({self.places[at][0] for at in found})]
            self.problems.append(_doubled(name, headers))
        return found[0] if len(found) == 1 else None

    def refuse_problems(self) -> None:
        if self.problems:
            raise DataError(*dict.fromkeys(self.problems))

    def _id(self, header: Header) -> int:
        name, names = self.spec.data.id or "", Names(header.names)
        if len(found := names.find(name)) != 1:
            if headless := self._headless():
                raise DataError(*headless)
            raise DataError(
                _doubled(name, [header]) if found else self._missing(name, "data.id", header, names)
            )
        return found[0]

    def _headless(self) -> list[Problem]:
        wanted = [role.name for role in roles_of(self.spec)]
        return [problem for header in self.headers if (problem := header.missing(wanted))]

    def _missing(self, name: str, named_by: str, header: Header, names: Names) -> Problem:
        known = [each[:60] if each.isprintable() else repr(each[:60]) for each in names.all if each]
        message, hint = f"There is no column '{name}', which {named_by} names.", suggestion(name, known)
        for predictor in self.spec.predictors:
            if predictor.column == name and predictor.uri:
                message += f" Add --predict to take the predictions from {predictor.uri}."
        if nearest(name, known) and not any(each[:1].isdigit() for each in known):
            return Problem("missing-column", f"{message} {hint}", header.file, header.line)
        # In a file with no header, what was taken for names is a row of data.
        return Problem("missing-column", message, header.file, header.line, hint)


def _doubled(name: str, headers: Sequence[Header]) -> Problem:
    files = [header.file or "the table" for header in headers]
    where = f", in {listed(files, 'and')}" if len(files) > 1 else ""
    message = f"More than one column is named '{name}'{where}. Rename or remove all but one."
    return Problem("doubled-column", message, headers[-1].file, headers[-1].line)


@dataclass(frozen=True)
class Plan:
    """All that a batch of rows needs to know of the spec. It travels to Spark's workers."""

    roles: tuple[Role, ...]
    threshold: float | None
    monitored: bool = False  # a later batch, which may have no event or no outcomes yet

    @classmethod
    def of(cls, catalog: Catalog, contract_columns: Sequence[int] = ()) -> Plan:
        spec = catalog.spec
        found = [
            (role, catalog.locate(role.name, role.named_by))
            for role in roles_of(spec, outcomes=catalog.has_outcomes)
        ]
        roles = [replace(role, at=at) for role, at in found if at is not None]
        catalog.refuse_problems()
        for at in sorted(set(contract_columns) - {role.at for role in roles}):
            name = catalog.names.all[at]
            roles.append(Role(f"extra:{loose(name)}", name, "extra", at=at))
        return cls(tuple(roles), spec.target.high_cost_threshold, catalog.monitored)

    def of_kind(self, *kinds: str) -> list[Role]:
        return [role for role in self.roles if role.kind in kinds]

    def role(self, key: str) -> Role | None:
        return next((role for role in self.roles if role.key == key), None)

    @property
    def numbers(self) -> list[int]:
        return list(dict.fromkeys(role.at for role in self.of_kind(*NUMBER_KINDS)))

    @property
    def has_outcomes(self) -> bool:
        return self.role(blocks.OUTCOME) is not None

    @property
    def coded(self) -> list[str]:
        """The columns that hold the codes of labels."""
        return [key for key, kind in self.digested.items() if pa.types.is_integer(kind)]

    @property
    def digested(self) -> dict[str, pa.DataType]:
        """The digest's columns. Those of `capacity_per` make one between them."""
        types = {"group": pa.int16(), "queue": pa.int32(), "id": TEXT, "cluster": TEXT, "extra": TEXT}
        return {
            blocks.QUEUE if role.kind == "queue" else role.key: types.get(role.kind, pa.float64())
            for role in self.roles
        }

    @property
    def measured(self) -> dict[str, pa.DataType]:
        """The engine's columns."""
        kept = {key: kind for key, kind in self.digested.items() if kind != TEXT}
        return {blocks.OUTCOME: pa.float64(), **kept, **dict.fromkeys(self._keyed, pa.int64())}

    def table_columns(
        self, columns: Mapping[str, pa.Array], groups: Mapping[str, Groups]
    ) -> dict[str, NDArray[Any]]:
        """The digest's columns as the engine takes them."""
        table = {key: columns[key].to_numpy() for key, kind in self.digested.items() if kind != TEXT}
        for role in self.of_kind("group"):
            if groups[role.key].shown != groups[role.key].labels:  # the last place keeps the code -1
                table[role.key] = np.array([*groups[role.key].display, -1], np.int16)[table[role.key]]
        if not self.has_outcomes:
            table[blocks.OUTCOME] = np.zeros(len(table[blocks.prediction_column(0)]))
        return table | {key: row_keys({ID: columns[own]}).view(np.int64) for key, own in self._keyed.items()}

    @property
    def _keyed(self) -> dict[str, str]:
        """The engine's columns that only tell values apart, each with the digest's column of those values."""
        # With no cluster or id, a member can still be recognised by an unchanged score.
        member = next(key for key in (blocks.CLUSTER, ID, blocks.prediction_column(0)) if self.role(key))
        keyed = {blocks.CLUSTER: member} if member == blocks.CLUSTER else {}
        return keyed | ({blocks.MEMBER: member} if self.monitored else {})
