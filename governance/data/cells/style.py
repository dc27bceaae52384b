"""How each number column of a file is written, decided from all its cells and never from their order."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from governance.data.cells.shapes import PERCENT
from governance.spec.currencies import ALL_CURRENCIES, CURRENCIES

_DOUBTS_PER_PROOF = 50  # beyond this, the odd cell is as likely to be a slip as a proof


@dataclass(frozen=True)
class Clues:
    """Counts of a column's cells."""

    proofs: Counter[str] = field(default_factory=Counter)  # by the decimal mark that they prove
    doubts: Counter[str] = field(default_factory=Counter)  # like 1,234 or 1.234, by the mark that they hold
    units: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Clues") -> "Clues":
        return Clues(self.proofs + other.proofs, self.doubts + other.doubts, self.units + other.units)


@dataclass(frozen=True)
class Style:
    mark: str | None = "."  # None if it is in doubt
    units: frozenset[str] = frozenset([""])  # those that a cell may carry


@dataclass(frozen=True)
class Conventions:
    """What is known of a file's numbers from outside its cells."""

    declared: str | None = None  # data.decimal
    binding: bool = True  # False for a joined file, where data.decimal only settles doubt
    comma_separated: bool = False
    unit: str | None = None  # the target's

    def styles(self, clues: Mapping[int, Clues], amounts: Collection[int]) -> dict[int, Style]:
        """By column. The columns in `amounts` are money, and share the target's currency."""
        declared = CURRENCIES.get((self.unit or "").upper(), ALL_CURRENCIES)
        money = _one_currency(sum((clues[at].units for at in clues if at in amounts), Counter()), declared)
        return {
            at: Style(
                self._mark(own, [other for position, other in clues.items() if position != at]),
                money if at in amounts else _own_units(own.units),
            )
            for at, own in clues.items()
        }

    def _mark(self, own: Clues, others: Iterable[Clues]) -> str | None:
        if self.declared and self.binding:
            return self.declared
        likeliest = max(".,", key=own.proofs.__getitem__)
        proofs, doubts = own.proofs[likeliest], own.doubts.total()
        if proofs >= doubts:
            return likeliest
        elsewhere = {mark for other in others for mark in other.proofs}
        witnessed = elsewhere | set(own.proofs)
        if len(witnessed) == 1 and (elsewhere or proofs * _DOUBTS_PER_PROOF >= doubts):
            return witnessed.pop()
        if (
            self.comma_separated
            and "," not in {*own.proofs, *own.doubts, *elsewhere}
            and set(own.units) == {""}
        ):
            return "."
        return self.declared


def _one_currency(units: Counter[str], possible: frozenset[str]) -> frozenset[str]:
    """The commonest signs that can all mean one currency."""
    accepted = {""}
    for unit in sorted(units, key=lambda unit: (-units[unit], unit)):
        if shared := possible & CURRENCIES.get(unit, frozenset()):
            possible = shared
            accepted.add(unit)
    return frozenset(accepted)


def _own_units(units: Counter[str]) -> frozenset[str]:
    # Beside 12%, a bare 0.5 could be a half or half a percent.
    return frozenset([PERCENT]) if set(units) == {PERCENT} else _one_currency(units, ALL_CURRENCIES)
