"""Sharing Spark's passes between jobs that know nothing of one another.

Each job runs until it needs a pass. When all are waiting, one Spark job serves all that read the same stored
parts. So there are as many passes as the longest job needs, however many metrics and charts there are.
Greenlets take turns in the caller's thread, so jobs need no locks, and keep the caller's Spark job group.
"""

import contextvars
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any, NamedTuple

from greenlet import getcurrent, greenlet

from governance.table.parts import Entries, Parts


class _Pass(NamedTuple):
    summaries: Parts[Any]
    merge: Callable[[Any, Any], Any]


class _Job(greenlet):
    """It hands its parent a list of passes, and is handed their results."""


def reduced[Summary](
    summaries: Parts[Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary | None:
    """As `Parts.reduce`, in a pass that other jobs may share."""
    found: Summary | None = _results([_Pass(summaries, merge)])[0]
    return found


def together[Summary](jobs: Iterable[Callable[[], Summary]]) -> list[Summary]:
    runners = list(map(_Job, jobs))
    for each in runners:
        each.gr_context = contextvars.copy_context()  # which holds NumPy's error state
    said = [each.switch() for each in runners]  # the passes that each waits for, and at last its result
    while waiting := [at for at, each in enumerate(runners) if not each.dead]:
        results = iter(_results([each for at in waiting for each in said[at]]))
        for at in waiting:
            said[at] = runners[at].switch([next(results) for _ in said[at]])
    return said


def _results(passes: list[_Pass]) -> list[Any]:
    if isinstance(job := getcurrent(), _Job) and job.parent:
        return list(job.parent.switch(passes))
    by_source: dict[int, list[int]] = {}
    for at, each in enumerate(passes):
        by_source.setdefault(id(each.summaries.frame), []).append(at)
    found: dict[int, Any] = {}
    for places in by_source.values():
        found |= zip(places, _shared([passes[at] for at in places]), strict=True)
    return [found[at] for at in range(len(passes))]


def _shared(passes: Sequence[_Pass]) -> list[Any]:
    """The steps that all have in common are taken once. Each pass then takes its own on every part."""
    in_step = zip(*(each.summaries.steps for each in passes), strict=False)
    common = [steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, in_step)]
    own, merges = [each.summaries.steps[len(common) :] for each in passes], [each.merge for each in passes]

    def summarised(entries: Entries) -> Entries:
        steps = [list(map(pickle.loads, each)) for each in own]
        for entry in entries:
            found = [reduce(merge, values(entry, each)) for merge, each in zip(merges, steps, strict=True)]
            yield entry[0], 0, found

    def values(entry: Any, steps: Sequence[Callable[[Entries], Entries]]) -> Iterator[Any]:
        return (value for *_, value in reduce(lambda entries, step: step(entries), steps, iter([entry])))

    def merge_each(one: list[Any], other: list[Any]) -> list[Any]:
        return [merge(*pair) for merge, *pair in zip(merges, one, other, strict=True)]

    source = replace(passes[0].summaries, steps=tuple(common))
    return source.then(summarised).reduce(merge_each) or [None] * len(passes)
