"""One section's samples, by case, metric and route, and its targets."""

import math
import operator
import re
import statistics
from collections import defaultdict
from typing import NamedTuple

RELATIONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


class Selection(NamedTuple):
    rounds: int
    case: re.Pattern
    route: re.Pattern


class Target(NamedTuple):
    what: str
    measured: float
    relation: str
    limit: float
    unit: str

    @property
    def is_met(self):
        return RELATIONS[self.relation](self.measured, self.limit)


class Table:
    def __init__(self, name, description, selection):
        self.name, self.description = name, description
        self.routes = []
        self.rows = defaultdict(lambda: defaultdict(list))  # [case, metric][route] is the samples.
        self.targets = []
        self.notes = []  # Sentences to go under the results.
        self._selection = selection

    def wants(self, case):
        return self._selection.case.search(case)

    def measure(self, case, routes, run, *arguments, slow=False):
        """Samples run(route, *arguments), which returns figures by metric, for each named route.

        Each round visits every route, starting one further on, so that drift favours none.
        A `slow` case has half as many rounds, rounded up.
        """
        if not self.wants(case):
            return
        rounds = math.ceil(self._selection.rounds / (2 if slow else 1))
        if rounds != self._selection.rounds:
            self.notes.append(f'"{case}" has {rounds} round(s).')
        names = [name for name in routes if self._selection.route.search(name)]
        self.routes += [name for name in names if name not in self.routes]
        for round_number in range(rounds):
            for place in range(len(names)):
                name = names[(round_number + place) % len(names)]
                for metric, value in run(routes[name], *arguments).items():
                    self.rows[case, metric][name].append(value)

    def medians(self, case, metric):
        """By route. One that was not measured gives NaN, and so does all that is derived."""
        samples = self.rows.get((case, metric), {})
        medians = {route: statistics.median(values) for route, values in samples.items()}
        return defaultdict(lambda: math.nan, medians)

    def target(self, *fields):
        """Takes the fields of Target, and ignores one that was not measured."""
        target = Target(*fields)
        if not math.isnan(target.measured):
            self.targets.append(target)

    def ratio_target(self, case, metric, peer, relation, limit):
        medians = self.medians(case, metric)
        what = f"{case}: {metric.split(',')[0]} against {peer}"
        self.target(what, medians["ddlgate"] / medians[peer], relation, limit, "x")


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def median_figures(samples):
    """Of several sets of figures, each metric's median."""
    return {metric: statistics.median(each[metric] for each in samples) for metric in samples[0]}
