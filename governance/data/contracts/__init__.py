"""A spec's contracts, of either kind: loading them, binding them to columns, and enforcing their results."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from governance.assessment import DataCheck
from governance.data.faults import Fault, Origin, Rows, first_line, rows_phrase
from governance.data.numbers import Raw
from governance.data.plan import Catalog
from governance.errors import DataError, Problem, SpecError
from governance.files import as_utf8
from governance.spec.document import Document, read_document
from governance.spec.model import Spec

_SUITE_KEYS = ("expectations", "expectation_suite_name")


@dataclass(frozen=True)
class ContractFile:
    source: str  # the path as the spec gives it
    document: Document
    tree: Any  # with the types that its library would read

    def line(self, *location: str | int) -> int:
        return self.document.line(*location)

    def problem(self, message: str, *location: str | int) -> Problem:
        return self.document.problem("bad-contract", message, *location)


def read_contract(source: str, path: Path) -> ContractFile:
    """Both libraries take the last of two equal keys. Here, as in a spec, that is an error."""

    def refusal(message: str, line: int | None = None) -> DataError:
        return DataError(Problem("bad-contract", message, str(path), line))

    is_json = path.suffix.casefold() == ".json"
    try:
        document = read_document(path, plain=False)
        if document.faults:
            raise SpecError(*document.faults)
        text = as_utf8(document.content) or b""
        tree = json.loads(text) if is_json else yaml.safe_load(text)
    except SpecError as error:
        if is_json and error.problems[-1].message.startswith("This is not valid YAML"):
            raise refusal("This is not valid JSON.", error.problems[-1].line) from None
        raise DataError(*(replace(each, code="bad-contract") for each in error.problems)) from None
    except json.JSONDecodeError as error:
        raise refusal(f"This is not valid JSON: {error.msg}.", error.lineno) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise refusal(f"This is not plain, valid YAML: {error.problem}.", line) from None
    except ValueError as error:  # such as the date 2026-13-01
        raise refusal(f"This contract cannot be read: {error}.") from None
    if not isinstance(tree, dict):
        raise refusal(
            "This is neither a pandera schema nor a Great Expectations suite, so it checks nothing."
        )
    return ContractFile(source, document, tree)


@dataclass(frozen=True)
class Result:
    """Of one check. The results of separate batches add up."""

    check: str
    column: str | None
    line: int | None
    warning: bool = False  # a failure does not stop the run
    passed: bool = True
    fault: Fault | None = None  # None for a check on the table or a column as a whole
    seen: int = 1  # how many values it was tried on
    crashed: bool = False
    detail: str = ""  # may quote the data

    def __add__(self, other: Result) -> Result:
        faults = [fault for fault in (self.fault, other.fault) if fault is not None]
        return replace(
            self,
            passed=self.passed and other.passed,
            fault=sum(faults, Fault()) if faults else None,
            seen=self.seen + other.seen,
            crashed=self.crashed or other.crashed,
            detail=self.detail or other.detail,
        )


@dataclass(frozen=True)
class Contract(ABC):
    """Making one checks that it means what it says, and raises DataError if not."""

    file: ContractFile

    @abstractmethod
    def wanted(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """The columns that it reads of a table with these names, and whether each must be there."""

    @abstractmethod
    def spelt(self) -> list[str]:
        """Column names that it mentions, whether or not it reads them."""

    @abstractmethod
    def run(self, bound: Bound, raw: Raw, rows: Rows) -> list[Result]: ...


@dataclass(frozen=True)
class Bound:
    """A contract, matched to a table."""

    contract: Contract
    columns: Mapping[str, int]  # by the contract's name for each
    names: tuple[str, ...]  # all the table's, in the contract's spelling

    def run(self, raw: Raw, rows: Rows) -> list[Result]:
        return self.contract.run(self, raw, rows)


def load_contracts(spec: Spec) -> list[Contract]:
    contracts: list[Contract] = []
    problems: list[Problem] = []
    for source in dict.fromkeys(spec.data.contracts):
        try:
            file = read_contract(source, spec.resolve(source))
            if any(key in file.tree for key in _SUITE_KEYS):
                from governance.data.contracts.suite import Suite

                contracts.append(Suite(file))
            else:
                from governance.data.contracts.pandera_schema import PanderaSchema

                contracts.append(PanderaSchema(file))
        except DataError as error:
            problems += error.problems
    if problems:
        raise DataError(*problems)
    return contracts


def digests(contracts: Sequence[Contract]) -> dict[str, str]:
    return {contract.file.source: contract.file.document.digest for contract in contracts}


def bind(contract: Contract, catalog: Catalog) -> Bound:
    """A column that the contract needs and the table lacks is added to the catalog's problems."""
    spellings = {at: name for name in contract.spelt() for at in catalog.names.find(name)}
    names = tuple(spellings.get(at, name) for at, name in enumerate(catalog.names.all) if name)
    columns = {}
    for name, required in dict.fromkeys(contract.wanted(names)):
        if (required or catalog.names.find(name)) and (
            at := catalog.locate(name, contract.file.source)
        ) is not None:
            columns[name] = at
    return Bound(contract, columns, names)


def enforce(
    contracts: Sequence[Bound], run: Callable[[Bound], list[Result]], origin: Callable[[int], Origin]
) -> list[DataCheck]:
    checks, problems = [], []
    for bound in contracts:
        file, results = bound.contract.file, run(bound)
        if not results:
            problems.append(file.problem("This contract checked nothing: the table has none of its columns."))
        for result in results:
            if problem := _problem(bound, result, origin(bound.columns.get(result.column or "", 0))):
                problems.append(problem)
            failed = None if result.fault is None else result.fault.count
            checks.append(
                DataCheck(
                    file.source, result.check, result.column, "pass" if result.passed else "warning", failed
                )
            )
    if problems:
        raise DataError(*problems)
    return checks


def _problem(bound: Bound, result: Result, origin: Origin) -> Problem | None:
    """A check that crashed or saw nothing is an error even as a warning: it has not been made."""
    subject = f"'{result.column}'" if result.column else "the table"
    rows = first_line(result.detail)
    if result.crashed:
        code, message = "bad-contract", f"{result.check} could not run on {subject}. Does it fit the type?"
    elif result.passed and not result.seen:
        code = "bad-contract"
        message = f"{result.check} checked nothing: {subject} is empty, or no row meets the condition."
    elif result.passed or result.warning:
        return None
    else:
        count = f" in {rows_phrase(result.fault.count)}" if result.fault else ""
        code, message = "broken-contract", f"The contract is broken: {subject} fails {result.check}{count}."
        rows = origin.listing(result.fault)[2] if result.fault else rows
    return Problem(code, message, str(bound.contract.file.document.path), result.line, rows)
