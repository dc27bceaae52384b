"""A first spec and contract for a table. What only the user can say is left blank, which never passes."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import yaml

from governance import evidence
from governance.assessment import MIN_ROWS, PREDICTED_DECILE
from governance.data.numbers import Conventions, Raw
from governance.data.sources import open_source
from governance.data.text import MISSING_MARKS, as_text, decoded, is_number, is_text
from governance.errors import DataError, Problem, SpecError
from governance.metrics.registry import METRICS
from governance.spec.requirement import TESTS
from governance.spec.validation import read_metric
from governance.uses import USES, Use
from governance.wording import Names, listed, loose, suggestion

_MOST_GROUPS = 30
_PERSON = re.compile(r"\b(id|name|member|patient|person|claimant|customer|insured|policy|mrn|ssn)s?(id)?\b")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[.-]")
_SIGNS = {">=": "at_least", "<=": "at_most"}
_REQUIREMENT = re.compile(rf"\s*(.+?)[\s:]*({'|'.join([*TESTS, *_SIGNS])})[\s:]*(\S.*)")


@dataclass(frozen=True)
class Answers:
    """What the user has said. Nothing here is ever taken from the model's results."""

    target: str | None = None
    prediction: str | None = None
    output: str | None = None
    unit: str | None = None
    positive: str | None = None
    uses: Sequence[str] = ()
    threshold: str | None = None
    capacity: str | None = None
    cap: str | None = None
    load: str | None = None
    requirements: Sequence[str] = ()
    id: str | None = None
    cluster: str | None = None
    exposure: str | None = None
    segments: Sequence[str] = ()
    name: str | None = None
    definition: str | None = None
    population: str | None = None
    sheet: str | None = None

    @property
    def has_queue(self) -> bool:
        return any(USES[use].has_queue for use in self.uses)

    @property
    def has_amounts(self) -> bool:
        return any(USES[use].has_amounts for use in self.uses)


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array  # as they were read
    values: pa.Array  # with the type that a contract would find

    @property
    def is_number(self) -> bool:
        return is_number(self.values.type) and len(self._present) > 0

    @property
    def has_missing(self) -> bool:
        marked = is_text(self.values.type) and pc.any(pc.is_in(self.values, pa.array(MISSING_MARKS))).as_py()
        return bool(marked) or len(self._present) < len(self.values)

    @cached_property
    def distinct(self) -> int:
        countable = is_number(self.values.type) or is_text(self.values.type)
        return len(self._present.unique()) if countable else 0

    @property
    def has_groups(self) -> bool:
        return 1 < self.distinct <= _MOST_GROUPS and self.distinct < len(self._present)

    def labels(self, people: Sequence[Column]) -> list[Any]:
        """Its values, unless one has too few rows, or too few values in a column that names people."""
        labels, present = self.values, pc.invert(self.values.is_null(nan_is_null=True))
        if is_text(self.cells.type):  # a contract sees a segment's $500, or its lone space, as written
            written = pc.invert(pc.is_in(self.cells, pa.array(["", *MISSING_MARKS], self.cells.type)))
            plain = pc.match_substring_regex(
                self.cells.filter(written), r"(?i)^(-?[0-9]+(\.[0-9]+)?|true|false)$"
            )
            if is_text(self.values.type) or not pc.all(plain).as_py():
                labels, present = self.cells, pc.and_(pc.or_(present, written), self.cells.is_valid())
        table = pa.table(
            [labels, *(as_text(each.cells) for each in people)], names=list(map(str, range(len(people) + 1)))
        )
        counts = (
            table.filter(present)
            .group_by("0")
            .aggregate([("0", "count"), *((name, "count_distinct") for name in table.column_names[1:])])
        )
        sizes = counts.drop_columns("0").columns
        return (
            sorted(counts["0"].to_pylist()) if all(pc.min(each).as_py() >= MIN_ROWS for each in sizes) else []
        )

    @cached_property
    def _present(self) -> pa.Array:
        return self.values.filter(pc.invert(self.values.is_null(nan_is_null=True)))


@dataclass(frozen=True)
class Profile:
    file: str
    columns: tuple[Column, ...]

    @property
    def id(self) -> str | None:
        """The first column that is named like an id and is unique."""
        named = (each for each in self.columns if loose(each.name).split()[-1] == "id")
        return next((each.name for each in named if each.distinct == len(each.values)), None)

    def column(self, name: str) -> Column:
        names = Names(each.name for each in self.columns)
        if not (found := names.find(name)):
            message = f"There is no single column '{name}'. {suggestion(name, names.all)}"
            raise DataError(Problem("missing-column", message, self.file))
        return self.columns[found[0]]


def profile_table(path: Path, wanted: Collection[str], sheet: str | None) -> Profile:
    source = open_source(path, wanted, sheet)
    header, names = source.header, Names(source.header.names)
    if problem := header.missing(wanted):  # or a row of data would be written out as names
        raise DataError(problem)
    positions = [at for at, name in enumerate(names.all) if loose(name) and names.find(name) == [at]]
    columns = dict(zip(positions, source.read(positions, ()), strict=True)) if positions else {}
    raw = Raw(columns, {}, frozenset(at for at in positions if not header.is_typed(at)))
    if not len(raw):
        raise DataError(Problem("no-rows", "The table has no rows to draft from.", header.file))
    clues = {at: raw.numerals(at).clues() for at in raw.untyped}
    raw = raw.adding({}, Conventions(comma_separated=header.comma_separated).styles(clues, ()))
    return Profile(
        str(path),
        tuple(Column(names.all[at], decoded(columns[at]), decoded(raw.inferred(at))) for at in positions),
    )


def contract_path(spec: Path) -> Path:
    return spec.with_name(f"{spec.stem}.pandera.yaml")


def refuse_existing(spec: Path) -> None:
    message = "This file exists, and init never overwrites one. Name another spec with --out."
    if taken := [path for path in (spec, contract_path(spec)) if os.path.lexists(path)]:
        raise SpecError(*(Problem("exists", message, str(path)) for path in taken))


def write_drafts(data: Path, profile: Profile, answers: Answers, spec: Path) -> None:
    """Writes both files or neither."""
    texts = {
        spec: "\n".join(_spec_lines(data, profile, answers, spec)) + "\n",
        contract_path(spec): _contract(profile, answers),
    }
    written = []
    try:
        spec.parent.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for path in written:
            path.unlink()
        raise SpecError(
            Problem("unwritable", f"Cannot write this file: {error.strerror}.", error.filename)
        ) from None


def _spec_lines(data: Path, profile: Profile, answers: Answers, spec: Path) -> Iterator[str]:
    def column(name: str | None) -> str | None:
        return name and profile.column(name).name

    numbers = _choices([each for each in profile.columns if each.is_number and each.name != profile.id])
    yield "# A draft. Fill in each key that has no value: the spec is refused until you do."
    yield "version: 1\nmodel:"
    yield _key("name", answers.name or column(answers.prediction), "what the model is called")
    yield _key("column", column(answers.prediction), f"the predictions{numbers * (not answers.prediction)}")
    yield _key("output", answers.output, "score, probability or amount; higher always means riskier")
    yield "target:"
    yield _key("column", column(answers.target), "what really happened")
    yield _key("definition", answers.definition, "the outcome, in words that a reviewer can check")
    if answers.unit or not answers.positive:
        yield _key("unit", answers.unit, "the currency; an event target has `positive: VALUE` in its place")
    if answers.positive:
        yield _key("positive", answers.positive, "the value that marks an event")
    if answers.threshold or (answers.has_queue and not answers.positive):
        yield _key("high_cost_threshold", answers.threshold, "an amount at or above this is worth finding")
    yield "data:"
    yield _key(
        "path", Path(os.path.relpath(data.resolve(), spec.resolve().parent)).as_posix(), "from this file"
    )
    if answers.sheet:
        yield _key("sheet", answers.sheet, "of the workbook")
    yield _key("population", answers.population, "who the rows are, and how they were kept out of training")
    yield _offered("id", column(answers.id) or profile.id, "unique to each row")
    yield _offered(
        "cluster", column(answers.cluster), "rows that share it, such as a member's, are not independent"
    )
    if answers.exposure or answers.has_amounts:
        yield _offered("exposure", column(answers.exposure), "the time at risk in each row")
    if answers.segments:
        yield f"  segments: [{', '.join(_scalar(profile.column(name).name) for name in answers.segments)}]"
    else:
        groups = [each for each in profile.columns if each.has_groups and each.name != column(answers.target)]
        yield f"  # segments: []  # each group is measured on its own{_choices(groups)}"
    yield f"  contracts: [{_scalar(contract_path(spec).name)}]"
    yield "# baselines:  # what is done today, for `beats` and `no_worse_than`"
    yield "#   current: {column: COLUMN, output: score}"
    yield "intended_use:  # one or more. Set each pass mark from what the use needs, before you see results."
    yield from _uses(answers, [profile.column(name).name for name in answers.segments])


def _uses(answers: Answers, segments: Sequence[str]) -> Iterator[str]:
    required = [read_requirement(text, answers.uses) for text in answers.requirements]
    for name in dict.fromkeys(answers.uses or USES):
        own = [(metric, line) for metric, line in required if evidence.admits(name, METRICS[metric])]
        lines = list(_use_lines(USES[name], answers, own, segments))
        yield f"  {name}:" if answers.uses else f"  # {name}:"
        yield from (f"  {line}" if answers.uses else f"  # {line}" for line in lines)


def _use_lines(
    use: Use, answers: Answers, required: Sequence[tuple[str, str]], segments: Sequence[str]
) -> Iterator[str]:
    """A setting that a requirement needs is left blank to fill in. Those that may help are comments."""
    metrics = [metric for metric, *_ in required or use.draft]
    needs = {need for metric in metrics for need in METRICS[metric].needs}
    if use.has_queue:
        yield _key("capacity", answers.capacity, "the share (5%) or count (200) reviewed")
        yield _offered("capacity_per", None, "as in [site, month], if each has a queue of that size")
    if use.has_amounts:
        for key, value, note in (
            (
                "large_loss_cap",
                answers.cap,
                "capped_ metrics limit each loss to this, so that a book can show its level",
            ),
            (
                "large_loss_load",
                answers.load,
                "what losses above the cap add to capped ones (20%), from longer history",
            ),
        ):
            yield (_key if key in needs else _offered)(key, value, note)
    yield "  require:"
    yield from (f"    - {line}" for _, line in required)
    for metric, test, note in () if required else use.draft:
        yield from (f"    - metric: {metric}", f"    {_key(test, None, note)}")
    balance = [metric for metric in metrics if METRICS[metric].ideal == 1][:1]
    screens = [
        f"metric: {metric}, between: [LOW, HIGH], per: {_scalar(per)}"
        for metric in balance
        for per in (PREDICTED_DECILE, *segments)
    ]
    if use.has_queue:
        screens += [
            f"metric: selection_rate, at_least: RATIO, per: {_scalar(per)}, relative_to: GROUP"
            for per in segments
        ]
    if screens:
        yield "  # screen:  # fails only where the data show that a group misses its limit"
        yield from (f"  #   - {{{screen}}}" for screen in screens)


def read_requirement(text: str, uses: Sequence[str]) -> tuple[str, str]:
    """The name of its metric, and the requirement as YAML. Raises unless one of the uses admits it."""
    try:
        if not uses:
            raise ValueError("A requirement belongs to a use: give --use too.")
        if not (parts := _REQUIREMENT.fullmatch(text)):
            raise ValueError(f"Write {text!r} as in 'auc at_least 0.75' or 'total_ratio between 0.9 1.1'.")
        metric, test = read_metric(parts[1]), _SIGNS.get(parts[2], parts[2])
    except ValueError as error:
        raise SpecError(Problem("bad-value", str(error))) from None
    use = next((use for use in uses if evidence.admits(use, metric)), uses[0])
    if objections := evidence.problems([evidence.against_use(metric, use)], None):
        raise evidence.refusal(objections)
    limit = _scalar(parts[3].strip())
    if test == "between":
        ends = re.split(r",?\s+(?:and\s+)?", parts[3].strip("[] "))
        limit = f"[{', '.join(map(_scalar, ends))}]"
    return metric.name, f"{{metric: {metric.name}, {test}: {limit}}}"


def _contract(profile: Profile, answers: Answers) -> str:
    """Its only values are the labels of declared segments, where none could point to a person."""
    identity = answers.id or profile.id
    chosen = [
        identity,
        answers.cluster,
        answers.target,
        answers.prediction,
        answers.exposure,
        *answers.segments,
    ]
    segments = [profile.column(name).name for name in answers.segments]
    # Until the user says who the people are, any column that is named like them may be.
    people = [each for each in profile.columns if _PERSON.search(loose(_HUMP.sub(" ", each.name)))]
    people = [profile.column(answers.cluster)] if answers.cluster else people
    columns: dict[str, dict[str, object]] = {}
    for each in map(profile.column, filter(None, chosen)) if answers.target else profile.columns:
        rules = columns[each.name] = {"nullable": each.has_missing}
        if identity and each is profile.column(identity):
            if each.distinct == len(each.values):  # 100.1 and 100.10 are two ids, and to pandera one number
                rules["unique"] = True
        elif each.name in segments:
            if each.has_groups and (labels := each.labels(people)):
                rules["isin"] = labels
        elif each.is_number:
            rules["dtype"] = "float64"
            if not pc.any(pc.less(each.values, 0)).as_py():
                rules["greater_than_or_equal_to"] = 0
    schema = {"schema_type": "dataframe", "columns": columns}
    note = (
        "# A draft pandera schema: what held in the table. Keep what must always hold, and add your limits.\n"
    )
    return note + yaml.safe_dump(schema, sort_keys=False, allow_unicode=True)


def _offered(name: str, value: str | None, note: str) -> str:
    return _key(name, value, note) if value else f"  # {name}:  # {note}"


def _key(name: str, value: str | None, note: str) -> str:
    return f"  {name}:{f' {_scalar(value)}' if value else ''}  # {note}"


def _scalar(text: str) -> str:
    if re.fullmatch(r"[\w$./][\w$%./ -]*(?<! )", text) and text.casefold() != "null":
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**6).strip()


def _choices(columns: Sequence[Column]) -> str:
    return f": perhaps {listed(_scalar(each.name) for each in columns[:8])}" if columns else ""
