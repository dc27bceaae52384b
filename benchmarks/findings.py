"""Both sides of the blocking findings on real tables: the slips caught, and the sound models left alone."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import governance
from benchmarks.timing import header, row

# By file: the outcome, and the keys that its data needs.
TABLES = {
    "randhie_cost.csv": ("cost", {"cluster": "person_id", "exposure": "exposure"}),
    "diabetes_readmission.csv": ("readmit_30d", {"cluster": "patient_id"}),
    "ausauto_bi.csv": ("settled_amount", {}),
    "lgpif_property.csv": ("claim_amount", {"cluster": "policy_id"}),
    "tsa_claims.csv": ("paid", {}),
    "bemtpl97.csv.gz": ("claim_amount", {"exposure": "exposure"}),
    "ma_employment.parquet": ("employed", {}),
}
FITTED = ("glm", "gbm", "predicted_probability", "prior_cost")
SCORES = ("rank_score", "rule_score")
LAX_COST = [{"metric": "mae", "at_most": 1e12}, {"metric": "total_ratio", "between": [0, 1e6]}]


def blocks(frame, use, output, keys):
    """The blocking codes for the columns `y`, `model` and, if it is there, `baseline`."""
    amounts = frame["y"].nunique() > 2
    threshold = max(frame["y"].quantile(0.9), frame["y"][frame["y"] > 0].min())
    target = {"unit": "USD", "high_cost_threshold": f"{threshold:.2f}"} if amounts else {"positive": 1}
    queue = use == "review_queue"
    tests = [{"metric": "auc", "at_least": 0}] if queue else list(LAX_COST)
    spec = {
        "version": 1,
        "model": {"name": "model", "column": "model", "output": output},
        "target": {"column": "y", "definition": "The outcome"} | target,
        "data": {"population": "Held-out rows"} | keys,
        "intended_use": {use: {"require": tests} | ({"capacity": "10%"} if queue else {})},
    }
    if "baseline" in frame:
        spec["baselines"] = {"baseline": {"column": "baseline", "output": output}}
        tests.append({"metric": tests[0]["metric"], "beats": "baseline"})
    found = governance.check(spec, data=frame, tracking=False).assessment.findings
    return [each.code for each in found if each.blocking]


def slips(frame, random):
    """Each slip, and the table with it."""
    model, y, rows = frame["model"], frame["y"], len(frame)
    some = random.random(rows)
    yield "The outcome as the prediction", frame.assign(model=y * 0.98 + 0.01)
    yield "The outcome with 20% noise", frame.assign(model=y * random.lognormal(0, 0.2, rows) + 0.01)
    if y.nunique() > 2:
        yield "The outcome in 30% of rows", frame.assign(model=model.where(some > 0.3, y))
    yield "A constant", frame.assign(model=y.mean())
    yield "Reversed", frame.assign(model=np.sort(model)[::-1][model.rank(method="first").astype(int) - 1])
    yield "Shuffled", frame.assign(model=random.permutation(model))
    yield "A baseline with the wrong sign", frame.assign(baseline=-model)
    yield "99999 in 3% of a baseline", frame.assign(baseline=model.where(some > 0.03, 99999))
    yield "-1 in 10% of a baseline", frame.assign(baseline=model.where(some > 0.1, -1))
    for title, times in (("Every row twice", 2), ("Half the rows eight times", np.where(some < 0.5, 8, 1))):
        copies = frame.loc[frame.index.repeat(times)]
        yield title, copies.assign(**{name: range(len(copies)) for name in frame if name.endswith("_id")})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"Holds {', '.join(TABLES)}.")
    folder, random = parser.parse_args().folder, np.random.default_rng(0)
    caught, tried, missed, sound, blocked = Counter(), Counter(), defaultdict(list), 0, []
    for name, (outcome, keys) in TABLES.items():
        table = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(folder / name)
        amounts, base = table[outcome].nunique() > 2, table[list(keys.values())].assign(y=table[outcome])
        columns = [each for each in (*FITTED, *SCORES) if each in table]
        for column in columns:
            output = "amount" if amounts and column in FITTED else "score"
            frame, other = base.assign(model=table[column]), table[columns[0]]
            for use in ("review_queue", "cost_estimation")[: 1 + (output == "amount")]:
                for given in [keys, {}] if keys else [{}]:
                    as_baseline = frame.assign(model=other, baseline=table[column])
                    for role, each in (("model", frame), ("baseline", as_baseline)):
                        sound += 1
                        if codes := blocks(each, use, output, given):
                            blocked.append(f"{name} {column} as {role}, {use}, {given}: {codes}")
                if column == columns[0]:
                    for title, spoilt in slips(frame, random):
                        tried[title] += 1
                        if blocks(spoilt, use, output, keys):
                            caught[title] += 1
                        else:
                            missed[title].append(f"{name.partition('.')[0]} ({use})")
    header("Slip", "Blocked", "Missed on")
    for title, count in tried.items():
        row(title, f"{caught[title]} of {count}", ", ".join(missed[title]))
    row("Sound columns, as model and as baseline", f"{len(blocked)} of {sound}", "; ".join(blocked))


if __name__ == "__main__":
    main()
