import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from governance.metrics.registry import METRICS
from governance.version import VERSION
from tests.support import QUEUE, ROOT, claims, governance, write_spec


@pytest.mark.parametrize(
    ("name", "code", "verdicts"),
    [
        ("queue", 0, {"review_queue": "pass"}),
        ("cost", 0, {"pricing": "pass"}),
        ("parity", 1, {"review_queue": "fail"}),
        ("both", 0, {"review_queue": "pass", "cost_estimation": "pass"}),
        ("log-cost", 1, {"review_queue": "pass", "cost_estimation": "fail"}),
        ("refused", 3, {}),
    ],
)
def test_the_example_specs(name, code, verdicts):
    done = governance("check", ROOT / "specs" / f"{name}.yaml", "--no-tracking", "--format", "json")
    assert (done.returncode, done.stderr) == (code, "")
    assert {use: each["verdict"] for use, each in json.loads(done.stdout).get("uses", {}).items()} == verdicts
    assert Path("governance-out/specs", name, "report.html").exists() == bool(verdicts)


def test_text_shows_money_in_its_unit_and_inconclusive_is_exit_4():
    claims(25).assign(cost=lambda rows: 2 * rows["cost"]).to_csv("other.csv")
    done = governance("check", write_spec(), "--data", "other.csv", "--no-tracking")
    assert done.returncode == 4
    assert "INCONCLUSIVE" in done.stdout
    assert " USD" in done.stdout


@pytest.mark.parametrize("arguments", [["check"], ["check", "absent.yaml", "--no-tracking"], ["chek"], []])
def test_a_bad_call_is_exit_2(arguments):
    done = governance(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_a_bad_call_is_json_when_json_is_asked_for():
    done = governance("check", "spec.yaml", "--format", "json", "--no-such-option")
    assert done.returncode == 2
    assert "--no-such-option" in json.loads(done.stdout)["errors"][0]["message"]


def test_an_unwritable_folder_is_exit_2():
    claims().to_csv("data.csv")
    done = governance("check", write_spec(), "--no-tracking", "--out", "data.csv/out")
    assert done.returncode == 2
    assert "Cannot write" in done.stderr


def test_a_suite_runs_under_python_dash_c():
    script = "import governance, sys; print(governance.check(sys.argv[1], tracking=False).verdict)"
    done = subprocess.run([sys.executable, "-c", script, ROOT / "specs" / "queue.yaml"], capture_output=True)
    assert done.stdout == b"pass\n"


def test_lint_reports_on_every_file_and_wrong_evidence_decides_the_code():
    done = governance("lint", "absent.yaml", ROOT / "specs" / "refused.yaml", "--format", "json")
    assert done.returncode == 3
    assert [each["code"] for each in json.loads(done.stdout)["errors"]] == ["unreadable", "wrong-evidence"]
    assert governance("lint", write_spec(uses={"review_queue": QUEUE})).returncode == 0


def test_metrics_and_version():
    assert all(name in governance("metrics").stdout for name in METRICS)
    assert governance("--version").stdout == f"governance {VERSION}\n"


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["lint", ROOT / "specs/both.yaml"], ["check", ROOT / "specs/refused.yaml", "--no-tracking"]],
)
def test_light_commands_import_no_heavy_library(arguments):
    imported = governance(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"pandas", "pyarrow", "mlflow", "great_expectations", "pandera", "scipy"}


def test_progress_shows_on_a_terminal():
    claims().to_csv("data.csv")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "governance", "check", write_spec(), "--no-tracking", "--format", "json"]
    done = subprocess.run(
        command, stderr=terminal, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}
    )
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert b"Writing the result" in os.read(screen, 65536)


def test_a_closed_stream_or_an_empty_option_is_no_crash():
    claims().to_csv("data.csv")
    call = "check", write_spec(), "--no-tracking"
    assert governance(*call, preexec_fn=lambda: os.close(1)).returncode == 0
    assert "--rows needs the name" in governance(*call, "--rows", "").stderr
