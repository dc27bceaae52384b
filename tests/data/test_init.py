"""`governance init` drafts from the table, and leaves to the user what only the user can say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from governance import SpecError, check
from governance.cli.app import app
from governance.spec.load import load_spec
from governance.uses import USES
from tests.data.support import load
from tests.support import claims

FLAGS = [
    "--target",
    "COST",
    "--prediction",
    "pred",
    "--output",
    "amount",
    "--unit",
    "USD",
    "--segment",
    "region",
]
FLAGS += ["--definition", "Paid: gross # of recoveries", "--population", "null"]
COST = [
    "--use",
    "cost-estimation",
    "--require",
    "MAE <= $1,000",
    "--require",
    "total_ratio between 0.5 and 2",
]


@pytest.fixture(autouse=True)
def table(scratch_folder):
    claims(400).to_csv("claims.csv", index=False, sep=";", decimal=",")


def init(*arguments):
    return CliRunner().invoke(app, ["init", "claims.csv", *arguments])


def test_flags_give_a_spec_and_a_contract_that_run():
    assert init(*FLAGS, *COST, "--out", "specs/cost.yaml").exit_code == 0
    spec = load_spec("specs/cost.yaml")
    assert (spec.data.id, spec.target.column, spec.data.population) == ("id", "cost", "null")
    assert spec.target.definition == "Paid: gross # of recoveries"
    assert [each.limits for each in spec.intended_use.cost_estimation.require] == [(None, 1000), (0.5, 2)]
    assert check("specs/cost.yaml", tracking=False).verdict == "pass"
    columns = yaml.safe_load(Path("specs/cost.pandera.yaml").read_text())["columns"]
    assert columns["region"]["isin"] == ["north", "south", "west"]
    assert columns["cost"] == {"nullable": False, "dtype": "float64", "greater_than_or_equal_to": 0}


@pytest.mark.parametrize(
    ("flags", "blank"),
    [([], "model.column"), (FLAGS, "intended_use"), ([*FLAGS, "--use", "cost_estimation"], "at_most")],
)
def test_no_use_or_pass_mark_is_invented(flags, blank):
    assert blank in init(*flags).output
    with pytest.raises(SpecError, match=f"{blank}: has no value"):
        load_spec("spec.yaml")


def test_a_rare_label_stays_out_of_the_contract():
    claims(400).replace({"region": {"west": "south"}}).assign(
        region=lambda table: table.region.where(table.index > 0, "tiny island")
    ).to_csv("claims.csv", index=False)
    assert init(*FLAGS).exit_code == 0
    assert "island" not in Path("spec.pandera.yaml").read_text() + Path("spec.yaml").read_text()


@pytest.mark.parametrize(
    ("person", "flags"),
    [
        ("who", []),
        ("who", ["--segment", "who", "--segment", "town", "--cluster", "who"]),
        ("Member Name", ["--segment", "Member Name", "--segment", "town"]),
    ],
)
def test_nobody_can_be_read_from_the_drafts(person, flags):
    member = np.arange(240) // 12
    columns = {person: [f"Smith{each}" for each in member], "town": np.where(member < 1, "Tiny", "Large")}
    pd.DataFrame(columns | {"cost": 731.25 + member % 5, "pred": 77131 + member}).to_csv(
        "claims.csv", index=False
    )
    assert init(*flags).exit_code == 0
    written = Path("spec.pandera.yaml").read_text() + Path("spec.yaml").read_text()
    assert not re.search("Smith|Tiny|73[1-5]|771", written)


def test_a_first_row_is_never_written_out_as_names():
    Path("claims.csv").write_text("Smith,731.25,700\nJones,5,6\n")
    done = init()
    assert (done.exit_code, "no header" in done.output, "Smith" in done.output) == (2, True, False)


def test_the_contract_holds_on_the_table_that_it_came_from():
    frame = claims(400).astype({"prior": object})
    frame.loc[3, "prior"] = "."
    frame.assign(region=frame.region.replace({"north": "NA", "west": "west "}), note="NA").to_csv(
        "claims.csv", index=False
    )
    assert init("--segment", "region").exit_code == 0
    assert "isin" in Path("spec.pandera.yaml").read_text()
    assert load(Path("claims.csv"), data={"contracts": ["spec.pandera.yaml"]}).rows == 400


@pytest.mark.parametrize("use", USES)
def test_every_use_can_be_drafted_and_filled_in(use):
    assert init(*FLAGS, "--use", use, "--cap", "5,000", "--load", "0%").exit_code == 0
    text = Path("spec.yaml").read_text()
    assert all(f"metric: {metric}\n" in text for metric, *_ in USES[use].draft)
    blanks = {
        "at_least": "0.1",
        "at_most": "900",
        "between": "[0.5, 2]",
        "capacity": "20%",
        "high_cost_threshold": "2000",
    }
    text = re.sub(rf"({'|'.join(blanks)}):  #", lambda found: f"{found[1]}: {blanks[found[1]]}  #", text)
    text = re.sub(r"# (screen:|  - \{metric)", r"\1", text)
    for blank, value in {"LOW, HIGH": "0.5, 2", "RATIO": "0.1", "GROUP": "north"}.items():
        text = text.replace(blank, value)
    Path("spec.yaml").write_text(text)
    assert load_spec("spec.yaml").uses[use].screen


def test_a_capped_metric_leaves_its_cap_and_load_to_fill_in():
    output = init(*FLAGS, "--use", "pricing").output
    assert "large_loss_cap: has no value" in output
    assert "large_loss_load: has no value" in output


@pytest.mark.parametrize("name", ["spec.yaml", "spec.pandera.yaml"])
def test_nothing_is_overwritten(name):
    Path(name).write_text("mine")
    assert init(*FLAGS).exit_code == 2
    assert {path.name: path.read_text() for path in Path().glob("*.yaml")} == {name: "mine"}


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--use", "cost_estimation", "--require", "auc at_least 0.7"], 3),
        (["--use", "cost_estimation", "--require", "mae"], 2),
        (["--require", "mae at_most 5"], 2),
        (["--use", "underwriting"], 2),
        (["--target", "costs"], 2),
    ],
)
def test_a_bad_flag_writes_nothing(flags, code):
    assert init(*flags).exit_code == code
    assert not list(Path().glob("*.yaml"))


def test_on_a_terminal_it_asks():
    answers = ["costs", "cost", "pred", "score", "USD", "review_queue", "2000", "10%", "rmse at_most 5"]
    answers += ["auc at_least 0.6", "", "Paid cost", "Held-out claims"]
    ours, theirs = os.openpty()
    os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
    command = [sys.executable, "-m", "governance", "init", "claims.csv"]
    subprocess.run(command, stdin=theirs, stdout=theirs, check=True, timeout=120)
    os.close(theirs)
    os.close(ours)
    queue = load_spec("spec.yaml").intended_use.review_queue
    assert [(each.metric.name, each.limits) for each in queue.require] == [("auc", (0.6, None))]


@pytest.mark.parametrize(
    "cells", [["$500", "$1,000"], ["10%", "20%"], ["0,5", "1,5"], ["a", " "], ["1", "2"]]
)
def test_a_drafted_contract_holds_on_its_own_table(cells):
    ids = [f"{100 + at // 12}.{at % 12 + 1}" for at in range(400)]
    claims(400).assign(region=cells * 200, id=ids).to_csv("claims.csv", index=False, sep=";")
    init("--out", "a.yaml", "--id", "id", *FLAGS, *COST)
    assert "isin" in Path("a.pandera.yaml").read_text() or " " in cells
    assert check("a.yaml", tracking=False).assessment.rows == 400


def test_a_column_of_people_is_known_in_camel_case():
    frame = claims(400)[["cost", "pred"]].assign(region=["HIV"] * 30 + ["none"] * 370)
    frame.assign(PatientName=[0] * 30 + list(range(1, 371))).to_csv("claims.csv", index=False)
    init("--out", "a.yaml", *FLAGS, *COST)
    assert "HIV" not in Path("a.pandera.yaml").read_text()
