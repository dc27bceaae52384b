"""The second pass: how much each independent unit (a row, or a cluster) moves each figure.

A unit's influence is its terms times the formula's slopes. Its moments give the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from governance.metrics import terms as t
from governance.metrics.blocks import CLUSTER, Block, Floats, Table

# Products this small stay in the cache, and BLAS starts no threads of its own for them.
_UNITS_AT_ONCE = 2048


@dataclass(frozen=True)
class Moments:
    """Arrays by group; `se`, `skew` and `pull` by figure first."""

    se: Floats
    skew: Floats  # of the estimate itself, from -1 to 1
    pull: Floats  # by side first: the most that one unit pulls the figure down, and up
    units: Floats
    effective_units: Floats  # Kish's: fewer where a few units carry most of the weight
    holding: dict[t.Slot, Floats]  # the units in which each counted slot is not zero


def moments(
    table: Table,
    setting: t.Setting,
    groups: Sequence[int],
    figures: Sequence[dict[t.Slot, Floats]],
    counted: Sequence[t.Slot],
) -> Moments:
    """`figures` holds each figure's slopes, by group. `table` must be grouped."""
    used = dict.fromkeys([t.CASES.of(0), *(slot for figure in figures for slot in figure), *counted])
    slots = {slot: at for at, slot in enumerate(used)}
    slopes = np.zeros((len(groups), len(figures), len(slots)))
    for index, figure in enumerate(figures):
        for slot, slope in figure.items():
            slopes[:, index, slots[slot]] = np.where(np.isfinite(slope), slope, 0)
    slopes_of = dict(zip(groups, slopes, strict=True))
    overflows = [at for slot, at in slots.items() if slot[0] is t.OVERFLOW and len(groups) > 1]

    def kernel(block: Block) -> tuple[Floats, Floats]:
        units = _by_unit(t.Rows(block, setting), list(slots))
        edge = np.vstack((np.ones(units.shape[1]), units[overflows]))
        powers, extremes = _summarised(slopes_of[block.group], units)
        return extremes, np.concatenate(
            (
                powers,
                [units.shape[1], units[0].sum(), np.square(units[0]).sum()],
                [np.count_nonzero(units[slots[slot]] != 0) for slot in counted],
                np.einsum("in,jn->ij", edge, edge),
            ),
            axis=None,
        )

    found = table.fold(kernel, lambda one, other: (np.maximum(one[0], other[0]), one[1] + other[1]))
    extremes, sums = (np.stack([found[group][part] for group in groups], axis=-1) for part in (0, 1))
    first, second, third, sizes, holding, edge = np.split(
        sums, np.cumsum([len(figures)] * 3 + [3, len(counted)])
    )
    # Rows outside a group move its figures too, by competing for the one queue.
    outside = (edge.sum(axis=1, keepdims=True) - edge).reshape(len(overflows) + 1, -1, len(groups))
    rivalry = slopes[:, :, overflows]
    first = first + np.einsum("gfi,ig->fg", rivalry, outside[0, 1:])
    second = second + np.einsum("gfi,ijg,gfj->fg", rivalry, outside[1:, 1:], rivalry)

    units, weight, squared_weight = sizes
    mean = first / units.sum()
    spread = np.maximum(second - first * mean, 0)
    skew = (third - 3 * mean * second + 2 * first * mean**2) / spread**1.5
    return Moments(
        np.sqrt(spread * units / np.maximum(units - 1, 1)),
        np.clip(np.nan_to_num(skew), -1, 1),
        np.maximum(extremes + np.array([mean, -mean]), 0),
        units,
        weight**2 / squared_weight,
        dict(zip(counted, holding, strict=True)),
    )


def _by_unit(rows: t.Rows, slots: list[t.Slot]) -> Floats:
    values = np.array([rows.weighted(rows.slot(slot)) for slot in slots])
    if CLUSTER not in rows.block:
        return values
    clusters = rows.block[CLUSTER]
    starts = np.flatnonzero(np.concatenate(([True], clusters[1:] != clusters[:-1])))
    return np.add.reduceat(values, starts, axis=1)


def _summarised(slopes: Floats, units: Floats) -> tuple[Floats, Floats]:
    """The sums of each figure's influences, their squares and their cubes; and their reach down and up."""
    sums, extremes = np.zeros((3, len(slopes))), np.full((2, len(slopes)), -np.inf)
    sums[0] = slopes @ units.sum(axis=1)
    for start in range(0, units.shape[1], _UNITS_AT_ONCE):
        influence = slopes @ units[:, start : start + _UNITS_AT_ONCE]
        sums[1] += np.vecdot(influence, influence)
        sums[2] += np.vecdot(np.square(influence), influence)
        extremes = np.maximum(extremes, (-influence.min(axis=1), influence.max(axis=1)))
    return sums, extremes
