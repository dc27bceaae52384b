"""Helpers that tests of every part share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parent.parent

QUEUE = {"capacity": "10%", "require": [{"metric": "auc", "at_least": 0.55}]}
COST = {"require": [{"metric": "mae", "at_most": 1e9}, {"metric": "total_ratio", "between": [0.01, 100]}]}


def write_spec(path="spec.yaml", *, model=None, target=None, data=None, uses=None, **other_keys):
    """A spec for `claims()` with both uses. The first three arguments add keys, or remove one with None."""

    def merged(defaults, changes):
        return {key: value for key, value in (defaults | (changes or {})).items() if value is not None}

    amount = {"column": "cost", "definition": "Paid cost", "unit": "USD", "high_cost_threshold": 2000}
    spec = {
        "version": 1,
        "model": merged({"name": "candidate", "column": "pred", "output": "amount"}, model),
        "target": merged(amount, target),
        "data": merged({"path": "data.csv", "population": "Held-out rows"}, data),
        "intended_use": uses or {"review_queue": QUEUE, "cost_estimation": COST},
        **other_keys,
    }
    Path(path).write_text(yaml.dump(spec, Dumper=_NoAliases, sort_keys=False), encoding="utf-8")
    return Path(path)


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def claims(rows=2000, seed=0):
    """Light-tailed claims, with a good model (`pred`) and a noisier one (`prior`)."""
    random = np.random.default_rng(seed)
    risk = random.uniform(200, 2000, rows)
    return pd.DataFrame(
        {
            "id": [f"claim-{number:07d}" for number in range(rows)],
            "member": random.integers(0, max(rows // 3, 1), rows),
            "region": random.choice(["north", "south", "west"], rows),
            "cost": (risk * random.gamma(4, 1 / 4, rows)).round(2),
            "pred": (risk * random.lognormal(0, 0.1, rows)).round(2),
            "prior": (risk * random.lognormal(0, 0.6, rows)).round(2),
        }
    )


def governance(*arguments, env=None, **options):
    """Run the real command."""
    command = [sys.executable, "-m", "governance", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, **options)


def need(found, what):
    """Skip for a missing program, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def assessed(frame, **spec):
    """The Assessment of a frame, under `write_spec(**spec)`."""
    from governance import check

    return check(write_spec(**spec), data=frame, tracking=False).assessment
