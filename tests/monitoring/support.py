"""Batches held to an approval, with no registry."""

import json

from governance.data.load import load_sample
from governance.engine.assess import assess_sample
from governance.monitoring.result import Monitoring
from governance.monitoring.watch import Watch
from governance.spec.load import load_spec
from tests.support import claims, write_spec

QUEUE, COST = "review_queue", "cost_estimation"


def queue(*require, **keys):
    return {QUEUE: {"capacity": "10%", "require": list(require), **keys}}


def blurred(frame, share, seed=0):
    """That share of the rows get other rows' predictions, so the scores are spread as before."""
    rows = frame.sample(frac=share, random_state=seed)
    return frame.assign(
        pred=frame["pred"].where(~frame.index.isin(rows.index), rows["pred"].set_axis(sorted(rows.index)))
    )


class Life:
    def __init__(self, use=QUEUE, approved_on=None, **spec):
        self.spec, self.results = load_spec(write_spec(**spec)), []
        self.approved = assess_sample(
            self.spec, load_sample(self.spec, claims() if approved_on is None else approved_on)
        )
        self.use = use

    def send(self, frame, period=None, secret=b"monitor", *, suspended=False):
        watch = Watch("models:/claims/1", self.use, self.approved, 0.25, secret, suspended)
        sample = load_sample(self.spec.only([self.use]), frame, monitored=True)
        result = watch.judge(self.spec, sample, period or f"month {len(self.results) + 1}", self.results)
        stored = json.dumps(result.to_body(), allow_nan=False)
        self.results.append(Monitoring.from_dict(json.loads(stored)))
        assert self.results[-1] == result
        return result
