"""The grammar of a written number.

It is applied to shapes: cells with every digit turned into 9, except a leading 0. A million amounts
have a few dozen shapes, such as "$9,999.99" and "(99.09)".
"""

import re
from dataclasses import dataclass

from governance.spec.currencies import CURRENCIES

PERCENT = "%"
SPACERS = " \u00a0\u202f\u2009'\u2019"  # between thousands, under either decimal mark

_PARTS = re.compile(rf"([^09.,]*+)([09.,](?:[{SPACERS}]?[09.,])*+)([eE][-+]?[09]++)?([^09.,]*+)")
_UNIT = re.compile("|".join(map(re.escape, sorted([*CURRENCIES, PERCENT], key=len, reverse=True))))
_MINUS_SIGNS = str.maketrans("\u2212\u2013", "--")
_NEGATIVE = {"#": False, "+#": False, "-#": True, "#-": True, "(#)": True}
_BODIES = {
    ".": re.compile(rf"([09]*|9{{1,3}}([,{SPACERS}])[09]99(\2[09]99)*|99?(,[09]9)+,[09]99)(\.[09]*)?"),
    ",": re.compile(rf"([09]*|9{{1,3}}([.{SPACERS}])[09]99(\2[09]99)*)(,[09]+)?"),
}
_UNGROUPED = re.compile(r"[09]*([.,]?)[09]*")


@dataclass(frozen=True)
class Shape:
    marks: frozenset[str]  # the decimal marks under which it is a number
    negative: bool
    unit: str  # a key of CURRENCIES, PERCENT or ""
    affixes: str  # the characters around the digits
    doubtful: str  # the mark that it holds, if that could mark decimals or thousands

    @property
    def proof(self) -> str | None:
        """The decimal mark that this cell shows its column to have."""
        if len(self.marks) == 1:
            return next(iter(self.marks))
        # Nobody writes dollars or pounds in front of a decimal comma and three decimals.
        return "." if self.doubtful == "," and self.affixes.strip(" (-")[:1] in ("$", "£") else None


def read_shape(shape: str) -> Shape | None:
    if not (parts := _PARTS.fullmatch(shape)) or not parts[2].strip(".,"):
        return None
    before, body, exponent, after = parts.groups("")
    frame = "".join(f"{before}#{after}".upper().translate(_MINUS_SIGNS).split())
    units = _UNIT.findall(frame)
    frame = _UNIT.sub("", frame)
    marks = {mark for mark, pattern in _BODIES.items() if pattern.fullmatch(body)}
    if exponent:
        ungrouped = _UNGROUPED.fullmatch(body)
        marks &= set(ungrouped[1] or ".,") if ungrouped else set()
    if (
        not marks
        or frame not in _NEGATIVE
        or len(units) > 1
        or (units == [PERCENT] and (exponent or PERCENT in before))
        or (frame == "#-" and body.endswith("."))  # "100.-" is a round price, and not a negative one
    ):
        return None
    doubtful = "".join(marks & set(body)) if len(marks) == 2 else ""
    return Shape(frozenset(marks), _NEGATIVE[frame], "".join(units), before + after, doubtful)
