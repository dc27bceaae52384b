"""The steps of the intake on Spark, by the same code as in memory. Only summaries reach the driver.

The source is read once. Its column `c7` is the Catalog's column 7.
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import NumericType, StructType

from governance.data.batch import Batch, Tally
from governance.data.contracts import Bound, Contract, Result
from governance.data.digest import ID, Indices, bucket_bits, bucket_numbers, hash_buckets, row_keys
from governance.data.faults import Fault, Origin, added
from governance.data.gathering import Ids, Mismatch, match, read_part, styles_of
from governance.data.judgement import Judgement
from governance.data.labels import Groups
from governance.data.numbers import Raw, Style
from governance.data.plan import Catalog, Plan, roles_of
from governance.data.sources import open_source
from governance.data.sources.columnar import release_memory
from governance.data.sources.source import Header, Source
from governance.data.spark import is_other_file, open_frame, session_for
from governance.data.spark.contracts import Stored, beyond_spark, column_name, raw_of, run_contract
from governance.data.text import MISSING_MARKS, TEXT, as_text, contiguous, is_text
from governance.errors import DataError, Problem
from governance.spec.model import Spec
from governance.table import parts
from governance.table.blocks import WEIGHT, Table
from governance.table.memory import Columns, MemoryTable
from governance.table.parts import Parts, parts_for
from governance.table.spark import SparkTable, changed, fits_one_task

_KEY, _COUNT = " key", " count"  # beside the columns of rows on their way to a part
_JOIN_BITS = 24


class OnSpark:
    def __init__(self, spec: Spec, data: Any, contracts: Sequence[Contract], *, keeps_ids: bool) -> None:
        if problems := [problem for contract in contracts for problem in beyond_spark(contract)]:
            raise DataError(*problems)
        self.session, self.keeps_ids = session_for(data), keeps_ids
        self.sources: list[DataFrame | Source] = []
        self.headers: list[Header] = []
        self.marked: set[int] = set()  # columns with no type, in which a text such as NA may mean missing
        if data is None:
            self._open(spec.data.path, spec.resolve(spec.data.path or ""))
        else:
            self._open(data, Path(data).expanduser() if isinstance(data, str | Path) else None)
        for given in spec.data.join:
            if is_other_file(path := spec.resolve(given)):  # which the driver reads
                source = open_source(path, [role.name for role in roles_of(spec)])
                self.sources.append(source)
                self.headers.append(source.header)
            else:
                self._open(given, path)

    def read(self, catalog: Catalog, plan: Plan) -> Tally:
        self.catalog, self.plan = catalog, plan
        frames = [self._columns(number) for number in range(len(self.sources))]
        schema = StructType([each for frame in frames for each in frame.schema if each.name != ID])
        tables = self._joined(frames) if len(frames) > 1 else Parts.of_rows(frames[0]).stored()
        styles = self._styles(tables, schema)
        self.stored = Stored(tables, schema, styles)

        def checked(table: pa.Table) -> tuple[Tally, int, int]:
            raw = raw_of(table, styles)
            return Batch(plan, raw, numbered=False).tally(), _checksum(raw, plan), table.nbytes

        found = tables.map(checked).reduce(lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]))
        tally, self.checksum, self.bytes_read = found or (Tally(), 0, 0)
        return tally

    def origin(self, at: int) -> Origin:
        return Origin(self.headers[self.catalog.source_of(at) or 0].file)

    def hash(self, judgement: Judgement) -> tuple[Mapping[int, bytes], Fault]:
        """One task takes all the rows, or else one shuffle brings each bucket's together."""
        rows = judgement.tally.rows
        hashing = _Hashing(
            self.plan,
            self.stored.styles,
            judgement.groups,
            bucket_bits(rows),
            parts_for(rows),
            self.keeps_ids,
        )
        if fits_one_task(rows, len(self.plan.measured), self.bytes_read):
            self.hashed = self.stored.tables.map(hashing.checked).gathered(hashing.whole).stored()
        else:
            self.hashed = (
                self.stored.tables.map(hashing.pieces).shuffled(hashing.count, hashing.part).stored()
            )
        self.proof = self.hashed.map(lambda part: part.proof).reduce(operator.add) or _Proof()
        # Spark may have read the source again since the rows were checked.
        if (self.proof.rows, self.proof.checksum) != (rows, self.checksum):
            raise changed()
        return self.proof.digests, self.proof.repeats

    def run(self, contract: Bound) -> list[Result]:
        for name, at in contract.columns.items():
            if at in self.marked:
                message = (
                    f"'{name}' has blanks or marks such as NA, in a file with no types. On Spark a contract "
                    "cannot tell if they are missing values: save the file as Parquet."
                )
                raise DataError(Problem("bad-contract", message, self.origin(at).file))
        identity = self.plan.role(ID)
        return run_contract(contract, self.stored, identity.at if identity else None)

    def table(self, judgement: Judgement) -> tuple[Table, None]:
        rows, names = judgement.tally.counted, frozenset(self.plan.measured)
        tables = partial(_Hashed.tables, digests=self.proof.digests, most=parts.PART_ROWS)
        named = SparkTable(self.hashed.divided(partial(tables, named=True)), rows, names | {ID})
        plain = self.hashed.divided(partial(tables, named=False))
        has_ids = self.plan.role(ID) and self.keeps_ids
        return SparkTable(plain, rows, names, named=named if has_ids else None), None

    def _open(self, given: Any, local: Path | None) -> None:
        frame = open_frame(self.session, given, local)
        self.sources.append(frame)
        file = None if local is None else str(local if local.exists() else given)
        self.headers.append(Header(file, tuple(frame.columns)))

    def _columns(self, number: int) -> DataFrame:
        """The source's needed columns, and its id if there is a join."""
        source, catalog, plan = self.sources[number], self.catalog, self.plan
        needed = [
            at for at in dict.fromkeys(role.at for role in plan.roles) if catalog.source_of(at) == number
        ]
        if isinstance(source, Source):
            raw, ids = read_part(source, number, needed, catalog, plan)
            extras = [role.at for role in plan.of_kind("extra")]
            columns = {column_name(at): raw.natural(at) if at in extras else raw.columns[at] for at in needed}
            self.marked |= {at for at in raw.untyped if _has_marks(columns[column_name(at)])}
            return self.session.createDataFrame(pa.table({ID: ids, **columns}))
        frame = source.toDF(*(f"p{position}" for position in range(len(self.headers[number].names))))
        chosen = {column_name(at): catalog.places[at][1] for at in needed}
        chosen |= {ID: catalog.ids[number]} if catalog.ids else {}
        return frame.select(*(sql.col(f"p{position}").alias(name) for name, position in chosen.items()))

    def _joined(self, frames: list[DataFrame]) -> Parts[pa.Table]:
        """Equal ids meet in one part, where they are matched as in memory."""
        count = parts_for(frames[0].count())
        sides = [
            Parts.of_rows(frame).map(partial(_by_id, side=side, count=count))
            for side, frame in enumerate(frames)
        ]
        joined = sides[0].shuffled(count, partial(_matched, sides=len(sides)), sides[1:]).stored()
        mismatches = joined.map(lambda found: found if isinstance(found, dict) else {}).reduce(added)
        if mismatches:
            origins = Origin(self.headers[0].file), Origin(self.headers[min(mismatches)].file)
            raise mismatches[min(mismatches)].refusal(self.catalog.spec.data.id or "", origins)
        return joined.map(_whole)

    def _styles(self, tables: Parts[pa.Table], schema: StructType) -> dict[int, Style]:
        """Only numbers that are stored as text take a pass."""
        kinds = {at: schema[column_name(at)].dataType for at in self.plan.numbers}
        written = [at for at, kind in kinds.items() if not isinstance(kind, NumericType)]
        if not written:
            return {}
        raws = tables.map(partial(raw_of, styles={}))
        clues = raws.map(lambda raw: {at: raw.numerals(at).clues() for at in written}).reduce(added)
        return styles_of(clues or {}, self.catalog, self.plan)


def _has_marks(column: pa.Array) -> bool:
    marks = pa.array(["", *MISSING_MARKS], TEXT)
    return is_text(column.type) and bool(pc.any(pc.is_in(as_text(column.drop_null()), marks)).as_py())


def _checksum(raw: Raw, plan: Plan) -> int:
    """Of the numbers. Those of batches add up to the same, however the rows are cut and ordered."""
    return sum(int(raw.numbers(at).view(np.uint32).sum(dtype=np.uint64)) for at in plan.numbers)


def _scattered(
    columns: Mapping[str, pa.Array], identity: Sequence[str], bits: int, count: int
) -> Iterator[tuple[int, pa.Table]]:
    """The rows that go to each of `count` parts, which hold whole buckets.

    Rows of one identity share a part, and there may be any number of them. So they go as one, with a count.
    """
    keys = row_keys({name: columns[name] for name in identity})
    order = np.argsort(keys)
    repeats = np.flatnonzero(keys[order][1:] == keys[order][:-1]) + 1
    for name in identity:
        repeats = repeats[
            np.asarray(pc.equal(*(columns[name].take(order[repeats - back]) for back in (0, 1))))
        ]
    firsts = np.delete(np.arange(len(keys)), repeats)
    rows, counts = order[firsts], np.diff(firsts, append=len(keys))
    numbers = bucket_numbers(keys[rows], bits) * count >> bits
    table = pa.table({**columns, _KEY: keys})
    for number, (start, end) in enumerate(pairwise(numbers.searchsorted(range(count + 1)).tolist())):
        if start < end:
            yield number, table.take(rows[start:end]).append_column(_COUNT, [counts[start:end]])


def _in_key_order(pieces: Sequence[pa.Table]) -> tuple[dict[str, pa.Array], Indices]:
    table = pa.concat_tables(pieces).combine_chunks()
    table = table.take(np.argsort(table[_KEY].to_numpy(), kind="stable"))
    columns = {name: table[name].chunk(0) for name in table.column_names if name not in (_KEY, _COUNT)}
    return columns, table[_COUNT].to_numpy()


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {name: contiguous(table[name]) for name in table.column_names}


def _by_id(table: pa.Table, side: int, count: int) -> Iterator[tuple[int, tuple[int, pa.Table]]]:
    """Spark's own cast would spell some ids another way than the in-memory engine does."""
    columns = {name: table[name] for name in table.column_names} | {ID: as_text(contiguous(table[ID]))}
    return ((number, (side, piece)) for number, piece in _scattered(columns, [ID], _JOIN_BITS, count))


def _matched(number: int, pieces: list[tuple[int, pa.Table]], sides: int) -> pa.Table | dict[int, Mismatch]:
    """One part of the joined table, or else what is wrong with each joined source."""

    def rows_of(side: int) -> tuple[dict[str, pa.Array], Ids]:
        if not (own := [piece for at, piece in pieces if at == side]):
            return {}, Ids(pa.array([], TEXT), np.zeros(0, np.int64))
        columns, counts = _in_key_order(own)
        ids = Ids(columns.pop(ID), counts)
        return columns, ids

    (columns, ids), mismatches = rows_of(0), {}
    for side in range(1, sides):
        theirs, their_ids = rows_of(side)
        if isinstance(rows := match(ids, their_ids), Mismatch):
            mismatches[side] = rows
        else:
            columns |= {name: column.take(rows) for name, column in theirs.items()}
    return mismatches or pa.table(columns)


def _whole(joined: pa.Table | dict[int, Mismatch]) -> pa.Table:
    if isinstance(joined, dict):  # it matched when it was first read
        raise changed()
    return joined


@dataclass(frozen=True)
class _Proof:
    """What the driver learns of hashed rows. These add up."""

    rows: int = 0
    checksum: int = 0
    digests: dict[int, bytes] = field(default_factory=dict)  # by bucket
    repeats: Fault = field(default_factory=Fault)

    def __add__(self, other: _Proof) -> _Proof:
        rows, checksum = self.rows + other.rows, self.checksum + other.checksum
        return _Proof(rows, checksum, self.digests | other.digests, self.repeats + other.repeats)


@dataclass(frozen=True)
class _Hashed:
    """One part of the sample."""

    number: int
    columns: Columns
    ids: pa.Array | None
    counts: Indices | None  # of each row, if any occurs more than once
    proof: _Proof

    def tables(self, digests: Mapping[int, bytes], most: int, *, named: bool) -> Iterator[MemoryTable]:
        """The rows that count, at most so many at a time. A part made anew must be the one in the digest."""
        if not self.proof.digests.items() <= digests.items():
            raise changed()
        columns = dict(self.columns)
        if named and self.ids is not None:
            # A table that is made again must be cut in the same places, however its rows arrived.
            order = np.argsort(row_keys({ID: self.ids}), kind="stable")
            columns[ID] = self.ids.to_numpy(zero_copy_only=False)
            columns = {name: each[order] for name, each in columns.items()}
        counts = np.ones(len(MemoryTable(columns)), np.int64) if self.counts is None else self.counts
        ends = np.cumsum(counts * (columns[WEIGHT] > 0) if WEIGHT in columns else counts)
        total = int(ends[-1])
        # Parts differ a little in size by chance, and a small remainder is not worth a table of its own.
        for at, span in enumerate(
            pairwise(np.linspace(0, total, max(round(total / most), 1) + 1, dtype=int))
        ):
            whole = self.counts is None and total == len(ends)
            rows = slice(*span) if whole else ends.searchsorted(np.arange(*span), "right")
            if span[0] < span[1]:
                yield MemoryTable(
                    {name: each[rows] for name, each in columns.items()}, origin=(self.number, at)
                )


@dataclass(frozen=True)
class _Hashing:
    plan: Plan
    styles: Mapping[int, Style]
    groups: Mapping[str, Groups]
    bits: int
    count: int
    keeps_ids: bool

    def checked(self, table: pa.Table) -> tuple[pa.Table, int]:
        """The digest's columns, and their checksum."""
        raw = raw_of(table, self.styles)
        columns = Batch(self.plan, raw, numbered=False).columns(self.groups)
        if any(pc.min(columns[key]).as_py() < 0 for key in self.groups):  # a label that the checks never saw
            raise changed()
        return pa.table(columns), _checksum(raw, self.plan)

    def whole(self, pieces: list[tuple[pa.Table, int]]) -> _Hashed:
        table, checksum = pa.concat_tables(piece for piece, _ in pieces), sum(each for _, each in pieces)
        ones, columns = np.broadcast_to(np.int64(1), len(table)), {}
        pieces.clear()
        for name in table.column_names:  # in turn, so that only one is ever held twice
            columns[name], table = contiguous(table[name]), table.drop_columns(name)
            release_memory()
        return self._hashed(0, columns, ones, checksum)

    def pieces(self, table: pa.Table) -> Iterator[tuple[int, tuple[pa.Table, int]]]:
        table, checksum = self.checked(table)
        identity = [ID] if ID in table.column_names else table.column_names
        for at, (number, piece) in enumerate(_scattered(_columns(table), identity, self.bits, self.count)):
            yield number, (piece, 0 if at else checksum)

    def part(self, number: int, pieces: list[tuple[pa.Table, int]]) -> _Hashed:
        columns, counts = _in_key_order([piece for piece, _ in pieces])
        return self._hashed(number, columns, counts, sum(each for _, each in pieces))

    def _hashed(self, number: int, columns: dict[str, pa.Array], counts: Indices, checksum: int) -> _Hashed:
        buckets = hash_buckets(columns, self.bits, counts)
        proof = _Proof(
            int(counts.sum()),
            checksum,
            {at: bucket.digest for at, bucket in buckets.items()},
            Ids(columns[ID], counts).repeats(buckets) if ID in columns else Fault(),
        )
        table = self.plan.table_columns(columns, self.groups)
        ids = columns.get(ID) if self.keeps_ids else None
        return _Hashed(number, table, ids, counts if proof.rows > len(counts) else None, proof)
