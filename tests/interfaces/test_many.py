"""Many specs in one call, and the keys that they share through `extends`."""

import hashlib
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from governance import EvidenceError, GateError, SpecError, check, lint
from governance.spec.load import load_spec, restore_spec
from tests.support import QUEUE, ROOT, claims, governance, write_spec

HOUSE = """\
version: 1
model: {output: amount}
target: {column: cost, definition: Paid cost, unit: USD, high_cost_threshold: 2000}
data: {path: data.csv, population: Held-out rows, segments: [region]}
intended_use:
  review_queue:
    capacity: 10%
    require:
      - {metric: auc, at_least: 0.55}
      - {metric: capture, at_least: 1%}
"""


def own(path, text="", base="../house.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"extends: {base}\nmodel: {{name: {Path(path).stem}, column: pred}}\n{text}")
    return path


@pytest.fixture(autouse=True)
def house(scratch_folder):
    claims().to_csv("data.csv")
    Path("house.yaml").write_text(HOUSE)


def test_mappings_merge_lists_are_replaced_and_paths_follow_their_file():
    own("team/middle.yaml", "intended_use: {review_queue: {require: [{metric: auc, at_least: 0.6}]}}")
    spec = load_spec(own("models/a.yaml", "data: {id: id}", "../team/middle.yaml"))
    assert (spec.model.name, spec.model.output, spec.data.id, spec.data.segments) == (
        "a",
        "amount",
        "id",
        ("region",),
    )
    assert [each.metric.name for each in spec.queue.require] == ["auc"]
    assert spec.resolve(spec.data.path).samefile("data.csv")


def test_an_error_names_the_file_and_line_that_hold_it():
    Path("house.yaml").write_text(HOUSE.replace("metric: capture, at_least: 1%", "metric: rmse, at_most: 9"))
    with pytest.raises(EvidenceError) as raised:
        load_spec(own("a.yaml", "data:\n  segmnets: [x]", "house.yaml"))
    assert [(each.file, each.line) for each in raised.value.problems] == [("a.yaml", 4), ("house.yaml", 10)]


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("a.yaml", "loop"),
        ("b.yaml", "loop"),
        ("absent.yaml", "cannot be read"),
        ("[x]", "one file"),
        ("s3://x/y", "local"),
    ],
)
def test_a_base_that_cannot_be_used(base, words):
    own("b.yaml", base="./a.yaml")
    with pytest.raises(SpecError, match=words):
        load_spec(own("a.yaml", base=base))


def test_the_digest_covers_both_files_and_kept_files_open_again():
    spec = load_spec(own("models/a.yaml"))
    Path("house.yaml").write_text(HOUSE.replace("0.55", "0.5"))
    assert load_spec("models/a.yaml").source.digest != spec.source.digest
    again = restore_spec(spec.source.files, Path("elsewhere"))
    assert (again.source.digest, again.model_dump_json(include={"data", "model"})) == (
        spec.source.digest,
        spec.model_dump_json(include={"data", "model"}),
    )
    assert again.queue == spec.queue


def test_line_endings_do_not_move_the_digest():
    content = write_spec().read_bytes()
    Path("spec.yaml").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert load_spec("spec.yaml").source.digest == hashlib.sha256(content).hexdigest()


def test_shared_keys_are_linted_through_the_specs_that_extend_them():
    with pytest.raises(SpecError, match="needs the key 'name'"):
        lint("house.yaml")
    own("models/a.yaml")
    assert not lint("house.yaml").errors
    Path("house.yaml").write_text(HOUSE + "statements: [{asserts: dollar_accuracy, cites: [auc]}]")
    with pytest.raises(EvidenceError):
        lint("house.yaml")


def test_lint_warns_of_a_mark_that_chance_would_meet():
    assert [each.code for each in lint(own("models/a.yaml")).warnings] == ["easy-mark"]


def test_the_spec_hook_passes_over_the_contract_that_init_writes():
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[1]
    names = ["specs/spec.yaml", "specs/spec.pandera.yaml"]
    assert [
        name for name in names if re.search(hook["files"], name) and not re.search(hook["exclude"], name)
    ] == names[:1]


def spec_that_exits(code):
    rows = claims()
    least = {1: 0.99, 4: roc_auc_score(rows["cost"] >= 2000, rows["pred"]) - 0.001}.get(code, 0.55)
    return write_spec(
        f"{code}.yaml",
        model={"name": f"m{code}"},
        data={"path": "absent.csv"} if code == 2 else {},
        uses={"review_queue": QUEUE | {"require": [{"metric": "auc", "at_least": least}]}},
        statements=[{"asserts": "ranking", "cites": ["rmse" if code == 3 else "auc"]}],
    )


@pytest.mark.parametrize("codes", [[0, 0], [0, 4], [4, 1, 0], [1, 2], [2, 3, 1]])
def test_the_first_exit_code_of_3_2_1_4_0(codes):
    suite = check(list(map(spec_that_exits, codes)), tracking=False)
    assert (suite.exit_code, bool(suite)) == (min(codes, key=[3, 2, 1, 4, 0].index), not any(codes))
    assert len(suite.results) == len({0, 1, 4} & set(codes))


def test_a_store_that_fails_comes_before_a_fail_and_keeps_every_result(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://")
    suite = check(spec_that_exits(1), spec_that_exits(0), out="out")
    assert (suite.exit_code, suite.verdict, list(suite.results)) == (5, "fail", ["m1", "m0"])


def test_the_saved_summary_names_no_row():
    pd.concat([claims(), claims(2)]).to_csv("data.csv")
    specs = [write_spec(data={"id": "id"}), "absent.yaml"]
    assert "claim-000" in governance("check", *specs, "--no-tracking").stderr
    suite = check(specs, tracking=False, out="out")
    assert "claim-000" not in Path("out/assessment.json").read_text() + repr(suite) + suite._repr_html_()


def test_no_spec_is_no_pass():
    with pytest.raises(SpecError, match="at least one"):
        check([], tracking=False)


def test_one_summary_a_folder_each_and_one_file_of_rows():
    specs = ["house.yaml", own("a/spec.yaml"), own("b/spec.yaml"), spec_that_exits(1)]
    suite = check(*specs, tracking=False, out="out", rows="rows.csv")
    summary = json.loads(Path("out/assessment.json").read_text())
    assert (summary, summary["verdict"], len(summary["assessments"])) == (suite.to_dict(), "fail", 3)
    assert all(Path("out", name, "report.html").exists() for name in ("a/spec", "b/spec", "1"))
    assert (
        list(pd.read_csv("rows.csv")["model"].unique())
        == list(suite.to_frame()["model"].unique())
        == list(suite.names)
    )
    with pytest.raises(GateError, match="m1, review_queue: fail"):
        suite.raise_for_verdict()


def test_one_junit_file_has_every_spec():
    done = governance("check", *map(spec_that_exits, (0, 1, 2)), "--no-tracking", "--format", "junit")
    root = ElementTree.fromstring(done.stdout)
    assert (done.returncode, len(root), root.get("failures"), root.get("errors")) == (2, 3, "1", "1")


@pytest.mark.parametrize(
    "later", [("check", "a.yaml"), ("check", "no-match-*.yaml"), ("chek", "a.yaml", "b.yaml")]
)
def test_no_pass_of_many_outlives_a_later_call(later):
    claims().to_csv("data.csv")
    check(write_spec("a.yaml"), write_spec("b.yaml"), tracking=False, out="review")
    check(write_spec("c.yaml", model={"name": "apart"}), tracking=False, out="review/kept")
    governance(*later, "--out", "review", "--no-tracking")
    found = {
        path.parent.name: json.loads(path.read_text())["verdict"] for path in Path("review").glob("*/*.json")
    }
    assert found == {"a": "error", "b": "error", "kept": "pass"}


def test_a_json_spec_may_hold_an_escaped_emoji():
    tree = yaml.safe_load(Path(write_spec(model={"name": "NAME"})).read_text())
    Path("a#1.json").write_text(json.dumps(tree).replace("NAME", r"\ud83d\ude97"))
    spec = load_spec("a#1.json")
    assert (spec.model.name, list(spec.source.files)) == ("\N{AUTOMOBILE}", ["a_1.json"])
