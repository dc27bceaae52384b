"""Numbers, lists and names, as a person reads and types them."""

import difflib
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b"))


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with thousands marks."""
    if abs(value) < 1e-12:  # rounding in the sums
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    magnitude = int(f"{value:.{digits - 1}e}".partition("e")[2])  # after rounding: 9.998 is 10.0
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def exact(value: float) -> str:
    """A figure that the user typed, with no digit added or lost."""
    return f"{value:,.12g}"


def percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def money(value: float, unit: str | None) -> str:
    return f"{number(value)} {unit or ''}".rstrip()


def roughly(count: float) -> str:
    """Rounded up to two digits."""
    step = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return f"{math.ceil(count / step) * step:,}"


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def listed(words: Iterable[str], joiner: str = "or") -> str:
    """'a, b or c'."""
    *others, last = list(words) or ["nothing"]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name."""
    names = list(known)
    if near := nearest(name, names):
        return f"Did you mean '{near}'?"
    shown = names if len(names) <= 20 else [*names[:20], f"one of {len(names) - 20:,} more"]
    return f"Choose from {listed(shown)}."


def tidy(text: str) -> str:
    """The text without what cannot be seen: spacing, and how its accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def loose(name: str) -> str:
    return fold(name.replace("_", " "))


class Names:
    """Ignores case and spacing and, where that finds nothing, takes a space for an underscore."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = tuple(names)
        self._by_loose_name = defaultdict(list)
        for at, name in enumerate(self.all):
            if name:
                self._by_loose_name[loose(name)].append(at)

    def find(self, name: str) -> list[int]:
        """Every position that the name could mean."""
        near = self._by_loose_name.get(loose(name), [])
        return [at for at in near if fold(self.all[at]) == fold(name)] or near
