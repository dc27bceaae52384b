"""The manual's commands and examples, run as they are written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from governance.approval.policy import load_policy
from tests.approval.sites import blocks, in_days, on
from tests.support import ROOT, claims, need, write_spec


@on("local")
def test_the_guides(site):
    """In one shell: the platform guide, then the reviewer's, which needs only its first two steps."""
    need(shutil.which("ssh-keygen"), "OpenSSH")
    shutil.copy(ROOT / "examples" / "members.csv", ".")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join([*blocks("guide-platform.md", "sh"), *blocks("guide-reviewer.md", "sh")])
    script = script.replace("# exit 1", "&& exit 9 || test $? = 1").replace("YYYY-MM-DD", str(in_days(90)))
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for line in (
        "review_queue has no valid approval",
        "cost_estimation cannot be approved: its verdict is fail",
    ):
        assert line in done.stderr
    for line in (
        "Predictions reproduced",
        "UTC: clear.",
        "No live version needs action",
        "approved with exception by actuarial and risk",
        "demoted version 1 from @reserving",
    ):
        assert line in done.stdout
    assert all(
        Path(name).stat().st_size
        for name in ("inventory.html", "refused/report.html", "refusal.docx", "validation.docx")
    )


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
