"""The pipelines in docs/ci.md, with their commands run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, claims, write_spec


def commands():
    page = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
    github, gitlab = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    steps = [step.get("run", "") for step in github["jobs"]["check"]["steps"]]
    return [line for line in steps + gitlab["model-governance"]["script"] if line.startswith("governance")]


@pytest.mark.parametrize(
    ("example", "output", "expected"),
    [(0, "summary.md", "FAIL: candidate"), (1, "governance.xml", '<failure type="fail"')],
)
def test_a_failed_model_stops_the_job_and_leaves_its_report(example, output, expected):
    claims().to_csv("data.csv", index=False)
    write_spec(uses={"review_queue": {"capacity": "5%", "require": [{"metric": "auc", "at_least": 0.99}]}})
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    job = subprocess.run(["sh", "-ec", f"{commands()[example]} --no-tracking"], env=env)
    assert job.returncode == 1
    assert expected in Path(output).read_text(encoding="utf-8")
    assert "Not fit for choosing what to review" in Path("review/report.html").read_text(encoding="utf-8")
