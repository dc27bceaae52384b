"""The manual's commands and examples, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from governance.approval.policy import load_policy
from tests.support import ROOT, claims, need, write_spec


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE
    )


def test_from_training_to_deployment():
    need(shutil.which("ssh-keygen"), "OpenSSH")
    shutil.copy(ROOT / "examples" / "members.csv", ".")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(blocks("approval.md", "sh"))
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cost_estimation has no valid approval" in done.stderr
    for line in ("Predictions reproduced", "promoted version 1 to @triage", "demoted version 1 from @triage"):
        assert line in done.stdout


def test_the_example_policy():
    [text] = blocks("approval.md", "yaml")
    Path("policy.yaml").write_text(text)
    assert load_policy(Path("policy.yaml")).approvals_needed == 2


def test_the_evaluator_page(plain, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", plain.tracking)
    write_spec()
    names = {"frame": claims(600)}
    exec("\n".join(blocks("evaluator.md", "python")), names)
    assert names["result"].metrics["review_queue/passed"] == 1
