"""The second pass: how much each person (a cluster, or else a row) moves each figure.

A figure is a function f of totals T_s. Person c's influence on it is u_c = sum_s (df/dT_s) t_sc, where t_sc
is their own part of T_s (the delta method, or infinitesimal jackknife). Over n people, with d = u - mean(u),

    se^2 = n / (n - 1) sum d^2        skew = sum d^3 / (sum d^2)^1.5

In a group, t_sc counts only the person's rows in it, but OVERFLOW counts all their rows: everyone competes
for the same slots. So people outside a group have an influence on its queue metrics too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from governance.metrics import terms as t
from governance.metrics.totals import Grouped, Slopes
from governance.table.blocks import CLUSTER, MEMBER, Block, Floats, Table

# BLAS starts threads of its own for a product with more multiplications than this, and they fight ours.
_SMALL_PRODUCT = 250_000
_CACHED_UNITS = 21_000
SKETCH_SIZE = 128  # stored with monitoring results, so it cannot change


@dataclass(frozen=True)
class Moments:
    """Arrays by figure and group, unless noted."""

    se: Floats
    skew: Floats  # of the estimate itself, from -1 to 1
    largest: Floats  # by side first: the most that one person moves the figure down, and up
    people: Floats  # by group
    people_with: dict[t.Slot, Floats]  # by group: those in whom the slot is not zero
    effective: dict[t.Slot, Floats]  # by group: the same by Kish's measure, (sum t)^2 / sum t^2
    covariance: dict[int, Floats]  # by reference group: of each figure there with the same in each group
    sketches: Floats  # with a last axis of SKETCH_SIZE; empty unless the batch is monitored


class _Units:
    """A block as units: each is one person's rows in one group. A group's units lie side by side."""

    def __init__(self, block: Block, setting: t.Setting, by: str | None, groups: int) -> None:
        grouped = Grouped(block, by)
        self.codes, self.starts, self.groups = grouped.codes, grouped.starts, groups
        self.count = self.people = len(block)
        self._rows = t.Rows(grouped, setting)
        self._unit_of_row: NDArray[np.intp] | None = None
        self.person: NDArray[np.intp] | None = None  # of each unit, where a person may have several
        if CLUSTER in block:
            person = grouped.arranged(_opens(block[CLUSTER]).cumsum() - 1)
            opens = _opens(person)
            opens[self.starts] = True
            self._unit_of_row = opens.cumsum() - 1
            self.starts, self.count = self._unit_of_row[self.starts], int(self._unit_of_row[-1]) + 1
            self.people = int(person.max()) + 1
            self.person = person[opens] if self.count > self.people else None
        self._own: dict[t.Slot, Floats] = {}
        self._whole: dict[t.Slot, Floats] = {}

    def own(self, slot: t.Slot) -> Floats:
        """The slot's weighted total in each unit."""
        if slot not in self._own:
            values = self._rows.weighted(self._rows.slot(slot))
            self._own[slot] = values if self._unit_of_row is None else _binned(self._unit_of_row, values)
        return self._own[slot]

    def whole(self, slot: t.Slot) -> Floats:
        """Its total in each person."""
        if slot not in self._whole:
            self._whole[slot] = self.by_person(self.own(slot))
        return self._whole[slot]

    def felt(self, slot: t.Slot) -> Floats:
        """What the unit's group feels of the person."""
        return self.by_unit(self.whole(slot)) if slot.term is t.OVERFLOW else self.own(slot)

    def by_person(self, by_unit: NDArray[Any]) -> Floats:
        return by_unit if self.person is None else _binned(self.person, by_unit)

    def by_unit(self, by_person: Floats) -> Floats:
        return by_person if self.person is None else by_person[self.person]

    def by_group(self, by_unit: NDArray[Any]) -> Floats:
        totals = np.zeros(self.groups)
        totals[self.codes] = np.add.reduceat(by_unit, self.starts, dtype=np.float64)
        return totals

    def first_of(self, column: str) -> NDArray[Any]:
        """The column's value in each unit's first row."""
        values = self._rows.block[column]
        return values if self._unit_of_row is None else values[_opens(self._unit_of_row)]

    @property
    def sizes(self) -> NDArray[np.intp]:
        sizes: NDArray[np.intp] = np.diff(self.starts, append=self.count)
        return sizes


def _opens(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.append(True, values[1:] != values[:-1])


def _binned(bins: NDArray[np.intp], values: Floats) -> Floats:
    return np.bincount(bins, values).astype(np.float64, copy=False)


class _Family(NamedTuple):
    """Figures that share most of their terms, so that their slopes make a small, dense matrix."""

    slots: list[t.Slot]
    slopes: Floats  # by group, figure and slot

    @staticmethod
    def of(figures: Sequence[Slopes], groups: int, slots: list[t.Slot] | None = None) -> _Family:
        if slots is None:
            slots = list(dict.fromkeys(slot for figure in figures for slot in figure))
        slopes = np.zeros((groups, len(figures), len(slots)))
        for index, figure in enumerate(figures):
            for at, slot in enumerate(slots):
                slopes[:, index, at] = figure.get(slot, 0)
        return _Family(slots, slopes)


class _Summary(NamedTuple):
    """Of some blocks. All but the first are sums."""

    reach: Floats  # by side, figure and group: of -u and of u, the largest
    powers: Floats  # by kind, figure and group: u^2, u^3, and u^2 over those with an event
    counts: Floats  # by slot and group: t^2 for each that is counted, and then t != 0
    people: Floats  # in each group, and last in all
    overflow: Floats  # by two slots, then in each group and last in all: their product
    products: Floats  # by reference, figure and group: u there times u in the reference
    sketches: Floats  # of each figure's u, and last of the people


def moments(
    table: Table,
    setting: t.Setting,
    by: str | None,
    totals: dict[t.Slot, Floats],
    related: Sequence[Sequence[Slopes]],
    counted: Sequence[t.Slot],
    present: Sequence[t.Slot] = (),
    references: Sequence[int] = (),
    compared: Sequence[int] = (),
) -> Moments:
    """`related` holds the figures in families; the result has them in one run.

    `counted` get an effective count and must be among `totals`; `present` get an exact one.
    `compared` are the places in that run of the figures whose covariance with `references` is wanted.
    """
    groups = len(totals[t.ROW_COUNT.of(0)])
    families = [_Family.of(family, groups) for family in related]
    figures = [figure for family in related for figure in family]
    overflows = list({slot: None for figure in figures for slot in figure if slot.term is t.OVERFLOW})
    overflows = overflows if groups > 1 else []

    def kernel(block: Block) -> _Summary:
        units = _Units(block, setting, by, groups)
        summed = np.concatenate(
            [np.zeros((5, 0, groups)), *(_summed(each, units) for each in families)], axis=1
        )
        people = np.zeros(groups + 1)
        people[units.codes], people[-1] = units.sizes, units.people
        sizes = {id(own): own for own in map(units.own, counted)}  # several slots may be one array
        squares = {key: units.by_group(own * own) for key, own in sizes.items()}
        counts = [squares[id(units.own(slot))] for slot in counted]
        counts += [units.by_group(units.own(slot) != 0) for slot in present]
        overflow = [
            (*units.by_group(units.felt(one) * units.felt(other)), _dot(units.whole(one), units.whole(other)))
            for one in overflows
            for other in overflows
        ]
        products = [_products(figures[at], units, reference) for reference in references for at in compared]
        return _Summary(
            summed[:2],
            summed[2:],
            np.array(counts),
            people,
            np.reshape(overflow, (len(overflows), len(overflows), groups + 1)),
            np.reshape(products, (len(references), len(compared), groups)),
            _sketches(families, units) if MEMBER in block else np.zeros((0, groups, SKETCH_SIZE)),
        )

    def merge(one: _Summary, other: _Summary) -> _Summary:
        return _Summary(np.maximum(one.reach, other.reach), *map(np.add, one[1:], other[1:], strict=True))

    found = table.clustered().fold(kernel, merge)
    people, everyone = found.people[:-1], found.people[-1]
    second, third, of_events = found.powers
    rivalry = _Family.of(figures, groups, overflows).slopes
    outside = found.overflow[..., -1:] - found.overflow[..., :-1]
    second = second + np.einsum("gfi,ijg,gfj->fg", rivalry, outside, rivalry)
    first = np.zeros_like(second)  # OVERFLOW sums to zero
    for total, figure in zip(first, figures, strict=True):
        total += sum(figure[slot] * totals[slot] * slot.term.degree for slot in figure if slot in totals)

    mean = first / everyone
    spread = np.maximum(second - first * mean, 0)
    skew = (third - 3 * mean * second + 2 * first * mean**2) / spread**1.5
    effective = {slot: np.nan_to_num(totals[slot] ** 2 / found.counts[at]) for at, slot in enumerate(counted)}
    variance = spread * _bessel(people)
    for at, figure in enumerate(figures):
        if any(
            slot.term is t.EVENT_ORDER for slot in figure
        ):  # as DeLong's, in which each class has its n - 1
            events, others = (_bessel(effective[term.of(0)]) for term in (t.EVENTS, t.NON_EVENTS))
            variance[at] = of_events[at] * events + np.maximum(spread[at] - of_events[at], 0) * others
    covariance = {reference: np.zeros_like(first) for reference in references}
    for reference, products in zip(references, found.products, strict=True):
        covariance[reference][list(compared)] = products - (mean * first[:, [reference]])[list(compared)]
    return Moments(
        np.sqrt(variance),
        np.clip(np.nan_to_num(skew), -1, 1),
        np.maximum(found.reach + np.array([mean, -mean]), 0),
        people,
        dict(zip(present, found.counts[len(counted) :], strict=True)),
        effective,
        covariance,
        found.sketches[:-1] - mean[..., None] * found.sketches[-1] if len(found.sketches) else found.sketches,
    )


def _sketches(families: Sequence[_Family], units: _Units) -> Floats:
    """Count sketches: each member's influence is added to one entry with one sign, both set by their key.

    A member meets only themselves, on average, in the dot product of two batches' sketches. So that estimates
    the covariance of a figure in the two, with no list of members.
    """
    keys = units.first_of(MEMBER)
    signs = np.where(keys & SKETCH_SIZE, 1.0, -1.0)
    entries = units.codes.repeat(units.sizes) * SKETCH_SIZE + keys % SKETCH_SIZE

    def sketch(by_unit: Floats, *, felt_by_all: bool) -> Floats:
        sums = np.bincount(entries, signs * by_unit, units.groups * SKETCH_SIZE).reshape(-1, SKETCH_SIZE)
        return np.broadcast_to(sums.sum(axis=0), sums.shape) if felt_by_all else sums.astype(np.float64)

    of_slot = cache(lambda slot: sketch(units.own(slot), felt_by_all=slot.term is t.OVERFLOW))
    figures = [
        (each.slopes @ np.stack(list(map(of_slot, each.slots)), axis=1)).swapaxes(0, 1) for each in families
    ]
    people = sketch(1 / units.by_unit(units.by_person(np.ones(units.count))), felt_by_all=True)
    return np.concatenate([*figures, people[None]])


def _bessel(count: Floats) -> Floats:
    return count / np.maximum(count - 1, 1)


def _dot(one: Floats, other: Floats) -> float:
    return float(np.einsum("i,i", one, other))


def _summed(family: _Family, units: _Units) -> Floats:
    """By kind, figure and group: `_Summary.reach`, and then `_Summary.powers`."""
    terms = [units.felt(slot) for slot in family.slots]
    has_event = None
    if any(slot.term is t.EVENT_ORDER for slot in family.slots):
        has_event = (units.own(t.EVENTS.of(0)) > 0).astype(np.float64)
    found = np.zeros((5, family.slopes.shape[1], units.groups))
    for start in range(0, units.count, _CACHED_UNITS):
        piece = slice(start, start + _CACHED_UNITS)
        stacked = np.stack([each[piece] for each in terms])
        here = slice(units.starts.searchsorted(start, "right") - 1, units.starts.searchsorted(piece.stop))
        codes, starts = units.codes[here], np.maximum(units.starts[here] - start, 0)
        influence = np.empty((found.shape[1], stacked.shape[1]))
        ends = [*starts.tolist(), stacked.shape[1]]
        for code, first, end in zip(codes.tolist(), ends, ends[1:], strict=False):
            _multiply(family.slopes[code], stacked[:, first:end], influence[:, first:end])
        # NumPy holds the GIL through a reduceat of a matrix, and not through one of a vector.
        runs = np.add.outer(np.arange(0, influence.size, stacked.shape[1]), starts)
        reach = [-_by_run(np.minimum, influence, runs), _by_run(np.maximum, influence, runs)]
        found[:2, :, codes] = np.maximum(found[:2, :, codes], reach)
        squares = np.square(influence)
        powers = [
            _by_run(np.add, each, runs) for each in (squares, np.multiply(influence, squares, out=influence))
        ]
        if has_event is not None:
            powers.append(_by_run(np.add, np.multiply(squares, has_event[piece], out=squares), runs))
        found[2 : 2 + len(powers), :, codes] += powers
    return found


def _by_run(reduction: np.ufunc, values: Floats, starts: NDArray[np.intp]) -> Floats:
    reduced: Floats = reduction.reduceat(values.ravel(), starts.ravel())
    return reduced.reshape(starts.shape)


def _multiply(slopes: Floats, terms: Floats, out: Floats) -> None:
    """out = slopes @ terms, as one batch of small products and then the columns that are left."""
    width = max(_SMALL_PRODUCT // slopes.size, 1)
    if whole := terms.shape[1] // width * width:
        given, wanted = (
            each[:, :whole].reshape(len(each), -1, width).swapaxes(0, 1) for each in (terms, out)
        )
        np.matmul(slopes, given, out=wanted)
    np.matmul(slopes, terms[:, whole:], out=out[:, whole:])


def _products(slopes: Slopes, units: _Units, reference: int) -> Floats:
    """By group: the sum, over people, of their influence on the figure there and in the reference group."""
    shared = {slot: slope for slot, slope in slopes.items() if slot.term is t.OVERFLOW}
    own = {slot: slope for slot, slope in slopes.items() if slot not in shared}
    products = np.zeros(units.groups)
    if units.person is None and not shared:
        return products
    inside = (units.codes == reference).repeat(units.sizes)
    influence = units.by_person(
        inside * sum(slope[reference] * units.own(slot) for slot, slope in own.items())
    )
    for slot, slope in shared.items():
        influence += slope[reference] * units.whole(slot)
    met = units.by_unit(influence)
    for slot, slope in own.items():
        products += slope * units.by_group(units.own(slot) * met)
    for slot, slope in shared.items():
        products += slope * _dot(units.whole(slot), influence)
    return products
