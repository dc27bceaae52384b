"""A contract gives the verdict that its own library gives on the same table, whatever the table's format."""

import json
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import yaml

from governance.data.schema import load_pandera
from tests.data.support import load, refusals

DAYS = ["2026-01-05", "2026-03-29", "2026-07-01", "2026-07-01"]
FIRST, SECOND, LAST, OTHER = *map(date.fromisoformat, DAYS[:3]), date(2025, 1, 1)
TABLE = pd.DataFrame(
    {
        "cost": [10.0, 20.5, 30.0, 45.0],
        "pred": [11.0, 19.0, 33.0, 40.0],
        "count": [1, 2, 2, 7],
        "falling": [9, 5, 5, 1],
        "twin": [1, 2, 2, 7],
        "policy": [4000000000000001 + 2**53, 4000000000000002 + 2**53, 3, 4],
        "age": [34.0, None, 51.0, 60.0],
        "visits": pd.array([1, None, 3, 2**53 + 1], "Int64"),
        "blank": [float("nan")] * 4,
        "state": ["NY", None, "CA", "NY"],
        "padded": ["a1", " b2", "c3 ", "d4"],
        "zip": ["01234", "99999", "10001", "10001"],
        "site": ["1", "2", "2", "3"],
        "json": ['{"a": 1}', '{"a": 2}', "[]", "{}"],
        "stamp": DAYS,
        "paid": [True, False, True, True],
        "flag": [False, True, None, False],
        "day": pd.to_datetime(DAYS).as_unit("ns"),
        "later": pd.to_datetime(DAYS).as_unit("ns") + pd.to_timedelta([1, 1, 0, 1], "D"),
        "zoned": pd.to_datetime(DAYS).as_unit("ns").tz_localize("Europe/Paris"),
        "exact": [Decimal("1.50"), Decimal("2.25"), Decimal("3.00"), Decimal("4.10")],
    }
)
FORMATS = ["frame", "csv", "parquet"]


def saved(frame, form):
    if form == "frame":
        return frame
    frame.to_csv("t", index=False) if form == "csv" else frame.to_parquet("t")
    return Path("t")


def native(value):
    """Dates as a program that builds the contract in Python would give them."""
    if isinstance(value, dict):
        return {key: native(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(native, value))
    return pd.Timestamp(value) if isinstance(value, date) else value


ORDERED = {"cost": [10, 20.5, 45, 46], "count": [0, 1, 7], "age": [33, 34, 61], "day": [OTHER, FIRST, LAST]}
SETS = {
    "count": [[1, 2, 7], [1, 2], [9]],
    "age": [[34, 51, 60], [34], [9]],
    "policy": [[4000000000000001 + 2**53], [4000000000000000 + 2**53]],
    "state": [["NY", "CA"], ["NY"], ["TX"]],
    "padded": [["a1", "b2", "c3", "d4"], ["b2"], [" b2"]],
    "zip": [["01234", "99999", "10001"], ["1234"]],
    "site": [["1", "2", "3"], ["1"], ["9"]],
    "paid": [[True, False], [True]],
    "flag": [[True, False], [True], [False]],
    "day": [[FIRST, SECOND, LAST], [SECOND], [OTHER]],
}
PATTERNS = {"padded": [r"^\S+$", r"\d"], "zip": [r"^\d{5}$", "^[1-9]"], "state": ["^[A-Z]{2}$", "N", "Z"]}
DTYPES = {
    "cost": ["float64", "int64", "bool"],
    "pred": ["float64"],
    "count": ["int64", "bool", "datetime64[ns]"],
    "policy": ["int64"],
    "visits": ["Int64"],
    "blank": ["float64"],
    "state": ["str", "float64"],
    "zip": ["str"],
    "paid": ["bool", "int64"],
    "flag": ["object", "float64"],
    "day": ["datetime64[ns]", "int64"],
    "zoned": ["datetime64[ns, Europe/Paris]", "datetime64[ns]"],
    "exact": ["Decimal(4, 2)", "Decimal(2, 1)"],
}
COMPARISONS = ["greater_than", "greater_than_or_equal_to", "less_than", "less_than_or_equal_to"]
COMPARISONS += ["equal_to", "not_equal_to"]


def each(values):
    return [(column, value) for column in values for value in values[column]]


RULES = [
    *((column, {name: limit}) for name in COMPARISONS for column, limit in each(ORDERED)),
    *(
        (c, {"in_range": {"min_value": ORDERED[c][0], "max_value": high}})
        for c, high in each(ORDERED)
        if high != ORDERED[c][0]
    ),
    *(
        (column, {name: values})
        for name in ("isin", "notin", "unique_values_eq")
        for column, values in each(SETS)
    ),
    *(
        (column, {name: pattern})
        for name in ("str_matches", "str_contains")
        for column, pattern in each(PATTERNS)
    ),
    *(
        (column, {name: text})
        for name in ("str_startswith", "str_endswith")
        for column in PATTERNS
        for text in "0Y"
    ),
    *(
        (column, {"str_length": {"min_value": 2, "max_value": high}})
        for column in PATTERNS
        for high in (2, 5)
    ),
    ("age", {"greater_than": {"min_value": 0, "ignore_na": False}}),
    *((column, {"dtype": dtype}) for column, dtype in each(DTYPES)),
    *((column, rule) for column in TABLE for rule in ({"nullable": False}, {"unique": True})),
]


@pytest.fixture(scope="module")
def pandera_case():
    """Each rule has its own copy of its column. Gives the table, the schema and what pandera fails."""
    pandera = load_pandera()
    from pandera.io.pandas_io import deserialize_schema

    names = [f"{column}_{at}" for at, (column, _) in enumerate(RULES)]
    frame = pd.DataFrame({name: TABLE[column] for name, (column, _) in zip(names, RULES, strict=True)})
    columns = {name: {"nullable": True} | rule for name, (_, rule) in zip(names, RULES, strict=True)}
    with pytest.raises(pandera.errors.SchemaErrors) as caught:
        deserialize_schema({"columns": native(columns)}).validate(frame, lazy=True)
    failed = {error.column_name for error in caught.value.schema_errors}
    return pd.concat([TABLE[["cost", "pred"]], frame], axis="columns"), columns, failed


def test_the_rules_cover_every_check_that_pandera_has():
    load_pandera()
    from pandera.backends.pandas import builtin_checks

    own = {
        name
        for name, each in vars(builtin_checks).items()
        if name in load_pandera().Check.CHECK_FUNCTION_REGISTRY and callable(each)
    }
    assert len(own) >= 15
    assert own <= {name for _, rule in RULES for name in rule}


@pytest.mark.parametrize("form", FORMATS)
def test_pandera(pandera_case, form):
    frame, columns, failed = pandera_case
    Path("c.yaml").write_text(yaml.safe_dump({"columns": columns}))
    problems = refusals(saved(frame, form), data={"contracts": ["c.yaml"]})
    assert [each.text for each in problems if each.code != "broken-contract"] == []
    ours = {each.message.split("'")[1] for each in problems}
    assert {name: (columns[name], name in failed) for name in ours ^ failed} == {}
    assert len(columns) / 4 < len(failed) < len(columns) * 3 / 4


def where(column, operator, parameter):
    return {"type": "comparison", "column": {"name": column}, "operator": operator, "parameter": parameter}


def on(kinds, cases):
    return [(kind, kwargs) for kind in kinds.split() for kwargs in cases]


def given(key, values, **more):
    return [{"column": column, key: value, **more} for column, value in each(values)]


def columns(*names, **more):
    return [{"column": name, **more} for name in names]


NUMBERS = {"cost": [5, 25, 200], "age": [5, 55]}
PAIRS = [{"column_A": a, "column_B": b} for a, b in [("cost", "count"), ("count", "twin"), ("later", "day")]]
LISTS = [{"column_list": names} for names in (["count", "twin"], ["count", "cost"])]
TYPES = {
    "cost": ["float64", "int64"],
    "count": ["int64", "bool"],
    "policy": ["int64"],
    "state": ["str", "int64"],
}
TYPES |= {"paid": ["bool"], "flag": ["bool"], "day": ["datetime64", "float64"], "age": ["float64"]}
ONE_TYPE = {column: names[:1] for column, names in TYPES.items()}
EXPECTATIONS = [
    *on(
        "column_values_to_be_between column_max_to_be_between column_min_to_be_between",
        given("min_value", ORDERED),
    ),
    *on("column_values_to_be_between", given("max_value", ORDERED, strict_max=True)),
    *on("column_mean_to_be_between column_median_to_be_between", given("min_value", NUMBERS)),
    *on("column_stdev_to_be_between column_sum_to_be_between", given("max_value", NUMBERS)),
    *on("column_values_to_be_in_set column_values_to_not_be_in_set", given("value_set", SETS)),
    *on(
        "column_distinct_values_to_be_in_set column_distinct_values_to_contain_set", given("value_set", SETS)
    ),
    *on(
        "column_distinct_values_to_equal_set column_most_common_value_to_be_in_set", given("value_set", SETS)
    ),
    *on("column_values_to_be_null column_values_to_not_be_null", columns(*TABLE)),
    *on("column_values_to_be_unique", columns("policy", "zip", "age", "day", "visits")),
    *on(
        "column_values_to_be_increasing column_values_to_be_decreasing",
        columns("count", "day", "age", "policy", "falling"),
    ),
    *on("column_values_to_match_regex column_values_to_not_match_regex", given("regex", PATTERNS)),
    *on(
        "column_values_to_match_regex_list column_values_to_not_match_regex_list",
        [{"column": column, "regex_list": [pattern]} for column, pattern in each(PATTERNS)],
    ),
    *on("column_value_lengths_to_be_between", columns(*PATTERNS, max_value=2)),
    *on("column_value_lengths_to_equal", columns(*PATTERNS, value=5)),
    *on(
        "column_values_to_be_json_parseable column_values_to_be_dateutil_parseable", columns("json", "stamp")
    ),
    *on(
        "column_values_to_match_json_schema",
        given("json_schema", {"json": [{"type": "object"}, {"maxItems": 1}]}),
    ),
    *on(
        "column_values_to_match_strftime_format",
        given("strftime_format", {"stamp": ["%Y-%m-%d", "%d/%m/%Y"]}),
    ),
    *on("column_values_to_be_of_type column_type_to_be", given("type_", ONE_TYPE)),
    *on("column_values_to_be_of_type", given("type_", {"twin": ["bool"], "exact": ["datetime64"]})),
    *on(
        "column_values_to_be_in_type_list",
        [{"column": column, "type_list": TYPES[column]} for column in ("cost", "state")],
    ),
    *on("column_values_to_be_in_type_list", columns("twin", type_list=["bool", "bool_"])),
    *on("column_unique_value_count_to_be_between", columns("zip", "policy", "flag", min_value=4)),
    *on("column_proportion_of_unique_values_to_be_between", columns("zip", "policy", min_value=0.9)),
    *on("column_proportion_of_non_null_values_to_be_between", columns("state", "zip", min_value=0.9)),
    *on("column_value_z_scores_to_be_less_than", given("threshold", {"count": [1, 3]}, double_sided=True)),
    *on("column_values_to_not_be_outliers", columns("count", "cost")),
    *on(
        "column_quantile_values_to_be_between",
        given(
            "quantile_ranges",
            {"cost": [{"quantiles": [0.5], "value_ranges": [[low, None]]} for low in (0, 40)]},
        ),
    ),
    *on(
        "column_kl_divergence_to_be_less_than",
        given(
            "threshold",
            {"site": [0.01, 1]},
            partition_object={"values": ["1", "2", "3"], "weights": [0.5, 0.25, 0.25]},
        ),
    ),
    *on("column_pair_values_a_to_be_greater_than_b column_pair_values_to_be_equal", PAIRS),
    *on(
        "column_pair_values_to_be_in_set",
        [
            {"column_A": "site", "column_B": "count", "value_pairs_set": [["1", 1], ["2", 2], ["3", last]]}
            for last in (7, 8)
        ],
    ),
    *on("compound_columns_to_be_unique select_column_values_to_be_unique_within_record", LISTS),
    *on("multicolumn_values_to_be_equal", LISTS),
    *on("multicolumn_sum_to_equal", [LISTS[0] | {"sum_total": 4, "mostly": share} for share in (0.5, 1)]),
    *on("column_to_exist", columns("cost", "absent")),
    *on("table_row_count_to_equal table_column_count_to_equal", [{"value": size} for size in TABLE.shape]),
    *on(
        "table_row_count_to_be_between table_column_count_to_be_between", [{"min_value": 5}, {"max_value": 5}]
    ),
    *on("table_columns_to_match_ordered_list", [{"column_list": list(TABLE)[::step]} for step in (1, -1)]),
    *on("table_columns_to_match_set", [{"column_set": list(TABLE)[start:]} for start in (0, 1)]),
    *on(
        "column_values_to_be_between",
        [
            {"column": "cost", "max_value": 25, "row_condition": condition}
            for condition in (
                where("site", "==", "1"),
                where("zip", "IN", ["10001"]),
                where("day", "<", "2026-04-01"),
            )
        ],
    ),
]
NOT_ON_PANDAS = "like_pattern|query|unexpected_rows|other_table"


@pytest.fixture(scope="module")
def suite_case():
    """Whether Great Expectations passes each expectation."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.expectations.registry import get_expectation_impl

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    assets = context.data_sources.add_pandas("own").add_dataframe_asset("own")
    batch = assets.add_batch_definition_whole_dataframe("own").get_batch({"dataframe": TABLE})
    made = [
        get_expectation_impl(f"expect_{kind}")(**native(kwargs), meta={"at": at})
        for at, (kind, kwargs) in enumerate(EXPECTATIONS)
    ]
    results = batch.validate(gx.ExpectationSuite("own", made)).results
    return {each.expectation_config.meta["at"]: bool(each.success) for each in results}


def test_the_suite_covers_every_core_expectation_both_ways(suite_case):
    from great_expectations.expectations.registry import list_registered_expectation_implementations

    kinds = [
        kind for kind in list_registered_expectation_implementations() if not re.search(NOT_ON_PANDAS, kind)
    ]
    found = {(f"expect_{EXPECTATIONS[at][0]}", passed) for at, passed in suite_case.items()}
    assert sorted({(kind, passed) for kind in kinds for passed in (True, False)} - found) == []


@pytest.mark.parametrize("form", FORMATS)
def test_great_expectations(suite_case, form):
    lines = [
        json.dumps({"type": f"expect_{kind}", "kwargs": kwargs}, default=str) for kind, kwargs in EXPECTATIONS
    ]
    Path("c.json").write_text('{"name": "own", "expectations": [\n' + ",\n".join(lines) + "]}")
    problems = refusals(saved(TABLE, form), data={"contracts": ["c.json"]})
    assert [each.text for each in problems if each.code != "broken-contract"] == []
    ours, failed = (
        {each.line - 2 for each in problems},
        {at for at, passed in suite_case.items() if not passed},
    )
    assert [(*EXPECTATIONS[at], at in failed) for at in sorted(ours ^ failed)] == []


@pytest.mark.parametrize("form", ["frame", "parquet"])
@pytest.mark.parametrize(
    ("cells", "rules", "holds"),
    [
        (
            pd.Categorical(["low", "high"], ["low", "mid", "high"], True),
            {"less_than_or_equal_to": "mid"},
            False,
        ),
        (
            pd.Categorical(["low", "mid"], ["low", "mid", "high"], True),
            {"less_than_or_equal_to": "high"},
            True,
        ),
        (pd.period_range("2025-01", periods=2, freq="M"), {"dtype": "period[M]"}, True),
        (["2025-01-01", "9999-12-31"], {"dtype": "date", "coerce": True}, True),
    ],
)
def test_pandas_own_types(cells, rules, holds, form):
    Path("c.yaml").write_text(yaml.safe_dump({"schema_type": "dataframe", "columns": {"x": rules}}))
    table, spec = (
        saved(TABLE[:2][["cost", "pred"]].assign(x=cells), form),
        {"data": {"contracts": ["c.yaml"]}},
    )
    assert load(table, **spec).rows == 2 if holds else "less_than" in refusals(table, **spec)[0].message


def test_a_pattern_sees_whole_numbers_with_gaps_as_whole():
    forbidden = {
        "type": "expect_column_values_to_not_match_regex",
        "kwargs": {"column": "x", "regex": "^9+$"},
    }
    Path("c.json").write_text(json.dumps({"name": "c", "expectations": [forbidden]}))
    table = TABLE[["cost", "pred"]].assign(x=pd.array([99999, 1, 2, None], "Int64"))
    assert "not_match_regex" in refusals(table, data={"contracts": ["c.json"]})[0].message
