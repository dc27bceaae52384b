"""Whether a sound model of a real motor book can pass, and an unsound one cannot.

The book is the population. A model is made exact on it: its capped total is right in every cell of predicted
decile and age band. Each draw takes as many policies again, with replacement.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import header, row
from governance.data import Sample
from governance.engine.assess import assess_sample
from governance.spec.load import load_spec
from governance.table import blocks
from governance.table.memory import MemoryTable

CAP = 10_000
YOUNG = "18-29"
BALANCE = {"metric": "capped_total_ratio"}
BY_GROUP = [BALANCE | {"between": [0.9, 1.1], "per": per} for per in ("predicted_decile", "age_band")]


def exact_book(folder):
    book = pd.read_csv(folder / "bemtpl97.csv.gz")
    capped = book["claim_amount"].clip(upper=CAP)
    load = book["claim_amount"].sum() / capped.sum() - 1
    predicted = book["gbm"]
    for _ in range(5):  # each correction moves some policies into another decile
        order = (predicted / book["exposure"]).sort_values().index
        decile = np.ceil(10 * book["exposure"][order].cumsum() / book["exposure"].sum() - 1e-9)
        for cells in (decile, book["age_band"]):
            totals = pd.DataFrame({"y": capped, "p": predicted}).groupby(cells).transform("sum")
            predicted = predicted * (1 + load) * totals["y"] / totals["p"]
    return book.assign(exact=predicted), load


def spec_for(load):
    section = {
        "large_loss_cap": CAP,
        "large_loss_load": f"{100 * load:.6f}%",
        "require": [{"metric": "capped_r2", "at_least": 0}, BALANCE | {"between": [0.95, 1.05]}],
        "screen": BY_GROUP,
    }
    # The same tests as requirements, to count the groups that are wrongly failed.
    strict = section | {"require": [*section["require"], BY_GROUP[1]], "screen": BY_GROUP[:1]}
    return [
        load_spec(
            {
                "version": 1,
                "model": {"name": "motor", "column": "model", "output": "amount"},
                "target": {"column": "claim_amount", "definition": "Claims", "unit": "EUR"},
                "data": {"population": "Policies", "exposure": "exposure", "segments": ["age_band"]},
                "intended_use": {"cost_estimation": each},
                "acknowledge": [{"finding": "repeated-rows", "reason": "Drawn with replacement"}],
            }
        )
        for each in (section, strict)
    ]


def draw(book, predicted, random):
    at, bands = random.integers(0, len(book), len(book)), book["age_band"].astype("category").cat
    columns = {
        blocks.OUTCOME: book["claim_amount"].to_numpy()[at],
        blocks.EXPOSURE: book["exposure"].to_numpy()[at],
        blocks.prediction_column(0): predicted.to_numpy()[at],
        blocks.group_column(0): bands.codes.to_numpy(np.int16)[at],
    }
    return Sample(MemoryTable(columns), len(at), "", {"age_band": tuple(bands.categories)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="Holds bemtpl97.csv.gz, with held-out predictions in `gbm`."
    )
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    book, load = exact_book(options.folder)
    (spec, strict), exact, young = spec_for(load), book["exact"], book["age_band"] == YOUNG

    def short_on_young(share):
        """With the rest raised to keep the total, so that only a test by group can tell."""
        missing = share * exact[young].sum()
        return exact * np.where(young, 1 - share, 1 + missing / exact[~young].sum())

    at_limit = exact * book["age_band"].map(
        dict(zip(sorted(set(book["age_band"])), [0.9, 1.1] * 9, strict=False))
    )
    models = {
        "Exact": (exact, spec),
        "25% short on young drivers": (short_on_young(0.25), spec),
        "Total 5% short, at its limit": (exact * 0.95, spec),
        "Total 5% over, at its limit": (exact * 1.05, spec),
        "Every decile and age band 10% short, at the screens' limit": (exact * 0.9, spec),
        "Every decile and age band 10% over": (exact * 1.1, spec),
        "Every age band 10% off, under `require`": (at_limit, strict),
    }
    header("Model", "Use passes", "Use fails", "Total passes", "A screen fails", "A required group fails")
    for title, (predicted, held_to) in models.items():
        random, count = np.random.default_rng(0), Counter()
        for _ in range(options.draws):
            use = assess_sample(held_to, draw(book, predicted, random)).uses["cost_estimation"]
            count[use.verdict] += 1
            count["total"] += use.requirements[1].verdict == "pass"
            count["screen"] += any(each.verdict == "fail" for each in use.screens)
            count["group"] += use.requirements[-1].verdict == "fail"
        keys = ["pass", "fail", "total", "screen", "group"] if held_to is spec else ["", "", "", "", "group"]
        shown = [f"{count[key] / options.draws:.1%}" if key else "" for key in keys]
        row(title, *shown[:4], shown[4] if held_to is strict else "")


if __name__ == "__main__":
    main()
