"""Matching the names in a spec or contract to those in a file."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b"))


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
