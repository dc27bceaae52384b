"""Reading the columns that a plan needs from the main table and the joined files, as one table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from governance.data.digest import ID, Bucket, Indices, bucket_bits, hash_buckets, row_keys
from governance.data.faults import Fault, Origin, Rows, rows_phrase
from governance.data.judgement import repeated_ids
from governance.data.numbers import Clues, Numerals, Raw, Style
from governance.data.plan import Catalog, Plan
from governance.data.sources.source import LaidOut, Source
from governance.data.text import as_text, lengths
from governance.errors import DataError, Problem
from governance.table.memory import each


@dataclass(frozen=True)
class Gathered:
    raw: Raw
    catalog: Catalog
    origins: Sequence[Origin]  # by source

    def origin(self, at: int) -> Origin:
        source = self.catalog.source_of(at)
        return self.origins[source or 0]


def gather(sources: Sequence[Source], catalog: Catalog, plan: Plan, *, everything: bool = False) -> Gathered:
    named = [at for at, name in enumerate(catalog.names.all) if name and everything]
    wanted = list(dict.fromkeys([*(role.at for role in plan.roles), *named]))
    raw, ids = read_part(sources[0], 0, wanted, catalog, plan)
    origins = [sources[0].origin]
    for number, source in enumerate(sources[1:], 1):
        part, their_ids = read_part(source, number, wanted, catalog, plan)
        rows = match(Ids(ids), Ids(their_ids))
        if isinstance(rows, Mismatch):
            raise rows.refusal(catalog.spec.data.id or "", (origins[0], source.origin))
        raw = raw.joined(part, rows)
        origins.append(_reordered(source.origin, rows))
    return Gathered(raw, catalog, origins)


def read_part(
    source: Source, number: int, wanted: Sequence[int], catalog: Catalog, plan: Plan
) -> tuple[Raw, pa.Array | None]:
    """Those of the wanted columns that this source has, and its ids if there is a join."""
    own = {at: catalog.places[at][1] for at in wanted if catalog.source_of(at) == number}
    positions = list(dict.fromkeys([*own.values(), *catalog.ids[number : number + 1]]))
    numbers = [at for at in plan.numbers if at in own]
    read = dict(zip(positions, source.read(positions, [own[at] for at in numbers]), strict=True))
    columns = {at: read[position] for at, position in own.items()}
    untyped = frozenset(at for at, position in own.items() if not source.header.is_typed(position))
    quoted = {at: rows for at in untyped if (rows := source.quoted_marks(own[at], columns[at])) is not None}
    raw = _styled(Raw(columns, {}, untyped, quoted), catalog, plan, number)
    if isinstance(source, LaidOut):
        source.refuse_extra_rows(
            dict(zip(map(own.__getitem__, numbers), each(raw.numbers, numbers, len(raw)), strict=True))
        )
    return raw, as_text(read[catalog.ids[number]]) if catalog.ids else None


def styles_of(clues: dict[int, Clues], catalog: Catalog, plan: Plan) -> dict[int, Style]:
    """Each file's columns are evidence for one another."""
    amounts = [role.at for role in plan.of_kind("amount")]
    found: dict[int, Style] = {}
    for source in {catalog.source_of(at) for at in clues}:
        own = {at: clue for at, clue in clues.items() if catalog.source_of(at) == source}
        found |= catalog.conventions(source).styles(own, amounts)
    return found


def _styled(raw: Raw, catalog: Catalog, plan: Plan, source: int) -> Raw:
    """Only the spec's number columns are evidence for each other, so no contract can change a value."""
    numbers = [at for at in plan.numbers if at in raw.columns]
    others = raw.untyped - {role.at for role in plan.roles if role.kind != "extra"}
    conventions = catalog.conventions(source)
    if conventions.comma_separated and conventions.declared != ",":
        plain = each(lambda at: raw.numerals(at).plain is not None, [*numbers, *others], len(raw))
        grouped = (Numerals(raw.columns[at][:2000]).clues().may_be_grouped for at in numbers)
        if all(plain) and not any(grouped):  # clues could only confirm the point
            return replace(raw, styles=dict.fromkeys(numbers, Style()))
    clues = _clues(raw, numbers)
    found = styles_of(clues, catalog, plan)
    for at, own in _clues(raw, others).items():
        found[at] = conventions.styles({**clues, at: own}, ())[at]
    return replace(raw, styles=found)


def _clues(raw: Raw, positions: Collection[int]) -> dict[int, Clues]:
    return dict(zip(positions, each(lambda at: raw.numerals(at).clues(), positions, len(raw)), strict=True))


def _reordered(origin: Origin, rows: Indices) -> Origin:
    return Origin(origin.file, lambda main_rows: origin.numbers(rows[list(main_rows)].tolist()))


@dataclass(frozen=True)
class Ids:
    """The ids of some rows. On Spark, rows with one id may travel as one row and their count."""

    text: pa.Array
    counts: Indices | None = None

    def repeats(self, buckets: dict[int, Bucket] | None = None) -> Fault:
        """The rows whose id an earlier row has. A missing id is another fault."""
        if buckets is None:
            buckets = hash_buckets({ID: self.text}, bucket_bits(len(self.text)))
        if self.counts is None and not any(len(bucket.repeats) for bucket in buckets.values()):
            return Fault()
        extra = self._counts - 1
        for bucket in buckets.values():
            extra[bucket.repeats] += 1
        return self._fault(extra * (lengths(self.text) > 0))

    def without(self, other: Ids) -> Fault:
        alone = ~np.asarray(pc.is_in(self.text, other.text)) | (lengths(self.text) == 0)
        return self._fault(self._counts * alone)

    @property
    def _counts(self) -> Indices:
        return np.ones(len(self.text), np.int64) if self.counts is None else self.counts

    def _fault(self, rows: Indices) -> Fault:
        found = Rows(self.text, numbered=self.counts is None).fault(rows > 0)
        return replace(found, count=int(rows.sum()))


@dataclass(frozen=True)
class Mismatch:
    """What keeps a join from being one to one, in the main table and in the joined one. These add up."""

    repeated: tuple[Fault, ...]
    unmatched: tuple[Fault, ...]

    def __add__(self, other: Mismatch) -> Mismatch:
        repeated = tuple(map(Fault.__add__, self.repeated, other.repeated, strict=True))
        return Mismatch(repeated, tuple(map(Fault.__add__, self.unmatched, other.unmatched, strict=True)))

    def refusal(self, name: str, origins: tuple[Origin, Origin]) -> DataError:
        problems: list[Problem] = []
        for side, origin in enumerate(origins):
            if fault := self.repeated[side]:
                problems.append(repeated_ids(name, fault, origin))
            if fault := self.unmatched[side]:
                other = origins[1 - side].file or "the main table"
                message = (
                    f"No id in {other} matches {rows_phrase(fault.count)} here.\n"
                    "A join is one to one, and no row is dropped. Ids are text, so 007 is not 7."
                )
                problems.append(origin.problem("unmatched-id", message, fault))
        return DataError(*problems)


def match(main: Ids, joined: Ids) -> Indices | Mismatch:
    """For each row of the main table, its row in the joined one."""
    ours, theirs = main.text, joined.text
    single = all(side.counts is None or (side.counts == 1).all() for side in (main, joined))
    if single and len(ours) == len(theirs):
        # A repeated id is found later in the main table, whose ids these then are.
        if ours.equals(theirs):
            return np.arange(len(ours))
        rows = np.empty(len(ours), np.int64)
        rows[np.argsort(row_keys({ID: ours}))] = np.argsort(row_keys({ID: theirs}))
        if ours.equals(theirs.take(rows)):
            return rows
    found = Mismatch((main.repeats(), joined.repeats()), (main.without(joined), joined.without(main)))
    if any(found.repeated + found.unmatched):
        return found
    return np.asarray(pc.index_in(ours, theirs), np.int64)  # two ids shared a key
