"""A use is one declaration: with nothing else added, it reaches every output."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from governance import uses
from tests.support import COST, QUEUE, ROOT, claims, write_spec


def reaches_every_output(name):
    import docx
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from typer.testing import CliRunner

    import governance
    from docs.generate import json_schema
    from governance.approval.keys import public_line
    from governance.approval.policy import load_policy
    from governance.cli.app import app
    from governance.report.formats import render

    use = uses.USES[name]
    section = QUEUE if use.has_queue else COST
    claims().to_csv("data.csv", index=False)
    spec = write_spec(uses={name: section})
    found = governance.check(spec, tracking=False, out="out").assessment
    assert found.uses[name].verdict == "pass"
    assert all(use.purpose in " ".join(render(found, each).split()) for each in ("text", "markdown"))
    assert name in render(found, "junit")
    assert use.title in Path("out/report.html").read_text()
    governance.write_report("out/assessment.json", out="file.docx")
    assert use.purpose in " ".join(each.text for each in docx.Document("file.docx").paragraphs)
    other = write_spec("other.yaml", model={"column": "prior", "name": "prior"}, uses={name: section})
    assert use.purpose in " ".join(governance.compare(spec, other, tracking=False).comparison.conclusions)

    key = public_line(Ed25519PrivateKey.generate().public_key())
    floor = "auc, at_least: 0.6" if use.has_queue else "mae, at_most: 1"
    Path("policy.yaml").write_text(
        f"version: 1\nreviewers: {{risk: {key}}}\nfloors: {{{name}: {{require: [{{metric: {floor}}}]}}}}"
    )
    assert getattr(load_policy(Path("policy.yaml")).floors, name).require
    assert f'"{name}"' in json_schema()
    flags = f"--target cost --prediction pred --output amount --unit USD --use {name} --out draft.yaml"
    assert CliRunner().invoke(app, ["init", "data.csv", *flags.split()]).exit_code == 0
    assert all(metric.removeprefix("capped_") in Path("draft.yaml").read_text() for metric, _, _ in use.draft)


@pytest.mark.parametrize("name", uses.USES)
def test_every_use_reaches_every_output(name):
    reaches_every_output(name)


def test_so_does_a_new_one():
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    trial = replace(
        uses.USES["cost_estimation"], name="reserving", title="Reserving", purpose="setting reserves"
    )
    uses.USES[trial.name] = trial
    reaches_every_output(trial.name)
