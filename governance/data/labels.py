"""Labels of groups and classes: which spellings are one label, and the order of labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from governance.data import MAX_GROUPS, MISSING_GROUP
from governance.data.text import MISSING_MARKS, NO_NAME, as_text
from governance.wording import fold, tidy

MAX_SPELLINGS = 20 * MAX_GROUPS
MAX_QUEUES = 200_000
_BETWEEN = "\0"  # the parts of a queue's label; `tidy` leaves none in a part
_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.00?")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?", re.IGNORECASE)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:.*)?")
_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d"]
_DAYS += ["%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d%b%Y"]
# These order labels, and leave their text alone. Digest 1 hashes that order, so both lists are frozen.
_OTHER_DATES = ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"]
_OTHER_DATES += ["%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%b", "%B"]
# Forms that order labels only for display.
_MORE_DATES = [
    "%b%y",
    "%b%Y",
    "%d%b%y",
    "%b %y",
    "%b-%Y",
    "%B-%Y",
    "%B-%y",
    "%B %y",
    "%B%Y",
    "%m-%Y",
    "%m.%Y",
]
_MORE_DATES += ["%m/%y", "%Y-%b", "%Y %b", "%Y%b", "%Y %B", "%d %b %y", "%d-%m-%y"]
_SHORT_QUARTER = re.compile(r"(?:([qh][1-4])|([1-4][qh]))[ /'-]?(?:fy)?([0-9]{4}|[0-9]{2})")
_TIME_OF_DAY = re.compile(r"[ :][0-9]{1,2}:[0-9]{2}.*")
_QUARTER = re.compile(r"([qh][1-4])[ /-]?([0-9]{4})")
_CLASSES = dict.fromkeys(["true", "yes", "y"], "1") | dict.fromkeys(["false", "no", "n"], "0")
_NO_CLASS = {"", "-", "?", "unknown", *map(str.casefold, MISSING_MARKS)}


@dataclass(frozen=True)
class Spellings:
    """A column as its distinct texts, and each row's place among them."""

    texts: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, cells: pa.Array, most: int = MAX_SPELLINGS) -> Spellings:
        """More than `most` texts are refused later, and need not be told apart."""
        if not pa.types.is_dictionary(cells.type):
            plain = pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType)
            cells = (as_text(cells) if plain else cells).dictionary_encode()
        codes, distinct = cells.indices.cast(pa.int32()), cells.dictionary
        codes = (codes.fill_null(len(distinct)) if codes.null_count else codes).to_numpy()
        if len(distinct) > most:  # a categorical may list values that no row has
            is_used = np.bincount(codes) > 0
            used = np.flatnonzero(is_used)[: most + 1]
            codes = np.minimum(np.cumsum(is_used, dtype=np.int32) - 1, most)[codes]
            distinct = distinct.take(used[used < len(distinct)])
        return cls([*as_text(distinct).to_pylist(), ""], codes)

    @classmethod
    def combined(cls, columns: Sequence[Spellings]) -> Spellings:
        """Each row's combination of the columns' texts."""
        first, *others = (cls([tidy(text) for text in each.texts], each.codes) for each in columns)
        for other in others:
            pairs = pa.array(
                first.codes.astype(np.int64) * len(other.texts) + other.codes
            ).dictionary_encode()
            parts = (
                divmod(pair, len(other.texts)) for pair in pairs.dictionary[: MAX_QUEUES + 1].to_pylist()
            )
            texts = [first.texts[left] + _BETWEEN + other.texts[right] for left, right in parts]
            first = cls(texts, np.minimum(pairs.indices.to_numpy(), MAX_QUEUES))
        return first

    def each(self, by_text: Sequence[Any], dtype: DTypeLike) -> NDArray[Any]:
        """For each row, the value of its text."""
        return np.asarray(np.array(by_text, dtype)[self.codes])

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts, np.bincount(self.codes).tolist(), strict=False):
            counts[text] += count
        return +counts


@dataclass(frozen=True)
class Groups:
    labels: tuple[str, ...]  # in the digest's order
    codes: dict[str, int]  # by spelling: its label's place in that order
    merged: int  # how many groups had more than one spelling

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The labels in the order that readers and the engine get."""
        labels = [label for label in self.labels if label != MISSING_GROUP]
        if not _by_date(labels, (*_DAYS, *_OTHER_DATES)):
            labels = _by_date(labels, _MORE_DATES) or _by_quarter(labels) or _by_day(labels) or labels
        return (*labels, *self.labels[len(labels) :])

    @property
    def display(self) -> list[int]:
        """The place in `shown` of each label."""
        places = {label: at for at, label in enumerate(self.shown)}
        return [places[label] for label in self.labels]


def group(counts: Counter[str]) -> Groups:
    """Each group is named by its commonest spelling."""
    labels = {text: _label(text) for text in counts}
    days = iso_days(set(labels.values()) - {MISSING_GROUP})
    members: dict[str, list[str]] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        labels[text] = days.get(labels[text], labels[text])
        members.setdefault(labels[text].casefold(), []).append(text)
    named = {labels[texts[0]]: texts for texts in members.values()}
    present = named.keys() - {MISSING_GROUP}
    order = _by_date(present, (*_DAYS, *_OTHER_DATES)) or sorted(present, key=_natural)
    order += [MISSING_GROUP] * (MISSING_GROUP in named)
    codes = {text: code for code, label in enumerate(order) for text in named[label]}
    return Groups(tuple(order), codes, sum(len(texts) > 1 for texts in named.values()))


def queues(counts: Counter[str]) -> Groups:
    """The groups of `Spellings.combined`. Each column's spellings merge as a segment's do."""
    parts = {text: text.split(_BETWEEN) for text in counts}
    columns: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        for at, part in enumerate(parts[text]):
            columns[at][part] += count
    groups = [group(each) for each in columns.values()]
    places = {text: tuple(groups[at].codes[part] for at, part in enumerate(parts[text])) for text in counts}
    codes = {place: code for code, place in enumerate(sorted(set(places.values())))}
    labels = (_BETWEEN.join(groups[at].labels[code] for at, code in enumerate(place)) for place in codes)
    return Groups(tuple(labels), {text: codes[place] for text, place in places.items()}, 0)


def as_labelled(text: str, labels: Collection[str]) -> str:
    """The label of the group that a spec names, which it may spell as the data does."""
    if text in labels:
        return text
    own = _label(text)
    meant = {own.casefold(), *iso_days([own]).values()}
    found = [label for label in labels if label.casefold() in meant]
    return found[0] if len(found) == 1 else text


def is_blank(text: str) -> bool:
    """Whether it can name no queue. NA can: it may be a region."""
    return (text := tidy(text)) in ("", MISSING_GROUP) or text in NO_NAME


def is_numeral(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def class_of(text: str, positive: str) -> str | None:
    """One name for all the spellings of an event target's value, or None if it says nothing."""
    folded = fold(text)
    if _NUMBER.fullmatch(number := folded.replace(",", ".")):
        return str(float(number) + 0).removesuffix(".0")
    return None if folded in _NO_CLASS and folded != fold(positive) else _CLASSES.get(folded, folded)


def iso_days(texts: Collection[str]) -> dict[str, str]:
    """Dates in ISO form, if the texts are all dates and can be read in only one way."""
    readings = [days for form in _DAYS if (days := _dates(texts, form))]
    if not readings or any(other != readings[0] for other in readings):
        return {}
    return {text: day.date().isoformat() for text, day in readings[0].items()}


def _label(text: str) -> str:
    text = tidy(text)
    if text.casefold() in ("true", "false", "", MISSING_GROUP):
        return text.casefold() or MISSING_GROUP
    if whole := _WHOLE_WITH_POINT.fullmatch(text):
        return whole[1]
    if _ISO_DATE.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            return str(moment).removesuffix(" 00:00:00")
    return text


def _dates(texts: Collection[str], form: str) -> dict[str, datetime]:
    # strptime is slow to set up, and most labels are plainly no dates.
    if not all(len(text) <= 20 and (text[-1:].isdigit() or form[-2:] in ("%b", "%B")) for text in texts):
        return {}
    if not all(mark in text for mark in set(form) & set("/.-, ") for text in texts):
        return {}
    try:
        return {text: datetime.strptime(text, form) for text in texts}
    except ValueError:
        return {}


def _by_date(labels: Collection[str], forms: Sequence[str]) -> list[str]:
    """In time order under the first form that fits them all; empty if none does."""
    dates = next(filter(None, (_dates(labels, form) for form in forms)), {})
    return sorted(dates, key=lambda label: (dates[label], label))


def _by_day(labels: Sequence[str]) -> list[str]:
    """Of dates with a time of day. Those of one day keep their order."""
    days = {label: _TIME_OF_DAY.sub("", label) for label in labels}
    places = {day: at for at, day in enumerate(_by_date(set(days.values()), (*_DAYS, *_OTHER_DATES)))}
    return sorted(labels, key=lambda label: places[days[label]]) if places else []


def _by_quarter(labels: Collection[str]) -> list[str]:
    found = {label: parts for label in labels if (parts := _SHORT_QUARTER.fullmatch(label.casefold()))}
    if len(found) < len(labels):
        return []
    return sorted(found, key=lambda label: (found[label][3], found[label][1] or found[label][2]))


def _natural(label: str) -> tuple[object, ...]:
    """Numbers by value, then text with its runs of digits by value: 'band 2' comes before 'band 10'."""
    if _NUMBER.fullmatch(label):
        return 0, float(label), label
    runs = re.split(r"([0-9]{1,30})", _QUARTER.sub(r"\2\1", label.casefold()))
    return 1, [int(run) if at % 2 else run for at, run in enumerate(runs)], label
