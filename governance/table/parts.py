"""Python values that live in a Spark cluster, each of which holds many rows.

Spark sees only their bytes, so a pass converts no rows, and needs nothing that Spark Connect lacks.
Every step is a plain function of its input, so Spark can compute again whatever an executor loses.
"""

import gc
import io
import math
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import lru_cache, reduce
from importlib import import_module
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from governance import version
from governance.errors import GovernanceError, Problem, SpecError

PART_ROWS = 500_000  # about what a task holds at a time
_FAN_IN = 16  # the most summaries that meet in one place
# Spark sizes its buffers in rows, so a value is stored as rows of an ordinary size.
_FRAGMENT_BYTES = 4096
_FRAGMENTS = "part long, origin long, fragment long, bytes binary"
_ORDER = ("part", "origin", "fragment")

_ADAPTIVE = "spark.sql.adaptive.enabled"
_planning = threading.Lock()
_spread: dict[int, list[int]] = {1: [0]}  # by number of partitions: a number that is hashed to each

_Batches = Iterator[pa.RecordBatch]
# A value with the number of its part, and that of the part it came from.
Entries = Iterator[tuple[int, int, Any]]


def parts_for(rows: int) -> int:
    return max(math.ceil(rows / PART_ROWS), 1)


@dataclass(frozen=True)
class Parts[Value]:
    """`frame`, and the steps that make values of it. Nothing runs until a result is asked for."""

    frame: DataFrame
    steps: tuple[bytes, ...]  # pickled at once, as a closure's variables may change later
    tasks: int | None = None  # in a pass over them, if that is known
    needs: tuple[object, ...] = ()  # keeps alive the stored parts that these are made from

    @staticmethod
    def of_rows(frame: DataFrame) -> Parts[pa.Table]:
        rows = PART_ROWS // 2
        return Parts(frame, (_dumps(lambda batches: _tables(batches, rows)),))

    def then(self, step: Callable[[Entries], Entries]) -> Parts[Any]:
        return replace(self, steps=(*self.steps, _dumps(step)))

    def map[Other](self, work: Callable[[Value], Other]) -> Parts[Other]:
        return self.numbered(lambda _, value: work(value))

    def numbered[Other](self, work: Callable[[int, Value], Other]) -> Parts[Other]:
        """As `map`, with each part's number."""
        return self.then(lambda entries: ((part, 0, work(part, value)) for part, _, value in entries))

    def divided[Other](self, pieces: Callable[[Value], Iterable[Other]]) -> Parts[Other]:
        """Each piece becomes a part, in order."""

        def step(entries: Entries) -> Entries:
            for part, _, value in entries:
                yield from ((part << 24 | at, 0, piece) for at, piece in enumerate(pieces(value)))

        return self.then(step)

    def shuffled[Pieces: Iterable[tuple[int, Any]], Other](
        self: Parts[Pieces],
        count: int,
        join: Callable[[int, list[Any]], Other],
        others: Sequence[Parts[Pieces]] = (),
    ) -> Parts[Other]:
        """Each value here lists pieces, at most one for each new part, and `join` makes that part of them.

        It gets the part's number and its pieces, in the order of the parts that they came from.
        """

        def sent(entries: Entries) -> Entries:
            return ((to, part, piece) for part, _, pieces in entries for to, piece in pieces)

        def received(entries: Entries) -> Entries:
            for part, pieces in groupby(entries, itemgetter(0)):
                yield part, 0, join(part, [piece for *_, piece in pieces])

        sides = (self, *others)
        frames = (side.then(sent)._written().withColumn("side", sql.lit(at)) for at, side in enumerate(sides))
        frame = reduce(lambda one, other: one.union(other), frames)
        tasks = min(count, 6 + count // 4)  # starting one costs as much as a pass over a part
        frame = frame.repartition(tasks, _partition_of(frame.sparkSession, count, tasks))
        frame = frame.sortWithinPartitions("part", "side", "origin", "fragment").drop("side")
        return Parts(frame, (_dumps(_read),), tasks, sides).then(received)

    def gathered[Other](self, join: Callable[[list[Value]], Other]) -> Parts[Other]:
        """One part, which `join` makes of all the values, in any order. One task takes all the steps."""

        def step(entries: Entries) -> Entries:
            if values := [value for *_, value in entries]:
                yield 0, 0, join(values)

        return replace(self, frame=self.frame.coalesce(1), tasks=1).then(step)

    def stored(self) -> Parts[Value]:
        """Kept on the executors' disks from the first pass on, for as long as anything refers to them."""
        frame, lease = self._written(), _Lease()
        with _planned_once(frame.sparkSession) if self._has_stored_source else nullcontext():
            frame.persist(StorageLevel.DISK_ONLY)
        weakref.finalize(lease, _drop, frame).atexit = False
        return Parts(frame, (_dumps(_read),), self.tasks, (self, lease))

    def reduce(self, merge: Callable[[Value, Value], Value]) -> Value | None:
        """One pass. None if there are no parts."""

        def merged(entries: Entries) -> Entries:
            for part, _, first in islice(entries, 1):
                yield part, 0, reduce(merge, (value for *_, value in entries), first)

        summaries = self.then(merged)
        if (self.tasks or 0) > _FAN_IN:  # so that the driver gets few summaries, at any size
            count = math.ceil((self.tasks or 0) / _FAN_IN)
            sent = summaries.then(
                lambda entries: ((at, 0, [(hash((at,)) % count, one)]) for at, _, one in entries)
            )
            return sent.shuffled(count, lambda _, found: reduce(merge, found)).reduce(merge)
        found = [value for *_, value in _read(summaries._written().toArrow().to_reader())]
        return reduce(merge, found) if found else None

    def __iter__(self) -> Iterator[Value]:
        """Brings the values to this machine, in order and one at a time."""
        stored = self.stored()
        ordered = stored.frame.repartitionByRange(self.tasks or 1, *_ORDER).sortWithinPartitions(*_ORDER)
        for _, rows in groupby(ordered.toLocalIterator(), itemgetter(0, 1)):
            yield _loaded(b"".join(row["bytes"] for row in rows))

    def as_rows(self: Parts[pa.Table], schema: StructType) -> DataFrame:
        def batches(entries: Entries) -> _Batches:
            return (batch for *_, table in entries for batch in table.to_batches(10_000))

        return self.frame.mapInArrow(_Task((*self.steps, _dumps(batches))).run, schema)

    @property
    def _has_stored_source(self) -> bool:
        return any(not isinstance(each, Parts) or each._has_stored_source for each in self.needs)

    def _written(self) -> DataFrame:
        return self.frame.mapInArrow(_Task(self.steps).write, _FRAGMENTS)


class _Task:
    def __init__(self, steps: Sequence[bytes]) -> None:
        self.steps, self.version = steps, version.VERSION
        self.token = uuid4()  # or Spark would answer from what it stored of an earlier state of the table

    def run(self, batches: _Batches) -> Any:
        if self.version != version.VERSION:
            message = f"The executors have model-governance {version.VERSION}. Install {self.version} there."
            raise SpecError(Problem("no-spark", message))
        _freeze_imports(len(sys.modules))
        return reduce(lambda entries, step: pickle.loads(step)(entries), self.steps, batches)

    def write(self, batches: _Batches) -> _Batches:
        try:
            for entry in self.run(batches):
                yield from _fragments(*entry)
        except GovernanceError as error:  # it goes on as a value, and whoever reads it raises it
            yield from _fragments(0, -1 - _partition(), error)
            for _ in batches:  # Spark expects a task to read all its input
                pass


@lru_cache(maxsize=1)
def _freeze_imports(modules: int) -> None:
    """Spark collects garbage after each task, and walking the libraries' objects takes longer than a pass."""
    gc.freeze()


@contextmanager
def _planned_once(session: SparkSession) -> Iterator[None]:
    """Spark describes an adaptive plan's source twice, so a dozen sorts in turn would fill the driver."""
    with _planning:
        before = session.conf.get(_ADAPTIVE) or "true"
        session.conf.set(_ADAPTIVE, "false")
        try:
            yield
        finally:
            session.conf.set(_ADAPTIVE, before)


def _partition_of(session: SparkSession, parts: int, tasks: int) -> Column:
    """For each part, a number that Spark's hash sends to a chosen partition, so that all get as many."""
    if tasks not in _spread:
        places = session.range(40 * tasks, numPartitions=1).selectExpr(f"pmod(hash(id), {tasks})").toArrow()
        _spread[tasks] = np.unique(places[0].to_numpy(), return_index=True)[1].tolist()
    numbers = ", ".join(f"{number}L" for number in _spread[tasks])
    return sql.expr(f"array({numbers})[int(part * {tasks} div {parts})]")


def _partition() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0


def _tables(batches: _Batches, rows: int) -> Entries:
    """The rows of a partition, in tables of about that many."""
    seen = 0

    def number(batch: pa.RecordBatch) -> int:
        nonlocal seen
        seen += len(batch)
        return (seen - 1) // rows

    for at, held in groupby(filter(len, batches), number):
        yield _partition() << 24 | at, 0, pa.Table.from_batches(list(held)).combine_chunks()


def _fragments(part: int, origin: int, value: object) -> _Batches:
    content = pa.py_buffer(_dumps(value))
    offsets = np.append(np.arange(0, len(content), _FRAGMENT_BYTES), len(content))
    for start in range(0, len(offsets) - 1, 1024):
        ends = offsets[start : start + 1025]
        count, piece = len(ends) - 1, content[ends[0] : ends[-1]]
        cuts = pa.py_buffer((ends - ends[0]).astype(np.int32))
        cells = pa.Array.from_buffers(pa.binary(), count, [None, cuts, piece])
        numbers = [np.full(count, part), np.full(count, origin), np.arange(start, start + count)]
        yield pa.record_batch([*numbers, cells], names=[*_ORDER, "bytes"])


def _read(batches: _Batches) -> Entries:
    for (part, origin, _), runs in groupby(_runs(batches), itemgetter(0)):
        yield part, origin, _loaded(b"".join(content for _, content in runs))


def _runs(batches: _Batches) -> Iterator[tuple[tuple[int, int, int], pa.Buffer]]:
    """Each batch's fragments, joined where they belong to one value, with a key of that value."""
    values = 0
    for batch in filter(len, batches):
        part, origin, fragment = (batch[name].to_numpy() for name in _ORDER)
        cells = batch["bytes"].cast(pa.large_binary())
        offsets, content = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :], cells.buffers()[2]
        for start, end in pairwise(np.union1d(np.flatnonzero(fragment == 0), [0, len(batch)]).tolist()):
            values += int(fragment[start] == 0)
            yield (int(part[start]), int(origin[start]), values), content[offsets[start] : offsets[end]]


def _loaded(content: bytes) -> Any:
    value = pickle.loads(content)
    if isinstance(value, GovernanceError):
        raise value
    return value


def _dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)  # type: ignore[no-untyped-call]
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Parts):  # a kernel may refer to its table, which stays on the driver
            return object, ()
        if declared := _declarations(len(sys.modules)).get(id(value)):
            return _declared, declared[1:]
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=1)
def _declarations(modules: int) -> dict[int, tuple[Any, ...]]:
    """The package's constants, such as metrics and terms, are compared by identity, so they go by name."""
    found: dict[int, tuple[Any, ...]] = {}
    for title, module in list(sys.modules.items()):
        for name, constant in vars(module).items() if title.startswith("governance.") else ():
            entries = enumerate(constant.values()) if isinstance(constant, dict) else [(None, constant)]
            for at, value in entries if name.isupper() else ():
                if is_dataclass(value):
                    found.setdefault(id(value), (value, title, name, at))
    return found


def _declared(module: str, name: str, at: int | None) -> Any:
    constant = getattr(import_module(module), name)
    return constant if at is None else list(constant.values())[at]


class _Lease:
    """Stored parts are dropped when this is."""


def _drop(frame: DataFrame) -> None:
    """In a thread of its own, because the garbage collector may run in the middle of a call to Spark."""

    def unpersist() -> None:
        with suppress(Exception):  # the session may have stopped, and taken the parts with it
            frame.unpersist(blocking=True)

    thread = threading.Thread(target=unpersist, daemon=True)
    thread.start()
    thread.join(timeout=2)
