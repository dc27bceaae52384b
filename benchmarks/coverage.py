"""How often a model exactly at its limit passes, and how often one with room to spare does.

    python -m benchmarks.coverage [--data FOLDER] [--only PATTERN] [--cells FILE]

Exits 1 if any cell that is held to 5% is above it. docs/simulations.md gives the method and the results.
"""

import argparse
import math
import os
import re
import sys
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.populations import (
    CATASTROPHE,
    DESIGNS,
    GROUP,
    GROUP_SHARES,
    LAWS,
    TUNED,
    UNSEEN,
    from_table,
    simulated,
)
from governance.engine.measuring import survey
from governance.metrics.estimation import Figure
from governance.metrics.intervals import least
from governance.metrics.registry import METRICS, OBSERVED_LOAD
from governance.spec.load import load_spec
from governance.table.blocks import CLUSTER, EXPOSURE
from governance.table.memory import MemoryTable

OWN_TABLE = f"{Path(__file__).parent.parent / 'examples' / 'members.csv'}:cost:gbm:prior_cost"
TABLES = (
    "diabetes_readmission.csv:readmit_30d:gbm:glm",
    "ausauto_bi.csv:settled_amount:gbm:glm",
    "lgpif_property.csv:claim_amount:gbm:glm",
    "tsa_claims.csv:paid:gbm:glm",
    "bemtpl97.csv.gz:claim_amount:gbm:glm",
)
SMALL, LARGE = 2_000, 8_000  # rows; a large sample's groups are measured too
MOST_WRONG = 0.05
ROUND = 200
ROOM = 0.25  # for power, the limit is this share of the metric's scale easier than the truth
HIGH = (0.99, 0.999, 0.99999)  # the levels of screens and groups
KNOWN = METRICS | {OBSERVED_LOAD.name: OBSERVED_LOAD}
WHOLE = ("value", "difference", "relative lead")
BY_GROUP = ("group", "small group", "ratio")
# Ranking within groups is slow, and no different from ranking the whole.
GROUP_METRICS = ("selection_rate", "need_capture", "capture", "precision", "amount_capture", "event_ratio")
GROUP_METRICS += ("mae", "deviance", "capped_deviance", "total_ratio", "capped_total_ratio")


# A design is measured on the metrics that it bears on.
_ORDER, _YIELD, _DOLLARS = {"ranking"}, {"queue_yield"}, {"dollar_accuracy", "aggregate_balance"}
QUESTIONS = {
    **dict.fromkeys(("ties", "edge"), _ORDER | _YIELD),
    **dict.fromkeys(
        ("near edge", "lump outside", "lump inside", "queues", "short queues", "own queues"), _YIELD
    ),
    **dict.fromkeys(("exposure", "heavy groups", "high cap"), _DOLLARS),
    "rates": _ORDER,
}


def all_jobs(folder):
    """Each is a source, a design and a number of rows."""
    tables = [OWN_TABLE, *(f"{folder}/{table}" for table in TABLES if folder)]
    return [
        ("gamma", "heavy groups", LARGE),
        *(("gamma", design, LARGE) for design in ("lump outside", "lump inside", "edge", "own queues")),
        *((law, "high cap", rows) for law in (CATASTROPHE, "Pareto 1.5") for rows in (SMALL, LARGE)),
        *(("lognormal 1.5", design, LARGE) for design in ("clusters", "queues", "short queues")),
        *(
            ("gamma", design, SMALL)
            for design in ("lump outside", "near edge", "queues", "short queues", "sampled")
        ),
        *(("Pareto 1.5", design, SMALL) for design in ("ties", "weights", "exposure", "rates", "clusters")),
        *((source, "plain", SMALL) for source in (*LAWS, *tables)),
        *((source, "plain", LARGE) for source in (*LAWS, *tables)),
    ]


def name_of(source):
    return source if source in LAWS else Path(source.rsplit(":", 3)[0]).name.split(".")[0]


def spec_for(population):
    """A queue of 10% for the costliest 5%, and a cap that 3% of the amounts exceed, with its true load."""
    outcome, settings = population.outcome, population.settings
    economics = {"cost_per_review": f"{outcome.mean() / 5:.6f}", "effectiveness": "20%"}
    queue = {"capacity": settings.get("capacity", "10%"), "economics": economics}
    queue |= {"require": [{"metric": "auc", "at_least": 0.5}]}
    if population.queue_rows:
        queue["capacity_per"] = ["site", "month"]
    uses, target = {"review_queue": queue}, {"column": "y", "definition": "-"}
    if population.is_amount:
        target |= {"unit": "USD", "high_cost_threshold": math.ceil(np.quantile(outcome, 0.95))}
        cap = round(settings.get("cap", np.quantile(outcome[outcome > 0], 0.97)))
        load = f"{100 * (outcome.sum() / np.minimum(outcome, cap).sum() - 1):.4f}%"
        tests = [{"metric": "mae", "at_most": 1}, {"metric": "total_ratio", "between": [0, 1]}]
        cost = {"large_loss_cap": cap, "large_loss_load": load, "require": tests}
        uses = {"pricing": cost} if settings.get("pricing") else uses | {"cost_estimation": cost}
    else:
        target["positive"], economics["value_per_event"] = 1, 1
    data = {"population": "-", "need": {"column": "need", "positive": 1, "definition": "-"}}
    data |= {"exposure": "x"} if EXPOSURE in population.extra else {}
    model = {"name": "-", "column": "p", "output": "amount" if population.is_amount else "score"}
    return load_spec({"version": 1, "model": model, "target": target, "data": data, "intended_use": uses})


def cells_of(spec, rows):
    """Each is a kind of figure and a metric."""
    names = {metric.name for use in spec.uses for metric in spec.metrics(use, spec.model)}
    names |= {"capped_gini", OBSERVED_LOAD.name} if spec.cost else set()
    names |= {"brier", "log_loss", "event_ratio"} if spec.queue else set()
    whole = sorted(names - {"selection_rate"})  # which the capacity fixes
    cells = [("value", name) for name in whole]
    cells += [("difference", name) for name in whole if name in METRICS]
    cells += [
        ("relative lead", name)
        for name in ("net_value", "mae", "deviance", "capped_deviance")
        if name in names
    ]
    return cells + [
        (kind, name) for kind in BY_GROUP for name in GROUP_METRICS if name in names and rows == LARGE
    ]


def figures(spec, columns, cells):
    """The product's own estimates for those cells. Each is a tuple for `least`."""

    def first(name):
        return 2 * (KNOWN[name].question.output == "probability")

    def wanted(kinds):
        by_predictor = defaultdict(dict)
        for kind, name in cells:
            for other in range(1 + (kind in WHOLE[1:])) if kind in kinds else ():
                by_predictor[first(name) + other][name] = KNOWN[name]
        return {predictor: list(metrics.values()) for predictor, metrics in by_predictor.items()}

    if spec.queue and spec.cost and all(KNOWN[name].question.output for _, name in cells):
        spec = spec.only(["cost_estimation"])  # nothing is left that needs the queue's sorts
    surveyed, found = survey(spec, MemoryTable(columns), 1 + (1 in wanted(WHOLE))), {}
    whole = surveyed.estimate(wanted(WHOLE), [(0, 1), (2, 3)]) if wanted(WHOLE) else None
    if wanted(BY_GROUP):
        # A ratio is of predictor 0, so probabilities have none here.
        groups = surveyed.estimate_by(GROUP, len(GROUP_SHARES), wanted(BY_GROUP), references=[0])
    for kind, name in cells:
        at = first(name)
        if kind == "relative lead":
            found[kind, name] = whole.lead(KNOWN[name], 0, 1, relative=True)
        elif kind in WHOLE:
            found[kind, name] = [whole.figures[Figure(name, at, at + 1 if kind == "difference" else None)]]
        elif kind != "ratio":
            found[kind, name] = [groups[BY_GROUP.index(kind) + 1].figures[Figure(name, at)]]
        elif not at:
            found[kind, name] = [groups[1].ratios[0][name]]
    return found


def draw(population, columns, rows, random):
    run = population.unit_rows
    picked = (
        random.integers(len(population.outcome) // run, size=(rows // run, 1)) * run + np.arange(run)
    ).ravel()
    sample = population.with_queues({name: values[picked] for name, values in columns.items()}, random)
    return sample | ({CLUSTER: np.arange(rows) // run} if run > 1 else {})


def outcomes(cell, estimates, truth, scale, screens):
    """What one draw counts towards. `scale` is the size of the metric, for power.

    With `screens`, the other bound is tested: the one on which a lone screen would fail.
    """
    (kind, name), measured = cell, least(estimates, 0.95)
    if measured.low is None:
        return
    low, high, better = measured.low, measured.high, KNOWN[name].better
    floor, ceiling = better != "lower", better != "higher"
    if kind not in ("value", "group", "small group") or name not in METRICS:
        floor = ceiling = True
    yield "intervals"
    if screens:
        floor, ceiling = ceiling, floor
    yield from ["over"] * (floor and low > truth) + ["under"] * (ceiling and high < truth)
    if kind in WHOLE[1:]:  # `beats`, for whichever of the two is truly ahead
        yield from ["power"] * (low > 0 if truth > 0 else high < 0)
    elif (not floor or low >= truth - ROOM * scale) and (not ceiling or high <= truth + ROOM * scale):
        yield "power"
    # A screen or a group with its limit at the truth fails if the wider interval lies on the wrong side.
    for level in HIGH if not low <= truth <= high else ():
        wide = least(estimates, level)
        if wide.low is not None and ((floor and wide.high < truth) or (ceiling and wide.low > truth)):
            yield f"fail {level}"


def run(population, rows, random, most_draws, keep, screens):
    """For each cell, counts of `outcomes` and of draws.

    A cell is drawn in rounds, until its rate of wrong passes is two standard errors from 5% on either side.
    """
    spec, columns = spec_for(population), population.columns()
    everyone = figures(spec, population.with_queues(columns, random), [*filter(keep, cells_of(spec, rows))])
    truths = {
        cell: value for cell, each in everyone.items() if (value := least(each, 0.95).value) is not None
    }
    for cell in {("value", "net_value"), ("difference", "net_value")} & set(truths):
        truths[cell] *= rows / len(population.outcome)  # a total, so it grows with the rows
    counts, undecided, mean = {cell: Counter() for cell in truths}, list(truths), population.outcome.mean()
    for draws in range(ROUND, most_draws + 1, ROUND):
        for _ in range(ROUND):
            for cell, each in figures(spec, draw(population, columns, rows, random), undecided).items():
                scale = mean if cell[1] == "mean_error" else abs(truths[cell])
                counts[cell].update(["draws", *outcomes(cell, each, truths[cell], scale, screens)])
        error = math.sqrt(MOST_WRONG * (1 - MOST_WRONG) / draws)
        undecided = [cell for cell in undecided if -2 < (wrong(counts[cell]) - MOST_WRONG) / error < 4]
        if not undecided:
            break
    return counts


def wrong(counts):
    return max(counts["over"], counts["under"]) / counts["draws"]


def simulate(job, most_draws, pattern="", screens=False):
    source, design, rows = job
    random = np.random.default_rng(zlib.crc32(f"{name_of(source)} {design} {rows}".encode()))

    def keep(cell):
        question = KNOWN[cell[1]].question.name
        return question in QUESTIONS.get(design, {question}) and re.search(pattern, " ".join(cell))

    plain = simulated(source, random) if source in LAWS else from_table(source, random)
    found = run(DESIGNS[design](plain, random), rows, random, most_draws, keep, screens)
    print(name_of(source), design, rows, file=sys.stderr, flush=True)
    kept = ("draws", "intervals", "power", *(f"fail {level}" for level in HIGH))
    return pd.DataFrame(
        {"source": name_of(source), "design": design, "rows": rows, "figure": kind, "metric": name}
        | {"wrong": wrong(counts), **{key: counts[key] for key in kept}}
        for (kind, name), counts in found.items()
    )


def show(title, table, digits=1):
    table = table.map(lambda share: "-" if pd.isna(share) else f"{100 * share:.{digits}f}")
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.columns]
    print(f"\n{title}\n\n| | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(row)} |")


def report(cells):
    def worst(title, some, index, columns):
        if len(some):
            show(title, some.pivot_table("wrong", index, columns, "max", sort=False))

    cells = cells.assign(power=cells["power"] / cells["draws"])
    enough = cells[(cells["rows"] >= SMALL) & (cells["figure"] != "small group")]
    catastrophic, capped = enough["source"] == CATASTROPHE, enough["metric"].str.startswith("capped")
    unseen, held = enough["source"].isin(UNSEEN), enough[~catastrophic | capped]
    tuned = enough[~catastrophic & ~unseen]
    worst("Wrong passes (%), worst cell", tuned, "metric", "figure")
    worst("By population", tuned, "source", "figure")
    worst("By design", tuned, "design", "figure")
    worst("Laws that nothing was tuned on", enough[unseen], "source", "figure")
    worst(
        "Rare catastrophes", enough[catastrophic & enough["figure"].isin(WHOLE)], "metric", ["design", "rows"]
    )
    worst("A group of 400 rows", cells.drop(enough.index).query("source != @CATASTROPHE"), "metric", "figure")
    grouped = cells[cells["figure"].isin(BY_GROUP) & (cells["source"] != CATASTROPHE)].groupby(
        "metric", sort=False
    )
    fails = grouped[[f"fail {level}" for level in HIGH]].sum().div(grouped["draws"].sum(), axis=0)
    show("Wrong fails of a group (%), over all cells", fails, 3)
    plain = cells[(cells["design"] == "plain") & (cells["rows"] >= SMALL) & cells["figure"].isin(WHOLE[:2])]
    power = partial(pd.pivot_table, values="power", aggfunc="median", sort=False)
    show(
        "Power (%), median law",
        power(plain[plain["source"].isin(TUNED)], index="metric", columns=["figure", "rows"]),
        0,
    )
    totals = plain[plain["metric"].str.endswith("total_ratio") & (plain["figure"] == "value")]
    show("Power of a total (%)", power(totals, index="source", columns=["metric", "rows"]), 0)
    missed = held[held["wrong"] > MOST_WRONG]
    print(f"\n{len(missed)} of the {len(held):,} cells that are held to 5% are above it.")
    if len(missed):
        print(
            missed[["source", "design", "rows", "figure", "metric", "wrong", "draws"]].to_string(index=False)
        )
    return len(missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help=f"A folder with the public tables: {', '.join(TABLES)}.")
    parser.add_argument("--only", default="", help="Run the jobs whose 'source design rows' matches this.")
    parser.add_argument("--figures", default="", help="Measure the cells whose 'figure metric' matches this.")
    parser.add_argument("--screens", action="store_true", help="Count wrong fails at 95%% as the errors.")
    parser.add_argument("--draws", type=int, default=1200, help="The most for any cell.")
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count())
    parser.add_argument(
        "--cells", type=Path, help="A CSV file of every cell. The jobs in it are not run again."
    )
    options = parser.parse_args()
    found = [pd.read_csv(options.cells)] if options.cells and options.cells.exists() else []
    done = {
        job for cells in found for job in zip(cells["source"], cells["design"], cells["rows"], strict=True)
    }
    named = {(name_of(source), *rest): (source, *rest) for source, *rest in all_jobs(options.data)}
    jobs = [
        job
        for name, job in named.items()
        if name not in done and re.search(options.only, " ".join(map(str, name)))
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        for cells in pool.map(
            partial(simulate, most_draws=options.draws, pattern=options.figures, screens=options.screens),
            jobs,
        ):
            found.append(cells)
            if options.cells:
                pd.concat(found).to_csv(options.cells, index=False)
    sys.exit(1 if report(pd.concat(found, ignore_index=True)) else 0)


if __name__ == "__main__":
    main()
